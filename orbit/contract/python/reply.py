"""A reply's code, set against the skeleton: what it adds, and which of that a body needs."""

import ast
import builtins
import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from orbit.contract.base import Support, Surroundings
from orbit.contract.python import names
from orbit.contract.python.definitions import (
    DEFINE_HERE,
    WRITTEN,
    Defined,
    definitions,
    is_echo,
    is_empty,
    only_passes,
)
from orbit.contract.python.formatter import formatted
from orbit.contract.python.piece import LATE, Piece, essence, single_imports
from orbit.contract.python.skeleton import Skeleton
from orbit.contract.python.source import (
    Definition,
    Function,
    Import,
    Source,
    Unparsable,
    after_docstring,
    is_dots,
    is_text,
    parse,
    statements,
)

# libcst's parser overflows the native stack on trees that Python still accepts.
_MAX_DEPTH = 180
_PLAIN_BASES = frozenset({"object", "Generic", "ABC", "Protocol", "NamedTuple", "Enum", "BaseModel"})


def read_reply(code: str, skeleton: Skeleton) -> Source:
    """The reply in one layout. Raises Unparsable, with a line of the text as it was given."""
    source = Source(code)
    level: list[ast.AST] = [source.tree]
    for _ in range(_MAX_DEPTH):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise Unparsable(max(getattr(node, "lineno", 1) for node in level), "the code is nested too deeply")
    text = formatted(source.text, "double")
    if clashes := _clashing_imports(source, skeleton):
        from orbit.contract.python.rewrite import renamed

        text = renamed(text, clashes)
    try:
        return source if text == source.text else Source(text)
    except Unparsable:
        return source


def _clashing_imports(reply: Source, skeleton: Skeleton) -> tuple[tuple[str, str], ...]:
    """New names for such as `datetime`, where one side means the module and the other its class."""

    def meanings(body: list[ast.stmt]) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for node in (node for node in statements(body, enter=False) if isinstance(node, Import)):
            for alias, target in zip(node.names, names.import_targets(node, skeleton.package), strict=False):
                found.setdefault(names.alias_name(alias), set()).add(target)
        return found

    ours, theirs = meanings(skeleton.body), meanings(reply.tree.body)
    clash = (name for name in theirs if name in ours and not ours[name] & theirs[name])
    return tuple(
        (name, f"{name}_") for name in clash if ours[name] | theirs[name] == {name, f"{name}.{name}"}
    )


class Reply:
    def __init__(self, source: Source, skeleton: Skeleton, around: Surroundings) -> None:
        self.source = source
        self.skeleton = skeleton
        self.definitions = definitions(source.tree.body)
        self._planned = {module.partition(".")[0] for module in around.modules}
        self._variables = {slot.id.name for slot in skeleton.slots if slot.hole.kind == "variable"}
        self._provided: dict[str, list[Piece]] = {}
        self.added = [*self._module_pieces(), *self._member_pieces()]
        """Its statements that the skeleton does not have, in order, with one import to a name."""

    def _piece(self, node: ast.stmt, owner: str = "") -> Piece:
        """The statement and the comments above it, less those that only repeat the view."""
        source = self.source
        said = self.skeleton.source.comments.values()
        above = (
            source.comments_in(source.lead(node), source.first(node) - 1) if source.stands_alone(node) else []
        )
        notes = "".join(
            f"{text}\n" for text in above if text not in said and not text.startswith(DEFINE_HERE)
        )
        return Piece(notes + source.code(node).replace(f"  {WRITTEN}\n", "\n"), owner, node)

    def _module_pieces(self) -> Iterator[Piece]:
        skeleton = self.skeleton
        given = {essence(node) for node in skeleton.body if not isinstance(node, Definition)}
        has_guard = any(map(names.is_main_guard, skeleton.body))
        taken = skeleton.names - self._variables
        below_code = False
        for node in after_docstring(self.source.tree):
            binds = names.bound([node])
            below_code |= isinstance(node, Definition | ast.Assign) and not all(map(names.is_dunder, binds))
            if isinstance(node, Import):
                yield from self._imports(node, "{}", skeleton.runtime_names, late=below_code)
            elif isinstance(node, ast.If) and _is_typing_block(node):
                form = f"if {ast.unparse(node.test)}:\n    {{}}"
                for child in (child for child in node.body if isinstance(child, Import)):
                    yield from self._imports(child, form, skeleton.names, late=False)
            elif is_dots(node) or is_echo(self.source, node) or (has_guard and names.is_main_guard(node)):
                continue
            elif binds & self._variables and is_dots(getattr(node, "value", None)):
                continue
            elif not binds & taken and essence(node) not in given:
                yield self._piece(node)

    def _imports(self, node: Import, form: str, taken: frozenset[str], *, late: bool) -> Iterator[Piece]:
        module = node.module or "" if isinstance(node, ast.ImportFrom) else node.names[0].name
        own = getattr(node, "level", 0) or module.partition(".")[0] in self._planned
        notes = [text for text in self.source.comments_in(node.lineno, node.lineno) if "noqa" in text]
        note = f"  {LATE}" if late and own else "".join(f"  {text}" for text in notes if "E402" not in text)
        for alias, code in zip(node.names, single_imports(node), strict=True):
            if alias.name == "*" or ("." in alias.name and not alias.asname):
                is_new = (module if alias.name == "*" else alias.name) not in self.skeleton.imports
                is_new &= not any(code in single_imports(old) for old in self._given_imports)
            else:
                is_new = names.alias_name(alias) not in taken or names.alias_name(alias) in self._variables
            if is_new:
                text = form.replace("{}", code) + note + "\n"
                yield Piece(text, "", ast.copy_location(parse(text).body[0], node))

    @cached_property
    def _given_imports(self) -> list[Import]:
        return [node for node in self.skeleton.body if isinstance(node, Import)]

    def _member_pieces(self) -> Iterator[Piece]:
        written_whole = {slot.id.name for slot in self.skeleton.slots if slot.hole.kind == "class"}
        for found in self.definitions:
            if (
                found.role == "class"
                and found.name in self.skeleton.members
                and found.name not in written_whole
            ):
                for node in after_docstring(found.node):
                    binds = names.bound([node])
                    if (
                        binds
                        and not binds & self.skeleton.members[found.name]
                        and not is_echo(self.source, node)
                    ):
                        yield self._piece(node, found.name)

    @cached_property
    def _usable(self) -> list[Piece]:
        """What may serve as support: no stubs, no demo code, and only the last of a function given twice."""
        found: dict[object, Piece] = {}
        for piece in self.added:
            node = piece.node
            if isinstance(node, Function):
                if not is_empty(node) or only_passes(self.source, node):
                    found[piece if node.decorator_list else (piece.owner, node.name)] = piece
            elif piece.is_import:
                found.setdefault(piece.key, piece)
            elif not is_text(node) and not is_demo(piece) and not piece.usage.binds & self._variables:
                found[piece] = piece
        usable = set(found.values())
        return [piece for piece in self.added if piece in usable]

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
        """Whether it calls a function of the interface and throws the result away."""
        node = piece.node
        return isinstance(node, ast.Expr) and names.last_name(node.value) in self.skeleton.names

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
                unresolved |= not (providers or name in self.skeleton.names or hasattr(builtins, name))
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
            elif name in self.skeleton.names or name in self.skeleton.owed:
                imports = [piece for piece in self._usable if piece.is_import and name in piece.usage.binds]
                found = [] if name in self._variables else imports
            else:
                found = self.setting_up(name)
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
        for piece in self._usable:
            if piece.owner:
                if found and piece.owner == found.owner and self._is_hook(piece):
                    yield piece
            elif piece.is_import:
                if piece.usage.binds & self._missing_in_skeleton:
                    yield piece
            elif found:
                name = found.name.partition(".")[0]
                assigns = isinstance(piece.node, ast.Assign) and name in piece.usage.changes_now
                if _registers_with(piece, name) or (assigns and not self._sets_given_member(piece, name)):
                    yield piece

    def _sets_given_member(self, piece: Piece, owner: str) -> bool:
        targets = {names.last_name(target) for target in getattr(piece.node, "targets", ())}
        return bool(targets & self.skeleton.members.get(owner, set()))

    @cached_property
    def _missing_in_skeleton(self) -> set[str]:
        """Names that the interface uses outside its holes, and forgot to import."""
        holes = {slot.node for slot in self.skeleton.slots}
        pairs = zip(self.skeleton.body, self.skeleton.usages, strict=True)
        return {
            name for node, usage in pairs if node not in holes for name in usage.reads
        } - self.skeleton.names

    def _is_hook(self, piece: Piece) -> bool:
        """Whether Python or a base class is what calls this added method."""
        node, owner = piece.node, self.skeleton.classes[piece.owner]
        if not isinstance(node, Function):
            return False
        bases = {names.last_name(base) for base in getattr(owner.node, "bases", ())}
        if node.name == "__init__":
            return not ({"dataclass", "define", "frozen"} & set(owner.decorators) or "NamedTuple" in bases)
        return names.is_dunder(node.name) or bool(bases - _PLAIN_BASES - self.skeleton.members.keys())


def as_support(needed: Iterable[Piece]) -> tuple[Support, ...]:
    return tuple(Support(piece.code, piece.owner) for piece in needed)


def is_demo(piece: Piece) -> bool:
    """Whether a statement is there to show or check something, whatever else it does."""
    inside = list(statements([piece.node], enter=False))
    if names.is_main_guard(piece.node):
        return True
    if any(isinstance(node, Definition | Import | ast.Raise) for node in inside):
        return False
    shows = piece.usage.calls_now & {"print", "pprint", "input"}
    return bool(shows) or any(isinstance(node, ast.Assert) for node in inside)


def _is_typing_block(node: ast.If) -> bool:
    only_imports = all(isinstance(child, Import) for child in node.body)
    return names.is_type_checking(node) and only_imports and not node.orelse


def _registers_with(piece: Piece, name: str) -> bool:
    """Whether it is a definition under a decorator such as `@name.register`."""
    decorators = getattr(piece.node, "decorator_list", ())
    return any(names.root_name(each) == name != names.last_name(each) for each in decorators)


def _configures(piece: Piece, module: str) -> bool:
    """Whether it sets an imported module up, as `getcontext().prec = 50` does."""
    if isinstance(piece.node, ast.Assign):
        return module in piece.usage.changes_now
    return module in piece.usage.reads_now and "setrecursionlimit" in piece.usage.calls_now
