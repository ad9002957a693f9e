"""Every word that a model is sent for a draft. What the steps share comes first, for the server's cache."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from orbit.drafting.shapes import PagedFile
from orbit.spec.schema import Criterion, FileSpec, Spec


@dataclass(frozen=True)
class Target:
    """A language that a project can be drafted in, and what the prompts say of it."""

    title: str
    suffix: str
    main: str
    folder: str
    """Where the files go. It may have `{package}`."""
    packages: str
    imports: str
    base: str
    signature: str
    constant: str

    @property
    def system(self) -> str:
        return f"You design {self.title} programs. You write no function bodies. Reply with JSON on one line."


PYTHON = Target(
    "Python",
    ".py",
    main="def main(argv: list[str] | None = None) -> int",
    folder="{package}",
    packages='usually true. "requirements": if not, the PyPI packages that it needs.',
    imports="the statements for what the declarations below take from other packages; usually [].",
    base="Name(Base)",
    signature="def name(parameter: type) -> type, after any decorators",
    constant="NAME = value",
)
TYPESCRIPT = Target(
    "TypeScript",
    ".ts",
    main="function main(argv: string[]): number",
    folder="src",
    packages='true, as only Node\'s own modules are there. "requirements": [].',
    imports="[].",
    base="Name extends Base",
    signature="function name(parameter: type): type",
    constant="NAME = value, or type Name = a | b",
)

_OUTLINE = """\
List the files of this project: as few as do the job, often one, each under 200 lines. Put them in the \
folder {package}/, as in {package}/core{target.suffix}. {command}List no tests or packaging.
"files": for each its "path", its "purpose" in one sentence, and "depends_on", the listed files it imports.
"standard_library_is_enough": {target.packages}"""

_PAGED = """
"covers", for each file: the numbers of all the requirements that its writer must know. Every requirement \
needs a file. List templates, SQL and data files too, inside {package}/, each with a purpose that names its \
variables, tables or keys; the code that reads one depends on it.
"command": the name that the command is installed under, or ""."""

_REVISION = """\
Requirements:
{page}

These are new: {added}.{removed}

The project has these files, each with the requirements that it was written for:
{files}

List only the files that must change for this, also a type or a schema that would refuse a new value, and \
any new file. List no tests.
"files": for each its "path", its "purpose" ("" unless the file is new), any new "depends_on", and "covers": \
the numbers of the new requirements that bear on it.
"standard_library_is_enough": true unless a new package is needed. "requirements": those PyPI packages. \
"command": ""."""

_COMMAND_FILE = "If a command line is asked for, it is {package}/cli{target.suffix}. "
_MAY_BE_COMMAND = re.compile(
    r"\b(command|cli|tool|program|script|app|game|print|terminal|stdin|run)|[^\x00-\x7f]", re.IGNORECASE
)

_CHANGES = """\
List the fewest files to change or add for this. List no tests.
"files": for each its "path"; its "purpose", which says exactly what must change, with the signature of any \
new function; "depends_on", the files that it needs for that; and "edit", the functions to rewrite or add, \
each as name or Class.method ([] for a new file).
"standard_library_is_enough": true unless a new package is needed. "requirements": those PyPI packages."""

_INTERFACE = """\
Design {path}: {purpose}
Give only what this file needs.
"imports": {target.imports}
"classes": for each its "name" (Name, or {target.base}), "doc", "fields" (each as name: type, with \
= default if it has one) and "methods". [] if functions are enough.
"functions", and "methods": for each its "signature" ({target.signature}) \
and its "doc", which says exactly what it returns and raises, with an example, so that tests \
can be written from it alone.
"constants": each as {target.constant}; usually []."""

_FRAMEWORKS = """\
Declare things as their users do: models with their bases and field calls, routes and commands with their \
decorators. "constants" may also make an object, as app = FastAPI(), or wire one, as app.add_typer(x)."""

_INTERFACE_CHANGE = """\
Change the design of {path}, which is now:
{source}
{requirements}
Give only what is new or must behave differently, in the same style, and leave the other lists empty.
"functions": for each its "signature", after any decorators, and a "doc" that says what it returns and raises.
"classes": for each its "name", and only such "fields" (name: type) and "methods".
"imports" from other packages, "constants" (NAME = value), and "remove": the names that must go."""

_COMMAND = "This is the command line. The doc of `{}` gives its arguments, output and exit codes."


def background(spec: Spec, existing: str, tests: str) -> str:
    sections = {
        "Change to make" if spec.base else "Project": spec.description.strip(),
        "Rules": "\n".join(f"- {rule}" for rule in spec.conventions),
        "Installed packages": ", ".join(spec.requirements),
        "Files that exist": existing,
        "These tests must pass, so use their modules, names and signatures": tests,
    }
    return "".join(f"{title}:\n{text}\n\n" for title, text in sections.items() if text)


def numbered(criteria: Sequence[Criterion], numbers: Collection[int] | None = None) -> str:
    """Return these requirements, or all, under their headings."""
    chosen = [(n, x) for n, x in enumerate(criteria, 1) if numbers is None or n in numbers]
    groups = groupby(chosen, lambda each: each[1].section)
    lines = ([*filter(None, [title]), *(f"{n}. {x.text}" for n, x in group)] for title, group in groups)
    return "\n".join(line for section in lines for line in section)


def revision(files: Sequence[PagedFile], page: str, added: Sequence[int], removed: Sequence[str]) -> str:
    return _REVISION.format(
        page=page,
        files="\n".join(f"- {file.path} {sorted(file.covers)}: {file.purpose}" for file in files),
        added=", ".join(map(str, added)) or "none",
        removed="".join(f"\nNo longer so: {text}" for text in removed),
    )


def interface_change(
    path: str, source: str, usable: Mapping[str, str], added: str, removed: Sequence[str]
) -> str:
    news = [f"New requirements:\n{added}"] * bool(added) + [f"No longer so: {text}" for text in removed]
    question = _INTERFACE_CHANGE.format(path=path, source=source, requirements="\n".join(news))
    return "".join(f"{other} has {text}\n" for other, text in usable.items() if text) + f"\n{question}"


def outline(spec: Spec, package: str, target: Target) -> str:
    # A small model lists whatever path it is shown, so a library's prompt does not name this one.
    page, package = numbered(spec.criteria), target.folder.format(package=package)
    command = _COMMAND_FILE.format(package=package, target=target)
    command *= bool(_MAY_BE_COMMAND.search(re.sub("(?i)typescript", "", spec.description + page)))
    question = _CHANGES if spec.base else _OUTLINE.format(package=package, command=command, target=target)
    paged = _PAGED.format(package=package) * (not spec.base)
    return f"Requirements:\n{page}\n\n{question}{paged}" if page else question


def interface(
    target: Target,
    file: FileSpec,
    files: Sequence[FileSpec],
    usable: Mapping[str, str],
    owed: Collection[str],
    command: bool,
    criteria: str = "",
    packages: Collection[str] = (),
) -> str:
    others = [f"- {other.path}: {other.purpose}" for other in files if other.path not in (file.path, *usable)]
    parts = [
        "\n".join(["Other files, not to be designed here:", *others, ""]) if others else "",
        *(f"{path} has these; use them and do not repeat them:\n{text}\n" for path, text in usable.items()),
        f"The requirements that bear on it:\n{criteria}\n" * bool(criteria),
        _INTERFACE.format(path=file.path, purpose=file.purpose, target=target),
        f"Packages: {', '.join(packages)}. {_FRAMEWORKS}" * bool(packages),
        f"The tests need it to define: {', '.join(sorted(owed))}." if owed else "",
        _COMMAND.format(target.main) if command else "",
        "With click or typer, `main` runs the top command, and its doc lists none."
        if command and packages
        else "",
    ]
    return "\n".join(filter(None, parts))


def test_purpose(module: str, names: Sequence[str], change: str) -> str:
    """What the local model is told when it writes a drafted test file."""
    subject = f"pytest tests of {', '.join(names)}, imported from {module}."
    if change:
        return f"{subject} A few short tests of this change, and of nothing else: {change}"
    return f"{subject} One or two short tests for each, asserting only what its docstring promises."
