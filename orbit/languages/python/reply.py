"""A reply's code, set against the skeleton to find what it adds."""

import ast
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import TypeVar

from orbit.languages.base import Surroundings
from orbit.languages.python import names
from orbit.languages.python.definitions import DEFINE_HERE, WRITTEN, definitions, is_echo
from orbit.languages.python.formatter import formatted
from orbit.languages.python.piece import LATE, Piece, essence, single_imports
from orbit.languages.python.skeleton import Skeleton
from orbit.languages.python.source import (
    Definition,
    Function,
    Import,
    Source,
    Unparsable,
    after_docstring,
    is_dots,
    parse,
    statements,
)
from orbit.languages.testfiles import is_test_name

# libcst's parser overflows the native stack on trees that Python still accepts.
_MAX_DEPTH = 180

_TYPE_MODULES = ("typing.", "typing_extensions.", "collections.abc.")


Offer = TypeVar("Offer")
Taken = TypeVar("Taken")


class Refused(Exception):
    """The reply defines a hole in a way that cannot be used."""


def read_reply(code: str, skeleton: Skeleton, around: Surroundings) -> Source:
    """The reply in one layout. Raises Unparsable, with a line of the text as it was given."""
    return without_clashes(code, skeleton, around, lambda text: formatted(text, "double"))


def without_clashes(
    code: str, skeleton: Skeleton, around: Surroundings, layout: Callable[[str], str] = str
) -> Source:
    """The reply, with other names for the imports that would hide the file's own. Raises Unparsable."""
    source = Source(code)
    level: list[ast.AST] = [source.tree]
    for _ in range(_MAX_DEPTH):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise Unparsable(max(getattr(node, "lineno", 1) for node in level), "the code is nested too deeply")
    text = layout(source.text)
    if clashes := _clashing_imports(source, skeleton, around):
        from orbit.languages.python.rewrite import renamed

        text = renamed(text, clashes)
    try:
        return source if text == source.text else Source(text)
    except Unparsable:
        return source


def first_usable(offers: Iterable[Offer], take: Callable[[Offer], Taken]) -> Taken | None:
    """Return what is taken from the first offer that is not refused. Raise the first refusal if all are."""
    refusals = []
    for offer in offers:
        try:
            return take(offer)
        except Refused as refusal:
            refusals.append(refusal)
    if refusals:
        raise refusals[0]
    return None


def _clashing_imports(reply: Source, skeleton: Skeleton, around: Surroundings) -> tuple[tuple[str, str], ...]:
    """New names for what the two sides import from different places, as `sleep` from `time` and `asyncio`."""

    def meanings(body: list[ast.stmt]) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for node in (node for node in statements(body, enter=False) if isinstance(node, Import)):
            for alias, target in zip(node.names, names.import_targets(node, skeleton.package), strict=False):
                name = names.alias_name(alias)
                meaning = name if isinstance(node, ast.Import) and not alias.asname else target
                is_type = target.startswith(_TYPE_MODULES)
                found.setdefault(name, set()).add(f"typing.{alias.name}" if is_type else meaning)
        return found

    ours, theirs = meanings(skeleton.body), meanings(reply.tree.body)
    clash = (name for name in theirs if name in ours and not ours[name] & theirs[name])
    # Any other import is a guess at the project's layout, which the interface knows better.
    real = sys.stdlib_module_names | around.packages
    return tuple(
        (name, f"{name}_")
        for name in clash
        if name != "*"
        and (
            ours[name] | theirs[name] == {name, f"{name}.{name}"}
            or all(target.partition(".")[0] in real for target in theirs[name])
        )
    )


class Reply:
    def __init__(self, source: Source, skeleton: Skeleton, around: Surroundings) -> None:
        self.source = source
        self.skeleton = skeleton
        self.is_test = is_test_name(skeleton.path) if around.is_test is None else around.is_test
        self.definitions = definitions(source.tree.body)
        self._planned = {module.partition(".")[0] for module in around.modules}
        self.added = [*self._module_pieces(), *self._member_pieces()]
        """Its statements that the skeleton does not have, in order, with one import to a name."""

    @cached_property
    def showy(self) -> set[str]:
        """The added functions that print or assert."""
        return {
            piece.node.name
            for piece in self.added
            if isinstance(piece.node, Function)
            and ("print" in piece.usage.calls or any(isinstance(x, ast.Assert) for x in ast.walk(piece.node)))
        }

    @cached_property
    def last_definition(self) -> int:
        """The line below which examples are to be expected. A function that shows off is one of them."""
        shows = self.showy - set(self.skeleton.exports)
        return max((x.node.lineno for x in self.definitions if x.node.name not in shows), default=0)

    @cached_property
    def read_by_definitions(self) -> set[str]:
        return names.usage(*(found.node for found in self.definitions if not found.parent)).reads

    @cached_property
    def read_anywhere(self) -> set[str]:
        return names.usage(*self.source.tree.body).reads

    def helpers_run(self, piece: Piece) -> names.Usage:
        """What the added functions do that running this statement calls, directly or not."""
        helpers = {x.node.name: x for x in self.added if isinstance(x.node, Function) and not x.owner}
        found = names.Usage()
        waiting = piece.usage.calls_now & piece.usage.reads_now
        while waiting:
            if helper := helpers.pop(waiting.pop(), None):
                found.changes |= helper.usage.changes
                found.calls |= helper.usage.calls & helper.usage.reads
                waiting |= found.calls & helpers.keys()
        return found

    def calls_declared(self, piece: Piece) -> bool:
        """Whether running this statement calls an export, or a function or class that has a hole."""
        declared = {slot.id.name.partition(".")[0] for slot in self.skeleton.slots if slot.defined}
        called = (piece.usage.calls_now & piece.usage.reads_now) | self.helpers_run(piece).calls
        return bool(called & {*declared, *self.skeleton.exports})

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
                    is_new = not binds & self.skeleton.members[found.name] or self._is_new_accessor(node)
                    if binds and is_new and not is_echo(self.source, node):
                        yield self._piece(node, found.name)

    def _is_new_accessor(self, node: ast.stmt) -> bool:
        accessors = (x for x in self.definitions if x.node is node and x.role in ("setter", "deleter"))
        return any(self.skeleton.lacks_accessor(found.name, found.role) for found in accessors)


def _is_typing_block(node: ast.If) -> bool:
    only_imports = all(isinstance(child, Import) for child in node.body)
    return names.is_type_checking(node) and only_imports and not node.orelse
