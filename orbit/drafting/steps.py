"""From a description to a spec that can be built: the outline, and then each file's interface."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from orbit.core.errors import Declined, OrbitError, UsageError
from orbit.core.events import Emit, Notice, Step
from orbit.core.records import Role
from orbit.core.text import count
from orbit.drafting import prompts, typescript
from orbit.drafting.assembly import assembled
from orbit.drafting.inputs import Inputs, import_name, owed_names
from orbit.drafting.interfaces import Context, Written, written
from orbit.drafting.outline import Layout, is_command, layout_of
from orbit.drafting.record import Record, draft_path, require_consent, subject_of
from orbit.drafting.revision import Revision, interface_with
from orbit.drafting.shapes import Changes, Interface, InterfaceChange, Outline, PagedOutline
from orbit.drafting.structured import T, Unusable, ask
from orbit.models.base import PromptTooLong, Request
from orbit.models.ledger.gateway import Gateway
from orbit.planner.planning import plan_of
from orbit.spec.load import load_spec
from orbit.spec.schema import FileSpec, Spec

LEVEL = "draft"
_OUTLINE = "the list of files"
_REPLY_TOKENS = 3000
_MOST_ROOM = 12_000
"""Characters for the outline of existing files and the user's tests, however wide the window is."""


async def drafted(
    spec: Spec, source: Path, gateway: Gateway, emit: Emit, approve: Callable[[str], bool]
) -> Path:
    """The path of the draft of `spec`, which is saved at `source`. A draft that is there costs nothing.

    Raises `UsageError` if `approve` refuses its requirements.
    """
    record = Record(draft_path(source))
    if record.serves(spec):
        _reuse(spec, source, record, emit)
    else:
        await _make(spec, source, record, gateway, emit)
    draft = load_spec(record.draft)
    if not draft.files:
        raise UsageError(f'{record.draft} lists no "files". Add some, or delete it to have it drafted again.')
    require_consent(record.draft, draft, approve, own=spec)
    return record.draft


async def _make(spec: Spec, source: Path, record: Record, gateway: Gateway, emit: Emit) -> None:
    inputs = Inputs.of(spec, source)
    origin, outline, revision = record.origin, record.settled(_OUTLINE, PagedOutline), None
    if origin and outline and origin.criteria and spec.criteria and not spec.base:
        revision = Revision(origin.criteria, spec.criteria, outline)
        emit(Notice(f"The requirements in {source} have changed, so {record.draft} is amended."))
    elif record.draft.exists() and origin and subject_of(origin) != subject_of(spec):
        emit(Notice(f"The description or base in {source} has changed, so {record.draft} is drafted again."))
    record.begin(spec)

    def keep(draft: Spec, *, complete: bool) -> None:
        if record.is_edited:
            raise UsageError(
                f"{record.draft} was edited during the drafting. Run again to build it as it is."
            )
        added = tuple(text for text in draft.requirements if text not in spec.requirements)
        record.write(draft, spec, added, complete=complete)

    try:
        draft = await Drafter(inputs, record, gateway, emit, revision).draft()
    except Stuck as stuck:
        advice = "Run again to retry that step, say more in the description, or use a stronger model."
        if stuck.so_far and not revision:
            keep(stuck.so_far, complete=False)
            advice += f" The rest is in {record.draft}, where you can also write what is missing."
        raise OrbitError(f"{stuck}\n{advice}") from None
    keep(draft, complete=True)
    emit(Notice(f"Drafted {count(len(draft.files), 'file')} in {record.draft}, which is yours to edit."))


def _reuse(spec: Spec, source: Path, record: Record, emit: Emit) -> None:
    draft = load_spec(record.draft)
    origin = record.origin or spec.model_copy(update={"description": draft.description})
    changed = [name for name in Spec.model_fields if getattr(spec, name) != getattr(origin, name)]
    if "criteria" in changed and [x.text for x in spec.criteria] != [x.text for x in draft.criteria]:
        raise UsageError(
            f"The requirements in {source} have changed, but you have edited {record.draft}. "
            'Make the change under its "criteria" too, or delete it to have it drafted again.'
        )
    changed = [name for name in changed if name != "criteria"]
    if not record.is_edited and changed:
        update = {name: getattr(spec, name) for name in changed}
        for name in ("requirements", "test_requirements", "conventions"):  # the draft adds to these
            added = (text for text in getattr(draft, name) if text not in getattr(origin, name))
            update[name] = tuple(dict.fromkeys([*getattr(spec, name), *added]))
        record.write(draft.model_copy(update=update), spec, record.unapproved or (), complete=True)
    elif behind := [f'"{name}"' for name in changed if getattr(spec, name) != getattr(draft, name)]:
        text = (
            f"{', '.join(behind)} in {source} changed after {record.draft} was drafted. "
            "You have edited the draft, so it is built as it is. "
            "Make the change there too, or delete it to have it drafted again."
        )
        emit(Notice(text, warning=True))
    emit(Notice(f"Using the draft in {record.draft}."))


def _compact(source: str) -> str:
    lines = (line for line in source.splitlines() if line.strip(" ."))
    return "\n".join(line for line in lines if not line.startswith(("from ", "import ")))


def _new_lines(old: str, new: str) -> Iterator[str]:
    """Yield the lines that `old` lacks, each group under the line that opens its declaration."""
    known = set(old.splitlines())
    for head, *rest in (block.splitlines() for block in re.split(r"\n(?=\S)", new) if block):
        if (lines := [line for line in rest if line not in known]) or head not in known:
            yield from (head, *lines)


class Stuck(OrbitError):
    """A step had no usable answer."""

    def __init__(self, message: str, so_far: Spec | None) -> None:
        super().__init__(message)
        self.so_far = so_far


class Drafter:
    def __init__(
        self, inputs: Inputs, record: Record, gateway: Gateway, emit: Emit, revision: Revision | None
    ) -> None:
        self._revision, self._changing = revision, set[str]()
        self._inputs, self._record, self._gateway, self._emit = inputs, record, gateway, emit
        self._role: Role = "local" if gateway.lacks("advisor") else "advisor"
        self._target = inputs.target
        self._assembled = partial(
            assembled if self._target is prompts.PYTHON else typescript.assembled, inputs
        )
        self._backgrounds: dict[int, str] = {}
        self._interfaces: dict[str, Written] = {}
        self._changed_lines: dict[str, list[str]] = {}

    async def draft(self) -> Spec:
        subject, layout = _OUTLINE, None
        try:
            outline = await (self._revised_outline(self._revision) if self._revision else self._outline())
            layout = layout_of(outline, self._inputs)
            for mend in layout.mends:
                self._emit(Step("", "", f"mended: {mend}", "mend"))
            for file in layout.files:
                if file.path.endswith(self._target.suffix) and file.path not in self._inputs.existing.files:
                    subject = f"the interface of {file.path}"
                    self._interfaces[file.path] = await self._interface(subject, file, layout)
        except (Unusable, PromptTooLong) as error:
            so_far = self._assembled(layout, self._interfaces) if layout else None
            raise Stuck(f"Could not draft {subject}. {error}", so_far) from None
        return self._assembled(layout, self._interfaces)

    async def _outline(self) -> Outline:
        spec = self._inputs.spec
        question = prompts.outline(spec, self._inputs.package, self._target)
        shape: type[Outline] = Changes if spec.base else PagedOutline if spec.criteria else Outline
        return await self._answer(_OUTLINE, lambda _: question, shape, self._outline_problems)

    async def _revised_outline(self, revision: Revision) -> Outline:
        def problems(change: PagedOutline) -> Sequence[str]:
            return self._outline_problems(revision.outline_with(change))

        change = revision.outline.model_copy(update={"files": ()})
        files, page = revision.outline_with(change).files, prompts.numbered(revision.new)
        question = prompts.revision(files, page, revision.added, revision.removed)
        if revision.added or revision.removed:
            change = await self._answer("the files to change", lambda _: question, PagedOutline, problems)
        self._changing = {file.path for file in change.files}
        self._record.keep_answer(_OUTLINE, outline := revision.outline_with(change))
        return outline

    def _outline_problems(self, outline: Outline) -> Sequence[str]:
        layout = layout_of(outline, self._inputs)
        return layout.problems or self._refusals(layout, {})

    async def _interface(self, subject: str, file: FileSpec, layout: Layout) -> Written:
        context = self._context(file, layout)

        def write(interface: Interface) -> Written:
            if self._target is prompts.PYTHON:
                return written(interface, context)
            return typescript.written(interface, file, self._interfaces)

        if context.owed and file.path.endswith("__init__.py"):
            passed_on = write(Interface())
            if not passed_on.problems:
                return passed_on

        spec, revision = self._inputs.spec, self._revision
        criteria = prompts.numbered(spec.criteria, layout.covers[file.path])
        packages = (*spec.requirements, *layout.requirements)

        def question(room: int) -> str:
            share = room // 2 // max(len(file.depends_on), 1)
            usable = {path: text for path in file.depends_on if (text := self._stub(path, share))}
            return prompts.interface(
                self._target, file, layout.files, usable, context.owed, context.command, criteria, packages
            )

        def problems(interface: Interface) -> Sequence[str]:
            result = write(interface)
            if not any(each.headers for each in (result, *self._interfaces.values())):
                return result.problems or ["It defines nothing. Give at least one function or class."]
            return result.problems or self._refusals(layout, {**self._interfaces, file.path: result})

        if not (revision and (old := self._record.settled(subject, Interface))):
            return write(await self._answer(subject, question, Interface, problems))
        added = prompts.numbered(spec.criteria, layout.covers[file.path].intersection(revision.added))
        if added or file.path in self._changing:
            usable = {path: self._news(path) for path in file.depends_on if path in self._interfaces}
            source = _compact(write(old).source)
            change = await self._answer(
                f"the change to {file.path}",
                lambda _: prompts.interface_change(file.path, source, usable, added, revision.removed),
                InterfaceChange,
                lambda answer: problems(interface_with(old, answer)),
            )
            interface = interface_with(old, change)
            self._changed_lines[file.path] = list(_new_lines(source, _compact(write(interface).source)))
        else:
            interface = old
        self._record.keep_answer(subject, interface)
        return write(interface)

    def _context(self, file: FileSpec, layout: Layout) -> Context:
        inputs, existing = self._inputs, self._inputs.existing
        modules = inputs.modules([each.path for each in layout.files])
        edits = {each.path: each.edit for each in layout.files}
        homes = {
            name: modules[path]
            for path in file.depends_on
            if path in existing.files and path in modules
            for name in (*existing.defined(path), *edits.get(path, ()))
        }
        homes |= {x: modules.get(path, path) for path, each in self._interfaces.items() for x in each.headers}
        return Context(
            homes=homes,
            headers={text for each in self._interfaces.values() for text in each.headers.values()},
            packages={import_name(text) for text in (*inputs.spec.requirements, *layout.requirements)},
            owed=owed_names(inputs.tests, modules.get(file.path, ""), modules),
            command=is_command(file) and not inputs.tests,
            models={name for each in self._interfaces.values() for name in each.models},
        )

    def _news(self, path: str) -> str:
        """Return a drafted file's names, and the lines that this revision has brought."""
        names, lines = ", ".join(self._interfaces[path].headers), self._changed_lines.get(path)
        return "\n".join([f"{names}. New in it:", *lines]) if lines else names

    def _stub(self, path: str, room: int) -> str:
        if path in self._inputs.existing.files:
            return self._inputs.existing.signatures(path, room)
        if path not in self._interfaces:
            return ""
        interface = self._interfaces[path]
        whole = _compact(interface.source)
        return whole if len(whole) <= room else "\n".join(filter(None, interface.headers.values()))

    def _refusals(self, layout: Layout, interfaces: dict[str, Written]) -> list[str]:
        """What the planner would say of the draft."""
        source = self._inputs.source
        try:
            plan_of(self._assembled(layout, interfaces), source)
        except UsageError as error:
            return [line.removeprefix(f"{source}: ") for line in str(error).splitlines()]
        return []

    async def _answer(
        self,
        subject: str,
        question: Callable[[int], str],
        shape: type[T],
        check: Callable[[T], Sequence[str]],
    ) -> T:
        """A step's answer: from an earlier run, else from the advisor, else from the local model."""
        kept = self._record.answer(subject, shape)
        if kept is not None and not check(kept):
            return kept
        try:
            answer = await self._ask(subject, question, shape, check)
        except (Declined, Unusable) as error:
            if self._role == "local":
                raise
            self._emit(Notice(f"The local model drafts in place of the advisor: {error}", warning=True))
            self._role = "local"
            answer = await self._ask(subject, question, shape, check)
        self._record.keep_answer(subject, answer)
        return answer

    async def _ask(
        self,
        subject: str,
        question: Callable[[int], str],
        shape: type[T],
        check: Callable[[T], Sequence[str]],
    ) -> T:
        model = await self._gateway.model(self._role)
        room = min(model.window, _MOST_ROOM)  # a character for each token of the window is a third of it
        if room not in self._backgrounds:
            self._backgrounds[room] = self._inputs.background(room)
        user = self._backgrounds[room] + question(room)
        reply_tokens = min(_REPLY_TOKENS, model.window // 3)
        if (size := model.count_tokens(self._target.system + user)) + reply_tokens > model.window:
            advice = f"The prompt of {count(size, 'token')} does not fit the window. {model.window_advice}"
            raise PromptTooLong(advice)
        self._emit(Step("", f"drafting {subject} with {model.name}"))
        request = Request(self._target.system, user, reply_tokens, temperature=0.2, level=LEVEL)
        return await ask(self._gateway, self._role, request, shape, check, self._emit)
