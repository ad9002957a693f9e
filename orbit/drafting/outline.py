"""Makes a model's list of files sound, as far as that can be done without asking again."""

import re
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

import networkx as nx
from pydantic import ValidationError

from orbit.core.text import some
from orbit.drafting.inputs import Inputs, identifier, import_name, owed_names, own_modules, unshadowed
from orbit.drafting.shapes import Change, File, Outline, PagedFile
from orbit.drafting.signatures import prose
from orbit.languages.python.roots import import_roots
from orbit.languages.testfiles import is_for_tests
from orbit.spec.schema import FileSpec, Spec

MOST_FILES = 24
_CHORE = re.compile(
    r"setup\.(py|cfg)|pyproject\.toml|requirements.*|readme.*|licen[sc]e.*|__init__\.py"
    r"|(package(-lock)?|tsconfig)\.json",
    re.I,
)
_COMMAND_LINE = re.compile(r"\bcommand[- ]line\b|\bcli\b", re.IGNORECASE)
_NO_PACKAGE = {
    "none",
    "python",
    "python3",
    "pip",
    "pytest",
    "setuptools",
    "stdlib",
    "standard_library",
    "n_a",
}


@dataclass(frozen=True)
class Layout:
    files: tuple[FileSpec, ...]
    """Each comes after those that it depends on."""
    requirements: tuple[str, ...]
    """Those that the user did not list."""
    mends: tuple[str, ...]
    problems: tuple[str, ...]
    covers: Mapping[str, frozenset[int]]
    """By path, the numbers of the requirements that bear on it."""
    command: str


def is_command(file: FileSpec) -> bool:
    return PurePosixPath(file.path).name in ("cli.py", "cli.ts")


def layout_of(outline: Outline, inputs: Inputs) -> Layout:
    return _Mender(inputs).layout(outline)


class _Mender:
    def __init__(self, inputs: Inputs) -> None:
        self._inputs, self._spec, self._existing = inputs, inputs.spec, inputs.existing
        self._suffix = inputs.target.suffix
        self._files: dict[str, FileSpec] = {}
        self._mends: list[str] = []
        self._problems: list[str] = []

    def layout(self, outline: Outline) -> Layout:
        renamed = {file.path: self._add(file) for file in outline.files}
        if not (self._files or self._spec.base):  # a package was listed in place of its one module
            for folder in (file for file in outline.files if file.path.endswith("/")):
                self._add(folder.model_copy(update={"path": f"{folder.path}core{self._suffix}"}))
        self._add_what_tests_import()
        if not 0 < len(self._files) <= MOST_FILES:
            self._problems.append(f"List 1 to {MOST_FILES} source files, not counting tests and given files.")
        elif not self._spec.base:
            self._add_command()
        needs = [(path, need) for path, file in self._files.items() for need in file.depends_on]
        files = self._ordered((path, renamed.get(need) or self._named(need)) for path, need in needs)
        requirements = tuple(dict.fromkeys(self._requirements(outline)))
        covers = self._covers(outline, renamed)
        command = "".join(re.findall(r"^\w[\w.-]*$", getattr(outline, "command", ""), re.ASCII)[:1])
        return Layout(files, requirements, tuple(self._mends), tuple(self._problems), covers, command)

    def _covers(self, outline: Outline, renamed: Mapping[str, str]) -> dict[str, frozenset[int]]:
        """A requirement that no file takes goes to all, since none may be lost."""
        every = frozenset(range(1, len(self._spec.criteria) + 1))
        covers = dict.fromkeys(self._files, frozenset[int]())
        for file in outline.files:
            if isinstance(file, PagedFile) and renamed.get(file.path):
                covers[renamed[file.path]] |= every.intersection(file.covers)
        left = every.difference(*covers.values())
        return {path: numbers | left for path, numbers in covers.items()}

    def _add(self, file: File) -> str:
        """The path under which the file was added; empty if it was not."""
        path = self._path(file)
        if not path or self._is_left_out(path):
            self._mends.append(f'left out "{file.path}"')
            return ""
        if path != file.path:
            self._mends.append(f'"{file.path}" is now "{path}"')
        earlier = self._files.get(path, FileSpec(path=path))
        if earlier.purpose:
            self._mends.append(f'merged two entries for "{path}"')
        purpose = " ".join(prose(file.purpose).split())
        if not (purpose or earlier.purpose):
            self._problems.append(f'"{path}" has no "purpose".')
        edit = (
            self._edits(path, file.edit) if isinstance(file, Change) and path in self._existing.files else ()
        )
        update = {
            "purpose": earlier.purpose
            if purpose in earlier.purpose
            else f"{earlier.purpose} {purpose}".strip(),
            "depends_on": (*earlier.depends_on, *file.depends_on),
            "edit": tuple(dict.fromkeys([*earlier.edit, *edit])),
        }
        self._files[path] = earlier.model_copy(update=update)
        return path

    def _path(self, file: File) -> str:
        parts = [part for part in re.split(r"[/\\]", file.path.strip("`'\" ")) if part.strip(".~ ")]
        if not parts or file.path.endswith("/"):
            return ""
        path = "/".join(parts)
        if path in self._existing.files:
            return path
        if isinstance(file, Change) and file.edit and (meant := self._named(path)):
            return meant
        if any(part.startswith(".") for part in parts):
            return ""
        *folders, name = parts[-5:]
        stem, _, suffix = name.rpartition(".") if "." in name else (name, "", self._suffix[1:])
        folders = [f if self._is_folder(folders[: n + 1]) else identifier(f) for n, f in enumerate(folders)]
        if suffix == "py":
            is_entry = stem in ("main", "__main__") and not (self._spec.base or self._inputs.tests)
            folders.append("cli" if is_entry else identifier(stem))
            top = int(folders[0] == "src" and len(folders) > 1)
            if not self._is_folder(folders[: top + 1]) and not is_for_tests(path):
                folders[top] = unshadowed(folders[top], map(import_name, self._spec.requirements))
            path = f"{'/'.join(folders)}.py"
        else:
            path = "/".join([*folders, re.sub(r"[^\w.-]", "_", f"{stem}.{suffix}")[-60:]])
        return next((known for known in self._files if known.casefold() == path.casefold()), path)

    def _is_folder(self, parts: list[str]) -> bool:
        start = f"{'/'.join(parts)}/"
        return any(path.startswith(start) for path in self._existing.files)

    def _is_left_out(self, path: str) -> bool:
        name, base = PurePosixPath(path), self._spec.base
        if is_for_tests(path):
            return True
        if path in self._existing.files:
            return base is None or any(f"{path}/".startswith(f"{given}/") for given in self._spec.given)
        if base is not None and (self._inputs.source.parent / base / path).exists():
            return True  # git ignores it, or it is a folder
        return bool(_CHORE.fullmatch(name.name)) and not (
            name.suffix not in (".py", ".json") and name.stem.lower() in self._spec.description.lower()
        )

    def _named(self, text: str) -> str:
        """The one file that a path, the end of a path or a module's name can mean; else empty."""
        text = text.strip().replace("\\", "/").removeprefix("./")
        for paths in (self._files, self._existing.files):
            endings = (f"/{text}", f"/{text.replace('.', '/')}.py")
            found = [text] if text in paths else [path for path in paths if f"/{path}".endswith(endings)]
            if len(found) == 1:
                return found[0]
        return ""

    def _edits(self, path: str, names: Collection[str]) -> Iterator[str]:
        if not path.endswith(".py"):
            return
        known = self._existing.defined(path)
        if not names:
            self._problems.append(
                f'"{path}" exists, so name in "edit" what changes. It has: {some(known, 20)}.'
            )
        module = self._inputs.modules([path]).get(path, "")
        for text in names:
            name = re.sub(
                r"^(async |def |class )+|[(:].*", "", text.strip().replace("::", "."), flags=re.DOTALL
            )
            name = name.removeprefix(f"{module}.").removeprefix(f"{PurePosixPath(path).stem}.").strip()
            methods = [each for each in known if each.endswith(f".{name}")]
            owner, _, last = name.rpartition(".")
            if name not in known and len(set(methods)) == 1:
                yield methods[0]
            elif last.isidentifier() and (not owner or owner in known):
                yield name
            elif owner not in names:  # a method of a new class comes with its class
                self._problems.append(f'"{path}" has no "{owner or name}". It has: {some(known, 20)}.')

    def _add_what_tests_import(self) -> None:
        modules = self._inputs.modules(self._files)
        tops = {self._inputs.package, *(name.partition(".")[0] for name in modules.values())}
        wanted = own_modules(self._spec, self._inputs.tests, self._existing, tops)
        root = "src/" * ("src" in import_roots([*self._existing.files, *self._files]))
        for module in sorted(wanted, key=lambda name: (-name.count("."), name)):
            modules = self._inputs.modules(self._files)
            inside = [path for path, name in modules.items() if name.startswith(f"{module}.")]
            if module in modules.values() or (inside and not owed_names(self._inputs.tests, module, modules)):
                continue
            path = root + module.replace(".", "/") + ("/__init__.py" if inside else ".py")
            self._mends.append(f'added "{path}", which the tests import')
            self._files[path] = FileSpec(
                path=path, purpose="What the tests import from it.", depends_on=(*inside,)
            )

    def _add_command(self) -> None:
        code = [file for file in self._files.values() if file.path.endswith(self._suffix)]
        has_one = any(is_command(file) or _COMMAND_LINE.search(file.purpose) for file in code)
        if code and not (has_one or self._inputs.tests) and _COMMAND_LINE.search(self._spec.description):
            path = str(PurePosixPath(code[0].path).with_name(f"cli{self._suffix}"))
            self._mends.append(f'added "{path}", as a command line is asked for')
            self._files[path] = FileSpec(path=path, purpose="The command line.")

    def _ordered(self, needs: Iterable[tuple[str, str]]) -> tuple[FileSpec, ...]:
        """A cycle loses an edge to a file listed later, as files tend to be listed from the bottom up."""
        place = {file.path: n for n, file in enumerate(sorted(self._files.values(), key=is_command))}
        edges = [(path, need) for path, need in needs if need and need != path]
        for path, file in self._files.items():
            if is_command(file) and not self._spec.base:
                edges += [(path, other) for other in place if other != path and other.endswith(self._suffix)]
        graph: nx.DiGraph[str] = nx.DiGraph()
        graph.add_nodes_from([*place, *(need for _, need in edges)])
        for path, need in sorted(edges, key=lambda edge: place.get(edge[1], -1) > place[edge[0]]):
            if nx.has_path(graph, path, need):
                self._mends.append(f'broke a cycle: "{path}" no longer depends on "{need}"')
            else:
                graph.add_edge(need, path)
        order = nx.lexicographical_topological_sort(graph, key=lambda path: place.get(path, -1))
        return tuple(
            self._files[path].model_copy(update={"depends_on": tuple(graph.pred[path])})
            for path in order
            if path in self._files
        )

    def _requirements(self, outline: Outline) -> Iterator[str]:
        modules = self._inputs.modules(self._files).values()
        needless = {*sys.stdlib_module_names, *_NO_PACKAGE, *map(import_name, self._spec.requirements)}
        needless |= {self._inputs.package, *(name.partition(".")[0].lower() for name in modules)}
        mentioned = (
            " ".join([self._spec.description, *(x.text for x in self._spec.criteria)])
            .lower()
            .replace("-", "_")
        )
        for text in outline.requirements:
            try:
                [requirement] = Spec(name="draft", description="draft", requirements=(text,)).requirements
            except ValidationError:
                requirement = "none"
            name = import_name(requirement)
            is_idle = outline.standard_library_is_enough and name not in mentioned
            is_idle |= self._suffix != ".py"  # no other packages can be installed
            if is_idle or name.partition(".")[0] in needless or name.endswith((".py", ".txt")):
                self._mends.append(f'left out the requirement "{text}"')
            else:
                needless.add(name)
                yield requirement
