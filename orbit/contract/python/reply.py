"""A reply's code, set against the skeleton to find what it adds."""

import ast
from collections.abc import Iterator
from functools import cached_property

from orbit.contract.base import Surroundings
from orbit.contract.python import names
from orbit.contract.python.definitions import (
    DEFINE_HERE,
    WRITTEN,
    definitions,
    is_echo,
)
from orbit.contract.python.formatter import formatted
from orbit.contract.python.piece import LATE, Piece, essence, single_imports
from orbit.contract.python.skeleton import Skeleton
from orbit.contract.python.source import (
    Definition,
    Import,
    Source,
    Unparsable,
    after_docstring,
    is_dots,
    parse,
    statements,
)

# libcst's parser overflows the native stack on trees that Python still accepts.
_MAX_DEPTH = 180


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
        taken = skeleton.names - self.skeleton.variables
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
            elif (
                is_dots(node)
                or is_echo(self.source, node)
                or (has_guard and names.is_main_guard(node))
                or (binds & self.skeleton.variables and is_dots(getattr(node, "value", None)))
            ):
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
                is_new = (
                    names.alias_name(alias) not in taken or names.alias_name(alias) in self.skeleton.variables
                )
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


def _is_typing_block(node: ast.If) -> bool:
    only_imports = all(isinstance(child, Import) for child in node.body)
    return names.is_type_checking(node) and only_imports and not node.orelse
