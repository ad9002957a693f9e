"""A definition that was given in another place or under another name, or a parameter that was renamed."""

import ast
from collections.abc import Iterable, Mapping
from difflib import SequenceMatcher

from orbit.executor.mends.base import Draft, Target
from orbit.executor.mends.source import (
    definitions,
    global_names,
    is_stub,
    line_range,
    replace_statements,
    shift,
)
from orbit.languages.python.names import mentions, positional
from orbit.languages.python.source import Definition, Function

_RECEIVERS = ("self", "cls")
_ALIKE = 0.85
"""How near two names must be, apart from case and underscores, for one to be a slip for the other."""


def move_methods_into_class(draft: Draft, target: Target) -> Draft:
    """Wrap each in a `class` statement of its own; the contract gathers the members of all of them."""
    loose = [n for n in draft.tree.body if isinstance(n, Function) and n.name not in target.bound]
    missing = target.functions.keys() - dict(definitions(draft.tree)).keys()
    owners = {node: owner for node in loose if (owner := _owner(node, missing, target))}
    owners |= _asked_methods(draft, target)
    if len(classes := set(owners.values()) or _asked_classes(missing, target)) == 1:
        # What else takes `self` is a helper, or the method itself under another name.
        owners = dict.fromkeys(filter(_takes_self, loose), classes.pop()) | owners
    lines = draft.code.split("\n")
    changes = [(node, _wrap("\n".join(lines[line_range(node)]), owner)) for node, owner in owners.items()]
    notes = [f"moved `{node.name}` into class `{owner}`" for node, owner in owners.items()]
    return draft.mended(replace_statements(draft.code, changes), *notes)


def _owner(node: Function, missing: set[str], target: Target) -> str:
    names = [
        name
        for name in missing
        if name.endswith(f".{node.name}") and (_takes_self(node) or _is_static(target.functions[name]))
    ]
    names = [name for name in names if any(hole.id.name == name for hole in target.asked)] or names
    return names[0].rpartition(".")[0] if len(names) == 1 else ""


def _asked_methods(draft: Draft, target: Target) -> dict[Function, str]:
    """In existing code the name that was asked for decides, since a method may be new or a namesake."""
    asked = {hole.id.name for hole in target.asked} - dict(definitions(draft.tree)).keys()
    functions = (node for node in draft.tree.body if isinstance(node, Function))
    is_asked = {hole.id.name for hole in target.asked}.__contains__
    found = {}
    for node in (node for node in functions if not is_asked(node.name)):
        names = [name for name in asked if name.endswith(f".{node.name}")]
        if len(names) == 1 and (target.is_edit or names[0] not in target.declared):
            found[node] = names[0].rpartition(".")[0]
    return found


def _asked_classes(missing: set[str], target: Target) -> set[str]:
    return {hole.id.name.rpartition(".")[0] for hole in target.asked if hole.id.name in missing} - {""}


def _takes_self(node: Function) -> bool:
    return positional(node)[:1] in (["self"], ["cls"])


def _is_static(node: Function) -> bool:
    return any("staticmethod" in mentions(decorator) for decorator in node.decorator_list)


def _wrap(code: str, owner: str) -> str:
    for name in reversed(owner.split(".")):
        code = f"class {name}:\n{shift(code, 4)}"
    return code


def restore_names(draft: Draft, target: Target) -> Draft:
    """Give a definition that nothing asked for the name of one that was asked for and is missing."""
    asked = [hole.id.name for hole in target.asked if hole.id.name in target.declared]
    asked = [name for name in asked if name not in target.around.deleted]
    for name in dict.fromkeys([*(name.partition(".")[0] for name in asked), *asked]):
        given = dict(definitions(draft.tree))
        owner, _, new = name.rpartition(".")
        if name in given or new in draft.lost or (not owner and new in global_names(draft.code)[0]):
            continue
        alone = sum(other not in given and other.rpartition(".")[0] == owner for other in asked) <= 1
        if node := _stand_in(name, given, target, alone):
            code = _rewrite(draft.code, _references(draft.tree, node, new, member=bool(owner)))
            draft = draft.mended(code, f"renamed `{node.name}` to `{new}`")
    return draft


def _stand_in(name: str, given: Mapping[str, Definition], target: Target, alone: bool) -> Definition | None:
    owner, _, new = name.rpartition(".")
    spare = [
        node
        for other, node in given.items()
        if other.rpartition(".")[0] == owner
        and other not in target.declared
        and other not in target.bound
        and not target.providers(other)
        and not node.name.startswith(("test", "Test", "__"))
        and node.name != "main"
        and _same_shape(node, target.declared[name])
        and not _calls(node, new)
    ]
    # A helper is used by another definition, which the function that was asked for seldom is.
    found = [node for node in spare if _alike(node.name, new)] or [
        node for node in spare if alone and not node.name.startswith("_") and not _is_helper(node, given)
    ]
    return found[0] if len(found) == 1 else None


def _same_shape(node: Definition, wanted: Definition) -> bool:
    if isinstance(node, Function) and isinstance(wanted, Function):
        count = len(positional(node))
        return not is_stub(node) and count - len(node.args.defaults) <= len(positional(wanted)) <= count
    if isinstance(node, ast.ClassDef) and isinstance(wanted, ast.ClassDef):
        members = dict(definitions(node)).keys() & dict(definitions(wanted)).keys()
        return bool(members - {"__init__"}) or _alike(node.name, wanted.name)
    return False


def _alike(one: str, other: str) -> bool:
    one, other = (name.lower().replace("_", "")[:80] for name in (one, other))
    return SequenceMatcher(None, one, other).ratio() >= _ALIKE


def _calls(node: Definition, name: str) -> bool:
    return any(isinstance(child, ast.Name) and child.id == name for child in ast.walk(node))


def _is_helper(node: Definition, given: Mapping[str, Definition]) -> bool:
    inside = set(ast.walk(node))
    return any(
        node.name in mentions(other)
        for other in given.values()
        if isinstance(other, Function) and other not in inside and not other.name.startswith(("main", "test"))
    )


_Edit = tuple[int, int, str, str]
"""A line, the byte of that line from which to look, the old word and the new one."""


def _references(tree: ast.Module, node: Definition, new: str, *, member: bool) -> list[_Edit]:
    old = node.name
    keyword = "class " if isinstance(node, ast.ClassDef) else "def "
    edits = [(node.lineno, node.col_offset, keyword + old, keyword + new)]
    if member:
        return edits + [
            (child.end_lineno or 0, (child.end_col_offset or 0) - len(old.encode()), old, new)
            for child in ast.walk(tree)
            if isinstance(child, ast.Attribute)
            and child.attr == old
            and isinstance(child.value, ast.Name)
            and child.value.id in _RECEIVERS
        ]
    shadowed = {
        child
        for function in ast.walk(tree)
        if isinstance(function, Function) and old in _locals(function)
        for child in ast.walk(function)
    }
    return edits + _uses((child for child in ast.walk(tree) if child not in shadowed), {old: new})


def _locals(function: Function) -> set[str]:
    return {
        child.arg if isinstance(child, ast.arg) else child.id
        for child in ast.walk(function)
        if isinstance(child, ast.arg) or (isinstance(child, ast.Name) and isinstance(child.ctx, ast.Store))
    }


def _uses(nodes: Iterable[ast.AST], names: Mapping[str, str]) -> list[_Edit]:
    return [
        (node.lineno, node.col_offset, node.id, names[node.id])
        for node in nodes
        if isinstance(node, ast.Name) and node.id in names
    ]


def _rewrite(code: str, edits: list[_Edit]) -> str:
    """All of the edits, or none if a word is not where the parser said, as in some f-strings before 3.12."""
    lines = code.encode().split(b"\n")
    for number, column, old, new in sorted(edits, reverse=True):
        head, tail = lines[number - 1][:column], lines[number - 1][column:]
        if not tail.removeprefix(b"async ").startswith(old.encode()):
            return code
        lines[number - 1] = head + tail.replace(old.encode(), new.encode(), 1)
    return b"\n".join(lines).decode()


def restore_parameters(draft: Draft, target: Target) -> Draft:
    """Give positional parameters the names that the skeleton has for them."""
    if target.is_edit:  # its instruction may be to rename one
        return draft
    holes = [hole.id.name for hole in target.document.holes]
    edits, notes = [], []
    for name, node in definitions(draft.tree):
        wanted = target.functions.get(name)
        if wanted and holes.count(name) == 1 and isinstance(node, Function):
            names = _renamed_parameters(node, wanted)
            edits += _parameter_edits(draft.tree, node, names) if names else []
            notes += [f"renamed parameter `{old}` of `{name}` to `{new}`" for old, new in names.items()]
    return draft.mended(_rewrite(draft.code, edits), *notes)


def _renamed_parameters(node: Function, wanted: Function) -> dict[str, str]:
    given, declared = positional(node), positional(wanted)
    if not len(given) - len(node.args.defaults) <= len(declared) <= len(given):
        return {}
    names = {old: new for old, new in zip(given, declared, strict=False) if old != new}
    if not names or any((old in _RECEIVERS) != (new in _RECEIVERS) for old, new in names.items()):
        return {}
    inside = [child for statement in node.body for child in ast.walk(statement)]
    rebound = {word for child in inside for word in _bound_without_a_name_node(child)}
    taken = {child.id for child in inside if isinstance(child, ast.Name)} | _locals(node) | rebound
    return {} if taken & set(names.values()) or names.keys() & (rebound | set(declared)) else names


def _bound_without_a_name_node(node: ast.AST) -> list[str]:
    match node:
        case ast.arg(arg=name) | ast.alias(asname=str(name)) | ast.alias(name=name):
            return [name]
        case ast.Nonlocal(names=names) | ast.Global(names=names):
            return names
    return [word for field in ("name", "rest") if isinstance(word := getattr(node, field, None), str)]


def _parameter_edits(tree: ast.Module, node: Function, names: Mapping[str, str]) -> list[_Edit]:
    keywords = [
        keyword
        for call in ast.walk(tree)
        if isinstance(call, ast.Call)
        and node.name in (getattr(call.func, "id", None), getattr(call.func, "attr", None))
        for keyword in call.keywords
    ]
    labels: list[ast.arg | ast.keyword] = [*node.args.posonlyargs, *node.args.args, *keywords]
    edits = [(n.lineno, n.col_offset, n.arg, names[n.arg]) for n in labels if n.arg and n.arg in names]
    return edits + _uses((child for statement in node.body for child in ast.walk(statement)), names)
