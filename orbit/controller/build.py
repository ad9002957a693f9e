"""What the parts of the controller share: the options, the plan and its revisions, and the workers."""

import asyncio
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import TypeVar

from sqlite_utils import Database

from orbit.controller.state import BuildState
from orbit.core.events import Emit
from orbit.core.flags import Flags
from orbit.core.folder import working_folder
from orbit.core.records import TaskSummary
from orbit.core.settings import Settings
from orbit.core.text import digest
from orbit.environment.selection import Environment
from orbit.languages.base import WHOLE
from orbit.memory.log import DEFAULT_PATH
from orbit.models.ledger.gateway import Gateway
from orbit.planner.plan import Plan
from orbit.planner.planning import plan_of
from orbit.sandbox.workspace import Project
from orbit.spec.load import load_spec
from orbit.spec.schema import FileSpec, Spec
from orbit.store.amendments import amended
from orbit.store.database import keep_answer, load_answer, open_state, state_file
from orbit.store.edits import Edits
from orbit.store.fills import FillStore, written_whole
from orbit.store.links import unlinked
from orbit.store.output import Output
from orbit.verify.base import Check, Report, Tester
from orbit.verify.facts import look_up
from orbit.verify.tester import open_tester

T = TypeVar("T")

KnownRuns = dict[tuple[Check, str], Report]
"""By check, and the digest of the files that differ from `base`."""


@dataclass(frozen=True)
class BuildOptions(Flags):
    """The user's flags, and what the service works out. For a flag that is a setting, read the setting."""

    spec: Path
    out: Path | None = None
    _: KW_ONLY
    failure_db: Path = DEFAULT_PATH
    shared_memory: bool = False
    """The user named `failure_db`, and so shares it between projects on purpose."""
    review: bool = False
    deadline: float | None = None
    """When `max_time` runs out, by `time.monotonic`."""
    draft_only: bool = False
    retry: str | None = None
    """A file to reopen, whatever its state."""
    hint: str = ""
    """The user's words for that file. They are in each of its prompts."""
    known_runs: KnownRuns = field(default_factory=dict)
    """What the project's tests have just given, so that they need not run again."""

    @property
    def own_paths(self) -> list[Path]:
        """These may lie in `base`, and are no part of the project."""
        log = self.failure_db
        return [path for path in (self.out, self.kb, log, log.with_name(".orbit-index")) if path]

    def out_folder(self, spec: Spec) -> Path:
        if self.out:
            return self.out
        if spec.base:
            return self.spec.parent / spec.base
        remedy = "Remove the link, or name the folder with --out."
        return unlinked(working_folder(), Path("build", spec.name), remedy)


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
        files = load_answer(self.db, _files_key(spec), tuple[FileSpec, ...]) if spec.may_change else None
        spec = spec.model_copy(update={"files": files}) if files else spec
        return amended(self.db, self.plan(spec), self.plan, self._users_text)

    def plan(self, spec: Spec) -> Plan:
        edits = Edits(self.db, spec)
        missing = {path: tuple(sorted(names)) for path, names in self.missing.items() if names}
        new = {file.path for file in spec.files if file.interface or file.interface_file}
        whole = edits.whole() | (new & written_whole(self.db))  # so that what was paid for still fits
        return plan_of(
            spec,
            self.source,
            created=edits.created(),
            missing=missing | dict.fromkeys(whole, (WHOLE,)),
            leave_out=self.options.own_paths,
        )

    def change_files(self, files: Iterable[FileSpec]) -> None:
        """Give later plans of a spec with `may_change` these files in place of its own."""
        stored = [file.model_dump(mode="json") for file in files]
        keep_answer(self.db, _files_key(load_spec(self.source)), stored)

    def _users_text(self, path: str) -> bytes | None:
        output = Output(self.db, self.out)
        place = output.users_version(path)
        return output.read(place) if place and path not in self.taken_over else None


def _files_key(spec: Spec) -> str:
    return f"files:{digest(spec.model_dump_json())}"


def standing_plan(spec: Spec, source: Path, options: BuildOptions) -> Plan:
    """The plan that the next build starts from. Nothing is written."""
    out = options.out_folder(spec)
    if not state_file(out).exists():
        return plan_of(spec, source, leave_out=options.own_paths)
    with open_state(out, write=False) as db:
        return Reviser(source, options, out, db).current(spec)


class Workers:
    """Starts the sandbox on first use, so a build that needs none starts none."""

    def __init__(self, settings: Settings, environment: Environment, emit: Emit) -> None:
        self._settings = settings
        self.environment = environment
        self._emit = emit
        self._testing = ThreadPoolExecutor(1, "orbit-tests")
        self._tester: Tester | None = None
        self.known_runs: KnownRuns = {}

    async def test(self, project: Project, checks: tuple[Check, ...]) -> Report:
        return await self._in_sandbox(lambda tester: tester.run(project, checks))

    async def library_facts(self, project: Project, error: str, code: str) -> str:
        return await self._in_sandbox(lambda tester: look_up(tester, project, error, code))

    async def _in_sandbox(self, work: Callable[[Tester], T]) -> T:
        if self._tester is None:
            self._tester = open_tester(self.environment, self._settings.sandbox, self._emit)
        return await asyncio.wrap_future(self._testing.submit(work, self._tester))

    def close(self) -> None:
        if self._tester is not None:
            self._tester.close()
        self._testing.shutdown(wait=False, cancel_futures=True)


@dataclass(frozen=True)
class Build:
    run: int
    options: BuildOptions
    settings: Settings
    state: BuildState
    before: Mapping[str, TaskSummary]
    """Each file's last verdict, in the order of the build."""
    db: Database
    fills: FillStore
    edits: Edits
    output: Output
    gateway: Gateway
    workers: Workers
    emit: Emit

    @property
    def in_place(self) -> bool:
        """The output folder is the user's own project."""
        base = self.state.plan.base
        return base is not None and base.resolve() == self.output.folder.resolve()

    @property
    def reviser(self) -> Reviser:
        state, out = self.state, self.output.folder
        return Reviser(state.plan.source, self.options, out, self.db, state.missing, state.taken_over)

    def replan(self, spec: Spec) -> Plan:
        """The plan that a revised spec would have. Raises `UsageError`."""
        return self.reviser.plan(spec)
