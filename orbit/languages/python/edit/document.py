"""The `Document` of a Python file that exists."""

import ast
import re
from collections.abc import Collection, Sequence

from orbit.core.errors import UsageError
from orbit.languages.base import (
    Change,
    Detail,
    Doctest,
    Fill,
    Fills,
    Harvest,
    HoleId,
    Problem,
    Rendered,
    Span,
    Surroundings,
)
from orbit.languages.python import validate as rules
from orbit.languages.python.definitions import definitions
from orbit.languages.python.document import PythonFile, stand_in
from orbit.languages.python.edit.existing import Existing
from orbit.languages.python.edit.harvest import Harvester
from orbit.languages.python.edit.render import render
from orbit.languages.python.reply import without_clashes
from orbit.languages.python.source import (
    Edit,
    Function,
    Source,
    Unparsable,
    end,
    normalised,
    parse,
    read,
    split_lines,
)

_MAKES_GLOBALS = re.compile(r"\b(globals?|exec)\b|sys\.modules")


class EditedPython(PythonFile):
    doctests: tuple[Doctest, ...] = ()
    """Those of real code often fail as they are, and so gate nothing."""

    def __init__(self, path: str, module: str, change: Change) -> None:
        self.path, self.change = path, change
        try:
            self._existing = Existing(path, module, change)
        except Unparsable as error:
            raise UsageError(f"{error}. Only a file that parses can be edited, so mend that first.") from None
        except RecursionError:
            raise UsageError("line 1: the code is nested too deeply") from None
        self._skeleton = self._existing.skeleton
        self.holes = tuple(slot.hole for slot in self._existing.slots)

    @property
    def originals(self) -> Fills:
        return self._existing.originals

    def encode(self, text: str) -> bytes:
        return self._existing.saved.encode(text)

    def _harvest(self, code: str, around: Surroundings) -> Harvest:
        reply = without_clashes(code, self._skeleton, around)
        return Harvester(self._existing, reply, around.asked).result()

    def render(self, fills: Fills, *, placeholders: bool = True) -> Rendered:
        return render(self._existing, fills, placeholders=placeholders)

    def validate(self, rendered: Rendered, around: Surroundings) -> tuple[Problem, ...]:
        return validate(self._existing, rendered, around)

    def adopt(self, text: str) -> tuple[Rendered, tuple[Problem, ...]]:
        """The file is the user's anyway, so it need only parse and have the names."""
        owed = (x.id.name for x in self.holes if x.id.name in self.change.edit or x.id not in self.originals)
        named = tuple(name for name in dict.fromkeys(owed) if name not in self.change.remove)
        try:
            theirs = Existing(self.path, "", Change(self.encode(text), named))
        except (Unparsable, UsageError) as error:
            return Rendered(text), (Problem(None, f"{self.path}: {error}"),)
        absent = (slot.id for slot in theirs.slots if slot.id not in theirs.originals)
        problems = tuple(Problem(hole, f"The file must define `{hole.name}`.") for hole in absent)
        return render(theirs, {}, placeholders=False), problems

    def view(self, fills: Fills, asked: Collection[HoleId], detail: Detail) -> str:
        """Return the old code of these holes. A prompt takes it from the index, with its context."""
        return "\n".join(slot.code for slot in self._existing.slots if slot.id in asked)

    def opening(self, hole: HoleId) -> str:
        """None, since the instruction may change a signature or a docstring."""
        return ""

    def stand_ins(self, value: str) -> Fills:
        """The old code of classes and variables stays, since little could be imported without it."""
        fills = {}
        for slot in self._existing.slots:
            is_new = slot.id not in self.originals
            if (slot.hole.kind == "function" or is_new) and slot.id.name not in self.change.remove:
                new = (
                    f"def {slot.name}(*args, **kwargs): ..."
                    if slot.hole.kind != "variable"
                    else f"{slot.name}: object"
                )
                fills[slot.id] = Fill(slot.id, stand_in(slot.node or parse(new).body[0], value))
        return {**self.originals, **fills}


def validate(existing: Existing, rendered: Rendered, around: Surroundings) -> tuple[Problem, ...]:
    source, lines = existing.source, split_lines(normalised(rendered.text))
    places = {x.id: Span(x.id, source.first(x.node), source.last(x.node)) for x in existing.slots if x.node}
    changed = [
        span
        for span in rendered.spans
        if not (old := places.get(span.hole))
        or lines[span.first - 1 : span.last] != source.lines[old.first - 1 : old.last]
    ]
    problems = _problems(existing, rendered.text, changed, around) if changed else ()
    if not problems:
        return ()
    before = [places[hole] for hole in {problem.hole for problem in problems} if hole in places]
    known = {(x.hole, _gist(x)) for x in _problems(existing, source.text, before, around)}
    return tuple(problem for problem in problems if (problem.hole, _gist(problem)) not in known)


def _gist(problem: Problem) -> str:
    """Without the hint, which depends on the code around."""
    return problem.message.partition(". ")[0].removesuffix(".")


def _problems(
    existing: Existing, text: str, spans: Sequence[Span], around: Surroundings
) -> tuple[Problem, ...]:
    try:
        text = _thinned(read(text), spans)
    except Unparsable:
        text = normalised(text)  # the rules say where
    return rules.validate(existing.skeleton, Rendered(text, tuple(spans)), around)


def _thinned(source: Source, spans: Sequence[Span]) -> str:
    """The same lines without the other functions' bodies, so that the checks cost what the change does."""
    edits = []
    for node in (x.node for x in definitions(source.tree.body) if isinstance(x.node, Function)):
        body: ast.stmt = node.body[0]
        first, last = source.first(body), end(node)
        spared = any(span.first <= last and node.lineno <= span.last for span in spans)
        if (
            not spared
            and source.stands_alone(body)
            and not _MAKES_GLOBALS.search(source.between(first, last))
        ):
            edits.append(Edit(first, last, f"{source.indent(body)}pass" + "\n" * (last - first + 1)))
    return source.edited(edits)
