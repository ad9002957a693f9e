"""Looks up what a library really offers, after an error that shows an invented name or argument."""

import ast
import builtins
import json
import re
from collections.abc import Iterator, Mapping

from orbit.languages.python.names import imported_as
from orbit.languages.python.source import syntax_tree
from orbit.sandbox.runner import layout
from orbit.sandbox.workspace import Project
from orbit.verify.base import ModuleCheck, Tester, content_of
from orbit.verify.jobs import own_names

_NAME = r"[\w.]+"
_MISSING = (
    re.compile(rf"module '(?P<owner>{_NAME})' has no attribute '(?P<name>\w+)'"),
    re.compile(rf"cannot import name '(?P<name>\w+)' from '(?P<owner>{_NAME})'"),
    re.compile(rf"No module named '(?P<owner>{_NAME})\.(?P<name>\w+)'"),
)
_MISSING_ON_TYPE = re.compile(rf"'(?P<owner>{_NAME})' (?:object )?has no attribute '(?P<name>\w+)'")
_WRONG_CALL = (
    re.compile(rf"TypeError: (?P<name>{_NAME})\(\) (?:got|takes|missing|argument|expected|requires)"),
    re.compile(rf"TypeError: (?P<name>{_NAME}) expected (?:at |\d)"),
    re.compile(rf"invalid keyword argument for (?P<name>{_NAME})\(\)"),
)
_MOST = 8

Question = dict[str, str | list[str]]

_SCRIPT = "_orbit_call.py"
_ANSWER = re.compile(r"^answer ([0-9a-f]+)$", re.MULTILINE)


def look_up(tester: Tester, project: Project, error: str, code: str) -> str:
    """A few lines for a prompt. Nothing runs unless the error may concern a library."""
    question = _question(error, code, project)
    return "\n".join(_call(tester, "lookup", "answer", question) or ()) if question else ""


def _question(error: str, code: str, project: Project) -> Question | None:
    own = set(own_names(project, ()))
    if found := next(filter(None, (pattern.search(error) for pattern in _MISSING)), None):
        is_own = found["owner"].partition(".")[0] in own
        return None if is_own else {"owners": [found["owner"]], "missing": found["name"]}
    on_type = _MISSING_ON_TYPE.search(error)
    call = next(filter(None, (pattern.search(error) for pattern in _WRONG_CALL)), None)
    if not (on_type or call):
        return None
    try:
        tree = syntax_tree(code)
    except (SyntaxError, ValueError):
        return None
    absolute = (node for node in ast.walk(tree) if not getattr(node, "level", 0))
    imports = {name: full for name, full in imported_as(absolute) if full.partition(".")[0] not in own}
    name = on_type["owner"] if on_type else re.sub(r"\.__(init|new)__$", "", call["name"] if call else "")
    if name == "NoneType" or _is_defined(name.partition(".")[0], code, project):
        return None
    owners = list(dict.fromkeys(_candidates(name, tree, imports)))[:_MOST]
    return {"owners": owners, "missing": on_type["name"] if on_type else ""} if owners else None


def _is_defined(name: str, code: str, project: Project) -> bool:
    definition = re.compile(rf"^\s*(?:class|def|async def) {name}\b".encode(), re.MULTILINE)
    sources = (content_of(content) for path, content in project.files.items() if path.endswith(".py"))
    return bool(definition.search(code.encode())) or any(map(definition.search, sources))


def _candidates(name: str, tree: ast.AST, imports: Mapping[str, str]) -> Iterator[str]:
    """An error gives a short name; these are the full ones that it may stand for, the likeliest first."""
    first, dot, rest = name.partition(".")
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute | ast.Name):
            head, separator, tail = ast.unparse(node).partition(".")
            if head in imports and (full := imports[head] + separator + tail).endswith(f".{first}"):
                yield full + dot + rest
    if hasattr(builtins, first):
        yield f"builtins.{name}"
    modules = dict.fromkeys(full.partition(".")[0] for full in imports.values() if "__future__" not in full)
    if dot and first.islower() and not hasattr(builtins, first):  # a type written in C has its module's name
        yield name
    yield from (f"{module}.{name}" for module in modules)
    yield from (f"builtins.{kind.__name__}.{name}" for kind in (str, list, dict) if hasattr(kind, name))


def _call(tester: Tester, module: str, function: str, argument: object) -> list[str] | None:
    """What the function returned, or None if it did not return."""
    # In hexadecimal, because a log is cleaned of addresses and paths.
    script = (
        f"import json\nfrom {layout.PACKAGE}.{module} import {function}\n"
        f"answer = {function}(json.loads({json.dumps(argument)!r}))\n"
        "print('\\nanswer', json.dumps(answer).encode().hex())\n"
    )
    check = ModuleCheck(_SCRIPT, "")
    result = tester.run(Project({_SCRIPT: script.encode()}), (check,)).results[check][0]
    found = _ANSWER.search(result.log)
    return [str(each) for each in json.loads(bytes.fromhex(found[1]))] if found else None
