"""Turns a model's declarations into source that declares and does nothing else.

The source is made anew from the parts that are known to be inert, so that no code can come along in a body,
a default, an annotation, a decorator or a docstring.
"""

import ast
import builtins
import copy
import inspect
import re
import textwrap
import warnings
from collections.abc import Collection
from importlib.util import decode_source
from typing import NamedTuple

from orbit.core.text import printable
from orbit.languages.python.source import syntax_tree

Function = ast.FunctionDef | ast.AsyncFunctionDef

_MAKERS = {"field", "auto", "frozenset", "set", "list", "dict", "tuple", "float", "Path", "Decimal"}
_MAKERS |= {"Fraction", "timedelta", "date", "getLogger", "TypeVar"}
"""Calls that only make a value of their arguments."""
_FENCED = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_DEFINITION = re.compile(r"(?:\b(?:async +)?def +\w+ *\(|\blambda\b[\w ,*=]*:).*(?:\n+[ \t]+.*)*")
_EXAMPLE = re.compile(r">>> *(.*)((?:\n *\.\.\..*)*)(?:\n(?! *>>>) *(\S.*))?")
_ONE_LINE_DECORATOR = re.compile(r"(\)|@[\w.]+) +(?=@|(?:async )?def |class )")
_WIDTH = 92


_NO_HOLE = {"abstractmethod", "overload"}
_BUILTIN_DECORATORS = {"property", "staticmethod", "classmethod"}
_LONGEST_TEXT = 120

Makers = Collection[str]
"""The names of packages and of the project whose calls declare something, as `Field(gt=0)` does."""


def function_source(node: Function, doc: str) -> str:
    return f"{header(node)}:\n{textwrap.indent(docstring(doc), '    ')}    ...\n"


def header(node: Function | ast.ClassDef) -> str:
    """The decorators and the signature, without the colon."""
    bare = copy.copy(node)
    bare.body = [ast.Pass()]
    return ast.unparse(bare).rpartition(":")[0]


def function_of(signature: str, makers: Makers = ()) -> Function:
    """The declaration that `signature` begins with. `def` and the colon may be missing.

    Raises ValueError, in words that a model can act on.
    """
    text = textwrap.dedent(re.sub(r"(?m)^\s*```.*$", "", signature)).strip()
    text = _ONE_LINE_DECORATOR.sub(r"\1\n", text) if text.startswith("@") else text
    text = re.sub(r"^(async +)?(?=[^\W\d][\w.]*\()", r"\1def ", text)
    text = re.sub(r"\bdef +(?:\w+\.)+", "def ", text, count=1)
    # The body may not parse, so the text is cut at each place where a header could end.
    for found in re.finditer(r":|$", text[:2000], flags=re.MULTILINE):
        match parsed(f"{text[: found.start()]}: ..."):
            case [ast.FunctionDef() | ast.AsyncFunctionDef() as node]:
                return inert(node, makers)
    raise ValueError(
        f"`{signature[:80]}` is not a signature. Write one such as `def area(r: float) -> float`."
    )


class ClassHead(NamedTuple):
    name: str
    """Empty if the text names no class."""
    bases: list[ast.expr]
    keywords: list[ast.keyword]
    decorators: list[ast.expr]


def class_head(text: str, makers: Makers = ()) -> ClassHead:
    """Read `Name` or `Name(Base)`, which may come with `class` and with decorators."""
    text = _ONE_LINE_DECORATOR.sub(r"\1\n", text.strip())
    above, _, line = text.rpartition("\n") if text.startswith("@") else ("", "", text.partition("\n")[0])
    line = line.strip().removeprefix("class ").removesuffix(":")
    for form in (line, re.split(r"\W", line)[0]):
        match parsed(f"{above}\nclass {form}: ..."):
            case [ast.ClassDef() as node]:
                return ClassHead(
                    node.name,
                    [x for x in node.bases if not isinstance(x, ast.Constant) and _is_type(x, makers)],
                    [x for x in node.keywords if is_value(x.value, makers)],
                    [x for x in node.decorator_list if _is_decorator(x, makers)],
                )
    return ClassHead("", [], [], [])


def declaration(text: str, makers: Makers = ()) -> tuple[str, ast.expr | None, ast.expr | None]:
    """The name, type and value in `name: type = value`, of which only the name is needed."""
    text = text.strip().removeprefix("self.")
    match parsed(text) or parsed(text.partition("=")[0].strip()) or parsed(re.split(r"\W", text)[0]):
        case [ast.AnnAssign(ast.Name(name), kind, value), *_]:
            return name, annotation(kind, makers), value if is_value(value, makers) else None
        case [ast.Assign([ast.Name(name)], value), *_]:
            return name, None, value if is_value(value, makers) else None
        case [ast.Expr(ast.Name(name)), *_]:
            return name, None, None
    return "", None, None


def parsed(text: str | bytes) -> list[ast.stmt]:
    """The statements of a text; none if it does not parse."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return syntax_tree(text if isinstance(text, str) else decode_source(text)).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []


def inert(node: Function, makers: Makers = ()) -> Function:
    """`node`, changed so that its header holds no logic."""
    arguments = node.args
    named = [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs]
    every = [*named, *filter(None, [arguments.vararg, arguments.kwarg])]
    if len({each.arg for each in every}) < len(every):
        raise ValueError(f"`{node.name}` has two parameters of one name. Rename one.")
    for each in every:
        each.annotation = annotation(each.annotation, makers)
    defaults = [*arguments.defaults, *arguments.kw_defaults]
    for each, default in zip(reversed(named), reversed(defaults), strict=False):
        if default and each.annotation and not is_value(default, makers):
            each.annotation = optional(each.annotation)
    arguments.defaults = [value_or_none(default, makers) for default in arguments.defaults]
    arguments.kw_defaults = [default and value_or_none(default, makers) for default in arguments.kw_defaults]
    for parameter in getattr(node, "type_params", ()):
        for part in {"bound", "default_value"}.intersection(parameter._fields):
            setattr(parameter, part, annotation(getattr(parameter, part)))
    node.returns = annotation(node.returns, makers)
    node.decorator_list = [x for x in node.decorator_list if _is_decorator(x, makers)]
    return node


def annotation(node: ast.expr | None, makers: Makers = ()) -> ast.expr | None:
    """`node` if it only names a type."""
    return node if node and _is_type(node, makers) else None


def optional(node: ast.expr) -> ast.expr:
    if isinstance(node, ast.Constant) or re.search(r"\| None$|^Optional\[", ast.unparse(node)):
        return node
    return ast.BinOp(node, ast.BitOr(), ast.Constant(None))


def value_or_none(node: ast.expr, makers: Makers = ()) -> ast.expr:
    return node if is_value(node, makers) else ast.Constant(None)


def is_value(node: ast.expr | None, makers: Makers = ()) -> bool:
    """Whether `node` is data, with no logic in it."""
    match node:
        case ast.Constant(value):
            return len(repr(value)) <= _LONGEST_TEXT
        case ast.Tuple(items) | ast.List(items) | ast.Set(items):
            return all(is_value(x, makers) for x in items)
        case ast.Dict(keys, values):
            return all(is_value(x, makers) for x in [*keys, *values])
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float())):
            return True
        case ast.BinOp(left, ast.Mult(), ast.Constant(int() | float())):
            return is_value(left, makers)
        case ast.Subscript():
            return _is_type(node, makers)
        case ast.Call(maker):
            is_maker = (
                dotted(maker).rpartition(".")[2] in _MAKERS or dotted(maker).partition(".")[0] in makers
            )
            return is_maker and _takes_values(node, makers)
    return bool(dotted(node))


def dotted(node: ast.AST | None) -> str:
    """The name that `node` is, such as `os.path`; empty if it is anything else."""
    if isinstance(node, ast.Attribute) and (owner := dotted(node.value)):
        return f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _takes_values(call: ast.Call, makers: Makers = ()) -> bool:
    return all(is_value(x, makers) for x in [*call.args, *(keyword.value for keyword in call.keywords)])


def _is_type(node: ast.expr, makers: Makers = ()) -> bool:
    match node:
        case ast.Subscript(generic, ast.Tuple([kind, *notes])) if dotted(generic).endswith("Annotated"):
            return _is_type(kind, makers) and all(is_value(x, makers) for x in notes)
        case ast.Constant(str(text)):
            return bool(re.fullmatch(r"[\w .,|\[\]+*/-]{0,80}", text))
        case ast.Subscript(generic, inner) | ast.BinOp(generic, ast.BitOr(), inner):
            return _is_type(generic, makers) and _is_type(inner, makers)
        case ast.Tuple(items) | ast.List(items):
            return all(_is_type(x, makers) for x in items)
    return not isinstance(node, ast.Call | ast.Dict | ast.Set) and is_value(node, makers)


def _is_decorator(node: ast.expr, makers: Makers = ()) -> bool:
    name = dotted(node.func if isinstance(node, ast.Call) else node)
    if not name or name.rpartition(".")[2] in _NO_HOLE:
        return False
    if hasattr(builtins, name):
        return name in _BUILTIN_DECORATORS and not isinstance(node, ast.Call)
    return not isinstance(node, ast.Call) or _takes_values(node, makers)


def prose(text: str) -> str:
    """Only the user's doctests may gate a file, so an example becomes a sentence."""
    text = inspect.cleandoc(printable(text)).strip().removeprefix('"""').removesuffix('"""')
    text = _EXAMPLE.sub(_sentence, _DEFINITION.sub("", _FENCED.sub("", text))).replace(">>>", "")
    return re.sub(r"\n\s*\n", "\n\n", text).strip()


def _sentence(example: re.Match[str]) -> str:
    source, continued, result = example.groups()
    if continued or not source:
        return ""
    return f"`{source}` gives `{result}`." if result else f"`{source}`"


def docstring(text: str) -> str:
    """The literal, with its line end; empty if nothing is left to say."""
    lines = [
        part
        for line in prose(text).splitlines()
        for part in textwrap.wrap(line, _WIDTH, break_long_words=False, break_on_hyphens=False) or [""]
    ]
    body = "\n".join(lines).replace("\\", "\\\\").replace('"""', r"\"\"\"")
    if len(lines) > 1 or body.endswith('"'):
        body += "\n"
    return f'"""{body}"""\n' if body else ""
