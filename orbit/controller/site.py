"""What the parts of the controller share while they work on one revision of the plan."""

from dataclasses import dataclass

from sqlite_utils import Database

from orbit.controller.board import Board
from orbit.controller.options import BuildOptions
from orbit.controller.workers import Workers
from orbit.events import Emit
from orbit.ledger.gateway import Gateway
from orbit.settings import Settings
from orbit.store.fills import FillStore
from orbit.store.output import Output


@dataclass(frozen=True)
class Site:
    run: int
    options: BuildOptions
    settings: Settings
    board: Board
    db: Database
    fills: FillStore
    output: Output
    gateway: Gateway
    workers: Workers
    emit: Emit
