"""A method that was given outside its class."""

from orbit.executor.mends.base import Draft, Target
from orbit.executor.mends.source import definitions, line_range, replace_statements, shift
from orbit.languages.python.names import mentions, positional
from orbit.languages.python.source import Function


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
