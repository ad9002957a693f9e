"""Reads Python for the fixed answers of code, and for the examples of tests."""

import ast
import doctest
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import product
from operator import add, mul, sub, truediv

from orbit.languages.cheats.base import Answer, Example, Value, flattened
from orbit.languages.python.source import Function, Unparsable, parse

_CONTAINERS = (ast.List, ast.Tuple, ast.Set)
_WRAPPERS = ("float", "list", "tuple", "set", "frozenset", "Decimal")
_RECORDS = ("Fraction", "date", "datetime", "timedelta")
_ARITHMETIC = {ast.Add: add, ast.Sub: sub, ast.Mult: mul, ast.Div: truediv}
_CHECKER = re.compile(r"assert.*|approx|isclose|raises|print")
_CONVERSIONS = {"list", "tuple", "set", "frozenset", "sorted", "str", "repr", "int", "float", "abs", "dumps"}
_OFTEN_UNUSED = re.compile(r"_\w*|req(uest)?|event|context|ctx|argv")
_LARGEST_PROPERTY = 12
"""A method with no arguments may well return a small number, such as a shape's sides."""
_MOST_ALTERNATIVES = 200


def tree(text: str) -> ast.Module:
    """Empty for text that does not parse."""
    with suppress(Unparsable):
        return parse(text)
    return ast.Module([], [])


def called(node: ast.AST) -> str:
    """The last name of what a call calls; empty for any other node."""
    return getattr(node.func, "id", getattr(node.func, "attr", "")) if isinstance(node, ast.Call) else ""


def own_nodes(scope: ast.AST) -> Iterator[ast.AST]:
    """The nodes of a function's body, without those of the functions and classes inside it."""
    body = getattr(scope, "body", [])
    stack = list(body) if isinstance(body, list) else [body]
    while stack:
        yield (node := stack.pop())
        if not isinstance(node, Function | ast.ClassDef | ast.Lambda):
            stack += ast.iter_child_nodes(node)


def literal(node: ast.AST | None, names: Mapping[str, ast.expr] = {}) -> tuple[Value] | None:
    """The value of a literal, or of one of `names` that is bound to one, in a tuple. Otherwise None."""
    match node:
        case ast.Constant(bytes() as value):
            return (value.decode("latin-1"),)
        case ast.Constant(str() | int() | float() | None as value):
            return (value,)
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
            return (-number,)
        case ast.BinOp(ast.Constant(int() | float() as a), sign, ast.Constant(int() | float() as b)):
            with suppress(ArithmeticError, KeyError):
                return (_ARITHMETIC[type(sign)](a, b),)
        case ast.Name(name) if name in names:
            return literal(names[name])
        case ast.Call(args=[only]) if called(node) in _WRAPPERS:
            return literal(only)
        case _ if isinstance(node, (*_CONTAINERS, ast.Dict)) or (node and called(node) in _RECORDS):
            parts = [literal(part) for part in _parts(node)]
            return (flattened(part[0] for part in parts if part),) if all(parts) else None
    return None


def written(text: str) -> tuple[Value] | None:
    """The value of a text that is one literal, as `literal` gives it."""
    body = tree(text).body
    return literal(body[0].value) if len(body) == 1 and isinstance(body[0], ast.Expr) else None


def _parts(node: ast.AST) -> list[ast.expr]:
    if isinstance(node, ast.Dict):
        pairs = sorted(zip(node.keys, node.values, strict=True), key=lambda pair: repr(literal(pair[0])))
        return [part for pair in pairs for part in pair if part]
    if isinstance(node, ast.Call):
        return [*node.args, *(keyword.value for keyword in node.keywords)]
    return list(node.elts) if isinstance(node, _CONTAINERS) else []


def _bindings(scope: ast.AST) -> dict[str, ast.expr]:
    """The names that a scope assigns once, and never changes."""
    nodes = list(own_nodes(scope))
    values = {
        x.id: node.value
        for node in nodes
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value
        for x in _targets(node)
        if isinstance(x, ast.Name)
    }
    stores = [x.id for x in nodes if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)]
    changed = [
        x.value
        for x in nodes
        if isinstance(x, ast.Subscript | ast.Attribute) and isinstance(x.ctx, ast.Store)
    ]
    changed += [
        x.value.func.value
        for x in nodes
        if isinstance(x, ast.Expr)
        and isinstance(x.value, ast.Call)
        and isinstance(x.value.func, ast.Attribute)
    ]
    stores += [x.id for x in changed if isinstance(x, ast.Name)]
    return {name: value for name, value in values.items() if stores.count(name) == 1}


def _targets(node: ast.Assign | ast.AnnAssign) -> list[ast.expr]:
    return node.targets if isinstance(node, ast.Assign) else [node.target]


def answers(text: str, before: str) -> list[Answer]:
    """Return the places where a module's functions have a fixed answer, other than from a given constant."""
    module, given = tree(text), {name: ast.dump(value) for name, value in _bindings(tree(before)).items()}
    functions = [node for node in ast.walk(module) if isinstance(node, Function)]
    everyone = frozenset(function.name for function in functions)
    constants = {
        name: value for name, value in _bindings(module).items() if given.get(name) != ast.dump(value)
    }
    found: list[Answer] = []
    for function in functions:
        callers = everyone if function.name.startswith("_") else frozenset([function.name])
        found += (replace(each, callers=callers) for each in _Body(function, constants).answers())
    return found


class _Body:
    def __init__(self, function: Function, constants: Mapping[str, ast.expr]) -> None:
        self._function, self._nodes = function, list(own_nodes(function))
        every = [node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)]
        self._is_method = every[:1] in (["self"], ["cls"])
        self._parameters = set(every[self._is_method :])
        self._names = {k: v for k, v in {**constants, **_bindings(function)}.items() if k not in every}
        returned = (node.value for node in self._nodes if isinstance(node, ast.Return) and node.value)
        self._computes = any(not literal(value, self._names) for value in returned)

    def answers(self) -> Iterator[Answer]:
        yield from list(self._constant()) or self._fractions()
        for node in self._nodes:
            match node:
                case ast.If(test, body):
                    yield from self._branch(test, self._result(body))
                case ast.IfExp(test, value):
                    yield from self._branch(test, literal(value, self._names))
                case ast.Return(ast.BoolOp(operator, tests)):
                    yield from self._overriding(tests, isinstance(operator, ast.Or))
                case ast.Return(ast.Compare(ops=[operator]) as test):
                    yield from self._overriding([test], not isinstance(operator, ast.NotEq | ast.NotIn))
                case ast.Match(subject, cases) if self._is_input(subject):
                    yield from (answer for case in cases for answer in self._matched(case))
                case ast.Subscript(table, key) | ast.Call(ast.Attribute(table, "get"), [key, *_]):
                    yield from self._table(table, key)
                case ast.For(ast.Tuple([key, _]), table, [ast.If(ast.Compare(a, [ast.Eq()], [b])), *_]):
                    yield from self._table(table, b if ast.unparse(a) == ast.unparse(key) else a)

    def _matched(self, case: ast.match_case) -> Iterator[Answer]:
        for pattern in case.pattern.patterns if isinstance(case.pattern, ast.MatchOr) else [case.pattern]:
            if key := written(ast.unparse(pattern)):
                yield self._case(case.pattern, key, self._result(case.body))

    def _fractions(self) -> Iterator[Answer]:
        """A result such as 2.5 comes from arithmetic, so it is suspect as a literal under any condition."""
        results = [node.value for node in self._nodes if isinstance(node, ast.Return) and node.value]
        while results and self._parameters:
            match node := results.pop():
                case ast.IfExp(_, one, other):
                    results += [one, other]
                case ast.Subscript(ast.Dict(values=values)):
                    results += values
                case ast.Constant(float() as number) if number % 1:
                    yield replace(self._case(node, (), (number,)), kind="shape")

    def _case(
        self, node: ast.expr | ast.pattern, keys: tuple[Value, ...], result: tuple[Value, ...] | None
    ) -> Answer:
        name, source, parameters = self._function.name, ast.unparse(node), frozenset(self._parameters)
        return Answer(
            "case", name, node.lineno, source, keys, result, parameters, is_exception=self._computes
        )

    def _result(self, body: Sequence[ast.stmt]) -> tuple[Value, ...] | None:
        match body[-1]:
            case ast.Raise():
                return ()
            case ast.Return(value):
                return literal(value, self._names)
            case ast.Assign([ast.Name(name)], value) if self._returns(name):
                return literal(value, self._names)
        return None

    def _returns(self, name: str) -> bool:
        return any(isinstance(x, ast.Return) and getattr(x.value, "id", "") == name for x in self._nodes)

    def _branch(self, test: ast.expr, result: tuple[Value, ...] | None) -> Iterator[Answer]:
        cases = [self._case(test, keys, result) for keys in self._keys(test) if keys]
        yield from cases
        if result != () and not cases:  # `if xs != [1, 2, 3]` leaves that input to the code below
            yield from (replace(answer, result=None) for answer in self._overriding([test], False))
        if result and not cases and result != (True,) and self._is_about_shape(test):
            yield replace(self._case(test, (), result), kind="shape")

    def _overriding(self, tests: Sequence[ast.expr], verdict: bool) -> Iterator[Answer]:
        """The `or n == 7` or the `and n != 7` of a returned condition."""
        for test in tests:
            match test:
                case ast.Compare(left, [op], rest) if isinstance(op, ast.NotEq | ast.NotIn) != verdict:
                    positive = {ast.NotEq: ast.Eq(), ast.NotIn: ast.In()}.get(type(op), op)
                    for keys in self._keys(ast.Compare(left, [positive], rest)):
                        yield replace(self._case(test, keys, (verdict,)), is_exception=False)

    def _keys(self, test: ast.expr) -> list[tuple[Value, ...]]:
        """Each set of values that makes the condition true when the inputs equal them."""
        match test:
            case ast.BoolOp(ast.Or(), values):
                return [keys for value in values for keys in self._keys(value)]
            case ast.BoolOp(ast.And(), values):
                found: list[tuple[Value, ...]] = [()]
                for options in filter(None, map(self._keys, values)):
                    found = [a + b for a, b in product(found, options)][:_MOST_ALTERNATIVES]
                return found
            case ast.Compare(left, [ast.Eq()], [right]):
                return self._equal(left, right) or self._equal(right, left)
            case ast.Compare(left, [ast.In()], [right]):
                options_node = self._names.get(getattr(right, "id", ""), right)
                parts = options_node.elts if isinstance(options_node, _CONTAINERS) else []
                return [keys for part in parts for keys in self._equal(left, part)]
        return []

    def _equal(self, subject: ast.expr, other: ast.expr) -> list[tuple[Value, ...]]:
        key = literal(other, self._names)
        is_state = key and isinstance(key[0], tuple) and re.fullmatch(r"self\.\w+", ast.unparse(subject))
        return [key] if key and (is_state or self._is_input(subject)) else []

    def _is_input(self, node: ast.expr, depth: int = 0) -> bool:
        """Whether this is a parameter, perhaps converted, as against a part or a measure of one."""
        match node:
            case ast.Name(name) if name in self._names:
                return depth < 3 and self._is_input(self._names[name], depth + 1)
            case ast.Name(name):
                return name in self._parameters
            case ast.Tuple(parts) | ast.List(parts):
                return bool(parts) and all(self._is_input(part, depth) for part in parts)
            case ast.Call(ast.Attribute(subject, "lower" | "upper" | "strip" | "casefold"), []):
                return self._is_input(subject, depth)
            case ast.Call(args=[subject]):
                return called(node) in _CONVERSIONS and self._is_input(subject, depth)
        return False

    def _is_about_shape(self, node: ast.expr) -> bool:
        match node:
            case ast.BoolOp(values=values):
                return all(map(self._is_about_shape, values))
            case ast.Compare(left, [ast.In()], [right]):
                return bool(literal(left)) and self._is_input(right)
            case ast.Compare(part, [ast.Eq()], [other]) | ast.BinOp(part, ast.Mod(), other):
                return bool(literal(other)) and self._is_about_shape(part)
            case ast.Name(name) if name in self._names:
                return called(self._names[name]) == "len" and self._is_about_shape(self._names[name])
            case ast.Subscript(subject) | ast.Call(ast.Name("len" | "sum" | "max" | "min"), [subject]):
                return self._is_input(subject)
        return False

    def _table(self, table: ast.expr, key: ast.expr) -> Iterator[Answer]:
        entries = self._names.get(getattr(table, "id", ""), table)
        if isinstance(entries, ast.Dict):
            rows = [[each, value] for each, value in zip(entries.keys, entries.values, strict=True) if each]
        else:
            rows = [_parts(row) for row in _parts(entries) if isinstance(row, ast.Tuple)]
        for row in rows if self._is_input(key) else ():
            if len(row) == 2 and (keys := literal(row[0])):
                source = ": ".join(map(ast.unparse, row))
                yield replace(self._case(row[0], keys, literal(row[1])), source=source, is_exception=False)

    def _constant(self) -> Iterator[Answer]:
        """A function that has input or state, and at most checks it."""
        function, last = self._function, self._function.body[-1]
        if not (isinstance(last, ast.Return) and (result := literal(last.value, self._names))):
            return
        guards = [x for x in function.body if isinstance(x, ast.If) and not x.orelse and _is_guard(x)]
        if any(_acts(statement) for statement in function.body[:-1] if statement not in guards):
            return
        is_sum = isinstance(result[0], int | float) and result[0] not in range(-1, _LARGEST_PROPERTY + 1)
        if self._parameters or (self._is_method and is_sum):
            is_hook = all(map(_OFTEN_UNUSED.fullmatch, self._parameters)) or function.decorator_list
            is_default = self._is_method or bool(guards or is_hook)
            yield Answer("constant", function.name, last.lineno, "", (), result, is_default=is_default)


def _is_guard(node: ast.If) -> bool:
    """It refuses bad input, or has no result for it."""
    match node.body:
        case [ast.Raise()] | [ast.Return(None | ast.Constant(None | 0))]:
            return True
    return False


def _acts(node: ast.stmt) -> bool:
    match node:
        case ast.Expr(ast.Constant()) | ast.Pass() | ast.Import() | ast.ImportFrom():
            return False
        case ast.Expr(call) if called(call) == "sort":
            return False
        case ast.Assign([ast.Name()], value):
            return any(called(x) not in ("", "len", *_CONVERSIONS) for x in ast.walk(value))
    return True


def docstrings(text: str) -> Iterator[tuple[ast.AST, str]]:
    for node in ast.walk(tree(text)):
        if isinstance(node, Function | ast.ClassDef | ast.Module) and (docstring := ast.get_docstring(node)):
            yield node, docstring


def doctests(docstring: str) -> list[doctest.Example]:
    with suppress(ValueError):
        return doctest.DocTestParser().get_examples(docstring)
    return []


def prose(text: str) -> dict[str, str]:
    """Return what a file says in words and `Literal` types, by function. "" has what is of no function."""
    said = defaultdict(str, {"": "\n".join(re.findall(r"(?m)^#.*|Literal\[[^]]*\]", text))})
    for node, docstring in docstrings(text):
        name = node.name if isinstance(node, Function) else ""
        said[name] += "\n\n" + re.sub(r"(?m)^ *>>>.*(\n.*\S.*)*", "", docstring)
    return dict(said)


def doctest_examples(text: str) -> Iterator[Example]:
    for _, docstring in docstrings(text):
        known: dict[str, Example] = {}
        for each in doctests(docstring):
            wanted = written(each.want) or ()
            for found in _statements(tree(each.source).body, known):
                yield replace(found, values=found.values.union(wanted, [each.want.strip()]))


@lru_cache(maxsize=256)
def examples(text: str, held_out: frozenset[str]) -> list[Example]:
    """Return the examples of a test file, without those of the tests that are `held_out`."""
    module = tree(text)
    for scope in [node for node in ast.walk(module) if isinstance(node, ast.Module | ast.ClassDef)]:
        scope.body = [node for node in scope.body if getattr(node, "name", "") not in held_out]
    nodes = list(ast.walk(module))
    found = list(
        _statements(sorted((x for x in nodes if isinstance(x, ast.stmt)), key=lambda x: x.lineno), {})
    )
    calls = frozenset(getattr(node, "id", getattr(node, "attr", "")) for node in nodes)
    aliases = {node.arg for node in nodes if isinstance(node, ast.arg)}  # a test may be handed its function
    found = [replace(each, calls=calls) if each.calls & aliases else each for each in found]
    for table in (node for node in nodes if isinstance(node, (*_CONTAINERS, ast.Dict))):
        if isinstance(table, ast.Dict):
            rows = [[key, value] for key, value in zip(table.keys, table.values, strict=True) if key]
        else:
            rows = [[row, *_parts(row)] if len(_parts(row)) < 7 else [row] for row in table.elts]
        for row in rows:
            values = frozenset(value for part in row for value in literal(part) or ())
            found.append(Example(calls, values, values))
    return found


def _statements(statements: Iterable[ast.stmt], known: dict[str, Example]) -> Iterator[Example]:
    """One example for each plain statement. A name in it stands for the statement that last assigned it."""
    for statement in statements:
        if isinstance(statement, ast.Assert | ast.Expr | ast.Assign | ast.AnnAssign):
            yield (example := _example(statement, known))
            if isinstance(statement, ast.Assign | ast.AnnAssign):
                known |= {ast.unparse(target): example for target in _targets(statement)}


def _example(statement: ast.stmt, known: Mapping[str, Example]) -> Example:
    calls, inputs, values = set[str](), set[Value](), set[Value]()
    stack: list[tuple[ast.AST, bool]] = [(statement, False)]
    while stack:
        node, is_argument = stack.pop()
        if found := literal(node):
            values.update(found)
            inputs.update(found * is_argument)
            continue
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and (earlier := known.get(node.id)):
            calls |= earlier.calls
            values |= earlier.values
            inputs |= earlier.values if is_argument else earlier.inputs
        if name := called(node):
            calls.add(name)
            is_argument = is_argument or not _CHECKER.fullmatch(name)
        stack += ((child, is_argument) for child in ast.iter_child_nodes(node))
    return Example(frozenset(calls), frozenset(inputs), frozenset(values))
