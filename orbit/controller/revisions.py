"""The plan as a build sees it: the spec, with what earlier work has added to it and learnt of it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from sqlite_utils import Database

from orbit.controller.options import BuildOptions
from orbit.planner.plan import Plan
from orbit.planner.planning import plan_of
from orbit.spec.schema import Spec
from orbit.store.amendments import amended
from orbit.store.database import open_state, state_file
from orbit.store.edits import Edits
from orbit.store.output import Output


@dataclass(frozen=True)
class Reviser:
    source: Path
    options: BuildOptions
    out: Path
    db: Database
    missing: Mapping[str, Collection[str]] = field(default_factory=dict)
    """By existing file, the names that its failing tests need and that it lacks."""
    taken_over: Collection[str] = ()

    def current(self, spec: Spec) -> Plan:
        """The user's spec with the splits and replans that still stand."""
        return amended(self.db, self.plan(spec), self.plan, self._users_text)

    def plan(self, spec: Spec) -> Plan:
        return plan_of(
            spec,
            self.source,
            created=Edits(self.db, spec).created(),
            missing={path: tuple(sorted(names)) for path, names in self.missing.items() if names},
            leave_out=self.options.own_paths,
        )

    def _users_text(self, path: str) -> bytes | None:
        output = Output(self.db, self.out)
        place = output.users_version(path)
        return output.read(place) if place and path not in self.taken_over else None


def standing_plan(spec: Spec, source: Path, options: BuildOptions) -> Plan:
    """The plan that the next build starts from. Nothing is written."""
    out = options.out_folder(spec)
    if not state_file(out).exists():
        return plan_of(spec, source, leave_out=options.own_paths)
    with open_state(out, write=False) as db:
        return Reviser(source, options, out, db).current(spec)
