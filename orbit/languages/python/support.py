"""Which of the things that a reply adds a body or a module needs, and which only show it off."""

import ast
import builtins
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import PurePosixPath

from orbit.languages.python import names
from orbit.languages.python.definitions import PLAIN_BASES, WRAPPERS, Defined, is_empty, only_passes
from orbit.languages.python.piece import Piece
from orbit.languages.python.reply import Reply
from orbit.languages.python.source import Definition, Function, Import, is_text, parse, statements

_PLAIN_DECORATORS = frozenset(
    {"staticmethod", "classmethod", "property", "cached_property", "setter", "deleter", "abstractmethod"}
    | WRAPPERS
)
"""Decorators that hand a method to no framework."""

_ENTRY = re.compile(r"(^|_)(main|cli|app|run|serve|repl|start)($|_)")
_COMMAND_LINE = frozenset({"argv", "stdin", "parse_args", "ArgumentParser"})
SET_UP = re.compile(r"_|(register|init|set_?up|configure|install|load|create_tables)")
_EXAMPLE = re.compile(
    r"""[\W_]*(
        (examples?|usage|demo(nstration)?|tests?|testing)(\ (\d+|examples?|code))?[\W_]*(:.*)?
        |(example|sample)\ (usages?|uses?|calls?|tests?|data|inputs?|of)\b.*
        |test(ing)?\ (the|it|with|cases?|data)\b.*
    )""",
    re.IGNORECASE | re.VERBOSE,
)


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


def is_demo(piece: Piece) -> bool:
    """Whether a statement is there to show or check something, whatever else it does."""
    inside = list(statements([piece.node], enter=False))
    if names.is_main_guard(piece.node):
        return True
    if any(isinstance(node, Definition | Import | ast.Raise) for node in inside):
        return False
    shows = piece.usage.calls_now & {"print", "pprint", "input"}
    return bool(shows) or any(isinstance(node, ast.Assert) for node in inside)


def before_demo(reply: Reply) -> list[Piece]:
    """The added statements, less the demo and whatever it goes on to do to the variables."""
    showy = {name for name in reply.showy if not SET_UP.match(name.lstrip("_"))}
    found, bound, started = [], set[str](), False
    for piece in reply.added:
        shows = is_demo(piece) or (
            isinstance(piece.node, ast.Expr) and names.last_name(piece.node.value) in showy
        )
        is_below = piece.node.lineno > reply.last_definition
        started |= is_below and (shows or _is_under_example_heading(reply, piece))
        binds = piece.usage.binds
        if piece.owner:
            found.append(piece)
        elif shows:
            if _may_bind(reply, piece) and (binds - bound) & (
                reply.read_by_definitions | reply.skeleton.variables
            ):
                found.append(piece)
        elif not started or (binds and not (is_plain(piece) and binds & bound)):
            found.append(piece)
            bound |= binds
    return found


def _may_bind(reply: Reply, piece: Piece) -> bool:
    """Whether a statement that prints or asserts can still be where a variable gets its value."""
    return is_plain(piece) and "input" not in piece.usage.calls_now and not reply.calls_declared(piece)


def _is_under_example_heading(reply: Reply, piece: Piece) -> bool:
    above = reply.source.comments_in(reply.source.lead(piece.node), piece.node.lineno - 1)
    return any(map(_EXAMPLE.fullmatch, above))


def module_code(reply: Reply) -> list[Piece]:
    """The added statements that a module hole takes."""
    added = [piece for piece in reply.added if not piece.owner]
    path = PurePosixPath(reply.skeleton.path)
    defined = {found.name for found in (*reply.definitions, *reply.skeleton.definitions) if not found.parent}
    exported = {
        *reply.skeleton.exports,
        *names.listed_in_all([*reply.source.tree.body, *reply.skeleton.body]),
    }
    is_script = path.name == "__main__.py" or not (defined or exported)
    wanted = exported.union(*(usage.reads for usage in reply.skeleton.usages))
    if not is_script and not reply.is_test:
        in_holes = (found for found in reply.definitions if found.name in reply.skeleton.names)
        added = _without_demo(
            reply, added, defined, wanted.union(*(names.usage(x.node).reads for x in in_holes))
        )
    if all(piece.is_import for piece in added) and reply.skeleton.is_blank:
        return added
    wanted = wanted.union(*(piece.usage.reads for piece in added))
    return [piece for piece in added if not _is_idle_import(piece, wanted, reply.skeleton.is_package)]


def _is_idle_import(piece: Piece, wanted: set[str], is_package: bool) -> bool:
    if not isinstance(piece.node, Import) or piece.is_future or "noqa" in piece.code:
        return False
    alias = piece.node.names[0]
    offered = alias.asname == alias.name or (is_package and isinstance(piece.node, ast.ImportFrom))
    return not (offered or alias.name == "*" or piece.usage.binds & wanted)


def _without_demo(reply: Reply, added: list[Piece], defined: set[str], wanted: set[str]) -> list[Piece]:
    real = set(before_demo(reply))
    demo = {piece for piece in added if _shows_off(reply, piece, defined, wanted)}
    in_use = set[str]().union(*(piece.usage.reads for piece in added if piece not in demo))
    demo -= {x for x in demo if isinstance(x.node, Function) and x.node.name in in_use}
    demo |= {x for x in added if x.usage.binds and is_plain(x) and not is_demo(x) and x not in real}
    constants = {piece for piece in added if _is_constant(reply, piece, defined)}
    demo -= {piece for piece in constants if is_demo(piece)}
    # What stands outside a main guard was put there to be imported.
    served = {name for piece in demo if not names.is_main_guard(piece.node) for name in piece.usage.reads}
    doubtful, in_example = set(), False
    for piece in added:
        if isinstance(piece.node, Definition):
            in_example = False
        elif not piece.is_import and not names.is_main_guard(piece.node):
            in_example |= _is_under_example_heading(reply, piece)
            if in_example and piece not in constants:
                doubtful.add(piece)
    variables = {name for piece in added if is_plain(piece) for name in piece.usage.binds}
    for piece in reversed(added):
        subjects = (piece.usage.binds | piece.usage.changes_now) & variables
        if is_plain(piece) and any(name in served and not name.isupper() for name in subjects):
            doubtful.add(piece)
        if piece in doubtful:
            served |= piece.usage.reads
    kept = {piece for piece in added if piece not in demo and piece not in doubtful}
    while True:
        needed = wanted.union(*(piece.usage.reads for piece in kept)) & variables
        rescued = {
            piece
            for piece in doubtful - demo - kept
            if (piece.usage.binds | piece.usage.changes_now) & needed
        }
        unbound = needed.difference(*(piece.usage.binds for piece in kept | rescued))
        rescued |= {x for x in demo - kept if x.usage.binds & unbound and _may_bind(reply, x)}
        if not rescued:
            return [piece for piece in added if piece in kept]
        kept |= rescued


def _is_constant(reply: Reply, piece: Piece, defined: set[str]) -> bool:
    is_upper = any(name.isupper() and len(name) > 1 for name in piece.usage.binds)
    return is_upper and _may_bind(reply, piece) and not piece.usage.calls_now & defined


def is_plain(piece: Piece) -> bool:
    inside = statements([piece.node], enter=False)
    return not names.is_main_guard(piece.node) and not any(isinstance(x, Definition | Import) for x in inside)


def _shows_off(reply: Reply, piece: Piece, defined: set[str], wanted: Collection[str]) -> bool:
    node = piece.node
    if names.is_main_guard(node):
        return not _starts_program(piece)
    if isinstance(node, Function):
        return node.name.startswith("test_") and node.name not in wanted and _asserts(node)
    if isinstance(node, ast.ClassDef):
        return any(names.last_name(base) == "TestCase" for base in node.bases) and node.name not in wanted
    if isinstance(node, ast.Expr) and not is_text(node):
        return _is_example_call(reply, node.value, piece, defined)
    return is_demo(piece) and not (piece.usage.binds & set(wanted) and not piece.usage.calls_now & {"input"})


def _asserts(node: Function) -> bool:
    return any(isinstance(child, ast.Assert) for child in statements(node.body))


def entry_guards(reply: Reply, function: str) -> list[Piece]:
    """Return the main guard that starts the program through this function, unless a module hole takes it."""
    guards = (x for x in reply.added if names.is_main_guard(x.node) and function in x.usage.calls)
    return [] if reply.skeleton.module_slots else [x for x in guards if _ENTRY.search(function)][-1:]


def _starts_program(guard: Piece) -> bool:
    usage = guard.usage
    if usage.reads & {"unittest", "doctest", "pytest"}:
        return False
    mentioned = usage.attributes | usage.reads
    return bool(mentioned & _COMMAND_LINE) or any(map(_ENTRY.search, usage.calls))


def _is_example_call(reply: Reply, value: ast.expr, piece: Piece, defined: set[str]) -> bool:
    if not isinstance(value, ast.Call) or is_demo(piece):
        return True
    if isinstance(value.func, ast.Name) and value.func.id in defined:
        passes_code = any(isinstance(arg, ast.Name) and arg.id in defined for arg in value.args)
        return not (passes_code or SET_UP.match(value.func.id) or _prepares(reply, value, piece))
    return names.last_name(value) in ("run", "exit", "testmod") and bool(piece.usage.calls_now & defined)


def _prepares(reply: Reply, call: ast.Call, piece: Piece) -> bool:
    """Whether a call of the file's own function is there for its effect. It takes two signs of that."""
    name = names.last_name(call)
    if name in reply.showy or _ENTRY.search(name) or reply.calls_declared(piece):
        return False
    is_above = piece.node.lineno < reply.last_definition
    changes_state = bool(reply.helpers_run(piece).changes)
    return sum((is_above, changes_state, not (call.args or call.keywords))) >= 2
