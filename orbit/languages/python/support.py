"""Which of the things that a reply adds a body needs. The rest, demo code among it, is left behind."""

import ast
import builtins
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from orbit.languages.python import names
from orbit.languages.python.definitions import PLAIN_BASES, WRAPPERS, Defined, is_empty, only_passes
from orbit.languages.python.demo import SET_UP, before_demo, is_plain
from orbit.languages.python.piece import Piece
from orbit.languages.python.reply import Reply
from orbit.languages.python.source import Definition, Function, is_text, parse, statements

_PLAIN_DECORATORS = frozenset(
    {"staticmethod", "classmethod", "property", "cached_property", "setter", "deleter", "abstractmethod"}
    | WRAPPERS
)
"""Decorators that hand a method to no framework."""


class Supplies:
    def __init__(self, reply: Reply) -> None:
        self._reply = reply
        self._skeleton = reply.skeleton
        self._provided: dict[str, list[Piece]] = {}

    @cached_property
    def _usable(self) -> list[Piece]:
        """What may serve as support: no stubs, no demo code, and only the last of a function given twice."""
        found: dict[object, Piece] = {}
        for piece in before_demo(self._reply):
            node = piece.node
            if isinstance(node, Function):
                if not is_empty(node) or only_passes(self._reply.source, node):
                    found[piece if node.decorator_list else (piece.owner, node.name)] = piece
            elif piece.is_import:
                found.setdefault(piece.key, piece)
            elif not is_text(node) and not piece.usage.binds & self._skeleton.variables:
                found[piece] = piece
        usable = set(found.values())
        return [piece for piece in self._reply.added if piece in usable]

    @cached_property
    def _set_up(self) -> dict[Piece, set[str]]:
        return {
            piece: subjects
            for piece, subjects in set_up(self._reply, self._usable).items()
            if not self._calls_own_method(piece)
        }

    def setting_up(self, name: str, *, within: Iterable[Piece] | None = None) -> list[Piece]:
        """The module's statements that bind `name` or build up its value."""
        candidates = [piece for piece in (self._usable if within is None else within) if not piece.owner]
        binding = [piece for piece in candidates if name in piece.usage.binds]
        if binding and all(piece.is_import for piece in binding):
            return binding + [piece for piece in candidates if _configures(piece, name)]
        changers = {
            piece.node.name
            for piece in candidates
            if isinstance(piece.node, Function) and name in piece.usage.changes
        }
        return [
            piece
            for piece in candidates
            if piece in binding
            or piece.usage.calls_now & changers
            or _registers_with(piece, name)
            or (name in piece.usage.changes_now and not self._is_example(piece))
        ]

    def _is_example(self, piece: Piece) -> bool:
        """Whether it calls one of the file's public functions or methods and throws the result away."""
        called = names.last_name(piece.node.value) if isinstance(piece.node, ast.Expr) else ""
        return called in self._skeleton.names or self._calls_own_method(piece)

    def _calls_own_method(self, piece: Piece) -> bool:
        called = names.last_name(piece.node.value) if isinstance(piece.node, ast.Expr) else ""
        methods = {found.name for found in self._reply.definitions if found.parent}
        is_own = (
            isinstance(piece.node, ast.Expr) and f"{names.root_name(piece.node.value)}.{called}" in methods
        )
        return is_own and not SET_UP.match(called)

    def needs(self, code: str, found: Defined | None, *, own: Iterable[Piece] = ()) -> list[Piece]:
        """Everything added that `code` needs, directly or not. `own` is already part of it."""
        root = Piece(code, found.owner if found else "", ast.If(ast.Constant(True), parse(code).body, []))
        chosen, asked = set(own), set[str]()
        waiting = [root, *self._implied(found)]
        unresolved = False
        while waiting:
            piece = waiting.pop()
            if piece in chosen:
                continue
            chosen.add(piece)
            for name in piece.usage.reads - asked:
                asked.add(name)
                providers = self._providers(name)
                unresolved |= not (providers or name in self._skeleton.names or hasattr(builtins, name))
                waiting += providers
            waiting += self._members_for(piece)
        chosen -= set(own)
        if unresolved:
            chosen.update(piece for piece in self._usable if "*" in piece.usage.binds)
        typed = (
            found is None or found.role == "class" or any(not piece.is_import for piece in chosen - {root})
        )
        return [piece for piece in self._usable if piece in chosen or (piece.is_future and typed)]

    def _providers(self, name: str) -> list[Piece]:
        if name not in self._provided:
            if name == "globals":  # it may look up any function by a computed name
                found = [
                    piece for piece in self._usable if isinstance(piece.node, Definition) and not piece.owner
                ]
            elif name in self._skeleton.names or name in self._skeleton.owed:
                imports = [piece for piece in self._usable if piece.is_import and name in piece.usage.binds]
                found = [] if name in self._skeleton.variables else imports
            else:
                found = self.setting_up(name) + [
                    x for x, subjects in self._set_up.items() if name in subjects
                ]
                found = found if any(name in piece.usage.binds for piece in found) else []
            self._provided[name] = found
        return self._provided[name]

    def _members_for(self, user: Piece) -> list[Piece]:
        members = [piece for piece in self._usable if piece.owner]
        if not members:
            return []
        mentioned = user.usage.attributes | (user.usage.reads_now if user.owner else set())
        if user.usage.calls & {"getattr", "hasattr"}:
            texts = (node.value for node in ast.walk(user.node) if isinstance(node, ast.Constant))
            starts = tuple(text for text in texts if isinstance(text, str) and re.fullmatch(r"\w+", text))
            return [
                piece
                for piece in members
                if any(name in mentioned or name.startswith(starts) for name in piece.usage.binds)
                or (piece.owner == user.owner and not starts)
            ]
        return [piece for piece in members if piece.usage.binds & mentioned]

    def _implied(self, found: Defined | None) -> Iterator[Piece]:
        """What a definition relies on without naming it."""
        yield from (piece for piece, subjects in self._set_up.items() if not subjects)
        with_holes = {slot.defined.owner for slot in self._skeleton.slots if slot.defined}
        for piece in self._usable:
            if piece.owner:
                is_own = found is not None and piece.owner == found.owner
                if (is_own and self._is_hook(piece)) or (
                    (is_own or piece.owner not in with_holes) and self._is_declarative(piece)
                ):
                    yield piece
            elif any(_registers_with(piece, name) for name in self._registries):
                yield piece
            elif piece.is_import:
                if piece.usage.binds & self._missing_in_skeleton:
                    yield piece
            elif found:
                name = found.name.partition(".")[0]
                assigns = isinstance(piece.node, ast.Assign) and name in piece.usage.changes_now
                if _registers_with(piece, name) or (assigns and not self._sets_given_member(piece, name)):
                    yield piece

    @cached_property
    def _registries(self) -> set[str]:
        """The interface's objects that a decorator can hand a definition to, as `@app.get` does."""
        holes = {slot.node for slot in self._skeleton.slots}
        return names.bound(x for x in self._skeleton.body if x not in holes and not isinstance(x, ast.Import))

    def _is_declarative(self, piece: Piece) -> bool:
        """Whether an added member takes effect by standing in its class, as a validator does."""
        decorators = {names.last_name(each) for each in getattr(piece.node, "decorator_list", ())}
        completes = piece.accessor and piece.usage.binds & self._skeleton.members[piece.owner]
        is_registered = isinstance(piece.node, Function) and decorators - _PLAIN_DECORATORS
        return bool(piece.is_configuration or completes or is_registered)

    def _sets_given_member(self, piece: Piece, owner: str) -> bool:
        targets = {names.last_name(target) for target in getattr(piece.node, "targets", ())}
        return bool(targets & self._skeleton.members.get(owner, set()))

    @cached_property
    def _missing_in_skeleton(self) -> set[str]:
        """Names that the interface uses outside its holes, and forgot to import."""
        holes = {slot.node for slot in self._skeleton.slots}
        pairs = zip(self._skeleton.body, self._skeleton.usages, strict=True)
        return {
            name for node, usage in pairs if node not in holes for name in usage.reads
        } - self._skeleton.names

    def _is_hook(self, piece: Piece) -> bool:
        """Whether Python or a base class is what calls this added method."""
        node, owner = piece.node, self._skeleton.classes[piece.owner]
        if not isinstance(node, Function):
            return False
        bases = set(owner.bases)
        if node.name == "__init__":
            return not ({"dataclass", "define", "frozen"} & set(owner.decorators) or "NamedTuple" in bases)
        return names.is_dunder(node.name) or bool(bases - PLAIN_BASES - self._skeleton.members.keys())


def _registers_with(piece: Piece, name: str) -> bool:
    """Whether it is a definition under a decorator such as `@name.register`."""
    decorators = getattr(piece.node, "decorator_list", ())
    return any(names.root_name(each) == name != names.last_name(each) for each in decorators)


def _configures(piece: Piece, module: str) -> bool:
    """Whether it sets an imported module up, as `getcontext().prec = 50` does."""
    if isinstance(piece.node, ast.Assign):
        return module in piece.usage.changes_now
    return module in piece.usage.reads_now and "setrecursionlimit" in piece.usage.calls_now


def set_up(reply: Reply, usable: Sequence[Piece]) -> dict[Piece, set[str]]:
    """Each such statement, with the added variables whose users need it. With none, every fill does."""
    skeleton = reply.skeleton
    plain = [piece for piece in usable if not piece.owner and is_plain(piece)]
    variables = {name for piece in plain for name in piece.usage.binds}
    given = names.bound(x for x in skeleton.body if isinstance(x, ast.Assign | ast.AnnAssign))
    repeated = {_action(node) for node in skeleton.body if not isinstance(node, Definition)}
    found = {}
    for piece in plain:
        changed = _changed(reply, piece, variables | given)
        if changed is None or changed & skeleton.variables or _action(piece.node) in repeated:
            continue
        origins, makers = _origins(changed, plain)
        if any(map(reply.calls_declared, (piece, *makers))):
            continue
        state = origins & (variables | given)
        if piece.node.lineno < reply.last_definition or _finishes_set_up(reply, piece, state):
            found[piece] = set() if state & given else state & reply.read_by_definitions
    return found


def _changed(reply: Reply, piece: Piece, variables: set[str]) -> set[str] | None:
    """The names that it works on, itself or through helpers. None if it has no effect but to bind."""
    node, usage = piece.node, piece.usage
    if usage.attributes & {"stdin", "stdout", "stderr"} or usage.calls_now & {"exit", "quit"}:
        return None
    if isinstance(node, ast.Assign):
        if usage.changes_now & {found.name for found in reply.skeleton.definitions}:
            return None  # an attribute of a definition goes with that definition
        # A result that nothing reads, as of `add = commands.add_parser("add")`, was not the point.
        is_idle = usage.binds and not usage.binds & reply.read_anywhere
        if is_idle and isinstance(node.value, ast.Call) and names.root_name(node.value) in variables:
            return {names.root_name(node.value)}
    calls = (x for x in statements([node]) if isinstance(x, ast.Expr) and isinstance(x.value, ast.Call))
    if not (usage.changes_now or any(calls)):
        return None
    return (usage.changes_now | reply.helpers_run(piece).changes) - usage.binds


def _origins(changed: set[str], plain: Sequence[Piece]) -> tuple[set[str], list[Piece]]:
    """These names and those they derive from, as a cursor does from a connection, and what binds them."""
    found, makers = set(changed), list[Piece]()
    while new := [piece for piece in plain if piece.usage.binds & found and piece not in makers]:
        makers += new
        found.update(*(piece.usage.reads_now for piece in new))
    return found, makers


def _finishes_set_up(reply: Reply, piece: Piece, state: set[str]) -> bool:
    """Below the definitions, where examples stand too, it must put one of them to use and show it."""
    usage = piece.usage
    used = usage.reads_now & {found.name for found in reply.definitions}
    is_named = any(SET_UP.match(name.lstrip("_")) for name in usage.calls_now)
    passes_code = bool(used - usage.calls_now)
    changes_state = bool(reply.helpers_run(piece).changes & state)
    return bool(used) and (is_named or changes_state or (passes_code and bool(state)))


def _action(node: ast.stmt) -> str:
    """Equal for two statements of which one is the other's rewording, and must not run as well."""
    if isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
        return ast.unparse(ast.Call(call.func, call.args[:1], []))
    if isinstance(node, ast.Assign):
        return ast.unparse(node.targets[0])
    return ast.unparse(node).partition("\n")[0]
