"""The project as it stands: for each planned file, its skeleton with the chosen fills, or the user's text."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from orbit.core.errors import UsageError
from orbit.core.text import decode, digest, suggestion
from orbit.environment.selection import Environment
from orbit.languages.base import (
    ADDITIONS,
    WHOLE,
    Document,
    Fill,
    Fills,
    Hole,
    HoleId,
    Problem,
    Rendered,
    Span,
    Surroundings,
)
from orbit.languages.kinds import document_for
from orbit.languages.structure import uses
from orbit.planner.plan import Plan
from orbit.repo.index import Index
from orbit.safety.keeping import Kept, defined, keep
from orbit.safety.lines import abridgements, differences, ended_lines
from orbit.sandbox.workspace import Project


@dataclass(frozen=True)
class Version:
    """One text of one planned file."""

    document: Document
    fills: Fills
    rendered: Rendered
    content: bytes
    adopted_from: str | None = None
    """Where in the output folder the user wrote it. No model changes such a version."""
    kept: Kept | None = None
    """For a change to a file that exists, what the fills left out of it."""

    @property
    def holes(self) -> tuple[Hole, ...]:
        return self.document.holes

    @cached_property
    def open_holes(self) -> tuple[HoleId, ...]:
        return () if self.adopted_from else tuple(h.id for h in self.holes if h.id not in self.fills)

    @cached_property
    def changed(self) -> frozenset[HoleId]:
        """The holes with new code, as against what an existing file had."""
        if self.adopted_from:
            return frozenset(hole.id for hole in self.holes)
        originals = self.document.originals
        return frozenset(hole for hole, fill in self.fills.items() if fill != originals.get(hole))

    @cached_property
    def digest(self) -> str:
        return digest(self.content)

    @cached_property
    def names(self) -> frozenset[str] | None:
        unknown = any(hole.name == "<module>" for hole in self.open_holes)
        return None if unknown else self.document.names(self.rendered.text)

    @cached_property
    def sizes(self) -> dict[HoleId, int]:
        """About how many characters were written for each hole that is not open."""
        lines, written = self.rendered.text.split("\n"), Counter[HoleId]()
        for span in self.rendered.spans:
            written[span.hole] += sum(len(line.strip()) for line in lines[span.first - 1 : span.last])
        filled = (hole for hole in self.holes if self.adopted_from or hole.id in self.fills)
        old = {fill.code for fill in self.document.originals.values()}  # such code may be its own declaration
        return {
            x.id: max(written[x.id] - len(x.declaration) * (x.declaration not in old), 10) for x in filled
        }

    @cached_property
    def readable(self) -> "Version":
        """The file without placeholders, for a person or a model to read."""
        return generated(self.document, self.fills, placeholders=False) if self.open_holes else self

    @cached_property
    def standing(self) -> tuple[HoleId, ...]:
        """The holes that take effect by being loaded. Of old code, only those that the spec names."""
        change, old = self.document.change, self.document.originals
        return tuple(
            hole.id
            for hole in self.holes
            if hole.kind != "function"
            if hole.kind == "file"
            or hole.id not in old
            or hole.id in self.changed
            or (change and hole.id.name in change.edit)
        )

    def digest_of(self, hole: HoleId) -> str:
        return self.fills[hole].digest if hole in self.fills else self.digest


Candidate = Mapping[str, Version]
"""Other versions of any number of files, by path. The rest of the project stays as it stands."""
Names = Mapping[str, frozenset[str] | None]
"""What some files will define, by path, in place of what they do now. None is for any name."""


def generated(document: Document, fills: Fills, *, placeholders: bool = True) -> Version:
    """Returns the file with these fills. Of a file that exists, what they leave out unasked stays."""
    rendered, kept = document.render(fills, placeholders=placeholders), None
    if document.change and any(fill != document.originals.get(hole) for hole, fill in fills.items()):
        kept = keep(document.path, old_text(document), rendered.text, _deleted(document, fills))
        rendered = _rewritten(rendered, kept.text)
    return Version(document, fills, rendered, document.encode(rendered.text), kept=kept)


def old_text(document: Document) -> str:
    return document.render({}, placeholders=False).text


def _deleted(document: Document, fills: Fills) -> frozenset[str]:
    named = document.change.remove if document.change else ()
    return frozenset(named).union(*(fill.deletes for fill in fills.values()))


def _rewritten(rendered: Rendered, text: str) -> Rendered:
    """Returns another text of the file, with the spans moved along. A new line joins the span above it."""
    if text == rendered.text:
        return rendered
    old, new = ended_lines(rendered.text), ended_lines(text)
    if [span.hole.name for span in rendered.spans] == [WHOLE]:
        return Rendered(text, (replace(rendered.spans[0], last=len(new)),))
    runs = list(differences(old, new))

    def moved(boundary: int) -> int:
        passed = [(j, m) for i, j, _, m in runs if i < boundary or j <= boundary]
        return max(boundary - passed[-1][0], 0) + passed[-1][1] if passed else boundary

    spans = (Span(span.hole, moved(span.first - 1) + 1, moved(span.last)) for span in rendered.spans)
    return Rendered(text, tuple(span for span in spans if span.first <= span.last))


def adopted(document: Document, content: bytes, place: str) -> tuple[Version, tuple[Problem, ...]]:
    rendered, problems = document.adopt(content.decode("utf-8-sig", errors="replace"))
    return Version(document, {}, rendered, content, place), problems


def removals(document: Document) -> Fills:
    """Returns the fills for the holes that the spec removes. No model is asked for them."""
    names = document.change.remove if document.change else ()
    going = (fill for hole, fill in document.originals.items() if hole.name in names)
    return {fill.hole: replace(fill, deletes=(fill.hole.name,)) if fill.code else fill for fill in going}


def losses(version: Version) -> Iterator[Problem]:
    """Yields what is missing from a file and could not be put back, and each use of what was deleted."""
    document, rendered = version.document, version.rendered
    if version.kept and version.kept.losses:
        yield from (Problem(None, message) for message in version.kept.losses)
        return
    for line in abridgements(document.path, old_text(document), rendered.text) if version.changed else ():
        holes = rendered.holes_at(line.number) or rendered.holes_at(line.number - 1)
        for hole in sorted(holes & version.changed):
            yield Problem(hole, f"`{line.note[:80]}` leaves code out. Write all of it.")
    if not (document.change and version.kept):
        return
    for name in defined(document.path, rendered.text).intersection(document.change.remove):
        yield Problem(None, f"`{name}` must be removed.")
    for name in sorted(_deleted(document, version.fills)):
        confirmed = {hole for hole, fill in version.fills.items() if name in fill.deletes}
        for number in uses(document.path, rendered.text, name):
            users, code = rendered.holes_at(number), ended_lines(rendered.text)[number - 1].strip()
            if users.isdisjoint(version.open_holes):
                message = f"`{name}` is removed, but `{code[:80]}` still uses it."
                yield from (Problem(hole, message) for hole in confirmed - removals(document).keys() or users)


class Sources:
    def __init__(self, plan: Plan, environment: Environment) -> None:
        self._plan = plan
        self._environment = environment
        self._given: dict[str, tuple[Document, str] | None] = {}
        self._paths = {name: path for path, name in plan.modules.items()}
        self._versions = {path: generated(task.document, {}) for path, task in plan.tasks.items()}
        self.versions: Mapping[str, Version] = self._versions
        self._validated: tuple[object, tuple[Problem, ...]] | None = None
        self.review_tests: dict[str, bytes] = {}
        edited = (path for path, task in plan.tasks.items() if task.existing is not None)
        self._executable = frozenset(p for p in edited if plan.base and os.access(plan.base / p, os.X_OK))

    def index(self, candidate: Candidate) -> Index:
        """Return the project's definitions, with these versions. Holdout tests are not among them."""
        texts = {path: x.readable.rendered.text for path, x in {**self.versions, **candidate}.items()}
        texts |= {path: decode(content) for path, content in self.review_tests.items()}
        return self._index.overlaid(texts)

    @cached_property
    def _index(self) -> Index:
        return Index(self._plan.given, self._plan.roots, self._plan.base, self._plan.spec.holdout_tests)

    def with_fills(self, fills: Iterable[Fill]) -> Candidate:
        """Return the files that these fills are for, with them in place of the present ones."""
        by_path = defaultdict[str, dict[HoleId, Fill]](dict)
        for fill in fills:
            by_path[fill.hole.path][fill.hole] = fill
        versions = self.versions
        return {
            x: generated(versions[x].document, {**versions[x].fills, **new}) for x, new in by_path.items()
        }

    def surroundings(self, path: str, names: Names | None = None) -> Surroundings:
        task, modules = self._plan.tasks[path], self._plan.modules
        packages = self._environment.packages
        return Surroundings(
            _Modules(self._paths, lambda x: names[x] if names and x in names else self._names(x)),
            packages | self._environment.test_packages if task.is_test else packages,
            tuple(modules[need] for need in task.dependencies if need in modules),
            {modules[need]: text for need, (_, text) in self.dependencies(path).items() if need in modules},
            task.is_test,
        )

    def surroundings_of_tests(self, path: str) -> Surroundings:
        """For a file of tests that is not in the plan, and checks the one at `path`."""
        module, environment = self._plan.modules[path], self._environment
        packages = environment.packages | environment.test_packages
        modules, text = _Modules(self._paths, self._names), self.versions[path].rendered.text
        return Surroundings(modules, packages, (module,), {module: text})

    def problems(self, version: Version, names: Names | None = None) -> tuple[Problem, ...]:
        """A reply is validated when it is read and again when it is tried, mostly in the same project."""
        question = (
            version.document,
            version.rendered,
            version.kept,
            version.open_holes,
            names or {},
            [each.digest for each in self.versions.values()],
        )
        if self._validated is None or self._validated[0] != question:
            around = self.surroundings(version.document.path, names)
            found = version.document.validate(version.rendered, around) or tuple(losses(version))
            self._validated = question, found
        return self._validated[1]

    def valid_part(
        self, path: str, fills: Fills, names: Names | None = None
    ) -> tuple[Version, list[Problem]]:
        """The file with as many of these fills as the validator accepts, and why the others are out."""
        document, refused = self._plan.tasks[path].document, list[Problem]()
        while True:
            version = generated(document, fills)
            problems = self.problems(version, names) if version.changed else ()
            if not problems:
                return version, refused
            refused += problems
            standing = self.versions[path].fills.items() & document.originals.items()
            standing |= {(hole, fill) for hole, fill in document.originals.items() if hole.name == ADDITIONS}
            named = {problem.hole for problem in problems}
            written = version.changed - removals(document).keys()
            guilty = (
                named & written
                or named & (fills.keys() - dict(standing).keys())
                or written
                or version.changed
            )
            fills = {**dict(standing), **{hole: fill for hole, fill in fills.items() if hole not in guilty}}

    def changed_by(self, candidate: Candidate) -> set[HoleId]:
        """Return the holes whose fill differs from the present one."""
        return {
            hole.id
            for path, version in candidate.items()
            for hole in version.holes
            if self.versions[path].fills.get(hole.id) != version.fills.get(hole.id)
        }

    def replace(self, candidate: Candidate) -> None:
        self._versions.update(candidate)

    def use(self, path: str, fills: Fills) -> None:
        """Start from these fills, as far as they are valid."""
        document = self._plan.tasks[path].document
        if document.originals:  # for a refused fill to fall back on
            old = {hole: fill for hole, fill in document.originals.items() if hole in fills}
            self._versions[path] = generated(document, old)
        self._versions[path], _ = self.valid_part(path, {**removals(document), **fills})

    def removal_needs(self, path: str) -> frozenset[HoleId]:
        """Returns the holes that `remove` names, and their users. Raises `UsageError` for a bad name."""
        document = self._plan.tasks[path].document
        if not (document.change and (names := document.change.remove)):
            return frozenset()
        known = defined(path, old_text(document))
        for name in (name for name in names if name not in known):
            fix = suggestion(name, known) or " Correct the name; or take it out, if it is gone already."
            raise UsageError(f'"remove" names "{name}", which {path} does not define.{fix}')
        removed = generated(document, removals(document)).rendered
        needed = set(removals(document))
        used = {line: name for name in names for line in uses(path, removed.text, name) if needed}
        for line, name in used.items():
            if not removed.holes_at(line):
                code = ended_lines(removed.text)[line - 1].strip()
                raise UsageError(
                    f'"remove" names "{name}", which {path} still uses in `{code}`. '
                    'Name the definition that holds this line in "edit" or "remove".'
                )
            needed |= removed.holes_at(line)
        return frozenset(needed)

    def dependencies(self, path: str) -> dict[str, tuple[Document, str]]:
        found = {need: self._source(need) for need in self._plan.tasks[path].dependencies}
        return {need: source for need, source in found.items() if source}

    def project(self, candidate: Candidate, *, holdout: bool = False) -> Project:
        spec = self._plan.spec
        files: dict[str, bytes | Path] = {**self._plan.given, **(self._plan.holdout if holdout else {})}
        files |= self.review_tests
        files |= {path: version.content for path, version in {**self.versions, **candidate}.items()}
        hidden = () if holdout else tuple(selector for selector in spec.holdout_tests if "::" in selector)
        return Project(
            files,
            self._plan.roots,
            spec.deselect + hidden,
            spec.pytest_options,
            self._plan.linked,
            self._executable,
            self._plan.base,
        )

    def digest(self, candidate: Candidate) -> str:
        return digest(*(version.digest for version in {**self.versions, **candidate}.values()))

    def _source(self, path: str) -> tuple[Document, str] | None:
        if version := self.versions.get(path):
            return version.document, version.readable.rendered.text
        if path not in self._given:
            try:
                text = self._plan.given[path].read_text(encoding="utf-8-sig")
                self._given[path] = (
                    document_for(path, self._plan.modules.get(path, ""), text, given=True),
                    text,
                )
            except (UnicodeDecodeError, UsageError):  # a given file may be anything, and then has no stub
                self._given[path] = None
        return self._given[path]

    def _names(self, path: str) -> frozenset[str] | None:
        if path in self.versions:
            return self.versions[path].names
        source = self._source(path)
        return source[0].names(source[1]) if source else None


class _Modules(Mapping[str, frozenset[str] | None]):
    """Reads a module's names only when asked, so that an attempt's cost does not grow with the project."""

    def __init__(self, paths: Mapping[str, str], names: Callable[[str], frozenset[str] | None]) -> None:
        self._paths = paths
        self._names = names

    def __getitem__(self, module: str) -> frozenset[str] | None:
        return self._names(self._paths[module])

    def __contains__(self, module: object) -> bool:
        return module in self._paths

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)
