"""Code that came as a string inside JSON or a tool call."""

import ast
import json
import re
from collections.abc import Iterator
from itertools import islice

from orbit.executor.mends.source import tree_of
from orbit.executor.reading.blocks import Block

_START = re.compile(r'\{\s*"|\A\s*"(?!")')
_PATH_KEY = re.compile(r"path|file_?name|^file$", re.IGNORECASE)
_REMARK_KEY = re.compile(r"thought|think|reason|expla|descr|^old|^name$|^type$|^id$|^lang", re.IGNORECASE)
_DECODER = json.JSONDecoder(strict=False)
_MAX_TRIES = 20
_MAX_DEPTH = 8


def wrapped_strings(text: str) -> list[Block]:
    """The strings that may be a file's text, each with the path that stands beside it."""
    return list(islice((block for value in _values(text) for block in _strings(value, "", 0)), _MAX_TRIES))


def _values(text: str) -> Iterator[object]:
    end = 0
    for _ in range(_MAX_TRIES):
        if not (start := _START.search(text, end)):
            break
        try:
            value, end = _DECODER.raw_decode(text, start.end() - 1 if "{" not in start[0] else start.start())
        except (ValueError, RecursionError):
            end = start.end()
        else:
            yield value
    if not end:
        yield from _python_calls(text)


def _python_calls(text: str) -> Iterator[dict[str, object]]:
    """`write_file(path=..., content=...)`, or a dictionary in Python's own quotes."""
    body = tree_of(text.strip()).body
    for node in ast.walk(body[0]) if len(body) == 1 and isinstance(body[0], ast.Expr) else ():
        if isinstance(node, ast.Call):
            yield {k.arg: k.value.value for k in node.keywords if k.arg and isinstance(k.value, ast.Constant)}
        elif isinstance(node, ast.Dict):
            yield {
                str(key.value): value.value
                for key, value in zip(node.keys, node.values, strict=True)
                if isinstance(key, ast.Constant) and isinstance(value, ast.Constant)
            }


def _strings(value: object, path: str, depth: int) -> Iterator[Block]:
    if depth > _MAX_DEPTH:
        return
    if isinstance(value, dict):
        paths = [item for key, item in value.items() if _PATH_KEY.search(key) and isinstance(item, str)]
        for key, item in value.items():
            if item not in paths and not _REMARK_KEY.search(key):
                yield from _strings(item, paths[0] if paths else key if "." in key else path, depth + 1)
    elif isinstance(value, list):
        if value and all(isinstance(item, str) for item in value):
            value = ["\n".join(item.removesuffix("\n") for item in value)]
        for item in value:
            yield from _strings(item, path, depth + 1)
    elif isinstance(value, str) and value.strip():
        # OpenAI's tool calls hold their arguments as JSON inside a string.
        inner = list(_values(value)) if value.lstrip().startswith("{") else []
        nested = [block for item in inner for block in _strings(item, path, depth + 1)]
        yield from nested if nested and not path else [Block(value.replace("\r\n", "\n"), heading=path[:300])]
