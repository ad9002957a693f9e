"""Which definitions in another text of a file stand for the skeleton's, and whether their signatures fit."""

import ast
from collections.abc import Sequence

from orbit.languages.python.definitions import Defined
from orbit.languages.python.names import parameters, positional
from orbit.languages.python.newer import unparse
from orbit.languages.python.source import Definition, Function, without_body


def candidates(wanted: Defined, skeleton: Sequence[Defined], offered: Sequence[Defined]) -> list[Defined]:
    """Those of `offered` that may stand for `wanted`, the likeliest first."""
    named = [found for found in offered if found.name == wanted.name]
    same = [found for found in named if found.role == wanted.role]
    siblings = [found for found in skeleton if found.name == wanted.name]
    if not same and wanted.role != "class":  # a decorator was lost or added, so the parameters must tell
        roles = {found.role for found in siblings} | {"class", "overload"}
        plain = [found for found in named if found.role not in roles or not found.role]
        if len(siblings) == 1:
            return plain[::-1]
        return [found for found in plain[::-1] if wanted.role != "deleter" and _fits(wanted, found)]
    twins = [found for found in siblings if found.role == wanted.role]
    if len(twins) == 1:
        return sorted(same, key=lambda found: (found.branch != wanted.branch, -found.node.lineno))
    if len(same) % len(twins) == 0:
        return same[twins.index(wanted) :: len(twins)][::-1]
    alike = [found for found in same if found.branch == wanted.branch and _fits(wanted, found, exactly=True)]
    if alike or any(found.branch for found in same):
        return alike[::-1]
    return same[::-1] if wanted.branch else []


def _fits(wanted: Defined, found: Defined, *, exactly: bool = False) -> bool:
    if not isinstance(wanted.node, Function) or not isinstance(found.node, Function):
        return True
    if exactly and not wanted.branch:
        return _annotations(wanted.node) == _annotations(found.node)
    return mismatch(wanted.node, found.node) is None


def _annotations(node: Function) -> list[str]:
    return [ast.dump(arg) for arg in node.args.args]


def _optional(node: Function) -> set[str]:
    """The parameters that a caller may leave out."""
    args, ordered = node.args, positional(node)
    keywords = {arg.arg for arg, default in zip(args.kwonlyargs, args.kw_defaults, strict=True) if default}
    starred = {arg.arg for arg in (args.vararg, args.kwarg) if arg}
    return {*ordered[len(ordered) - len(args.defaults) :], *keywords, *starred}


def added_parameters(wanted: Function, offered: Function) -> list[str]:
    declared = {arg.arg for arg in parameters(wanted.args)}
    return [arg.arg for arg in parameters(offered.args) if arg.arg not in declared]


def mismatch(wanted: Function, offered: Function) -> str | None:
    """Why a body written for `offered` cannot go under the signature of `wanted`."""
    if type(wanted) is not type(offered):
        return "it must be async" if isinstance(wanted, ast.AsyncFunctionDef) else "it must not be async"
    if missing := added_parameters(offered, wanted):
        return f"the parameter `{missing[0]}` is missing"
    if required := [name for name in added_parameters(wanted, offered) if name not in _optional(offered)]:
        return f"the parameter `{required[0]}` is not in the interface"
    for ours, theirs in ((wanted.args.vararg, offered.args.vararg), (wanted.args.kwarg, offered.args.kwarg)):
        if ours and (not theirs or theirs.arg != ours.arg):
            return f"`{ours.arg}` must keep its star"
        if theirs and not ours and theirs.arg not in added_parameters(wanted, offered):
            return f"`{theirs.arg}` must have no star"
    ours_in_order, theirs_in_order = positional(wanted), positional(offered)
    reordered = any(a != b for a, b in zip(ours_in_order, theirs_in_order, strict=False))
    if reordered or (wanted.args.vararg and ours_in_order != theirs_in_order):
        return "its parameters are in another order"
    return None


def other_default(wanted: Function, offered: Function) -> str | None:
    """Say which parameter has a default in `offered` that its body may rely on, and that `wanted` lacks."""
    ours, theirs = _defaults(wanted), _defaults(offered)
    declared = (arg.arg for arg in parameters(wanted.args))
    changed = (x for x in declared if x in theirs and x in ours and ours[x] != theirs[x])
    return next((f"the default of `{name}` is not `{theirs[name]}`" for name in changed), None)


def _defaults(node: Function) -> dict[str, str]:
    args = node.args
    last = zip(positional(node)[::-1], args.defaults[::-1], strict=False)
    keywords = zip((arg.arg for arg in args.kwonlyargs), args.kw_defaults, strict=True)
    return {name: unparse(value) for name, value in (*last, *keywords) if value}


def narrowing(wanted: Function, offered: Function) -> str | None:
    """Why a call that `wanted` allows can fail on `offered`, when `offered` keeps its own signature."""
    if reason := mismatch(wanted, offered):
        return reason
    if lost := sorted(_optional(wanted) - _optional(offered)):
        return f"the parameter `{lost[0]}` has lost its default"
    if len(positional(offered)) < len(positional(wanted)):
        return "a positional parameter has become keyword-only"
    return None


def complaint(name: str, wanted: Definition, reason: str) -> str:
    signature = without_body(wanted, decorated=False).removesuffix(":")
    return f"`{name}` has the wrong signature: {reason}. It must be `{signature}`."
