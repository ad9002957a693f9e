"""An index of a project's definitions: where each is, what its names stand for, and what uses it.

A file is read and parsed only when a question needs it, so the cost follows the question and not the project.
"""

import copy
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple, Self

import platformdirs
from pydantic import TypeAdapter

from orbit.core.testid import TestId
from orbit.core.text import decode, digest
from orbit.languages.symbols import STATEMENT, FileSymbols, Import, Symbol, reader_for
from orbit.repo.codebase import ignored_in, is_dotenv

_LARGEST = 1_000_000
"""A file of more bytes is data or a bundle."""
_WORTH_SAVING = 50
"""Fewer files are parsed again about as fast as they are saved."""
_FORMAT = 1
"""Raise this when a reader's results change, so that saved ones are not used."""

_Saved = dict[str, tuple[str, FileSymbols]]
"""By path: the digest of a text, and its symbols."""


class Definition(NamedTuple):
    path: str
    symbol: Symbol

    @property
    def name(self) -> str:
        return self.symbol.name

    def __str__(self) -> str:
        return f"{self.path}::{self.name}"


class Index:
    """The definitions in these files. A `Path` is read when needed, and a string is a file's text.

    What git ignores in `base`, `.env` files and the tests that `holdout` selects are not in it.
    """

    def __init__(
        self,
        files: Mapping[str, Path | str],
        roots: Sequence[str] = (),
        base: Path | None = None,
        holdout: Iterable[str] = (),
    ) -> None:
        self.roots, self._base = roots, base
        self._holdout = [TestId(selector) for selector in holdout]
        held = tuple(f"{test.source}/" for test in self._holdout if not test.name)
        ignored = tuple(f"{base}/{path}/" for path in ignored_in(base)) if base else ()
        self._files = {
            path: source
            for path, source in files.items()
            if not (is_dotenv(path) or f"{path}/".startswith(held))
            and not (isinstance(source, Path) and f"{source}/".startswith(ignored))
        }
        self._texts: dict[Path | tuple[str, str], str] = {}
        self._symbols: dict[str, tuple[str, FileSymbols]] = {}
        self._forget()

    def overlaid(self, texts: Mapping[str, str]) -> Self:
        """Return the index of the project with these texts. It shares all that was read and parsed."""
        other = copy.copy(self)
        other._files = {**self._files, **texts}
        other._forget()
        return other

    def _forget(self) -> None:
        self._folders: dict[str, list[str]] = defaultdict(list)
        self._tables: dict[str, dict[str, list[Definition]]] = {}
        self._resolved: dict[tuple[str, str, Import | None], list[Definition]] = {}
        self._lineages: dict[Definition, list[Definition]] = {}
        self._find_module = cache(self._modules)

    # Files

    def __contains__(self, path: str) -> bool:
        return path in self._files

    @property
    def paths(self) -> Iterable[str]:
        return self._files.keys()

    def folder(self, path: str) -> Sequence[str]:
        if not self._folders:
            for each in sorted(self._files):
                self._folders[posixpath.dirname(each)].append(each)
        return self._folders.get(path, [])

    def text(self, path: str) -> str:
        """Return a file's present text, with `\\n` for line ends; empty if it is absent, binary or huge."""
        source = self._files.get(path, "")
        if isinstance(source, Path):
            if source not in self._texts:
                self._texts[source] = _read(source)
            source = self._texts[source]
        if not any(test.source == path for test in self._holdout):
            return source
        if (path, source) not in self._texts:
            self._texts[path, source] = self._without_holdout(path, source)
        return self._texts[path, source]

    def lines(self, path: str) -> Sequence[str]:
        return _lines(self.text(path))

    def source(self, definition: Definition) -> str:
        """Return a definition's text, as it is indented in its file."""
        symbol = definition.symbol
        return "\n".join(self.lines(definition.path)[symbol.first - 1 : symbol.last]) + "\n"

    def symbols(self, path: str) -> FileSymbols:
        text = self.text(path)
        if path not in self._symbols or self._symbols[path][0] != text:
            self._symbols[path] = text, _parse(path, text)
        return self._symbols[path][1]

    def _without_holdout(self, path: str, text: str) -> str:
        names = {".".join(test.parts) for test in self._holdout if test.source == path}
        lines = text.split("\n")
        for symbol in (each for each in _parse(path, text).symbols if each.name in names):
            margin = lines[symbol.first - 1].removesuffix(lines[symbol.first - 1].lstrip())
            blank = [""] * (symbol.last - symbol.first)
            lines[symbol.first - 1 : symbol.last] = [f"{margin}pass" if symbol.owner else "", *blank]
        return "\n".join(lines)

    # Definitions

    def definitions(self, path: str) -> list[Definition]:
        return [Definition(path, symbol) for symbol in self.symbols(path).symbols]

    def everything(self, is_wanted: Callable[[str], bool] = bool) -> list[Definition]:
        """Return every definition of the wanted files. The work is cached for the next run."""
        sources = {x: digest(self.text(x)) for x in self._files if reader_for(x) and is_wanted(x)}
        if any(path not in self._symbols for path in sources):
            saved = self._load()
            known = {path: saved[path][1] for path, key in sources.items() if saved.get(path, "-")[0] == key}
            self._symbols |= {path: (self.text(path), symbols) for path, symbols in known.items()}
            if len(sources) - len(known) >= _WORTH_SAVING:
                self._save({path: (key, self.symbols(path)) for path, key in sources.items()})
        return [definition for path in sources for definition in self.definitions(path)]

    def named(self, path: str, name: str) -> list[Definition]:
        """Return the definitions that a file itself has of a qualified name."""
        if path not in self._tables:
            self._tables[path] = {}
            for definition in self.definitions(path):
                self._tables[path].setdefault(definition.name, []).append(definition)
        return self._tables[path].get(name, [])

    def at(self, path: str, line: int) -> Definition | None:
        """Return the innermost definition that holds a line."""
        holders = [each for each in self.symbols(path).symbols if each.first <= line <= each.last]
        return Definition(path, holders[-1]) if holders else None

    def members(self, owner: Definition) -> list[Definition]:
        """Return what a class itself defines."""
        return [each for each in self.definitions(owner.path) if each.symbol.owner == owner.name]

    def lineage(self, owner: Definition) -> list[Definition]:
        """Return a class and then its bases, as far as the project defines them."""
        found = [owner]
        if owner not in self._lineages:
            self._lineages[owner] = found  # a base that is named through the class itself finds it here
            for each in found:
                for base in each.symbol.types:
                    last = self._in_file(each.path, base.split("."), set())[-1:]
                    found += [x for x in last if x.symbol.kind == "class" and x not in found]
        return self._lineages[owner]

    def lookup(self, name: str, near: str = "") -> list[Definition]:
        """Find `name`, `Class.name`, `module.name` or `path::Class.name`, as a person or a model writes it.

        What it means in the file `near` wins; failing that, every definition that is so called is given.
        """
        written = TestId(name.strip("`'\" ").removesuffix("()"))
        paths = self.files_called(written.source) if written.name else []
        dotted = ".".join(written.parts if paths else [written.source, *written.parts]).removeprefix("self.")
        word = dotted.rpartition(".")[2]
        for path in paths or [near]:
            if found := [x for x in self.resolve(path, dotted) if x.symbol.word == word or word == dotted]:
                return found
        alike = [
            each
            for path in paths or self._holding(word)
            for each in self.definitions(path)
            if each.symbol.word == word and word != STATEMENT
        ]
        exact = [each for each in alike if f".{_dotted(each)}".endswith(f".{dotted}")]
        found = exact or [each for each in alike if f".{dotted}".endswith(f".{each.name}")]
        if not found and "." in dotted:  # a member that the class inherits
            owners = self.lookup(dotted.rpartition(".")[0], near)
            found = [each for owner in owners for each in self._member(owner, word)]
        return [each for each in found if each.path == near] or found

    def mentions(self, text: str) -> Iterator[tuple[str, int]]:
        """Yield the path and the line of each place where source code has this text, as whole words."""
        pattern = re.compile(rf"(?<!\w){re.escape(text)}(?!\w)")
        for path in self._holding(text):
            yield from ((path, n) for n, line in enumerate(self.lines(path), 1) if pattern.search(line))

    def _holding(self, text: str) -> list[str]:
        pattern = re.compile(rf"{re.escape(text)}(?!\w)")
        return [path for path in self._files if reader_for(path) and pattern.search(self.text(path))]

    def files_called(self, name: str) -> list[str]:
        """Return the file with this path, or else those whose paths end so."""
        name = name.removeprefix("./")
        return [name] if name in self._files else [path for path in self._files if path.endswith(f"/{name}")]

    # References

    def resolve(self, path: str, reference: str, within: Symbol | None = None) -> list[Definition]:
        """Return what a reference stands for, following imports: a class before the member that is named.

        `within` is the definition that holds the reference. What the project does not define gives nothing.
        """
        first, *rest = parts = reference.split(".")
        owners = self.named(path, within.owner)[:1] if within and within.owner else []
        if first in ("self", "super"):
            classes = [each for owner in owners for each in self.lineage(owner)[first == "super" :]]
            return next((found for each in classes if rest and (found := self._member(each, rest[0]))), [])
        in_class = self.named(path, f"{within.owner}.{first}") if within and within.kind != "function" else []
        if siblings := [each for each in in_class if each.symbol != within]:
            return siblings
        imports = self.symbols(path).imports if within and within.kind == "function" else ()
        local = next(
            (x for x in imports if x.name == first and within and within.first <= x.first <= within.last),
            None,
        )
        if (key := (path, reference, local)) not in self._resolved:
            found = self._imported(path, local, rest, set()) if local else self._in_file(path, parts, set())
            self._resolved[key] = found
        return self._resolved[key]

    def used_by(self, definition: Definition, *, signature: bool = False) -> list[Definition]:
        """Return the definitions that this one refers to, or that its signature alone does."""
        path, symbol = definition
        references = symbol.types if signature else symbol.uses
        found = (each for reference in references for each in self.resolve(path, reference, symbol))
        return [each for each in dict.fromkeys(found) if each != definition]

    def callers(self, definition: Definition, *, guess: bool = False) -> list[Definition]:
        """Return the definitions that refer to this one, also under another name.

        With `guess`, those follow that use a member of this name on an object of unknown type.
        """
        symbol, sure, guessed = definition.symbol, list[Definition](), list[Definition]()
        for path in self._holding(symbol.word):
            words = {symbol.word, *(x.name for x in self.symbols(path).imports if x.member == symbol.word)}
            for user in self.definitions(path):
                references = [x for x in user.symbol.uses if not words.isdisjoint(x.split("."))]
                meanings = [self.resolve(path, reference, user.symbol) for reference in references]
                if any(definition in found for found in meanings):
                    sure.append(user)
                elif symbol.owner and any(
                    f".{symbol.word}." in f"{reference}." and all(x.symbol.word != symbol.word for x in found)
                    for reference, found in zip(references, meanings, strict=True)
                ):
                    guessed.append(user)
        return [each for each in (sure + guessed if guess else sure) if each != definition]

    def imported_files(self, path: str) -> list[str]:
        """Return the project's files that a file imports."""
        found = (
            self._find_module(path, each.module, (each.member,) * bool(each.member))
            or self._find_module(path, each.module, ())
            for each in self.symbols(path).imports
        )
        return [each for each in dict.fromkeys(x for paths in found for x in paths) if each != path]

    def _modules(self, importer: str, module: str, below: tuple[str, ...]) -> Sequence[str]:
        reader = reader_for(importer)
        return reader.find_module(importer, module, below, self) if reader else ()

    def _in_file(self, path: str, parts: Sequence[str], seen: set[tuple[str, ...]]) -> list[Definition]:
        """Resolve a dotted name at the top of a file. `seen` ends a cycle of imports."""
        if (path, *parts) in seen or not parts[0]:
            return []
        seen.add((path, *parts))
        if found := self.named(path, parts[0]):
            for word in parts[1:]:
                if not (members := self._member(found[-1], word)):
                    break
                found = [*found, *members]
            return found
        imports = self.symbols(path).imports
        if binding := [each for each in imports if each.name == parts[0]]:
            attempts = (self._imported(path, each, parts[1:], seen) for each in binding)
        else:
            attempts = (self._imported(path, each, parts, seen) for each in imports if each.name == "*")
        return next(filter(None, attempts), [])

    def _imported(
        self, path: str, source: Import, rest: Sequence[str], seen: set[tuple[str, ...]]
    ) -> list[Definition]:
        parts = (*filter(None, source.member.split(".")), *rest)
        for depth in range(len(parts)):
            for module in self._find_module(path, source.module, parts[:depth]):
                if found := self._in_file(module, parts[depth:], seen):
                    return found
        return []

    def _member(self, owner: Definition, word: str) -> list[Definition]:
        """Return a class's member, its own or inherited. A language may declare it in a file beside."""
        for each in self.lineage(owner) if owner.symbol.kind == "class" else ():
            implied = (x for x in self.symbols(each.path).imports if not x.first and x.name == "*")
            beside = (path for x in implied for path in self._find_module(each.path, x.module, ()))
            for path in (each.path, *beside):
                if found := self.named(path, f"{each.name}.{word}"):
                    return found
        return []

    # The cache. It is in the user's own folder, where no repository can bring one along.

    def _cache_file(self) -> Path:
        return platformdirs.user_cache_path("orbit") / "index" / f"{digest(str(self._base))}.{_FORMAT}.json"

    def _load(self) -> _Saved:
        try:
            return TypeAdapter(_Saved).validate_json(self._cache_file().read_bytes()) if self._base else {}
        except (OSError, ValueError):
            return {}

    def _save(self, saved: _Saved) -> None:
        if self._base:
            with suppress(OSError, ValueError):
                file = self._cache_file()
                file.parent.mkdir(parents=True, exist_ok=True)
                with NamedTemporaryFile(dir=file.parent, delete=False) as stream:
                    stream.write(TypeAdapter(_Saved).dump_json(saved, exclude_defaults=True))
                Path(stream.name).replace(file)


def _read(file: Path) -> str:
    try:
        content = file.read_bytes() if file.stat().st_size <= _LARGEST else b""
    except OSError:
        return ""
    return "" if b"\0" in content else decode(content).replace("\r\n", "\n").replace("\r", "\n")


@lru_cache(maxsize=64)
def _lines(text: str) -> tuple[str, ...]:
    return tuple(text.split("\n"))


def _parse(path: str, text: str) -> FileSymbols:
    reader = reader_for(path)
    return reader.symbols(path, text) if reader and text else FileSymbols()


def _dotted(definition: Definition) -> str:
    return f"{definition.path.rpartition('.')[0].replace('/', '.')}.{definition.name}"
