"""Taking a fill for each hole from a reply."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from orbit.languages.base import Fill, Harvest, Problem, Support
from orbit.languages.python import names
from orbit.languages.python.definitions import (
    PLAIN_BASES,
    Defined,
    added_parameters,
    candidates,
    complaint,
    definitions,
    does_nothing,
    is_echo,
    is_empty,
    is_idle,
    mismatch,
    only_passes,
    other_default,
    promises_more,
    returns_none,
)
from orbit.languages.python.piece import Piece, continued
from orbit.languages.python.reply import Refused, Reply, first_usable
from orbit.languages.python.rewrite import graft
from orbit.languages.python.skeleton import Skeleton, Slot
from orbit.languages.python.source import (
    Definition,
    Function,
    Source,
    Unparsable,
    after_docstring,
    is_dots,
    is_text,
    parse,
)
from orbit.languages.python.support import Supplies, before_demo, entry_guards, module_code

_ERROR_ENDINGS = ("Error", "Exception", "Warning", "Exit", "Interrupt", "StopIteration")


@dataclass(frozen=True)
class _Taken:
    code: str
    support: list[Piece]
    own: tuple[Piece, ...] = ()
    mends: tuple[str, ...] = ()


def harvest(reply: Reply) -> Harvest:
    fills, problems, mends, used = [], [], list[str](), set[Piece]()
    supplies = Supplies(reply)
    for slot in reply.skeleton.slots:
        try:
            taken = _TAKERS[slot.hole.kind](reply, supplies, slot)
        except Refused as refusal:
            problems.append(Problem(slot.id, str(refusal)))
            continue
        except Unparsable as error:
            problems.append(Problem(slot.id, f"`{slot.id.name}` cannot be used: {error.reason}."))
            continue
        if taken and (stub := stub_in_use(reply, taken.code, taken.support)):
            problems.append(Problem(slot.id, f"`{stub}` has no implementation. Write its body."))
        elif taken:
            fills.append(Fill(slot.id, taken.code, tuple(Support(x.code, x.owner) for x in taken.support)))
            used.update(taken.support, taken.own)
            mends += taken.mends
    if fills and not problems:
        mends += _dropped([piece for piece in reply.added if piece not in used])
        holes = {slot.node for slot in reply.skeleton.slots}
        for found in (found for found in reply.definitions if found.role == "class"):
            if (given := reply.skeleton.classes.get(found.name)) and given.node not in holes:
                mends += _dropped_from_header(found, given.node)
    return Harvest(tuple(fills), tuple(problems), tuple(dict.fromkeys(mends)))


def _dropped(unused: list[Piece]) -> Iterator[str]:
    for piece in unused:
        if piece.is_import or names.is_type_checking(piece.node):
            yield "dropped unused imports"
        elif name := getattr(piece.node, "name", None):
            yield f"dropped the unused {name}"
        elif not is_text(piece.node):
            yield "dropped demo code" if not piece.owner else "dropped unused class attributes"


def _dropped_from_header(found: Defined, kept: ast.stmt) -> Iterator[str]:
    assert isinstance(kept, Definition)
    for kind, field in (("decorator", "decorator_list"), ("base", "bases"), ("class argument", "keywords")):
        ours = {ast.unparse(node) for node in getattr(kept, field, ())}
        for text in map(ast.unparse, getattr(found.node, field, ())):
            if text not in ours:
                yield f"dropped the {kind} {text} of {found.name}"


def _definition(reply: Reply, supplies: Supplies, slot: Slot) -> _Taken | None:
    """The last usable definition; failing that, the fault of the one that came nearest."""
    wanted = slot.defined
    assert wanted
    offers = candidates(wanted, reply.skeleton.definitions, reply.definitions)
    written = sorted((x for x in offers if not is_echo(reply.source, x.node)), key=lambda x: is_empty(x.node))
    return first_usable(written, lambda found: _grafted(reply, supplies, wanted, found))


def _grafted(reply: Reply, supplies: Supplies, wanted: Defined, found: Defined) -> _Taken:
    source, skeleton = reply.source, reply.skeleton
    head = skeleton.head(wanted.node)
    extras: tuple[str, ...] = ()
    mends = []
    if isinstance(wanted.node, Function) and isinstance(found.node, Function):
        if fault := unwritten(source, wanted, found):
            raise Refused(fault)
        extras = _extra_parameters(wanted, wanted.node, found.node)
    else:
        _check_class(reply, wanted, found)
    if set(wanted.decorators) - set(found.decorators):
        mends.append(f"restored the decorator of {wanted.name}")
    hole = f"{head}{skeleton.source.body_indent(wanted.node)}pass\n"
    if skeleton.source.indent(wanted.node):
        wrapped = Source(f"if True:\n{hole}")
        hole = wrapped.moved(2, len(wrapped.lines), skeleton.source.indent(wanted.node), "")
    known = skeleton.names.union(names.bound(source.tree.body)) if found.node.decorator_list else frozenset()
    code = graft(hole, source.code(found.node), extras, known)
    mends += _dropped_from_header(found, parse(code).body[0])
    guards = entry_guards(reply, wanted.name)
    support = supplies.needs("".join([code, *(guard.code for guard in guards)]), wanted)
    return _Taken(code, [*support, *guards], mends=tuple(mends))


def _extra_parameters(wanted: Defined, ours: Function, theirs: Function) -> tuple[str, ...]:
    if reason := mismatch(ours, theirs) or other_default(ours, theirs):
        raise Refused(complaint(wanted.name, ours, reason))
    extras = added_parameters(ours, theirs)
    if set(wanted.decorators) <= {"staticmethod", "classmethod"}:
        return tuple(extras)
    # A decorator may read the signature, as a web framework's or a command line's does.
    mentioned = {node.id for child in theirs.body for node in ast.walk(child) if isinstance(node, ast.Name)}
    if used := [name for name in extras if name in mentioned]:
        raise Refused(complaint(wanted.name, ours, f"a decorated function cannot add `{used[0]}`"))
    return ()


def _check_class(reply: Reply, wanted: Defined, found: Defined) -> None:
    if is_empty(found.node) and not may_be_empty(reply, wanted, found):
        raise Refused(f"The class `{wanted.name}` is empty. Write its body.")
    _check_written(reply, [found.node], wanted.owner)


def _check_written(reply: Reply, body: list[ast.stmt], owner: str = "") -> None:
    """Refuse stubs among functions that the model chose itself. Some may be meant to do nothing."""
    source = reply.source
    functions = [x for x in definitions(body) if isinstance(x.node, Function) and not x.is_declaration]
    last = {found.name: found for found in functions}
    empty = [found for found in last.values() if is_empty(found.node)]
    for found in empty:
        promised = found.name in reply.skeleton.owed or len(empty) == len(last)
        if (
            any(map(is_dots, found.node.body))
            or (promises_more(source, found.node) and not found.parent)
            or (promised and unwritten(source, found, found))
        ):
            name = f"{owner}.{found.name}" if owner else found.name
            raise Refused(f"`{name}` has no implementation. Write its body.")


def _variable(reply: Reply, supplies: Supplies, slot: Slot) -> _Taken | None:
    name = slot.id.name
    own = supplies.setting_up(name, within=before_demo(reply))
    if not any(name in piece.usage.binds for piece in own):
        return None
    declared = reply.skeleton.source.code(slot.node)
    first, *rest = own
    node = first.node
    targets = node.targets if isinstance(node, ast.Assign) else [getattr(node, "target", None)]
    if isinstance(node, ast.Assign | ast.AnnAssign) and [getattr(x, "id", "") for x in targets] == [name]:
        assert node.value
        value = reply.source.segment(node.value)
        value = f"({value})" if "\n" in value or isinstance(node.value, ast.NamedExpr) else value
        comment = "".join(f"  {text}" for text in reply.skeleton.source.comments_in(*[slot.node.lineno] * 2))
        code = f"{reply.skeleton.source.segment(slot.node)} = {value}{comment}\n"
    else:
        code = declared + first.code
    code += "".join(piece.code for piece in rest)
    return _Taken(code, supplies.needs(code, None, own=own), tuple(own))


def _module(reply: Reply, supplies: Supplies, slot: Slot) -> _Taken | None:
    skeleton, source = reply.skeleton, reply.source
    building = {
        piece for name in skeleton.variables for piece in supplies.setting_up(name, within=reply.added)
    }
    kept = [piece for piece in module_code(reply) if piece not in building]
    whole = len(skeleton.body) == 1
    docstring = source.tree.body[:1] if whole and after_docstring(source.tree) != source.tree.body else []
    if not kept and not (skeleton.is_package and skeleton.is_blank and not skeleton.owed):
        if skeleton.is_blank or any(map(is_dots, source.tree.body)):
            raise Refused(f"The module's own code is missing{_owed(skeleton)}. Write it in place of `...`.")
        return None
    own = [piece for piece in kept if _module_slot(reply, piece) is slot]
    _check_written(reply, [piece.node for piece in own])
    code = "".join(source.code(node) for node in docstring) + _spaced(source, own)
    return _Taken(code, [piece for piece in supplies.needs(code, None, own=kept) if piece.owner], tuple(own))


def _owed(skeleton: Skeleton) -> str:
    return f" (it must define {', '.join(skeleton.owed)})" if skeleton.owed else ""


def _spaced(source: Source, own: list[Piece]) -> str:
    """The statements, with a blank line wherever the reply had one above them."""
    parts = []
    for previous, piece in zip([None, *own], own, strict=False):
        above = source.lead(piece.node) - 1
        gap = previous and piece.node.lineno != previous.node.lineno and not source.lines[above - 1].strip()
        parts.append(continued(previous, piece) or ("\n" + piece.code if gap else piece.code))
    return "".join(parts)


def _module_slot(reply: Reply, piece: Piece) -> Slot:
    """Of several module holes, the first one below the interface's definitions that precede `piece`."""
    skeleton = reply.skeleton
    if len(skeleton.module_slots) == 1 or piece.usage.binds & set(skeleton.owed):
        return skeleton.module_slots[-1]
    above = {found.name for found in reply.definitions if found.node.lineno < piece.node.lineno}
    top = max((found.top for found in skeleton.definitions if found.name in above), default=-1)
    return next((slot for slot in skeleton.module_slots if slot.top > top), skeleton.module_slots[-1])


_TAKERS = {"function": _definition, "class": _definition, "variable": _variable, "module": _module}


def unwritten(source: Source, wanted: Defined, found: Defined) -> str | None:
    """Why a function does not count as written."""
    if not is_empty(found.node):
        elided = any(map(is_dots, found.node.body))
        return f"`{wanted.name}` leaves code out (`...`). Write all of it." if elided else None
    if is_idle(source, wanted, found):
        return None
    return f"`{wanted.name}` has no implementation. Write its body."


def may_be_empty(reply: Reply, wanted: Defined, found: Defined) -> bool:
    """Whether a class is an exception, inherits its content, or is there to be inherited from."""
    if _is_exception(reply, wanted) or _is_exception(reply, found):
        return True
    inherits = any(
        x not in PLAIN_BASES and not x.endswith(("Enum", "Flag", "TypedDict")) for x in wanted.bases
    )
    everything = (*reply.definitions, *reply.skeleton.definitions)
    is_base = any(wanted.node.name in each.bases for each in everything)
    return (inherits or is_base) and does_nothing(reply.source, found.node)


def _is_exception(reply: Reply, found: Defined) -> bool:
    lineage = {found.node.name}
    for each in (found, *reversed(reply.skeleton.definitions)):
        if each.node.name in lineage:
            lineage.update(each.bases)
    return any(name.endswith(_ERROR_ENDINGS) for name in lineage)


def stub_in_use(reply: Reply, code: str, support: Sequence[Piece]) -> str | None:
    """An added function that has no body, although `code` or its support relies on what it does."""
    written = {x.node.name for x in reply.definitions if not is_empty(x.node)}
    written |= {x.node.name for x in reply.skeleton.definitions}
    stubs = [
        (piece.owner, node)
        for piece in reply.added
        if isinstance(node := piece.node, Function) and node.name not in written
    ]
    if not stubs:
        return None
    nodes = [node for tree in (parse(code), *(piece.node for piece in support)) for node in ast.walk(tree)]
    ignored = {x.value for x in nodes if isinstance(x, ast.Expr)} | {
        x.body for x in nodes if isinstance(x, ast.Lambda)
    }
    ignored |= {x.value for x in ignored if isinstance(x, ast.Await)}
    for owner, stub in stubs:
        if any(names.last_name(each).startswith("abstract") for each in stub.decorator_list):
            continue
        spellings = {f"{x}.{stub.name}" for x in ("self", "cls", owner)} if owner else {stub.name}
        calls = {x for x in nodes if isinstance(x, ast.Call) and ast.unparse(x.func) in spellings}
        if only_passes(reply.source, stub):
            calls = set() if returns_none(stub) or stub.decorator_list else calls - ignored
        elif not owner:
            continue  # it is left out, so the validator asks for it unless another fill has it
        if calls:
            return f"{owner}.{stub.name}".lstrip(".")
    return None
