"""Turns a model's TypeScript declarations into an interface: types, data, and functions that are holes.

Each function raises ValueError, in words that a model can act on.
"""

import posixpath
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence

from orbit.languages.parsed.base import parse, walk
from orbit.languages.parsed.javascript import TYPESCRIPT

HOLE = "{ ... }"
_KEYWORDS = (
    r"(?:(?:export|default|async|function\*?|const|let|type|class|interface|static|readonly|get|set)\s+)*"
)
_LOGIC = re.compile(
    r"(call|binary|ternary|assignment|function|await|update)_expression|arrow_function|class_static_block"
    r"|template_substitution|decorator|statement_block"
)
_TYPES = ("interface_declaration", "type_alias_declaration")
_WIDTH = 92


def name_in(declaration: str) -> str:
    found = re.match(rf"\s*(?:private |public )?{_KEYWORDS}([#\w$]*)", declaration)
    return found[1] if found else ""


def function_source(signature: str, doc: str, *, is_method: bool = False) -> str:
    """Return a function or a method with a hole for its body, whatever body it came with."""
    text = re.sub(
        r"^(export )?(async )?(function\b ?)?", r"\2" + "function " * (not is_method), signature.strip()
    )
    form = "class A {{\n{};\n}}" if is_method else "{};"
    # The body may not parse, and a type has braces too, so the text is cut wherever a header could end.
    headers = (text[: x.start()].rstrip("; \n") for x in re.finditer(r"\{|$", text[:2000]))
    header = next((x for x in headers if x.count("(") and _is_inert(form.format(x))), "")
    if not header:
        raise ValueError(
            f"`{signature[:80]}` is not a signature with plain defaults. "
            "Write one such as `function area(r: number): number`."
        )
    if re.search(r"[(,]\s*(private|public|protected|readonly)\s+\w", header):
        raise ValueError(f'Node cannot run `{header[:80]}`. List those parameters under "fields" instead.')
    return f"{_comment(doc)}{'export ' * (not is_method)}{header} {HOLE}\n"


def class_source(head: str, doc: str, fields: Sequence[str], methods: Iterable[str]) -> str:
    """Return a class, or an interface if it has only fields. `methods` come from `function_source`."""
    head = re.sub(r"^(export )?(class |interface )?", "", head.strip())
    head = re.sub(r"^(\w+)\((\w+)\)$", r"\1 extends \2", head)
    head += " extends Error" * bool(re.fullmatch(r"\w*Error", head))
    lines = "".join(f"{field.strip().rstrip(';,')};\n" for field in fields)
    members = list(methods)
    kinds = ["class"] if members or head.endswith("Error") else ["interface", "class"]
    if not (kind := next((x for x in kinds if _is_inert(f"{x} {head} {{\n{lines}}}")), "")):
        raise ValueError(f"`{head[:80]}` is not valid. Give each field as `name: type`, with no logic.")
    body = textwrap.indent("\n".join(filter(None, [lines, *members])), "  ")
    return f"{_comment(doc)}export {kind} {head} {{\n{body}}}\n"


def constant_source(text: str) -> str:
    """Return a constant or a type alias."""
    text = re.sub(r"^(export )?(const |let |(?=type )|)", "", text.strip()).rstrip(";")
    source = f"export {'const ' * (not text.startswith('type '))}{text};\n"
    if "=" not in text or not _is_inert(source):
        raise ValueError(f"`{text[:80]}` is neither `NAME = value`, with plain data, nor `type Name = ...`.")
    return source


def import_lines(path: str, source: str, others: Mapping[str, str]) -> Iterator[str]:
    """Yield the imports of what an interface names of these others, which are given by path."""
    words = set(re.findall(r"[\w$]+", without_comments(source))) - _exports(source).keys()
    for other, text in sorted(others.items()):
        if names := [
            f"{'type ' * is_type}{x}" for x, is_type in sorted(_exports(text).items()) if x in words
        ]:
            place = posixpath.relpath(other, posixpath.dirname(path))
            yield f'import {{ {", ".join(names)} }} from "{"./" * (place[0] != ".")}{place}";\n'


def without_comments(source: str) -> str:
    return re.sub(r"(?s) */\*.*?\*/\n?", "", source).strip()


def _exports(source: str) -> dict[str, bool]:
    """Return, for each name, whether it is only a type."""
    root = parse(TYPESCRIPT.grammar, source.replace(HOLE, "{}"))
    return {
        name: any(child.type in _TYPES for child in node.children)
        for node in root.named_children
        for name in TYPESCRIPT.declared(node)
    }


def _is_inert(text: str) -> bool:
    """Whether this is one valid declaration, in which no code could run."""
    root = parse(TYPESCRIPT.grammar, text)
    is_one = not root.has_error and len([x for x in root.named_children if x.type != "empty_statement"]) == 1
    return is_one and not any(_LOGIC.fullmatch(node.type) for node in walk(root))


def _comment(doc: str) -> str:
    lines = textwrap.wrap(doc.replace("*/", "* /"), _WIDTH, break_long_words=False, break_on_hyphens=False)
    if len(lines) > 1:
        return "".join(["/**\n", *(f" * {line}\n" for line in lines), " */\n"])
    return f"/** {lines[0]} */\n" if lines else ""
