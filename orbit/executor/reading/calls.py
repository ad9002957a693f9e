"""Tool calls and JSON in a reply: telling them from a file, and taking out the file that they hold."""

import ast
import json
import re
from collections.abc import Iterator, Mapping
from itertools import islice

from orbit.executor.mends.source import tree_of
from orbit.executor.reading.blocks import Block, is_same_file

_START = re.compile(r'\{\s*"|\A\s*"(?!")')
_PATH_KEY = re.compile(r"path|file_?name|^file$", re.IGNORECASE)
_REMARK_KEY = re.compile(r"thought|think|reason|expla|descr|^old|^name$|^type$|^id$|^lang", re.IGNORECASE)
_CALL = re.compile(
    r"""<(?:\w+:)?(?:tool_?calls?|tool_use|function_?calls?|tool_code)\b[^<>]*> | <function=
    | <(?:\w+:)?(?:invoke|function|tool)[ ]name= | <(?:read_file|write_to_file|write_file|replace_in_file)>
    | \[TOOL_(?:CALLS|REQUEST)\] | <[|\uff5c][^<>\n]{0,20}(?:tool|python_tag|DSML|call\b)[^<>\n]{0,30}>
    | (?:commentary|analysis|assistant)[ ]?to=[\w.]+ | \bto=(?:functions|repo_browser|container|browser)\.\w+
    | <start_function_call> | ^```tool_(?:code|call) | ^Action:[ ]*\w+\n+Action[ ]Input:
    | ^\*\*\*[ ]Begin[ ]Patch | ^<{7}[ ]SEARCH
    | \A\s*(?:```\w*\s*)?\[?(?:[\w.]+\.)?\w+\(\s*(?:file_?)?(?:path|name)\s*=.*\)\]?\s*(?:```\s*)?\Z""",
    re.VERBOSE | re.MULTILINE,
)
_FENCED = re.compile(r"^(`{3,})(?!tool_)[^\n]*\n.*?^\1", re.MULTILINE | re.DOTALL)
_ARGUMENT = re.compile(
    r"""<(?:\S{0,8}parameter[ =](?:name=)?"?(?P<key>\w+)[^<>]*|arg_key>(?P<arg>\w+)</arg_key>\s*<arg_value
      |(?P<tag>content|path))>\n?(?P<value>.*?)</(?(tag)(?P=tag)|(?:\S{0,8}parameter|arg_value))>""",
    re.VERBOSE | re.DOTALL,
)
_CONTENT_KEYS = ("content", "contents", "file_text", "file_content", "text", "code", "code_edit", "data")
_NAME_KEYS = {"name", "tool", "tool_name", "function", "recipient_name", "action"}
_ARGUMENT_KEYS = {"arguments", "parameters", "args", "input", "tool_input", "action_input"}
_PARTIAL = re.compile(r"append|insert|replace|patch|edit", re.IGNORECASE)
_DECODER = json.JSONDecoder(strict=False)
_MAX_TRIES = 20
_MAX_DEPTH = 8


def wrapped_strings(text: str) -> list[Block]:
    """The strings that may be a file's text, each with the path that stands beside it."""
    return list(islice((block for value in _values(text) for block in _strings(value, "", 0)), _MAX_TRIES))


def is_tool_call(text: str, path: str, old: str) -> bool:
    """Whether a reply is a call of a tool. A file may quote one in a code block, or as its `old` text did."""
    body = re.sub(r"\A\s*```\w*\n|\n```\s*\Z", "", text).strip()
    prose = _FENCED.sub("", re.sub(r"(?m)^`{3,}(markdown|md)\n", "", text, count=1))
    marks = [*_CALL.finditer(prose), *filter(None, [_CALL.match(body)])]
    marks = [x for x in marks if x.string[x.start() - 1 : x.start()] != "`" and x[0] not in old]
    if any(not (x[0].endswith(")") and path not in x[0]) for x in marks):
        return True
    is_json = path.endswith((".json", ".jsonl", ".ipynb"))
    # A call in JSON starts a line, and is the last thing that a reply holds.
    start = re.search(r"""^\[?\s*\{\s*["']""", body, re.MULTILINE)
    if not start or "```" in body[: start.start()] or (not body.endswith(("}", "]")) and start.start()):
        return False
    calls = list(_objects(list(islice(_values(body[start.start() :]), 1)), 0))
    aimed = any(_is_for(call, path) for call in calls if _path_in(call))
    named = any(_NAME_KEYS & call.keys() and _ARGUMENT_KEYS & call.keys() for call in calls[:3])
    if is_json:
        return named and any(map(_path_in, calls)) and not re.search('"(arguments|parameters|args)"', old)
    return aimed or named or bool(not calls and re.match(r"""\W*(name|tool\w*)["']""", body))


def written_file(text: str, path: str) -> str:
    """Returns the whole text that a call writes to `path`; nothing if it reads, patches or is cut off."""
    tagged = [
        {found["key"] or found["arg"] or found["tag"]: found["value"] for found in _ARGUMENT.finditer(call)}
        for call in re.split(r"(?=<function=|<tool_call>|<\S{0,8}invoke )", text)
        if not _PARTIAL.search(call.partition("<param")[0].partition("<arg_key")[0][:80])
    ]
    values = [*_values(text), *_python_calls(re.sub(r"\A\s*```\w*\n|```\s*\Z", "", text))]
    objects = [*_objects(values, 0)]
    if any(
        _PARTIAL.search(str(x[key])[:40])
        for x in objects
        for key in x.keys() & {"name", "tool", "command", "mode"}
    ):
        objects = []
    calls = [call for call in (*tagged, *objects) if _is_for(call, path)]
    contents = [call[key] for call in calls for key in _CONTENT_KEYS if isinstance(call.get(key), str)]
    return str(contents[-1]).replace("\r\n", "\n") if contents else ""


def _objects(value: object, depth: int) -> Iterator[dict[str, object]]:
    """Yields each object in a value, also those of arguments that are JSON inside a string."""
    if isinstance(value, dict) and depth <= _MAX_DEPTH:
        yield value
        for key, item in value.items():
            is_packed = key in _ARGUMENT_KEYS and isinstance(item, str)
            yield from _objects(list(_values(item)) if is_packed else item, depth + 1)
    elif isinstance(value, list) and depth <= _MAX_DEPTH:
        yield from (found for item in value for found in _objects(item, depth + 1))


def _path_in(call: Mapping[str, object]) -> str:
    return next((x.strip() for key, x in call.items() if _PATH_KEY.search(key) and isinstance(x, str)), "")


def _is_for(call: Mapping[str, object], path: str) -> bool:
    name = _path_in(call).removeprefix("./")
    return not name or is_same_file(name, path)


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
