"""A file's functions and classes: what their bodies amount to, and which of a reply's stand for them."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from orbit.languages.python.names import last_name, parameters, positional
from orbit.languages.python.newer import unparse
from orbit.languages.python.source import (
    Definition,
    Function,
    Source,
    after_docstring,
    blocks,
    colon,
    is_dots,
    without_body,
)

KEEP = re.compile(r"#\s*orbit:\s*keep\b")

WRITTEN = "# already written"
LATER = "# written separately"
"""What a view says of code that is not asked for. A reply that echoes these offers nothing there."""

DEFINE_HERE = "# Define here: "

CONSTRUCTORS = ("__init__", "__post_init__")

WRAPPERS = frozenset({"cache", "lru_cache", "contextmanager", "asynccontextmanager", "singledispatch"})
"""Decorators that are part of how a body works, and so come along with it."""

PLAIN_BASES = frozenset({"object", "Generic", "ABC", "Protocol", "NamedTuple", "Enum", "BaseModel"})
"""Bases that give a class no content, and call none of its methods by name."""

_PROMISE = re.compile(
    r"todo|fixme|implement|placeholder|your code|goes here|code here|logic here|unchanged|as before|\.\.\.",
    re.IGNORECASE,
)


@dataclass(frozen=True, eq=False)
class Defined:
    node: Definition
    name: str
    """The qualified name."""
    parent: "Defined | None"
    top: int
    """The index of the module's statement that holds it."""
    branch: tuple[str, ...]
    """The arms of `if` and `try` that lead to it."""

    @property
    def owner(self) -> str:
        return self.name.rpartition(".")[0]

    @property
    def decorators(self) -> list[str]:
        return [last_name(decorator) for decorator in self.node.decorator_list]

    @property
    def bases(self) -> list[str]:
        return [last_name(base) for base in getattr(self.node, "bases", ())]

    @property
    def role(self) -> str:
        """What tells it from other definitions of its name."""
        if isinstance(self.node, ast.ClassDef):
            return "class"
        for decorator, name in zip(self.node.decorator_list, self.decorators, strict=True):
            if name in ("setter", "deleter", "overload"):
                return name
            if name == "register":
                return ast.unparse(decorator)
        return ""

    @property
    def is_declaration(self) -> bool:
        """Whether it is a function that is meant to have no body."""
        if any(name == "overload" or name.startswith("abstract") for name in self.decorators):
            return True
        return bool(self.parent and "Protocol" in self.parent.bases) or "TYPE_CHECKING 0" in self.branch


def definitions(body: list[ast.stmt]) -> list[Defined]:
    """In source order. What is local to a function is left out."""
    return [found for top, node in enumerate(body) for found in _within(node, None, top, ())]


def _within(node: ast.stmt, parent: Defined | None, top: int, branch: tuple[str, ...]) -> Iterator[Defined]:
    if isinstance(node, Definition):
        found = Defined(node, f"{parent.name}.{node.name}" if parent else node.name, parent, top, branch)
        yield found
        if isinstance(node, ast.ClassDef):
            for child in node.body:
                yield from _within(child, found, top, branch)
        return
    for index, block in enumerate(blocks(node)):
        label = (last_name(node.test) or ast.unparse(node.test)) if isinstance(node, ast.If) else "try"
        for child in block:
            yield from _within(child, parent, top, (*branch, f"{label} {index}"))


def _is_filler(node: ast.stmt) -> bool:
    if isinstance(node, ast.Raise):
        return node.exc is not None and last_name(node.exc) == "NotImplementedError"
    return isinstance(node, ast.Pass) or is_dots(node)


def is_empty(node: Definition) -> bool:
    return all(map(_is_filler, after_docstring(node)))


def looks_like_hole(found: Defined) -> bool:
    if isinstance(found.node, Function):
        return is_empty(found.node) and not found.is_declaration
    body = after_docstring(found.node)
    return len(body) == 1 and is_dots(body[0])


def is_stub(found: Defined) -> bool:
    """Whether it is a function that says it is unwritten, with `...` or `raise NotImplementedError`."""
    last = found.node.body[-1]
    is_marked = is_dots(last) or isinstance(last, ast.Raise)
    return isinstance(found.node, Function) and looks_like_hole(found) and is_marked


def header_comments(source: Source, node: ast.stmt) -> list[str]:
    last = colon(source.lines, node.lineno)[0] if isinstance(node, Definition) else node.end_lineno
    return source.comments_in(source.first(node), last or node.lineno)


def is_kept(source: Source, node: ast.stmt) -> bool:
    return "orbit:" in source.text and any(map(KEEP.search, header_comments(source, node)))


def is_echo(source: Source, node: ast.stmt) -> bool:
    """Whether a reply only repeats what a view showed in short."""
    marked = any(
        comment in (WRITTEN, LATER) for comment in source.comments_in(node.lineno, source.last(node))
    )
    if isinstance(node, ast.Assign | ast.AnnAssign):
        return node.value is None or (marked and is_dots(node.value))
    if isinstance(node, ast.ClassDef):
        return marked and (is_empty(node) or WRITTEN in header_comments(source, node))
    return marked and isinstance(node, Function) and (is_empty(node) or node.name in CONSTRUCTORS)


def promises_more(source: Source, node: Definition) -> bool:
    return any(map(_PROMISE.search, source.comments_in(node.lineno, source.last(node))))


def only_passes(source: Source, node: Definition) -> bool:
    """Whether the body is a `pass` that is meant."""
    body = after_docstring(node)
    return len(body) == 1 and isinstance(body[0], ast.Pass) and not promises_more(source, node)


def does_nothing(source: Source, node: Definition) -> bool:
    """Whether the body is a `pass` or a docstring, with no sign that more was to come."""
    return all(isinstance(x, ast.Pass) for x in after_docstring(node)) and not promises_more(source, node)


def is_idle(source: Source, wanted: Defined, found: Defined) -> bool:
    """Whether an empty function is meant to be, as the root of a group of commands is."""
    if {"group", "callback"} & {*wanted.decorators, *found.decorators}:
        return does_nothing(source, found.node)
    return returns_none(wanted.node) and only_passes(source, found.node)


def returns_none(node: Definition) -> bool:
    returns = getattr(node, "returns", None)
    return node.name in (*CONSTRUCTORS, "__exit__", "__aexit__") or (
        isinstance(returns, ast.Constant) and returns.value in (None, "None")
    )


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
