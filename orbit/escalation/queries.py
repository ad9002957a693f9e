"""All that a search engine is told: the wording of an error, without paths, project names or values."""

import builtins
import re
import sys
from collections.abc import Collection

_RAISED = re.compile(r"^(?:E +)?((?:\w+\.)*)(\w*(?:Error|Exception|Warning))\b:? ?(.*)", re.MULTILINE)
_OWN_RAISE = re.compile(r"^ +(?:.*: *)?(?:raise|assert|throw)\b.*\n\Z", re.MULTILINE)
_QUOTED = re.compile(r"""(?<!\w)b?(['"`])(.*?)(?:\1(?!\w)|$)""")
_BRACKETED = re.compile(r"(?<!\w)(?:\(.*\)|\[.*\]|\{.*\}|<[^ >].*>)")
_DEFINED = re.compile(r"\b(?:def|class|function|func|fn|const|let|var|struct|type) +(\w+)")
_MEMBER = re.compile(r"module '([\w.]+)' has no attribute '\w+'|cannot import name '\w+' from '([\w.]+)'")
_WORD = re.compile(r"[A-Za-z]+(?:[-'][a-z]+)*(?:\(s\))?")
_TYPES = (str, bytes, int, float, list, tuple, dict, set)
_PUBLIC = {*dir(builtins), "NoneType", "function", "module", "generator", "coroutine", "utf-8"}
_PUBLIC |= {name for kind in _TYPES for name in dir(kind)}
_MOST_WORDS = 16


def defined_names(*sources: str) -> set[str]:
    return {name for source in sources for name in _DEFINED.findall(source)}


def web_query(error: str, private: Collection[str], libraries: Collection[str]) -> str:
    """Empty if the error is the project's own: a failed assertion, or one that its code raised."""
    raised = next(_RAISED.finditer(error), None)
    if raised is None or raised[2] in ("AssertionError", *private):
        return ""
    frames, text = error[: raised.start()], raised[3]
    if _OWN_RAISE.search(frames):
        return ""
    values = {word for found in _QUOTED.finditer(frames) for word in re.findall(r"\w+", found[2])}
    hidden = {word.lower() for word in (*private, *values)}
    roots = {name for name in (*sys.stdlib_module_names, *libraries) if name.lower() not in hidden}
    member = _MEMBER.search(text)
    about_library = member is not None and (member[1] or member[2]).partition(".")[0] in roots

    def is_public(name: str) -> bool:
        if not re.fullmatch(r"[\w.-]+", name) or name in values:
            return False
        is_member = about_library and name.lower() not in hidden
        return name in _PUBLIC or name.partition(".")[0] in roots or is_member

    text = _QUOTED.sub(lambda found: f"'{found[2]}'" if is_public(found[2]) else "", text)
    wording, _, data = re.sub(r"^\[\w+ -?\d+\] ", "", text).partition(": ")
    words = [word.rstrip(".,;:") for word in _BRACKETED.sub("", wording).split()]
    kept = [
        word
        for word in words
        if word.startswith("'")
        or word.removesuffix("()") in _PUBLIC
        or (_WORD.fullmatch(word) and word.lower() not in hidden and not re.match(r"[a-z]+[A-Z]", word))
    ]
    # After a colon come the values, of which only a type says something.
    kept += [f"'{name}'" for name in re.findall(r"'(\w+)'", data) if name in _PUBLIC]
    return f"{raised[2]}: {' '.join(kept[:_MOST_WORDS])}" if len(kept) > 1 else ""
