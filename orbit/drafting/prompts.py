"""Every word that a model is sent for a draft. What the steps share comes first, for the server's cache."""

import re
from collections.abc import Collection, Mapping, Sequence

from orbit.spec.schema import FileSpec, Spec

MAIN = "def main(argv: list[str] | None = None) -> int"

SYSTEM = "You design Python programs. You write no function bodies. Reply with JSON on one line."

_OUTLINE = """\
List the files of this project: as few as do the job, often one, each under 200 lines. Put them in the \
folder {package}/, as in {package}/core.py. {command}List no tests or packaging.
"files": for each its "path", its "purpose" in one sentence, and "depends_on", the listed files it imports.
"standard_library_is_enough": usually true. "requirements": if not, the PyPI packages that it needs."""

_COMMAND_FILE = "If a command line is asked for, it is {package}/cli.py. "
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
"classes": for each its "name" (Name, or Name(Base) for an error or an Enum), "doc", "fields" (each as \
name: type) and "methods". [] if functions are enough.
"functions", and "methods": for each its "signature" (def name(parameter: type) -> type) and its "doc", \
which says exactly what it returns and raises, with an example, so that tests can be written from it alone.
"constants": each as NAME = value; usually []."""

_COMMAND = f"This is the command line. The doc of `{MAIN}` gives its arguments, output and exit codes."


def background(spec: Spec, existing: str, tests: str) -> str:
    sections = {
        "Change to make" if spec.base else "Project": spec.description.strip(),
        "Rules": "\n".join(f"- {rule}" for rule in spec.conventions),
        "Installed packages": ", ".join(spec.requirements),
        "Files that exist": existing,
        "These tests must pass, so use their modules, names and signatures": tests,
    }
    return "".join(f"{title}:\n{text}\n\n" for title, text in sections.items() if text)


def outline(spec: Spec, package: str) -> str:
    # A small model lists whatever path it is shown, so a library's prompt does not name this one.
    command = _COMMAND_FILE.format(package=package) if _MAY_BE_COMMAND.search(spec.description) else ""
    return _CHANGES if spec.base else _OUTLINE.format(package=package, command=command)


def interface(
    file: FileSpec, files: Sequence[FileSpec], usable: Mapping[str, str], owed: Collection[str], command: bool
) -> str:
    others = [f"- {other.path}: {other.purpose}" for other in files if other.path not in (file.path, *usable)]
    parts = [
        "\n".join(["Other files, not to be designed here:", *others, ""]) if others else "",
        *(f"{path} has these; use them and do not repeat them:\n{text}\n" for path, text in usable.items()),
        _INTERFACE.format(path=file.path, purpose=file.purpose),
        f"The tests need it to define: {', '.join(sorted(owed))}." if owed else "",
        _COMMAND if command else "",
    ]
    return "\n".join(filter(None, parts))


def test_purpose(module: str, names: Sequence[str], change: str) -> str:
    """What the local model is told when it writes a drafted test file."""
    subject = f"pytest tests of {', '.join(names)}, imported from {module}."
    if change:
        return f"{subject} A few short tests of this change, and of nothing else: {change}"
    return f"{subject} One or two short tests for each, asserting only what its docstring promises."
