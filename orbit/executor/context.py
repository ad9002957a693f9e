"""Chooses what a model is shown of the project: each kind of context, in order of worth.

To add a kind, write a method of `_Chooser` that yields its excerpts, and list it in `excerpts`.
"""

import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice

from orbit.core.testid import TestId
from orbit.executor.excerpts import Excerpt, Form
from orbit.languages.symbols import STATEMENT, reader_for
from orbit.languages.testfiles import is_for_tests
from orbit.repo.index import Definition, Index
from orbit.verify.base import Result
from orbit.verify.blame import source_of_test

MOST_FAILURES = 3
_MOST_TESTS = 3
_MOST_SUSPECTS = 3
_MOST_RIVALS, _RIVAL_LINES = 12, 400
_MOST_CALLERS = 4
_TELLING_WORDS = 15
_SMALL = 40
"""A definition of up to this many lines is shown in full where a longer one gets an outline."""


@dataclass(frozen=True)
class Focus:
    """What one request is about."""

    index: Index
    """The project as the model is to see it."""
    path: str
    names: Sequence[str] = ()
    """The definitions that are asked for. Some may not exist yet."""
    is_edit: bool = False
    words: str = ""
    """The task and its hints."""
    failures: Sequence[Result] = ()
    suspects: Sequence[Definition] = ()
    """What else may have caused them, the likeliest first."""
    rivals: Sequence[Definition] = ()
    """Those that are nearly as likely as any."""
    lookups: Sequence[str] = ()
    """What the model has said that it needs."""
    dependencies: Sequence[str] = ()
    selectors: Sequence[str] = ()
    """The tests that may be shown although they have not failed."""
    reopened: Collection[str] = ()
    """If a changed spec has reopened parts of a built file and nothing fails yet, all such names."""
    is_retry: bool = False


def excerpts(focus: Focus) -> Iterator[Excerpt]:
    """Yield what is worth showing, the most useful first."""
    choose = _Chooser(focus)
    return chain(
        choose.asked(),
        choose.looked_up(),
        choose.failing_tests(slice(1)),
        choose.visible_tests(),
        choose.example(),
        choose.constants(),
        choose.state(),
        choose.users_of_file(),
        choose.named_in_errors(),
        choose.types(),
        choose.callees(),
        choose.named_in_task(),
        choose.rivals(),
        choose.suspects(),
        choose.failing_tests(slice(1, MOST_FAILURES)),
        choose.files_used(),
        choose.callers(),
        choose.neighbours(),
        choose.short_file(),
    )


def distinct_failures(failures: Iterable[Result]) -> list[Result]:
    """Return one failure of each kind: by its test's function, or else by where and how it ends."""
    kinds: dict[object, Result] = {}
    for each in failures:
        ends = each.frames[-1:], each.error.partition(":")[0]
        if all(TestId(each.id).family != TestId(other.id).family for other in kinds.values()):
            kinds.setdefault(ends if each.frames else each.error or each.id, each)
    return list(kinds.values())


class _Chooser:
    def __init__(self, focus: Focus) -> None:
        self._focus, self._index, self._path = focus, focus.index, focus.path
        self._asked = [each for name in focus.names for each in self._index.named(focus.path, name)]

    def asked(self) -> Iterator[Excerpt]:
        """The code to change. That of a new file is shown by its `Document`."""
        if self._focus.is_edit:
            yield from (Excerpt(each, Form.FULL, required=True) for each in self._asked)

    def looked_up(self) -> Iterator[Excerpt]:
        """What the model has asked for, and what the task gives as `path::name`."""
        cited = re.findall(r"[\w./-]+::[\w.]*\w", self._focus.words) * (not self._focus.failures)
        for name in (*reversed(self._focus.lookups), *cited):
            for path in self._index.files_called(name)[: not reader_for(name)]:
                yield replace(Excerpt.around(path, 1, 2 * _SMALL), wanted=True)
            for each in self._index.lookup(name, self._path)[:3]:
                is_big = each.symbol.kind == "class" and _length(each) > 3 * _SMALL
                yield Excerpt(each, Form.OUTLINE if is_big else Form.FULL, wanted=True)
                yield from self._interface(each) if is_big else ()

    def failing_tests(self, which: slice) -> Iterator[Excerpt]:
        for failure in self._focus.failures[which]:
            inside = [frame for frame in failure.frames if is_for_tests(frame.path)]
            if test := self._test_of(failure):
                yield from self._test(test, {self._index.at(*x): x.line for x in reversed(failure.frames)})
            elif inside and not inside[0].path.endswith(".py"):
                yield Excerpt.around(*inside[0])

    def visible_tests(self) -> Iterator[Excerpt]:
        """Tests of what is asked, where no failing one could be shown. Each name gets one first.

        A function whose docstring says enough is first tried from that.
        """
        told = {each.name for each in self._asked if self._says_enough(each)}
        if self._failing_test or (told and told >= {*self._focus.names}):
            return
        tests = [each for selector in self._focus.selectors for each in self._tests_in(TestId(selector))]
        tests = [each for each in tests if not self._index.source(each).rstrip().endswith("...")]  # unwritten
        wanted = [_spoken(name) for name in self._focus.names if name not in told]
        groups = [[x for x in tests if word in _words(self._index.source(x))] for word in wanted]
        groups = [group for group in groups if group] or [tests] * (not self._focus.reopened)
        ranked = (group[turn] for turn in range(_MOST_TESTS) for group in groups if turn < len(group))
        for test in islice(dict.fromkeys(ranked), _MOST_TESTS):
            yield from self._test(test, {})

    def example(self) -> Iterator[Excerpt]:
        """In a built file, the function that is most like those asked for, and the helpers to be had."""
        index, focus = self._index, self._focus
        own = [x for x in index.definitions(self._path) if focus.reopened and x.symbol.kind == "function"]
        own = [each for each in own if each.name not in focus.reopened]
        wanted = _words(" ".join([focus.words, *map(index.source, self._asked)]).replace("_", " "))

        def likeness(each: Definition) -> float:
            words = _words(index.source(each).replace("_", " "))
            return len(words & wanted) / len(words | wanted)

        def is_test(each: Definition) -> bool:
            return is_for_tests(each.path) and each.symbol.word.startswith("test")

        peers = [x for x in own if is_test(x) == is_for_tests(x.path) and _length(x) <= _SMALL // 2]
        for each in sorted(peers, key=likeness)[-1:]:
            yield from self._test(each, {}) if is_test(each) else [Excerpt(each, Form.FULL)]
        for each in (x for x in own if not (is_test(x) or x.symbol.owner)):
            is_command = index.source(each).startswith("@") and not each.name.startswith("_")
            yield from [Excerpt(each, Form.SIGNATURE)] * (not is_command or is_for_tests(each.path))

    def constants(self) -> Iterator[Excerpt]:
        """The constants, tables and patterns that the code reads, and those that they are made of."""
        return self._constants_among(self._used)

    def _constants_among(self, used: Iterable[Definition]) -> Iterator[Excerpt]:
        found = [each for each in used if each.symbol.kind == "variable"]
        for each in found:
            yield Excerpt(each, Form.FULL if _length(each) <= _SMALL else Form.OUTLINE, self._clues)
            found += (x for x in self._index.used_by(each) if x.symbol.kind == "variable" and x not in found)

    def state(self) -> Iterator[Excerpt]:
        """The methods that set what the asked ones read, and those that read what a constructor sets."""
        index, names = self._index, self._focus.names
        full = Form.FULL if self._focus.is_edit else Form.CODE
        for owner in dict.fromkeys(name.rpartition(".")[0] for name in names if "." in name):
            family = [x for each in index.named(self._path, owner) for x in index.lineage(each)]
            methods = [x for each in family for x in index.members(each) if x not in self._asked]
            own = [each for each in self._asked if each.symbol.owner == owner]
            read = {name for each in own for name in _attributes(each)}
            is_open = not read or not self._focus.is_edit
            for each in sorted(methods, key=lambda method: not _is_constructor(method)):
                sets = {name for name, _, _ in each.symbol.sets}
                if sets & read or (sets and is_open and _is_constructor(each)):
                    yield Excerpt(each, full if _length(each) <= _SMALL // 2 else Form.SETTING, read)
                    read -= sets
            written = {name for each in own for name, _, _ in each.symbol.sets}
            known = {x.symbol.word for x in (*methods, *own)}
            named = _words(" ".join(map(index.source, (*own, *self._failing_test))))
            methods.sort(key=lambda method: method.symbol.word not in named)
            for each in methods if not self._focus.is_edit or any(map(_is_constructor, own)) else ():
                shares = _attributes(each) - known
                if (shares & written if self._focus.is_edit else shares) and _length(each) <= _SMALL:
                    yield Excerpt(each, full)

    def users_of_file(self) -> Iterator[Excerpt]:
        """For a template, a schema or a config file: the code that names it, and the types of that code."""
        if reader_for(self._path) or self._focus.reopened:
            return
        places = islice(self._index.mentions(posixpath.basename(self._path)), _MOST_CALLERS)
        for user in filter(None, (self._index.at(*place) for place in places)):
            readers = self._index.callers(user)[:2] if user.symbol.kind == "variable" else []
            for each in (user, *readers):
                yield Excerpt(each, Form.FULL if _length(each) <= _SMALL else Form.OUTLINE)
                yield from self._types_of([each])
            is_beside = (x for x in self._index.definitions(user.path) if x.symbol.kind == "function")
            stems = _words(self._index.text(self._path)) | _words(self._focus.words)
            yield from (Excerpt(x, Form.FULL) for x in is_beside if _quotes(self._index.source(x), stems))

    def files_used(self) -> Iterator[Excerpt]:
        """The templates, schemas and config files that the code or its task names."""
        said = " ".join([self._focus.words, *map(self._index.source, (*self._asked, *self._used))])
        names = set(re.findall(r"[\w-]+(?:\.\w+)+", said))
        for path in self._index.paths if names and not self._focus.reopened else ():
            if posixpath.basename(path) in names and path != self._path and not reader_for(path):
                yield from [Excerpt.around(path, 1, 2 * _SMALL)] * bool(self._index.text(path))

    def named_in_errors(self) -> Iterator[Excerpt]:
        """What an error names, and the functions that it passed through."""
        for failure in self._focus.failures[:1]:
            called = re.findall(r"([\w.]+)\(\)", failure.error)
            named = (x for name in called for x in self._index.lookup(name, self._path)[:1])
            framed = (self._index.at(*frame) for frame in reversed(failure.frames[-2:]))
            for each in (*named, *framed):
                if each and not is_for_tests(each.path) and each.symbol.kind != "class":
                    yield Excerpt(each, Form.FULL if _length(each) <= _SMALL else Form.OUTLINE)

    def types(self) -> Iterator[Excerpt]:
        """The types that the signatures reach. For a file with none, those of its dependencies."""
        focus, is_new = self._focus, not (self._focus.is_edit or self._asked)
        needs = dict.fromkeys(
            [*focus.dependencies, *self._index.imported_files(self._path)] if is_new else ()
        )
        offered = (each for path in needs for each in self._top_of(path))
        return self._types_of([*(self._asked or self._mentioned), *offered])

    def callees(self) -> Iterator[Excerpt]:
        return (Excerpt(each, Form.OUTLINE) for each in self._used if each.symbol.kind != "variable")

    def named_in_task(self) -> Iterator[Excerpt]:
        for each in self._mentioned:
            is_small = (each.symbol.kind == "variable" or not self._focus.names) and _length(each) <= _SMALL
            is_small &= self._focus.is_edit or each.symbol.kind == "variable"
            yield Excerpt(each, Form.FULL if is_small else Form.OUTLINE)

    def rivals(self) -> Iterator[Excerpt]:
        """Where the evidence does not decide, the model has to, so it sees each candidate whole."""
        room = _RIVAL_LINES
        for each in islice((x for x in self._focus.rivals if x not in self._asked), _MOST_RIVALS):
            if _length(each) <= room:
                room -= _length(each)
                yield Excerpt(each, Form.FULL, wanted=True)

    def suspects(self) -> Iterator[Excerpt]:
        others = (each for each in self._focus.suspects if each not in self._asked)
        for each in islice(others, _MOST_SUSPECTS):
            yield Excerpt(each, Form.FULL if _length(each) <= _SMALL else Form.OUTLINE)
            yield from self._constants_among(self._index.used_by(each)) if _length(each) <= _SMALL else ()

    def callers(self) -> Iterator[Excerpt]:
        """The calls of what is asked, since an edit may change its signature."""
        for asked in self._asked if self._focus.is_edit else ():
            users = (x for x in self._index.callers(asked) if not is_for_tests(x.path))
            for each in islice(users, _MOST_CALLERS):
                yield Excerpt(each, Form.MENTIONS, {asked.symbol.word})

    def neighbours(self) -> Iterator[Excerpt]:
        """Beside what is to be added, to show how it should look."""
        for name in self._focus.names if self._focus.is_edit else ():
            if not self._index.named(self._path, name):
                owner = name.rpartition(".")[0]
                beside = (x for x in self._index.definitions(self._path) if x.symbol.owner == owner)
                yield from (Excerpt(each, Form.OUTLINE) for each in beside if each.name != STATEMENT)

    def short_file(self) -> Iterator[Excerpt]:
        """All of it, once an edit has failed. Its comments may say what the code is meant to do."""
        if self._focus.is_edit and self._focus.is_retry and self._asked:
            lines = len(self._index.lines(self._path))
            yield from [Excerpt.around(self._path, 1, lines)] * (lines <= 2 * _SMALL)

    @cached_property
    def _clues(self) -> set[str]:
        """The words by which to pick the rows of a long table or of a test's parameters."""
        said = (f"{TestId(x.id).name.replace('_', ' ')} {x.values}" for x in self._focus.failures[:1])
        return _words(" ".join([self._focus.words, *said]))

    @cached_property
    def _failing_test(self) -> list[Definition]:
        return [*filter(None, map(self._test_of, self._focus.failures[:1]))]

    @cached_property
    def _used(self) -> list[Definition]:
        parts = (x for each in self._asked for x in (each, *self._index.members(each)))
        return list(dict.fromkeys(x for each in parts for x in self._index.used_by(each)))

    @cached_property
    def _mentioned(self) -> list[Definition]:
        """What the task names, in the file's own terms, and what the first failing test calls."""
        names = dict.fromkeys(re.findall(r"[^\W\d]\w*(?:\.\w+)*", self._focus.words))
        found = [each for name in names for each in self._index.resolve(self._path, name)[-1:]]
        owners = {name.rpartition(".")[0] for name in self._focus.names} - {""}
        found += (
            x for owner in owners for name in names for x in self._index.named(self._path, f"{owner}.{name}")
        )
        for test in self._failing_test:
            found += (each for each in self._index.used_by(test) if not is_for_tests(each.path))
        return found

    def _top_of(self, path: str) -> list[Definition]:
        return [each for each in self._index.definitions(path) if not each.symbol.word.startswith("_")]

    def _types_of(self, subjects: Sequence[Definition]) -> Iterator[Excerpt]:
        index, seen, reached = self._index, set(subjects), list(subjects)
        for _ in range(2):
            types = [x for each in reached for x in index.used_by(each, signature=True) if x not in seen]
            seen.update(types)
            reached = []
            for each in dict.fromkeys(types):
                yield Excerpt(each, Form.OUTLINE)
                members = list(self._interface(each))[: _SMALL // 2]
                yield from members
                reached += (
                    x.definition for x in members if not self._focus.is_edit or not x.definition.symbol.body
                )

    def _says_enough(self, function: Definition) -> bool:
        first, last = function.symbol.doc or (1, 0)
        words = " ".join(self._index.lines(function.path)[first - 1 : last]).split()
        is_new = function.symbol.kind == "function" and not self._focus.is_edit
        return is_new and len(words) >= _TELLING_WORDS

    def _interface(self, owner: Definition) -> Iterator[Excerpt]:
        members = self._index.members(owner) if owner.symbol.kind == "class" else []
        for each in members:
            if _is_constructor(each):
                yield Excerpt(each, Form.SETTING)
            elif not each.symbol.word.startswith("_"):
                yield Excerpt(each, Form.SIGNATURE)

    def _test_of(self, failure: Result) -> Definition | None:
        return source_of_test(self._index, failure)

    def _tests_in(self, selector: TestId) -> Iterator[Definition]:
        paths = [selector.source] if selector.source in self._index else self._index.folder(selector.source)
        for each in (x for path in paths if path != self._path for x in self._index.definitions(path)):
            is_test = each.symbol.kind == "function" and each.symbol.word.lower().startswith("test")
            if is_test and f"{each.name}.".startswith("".join(f"{part}." for part in selector.parts)):
                yield each

    def _test(self, test: Definition, failed: Mapping[Definition | None, int]) -> Iterator[Excerpt]:
        """A test with its set-up: its fixtures, and the helpers and data that it uses.

        `failed` has the line at which the failure passed through each.
        """
        yield Excerpt(test, Form.TEST, self._clues, failed.get(test, 0))
        found = [test]
        for user in islice(found, 6):
            used = (x for x in self._index.used_by(user) if is_for_tests(x.path))
            for each in (x for x in (*self._fixtures(user), *used) if x not in found):
                found.append(each)
                form = Form.FULL if _length(each) <= _SMALL * 2 // 3 else Form.OUTLINE
                yield Excerpt(each, form, line=failed.get(each, 0))

    def _fixtures(self, test: Definition) -> Iterator[Definition]:
        owner, folders = test.symbol.owner, test.path.split("/")[:-1]
        above = ("/".join([*folders[:depth], "conftest.py"]) for depth in range(len(folders), -1, -1))
        homes = [(test.path, f"{owner}."), (test.path, ""), *((path, "") for path in above)]
        for name in (*test.symbol.parameters, *("setUp", "setup_method") * bool(owner)):
            found = (self._index.named(path, prefix + name) for path, prefix in homes)
            yield from next(filter(None, found), [])[-1:]


def _length(definition: Definition) -> int:
    """Count its lines, without a docstring inside it."""
    symbol = definition.symbol
    first, last = symbol.doc or (0, -1)
    return symbol.last - symbol.first + 1 - (last - first + 1) * (symbol.first < first <= symbol.last)


def _attributes(method: Definition) -> set[str]:
    return {use.split(".")[1] for use in method.symbol.uses if use.startswith("self.")}


def _is_constructor(method: Definition) -> bool:
    return method.symbol.word in ("__init__", "__post_init__", "constructor")


def _spoken(name: str) -> str:
    """Return the word by which code uses a definition. A class stands for its special methods."""
    *owners, word = name.split(".")
    return owners[-1] if owners and word.startswith("__") else word


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))


def _quotes(code: str, words: set[str]) -> bool:
    """Whether code has a query on one of these tables."""
    return any(table in words for table in re.findall(r"(?:FROM|INTO|UPDATE|JOIN) +(\w+)", code))
