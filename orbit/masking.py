"""Takes secrets out of text that is about to be sent or stored, and leaves ordinary code as it is.

Every repeat in these patterns is bounded or possessive, so the time is linear in the text.
"""

import os
import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import islice

MASK = "[masked]"

_GAP = r"""(?:\\[rn]|E\ |[\s"'+,>-]){1,60}+"""  # between a key's lines: in a file, a diff or a traceback
_PRIVATE_KEY = re.compile(
    rf"""(?<=PRIVATE\ KEY-----) (?:{_GAP}[A-Za-z0-9+/=]{{16,}}+)++
    (?:{_GAP}[A-Za-z0-9+/=]++(?={_GAP}END))?""",
    re.VERBOSE,
)
_KNOWN_SHAPE = re.compile(
    r"""(?:(?<![\w-])|(?<=\\n)) (?:
        (?:gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|AIza|ya29\.|pypi-AgE|[sr]k_(?:live|test)_) [\w-]{16,}+
      | (?:hf|npm|gsk|whsec)_ [A-Za-z0-9]{30,}+
      | (?:AKIA|ASIA) [A-Z0-9]{16}\b
      | (?:sk|xai)- (?=[\w-]{0,60}[\dA-Z]) [\w-]{16,}+
      | eyJ [\w-]{8,}+ \. [\w-]{8,}+ \. [\w-]*+
      | [0-9a-f]{32} \. [A-Za-z0-9]{16}\b
    ) | (?<=hooks\.slack\.com/services/) [\w/]++""",
    re.VERBOSE | re.ASCII,
)
_ELIDED = re.compile(r"(?<![\w+/-])([\w+/-]{0,200}+)\.\.\.([\w+/-]{0,200}+)", re.ASCII)
"""How pytest shortens a long value: 'sk-proj-Zq8L...Ps0GaUe8Io3Mx'."""
_MOST_ELISIONS = 50
_LEAST_PIECE = 8
_AUTHORITY = re.compile(r"""(?<=://)[^\s/"'<>]++""")
_AUTHORIZATION = re.compile(r"(?:(?<=Bearer )|(?<=Basic ))[\w.~+/-]{8,}+=*+", re.IGNORECASE)

_SURE_NAME = (
    r"pass(?:word|wd|phrase)|(?<=_)pass|secret|(?:api|secret|access|private|signing|account)[_-]?key"
    r"|(?:api|access|auth|refresh|bearer)[_-]?token"
)
_ASSIGNMENT = re.compile(
    rf"""(?:(?P<sure>{_SURE_NAME}) | (?P<likely>token|auth|pwd|credentials?) | key)
    (?:\\?["']\]?)? (?::\ ?&?(?:str|bytes|final|secretstr|optional)[\w\[\]|\ ]{{0,20}}+(?==))?
    (?P<sign>[ \t]{{0,40}}+ (?:[=!:]=|=>|[=:]) [ \t]{{0,40}}+ | (?<=["']),\ (?=["']))
    (?: [rb]? (?P<quote>\\?["']) (?![\s),\]}};:]|[+.%](?![\w+/]{{16}}))  # not one that ends a string
        (?P<quoted>(?:(?!(?P=quote))(?:\\.|.)){{1,4000}}+) (?P=quote)
      | (?P<bare>[^\s"'`,;&()\[\]{{}}<>\\=]{{1,4000}}+=*+) (?![(\[]) )""",
    re.VERBOSE | re.IGNORECASE,
)
_PLACEHOLDER = re.compile(r"\{.*\}|\$\{.*|\$[A-Z_]+|<.*>|%\(?\w*\)?s|\*+|[A-Z]+(?:_[A-Z]+)+")
_SECRET_VARIABLE = re.compile(r"(?:KEY|TOKEN|SECRET|PASS(?:WORD|WD|PHRASE)?|CREDENTIALS?|_PWD|_PAT)(?:_|$)")


def mask(text: str, secrets: Iterable[str] = ()) -> str:
    """`secrets` are values known to be secret, beside those of the environment's secret-like variables."""
    known = sorted({*filter(None, secrets), *_in_environment()}, key=len, reverse=True)
    return _without_pieces(_without_whole(text, known), text, known)


def _without_whole(text: str, known: Iterable[str]) -> str:
    for secret in known:
        text = text.replace(secret, MASK)
    text = _PRIVATE_KEY.sub(MASK, text)
    text = _KNOWN_SHAPE.sub(MASK, text)
    text = _AUTHORITY.sub(_without_login, text)
    text = _AUTHORIZATION.sub(lambda it: MASK if _is_mixed(it[0]) or it[0].endswith("=") else it[0], text)
    return _ASSIGNMENT.sub(_without_value, text)


def _without_pieces(masked: str, original: str, known: Sequence[str]) -> str:
    """The ends of a shortened secret tell most of it, and are too short to be recognised by themselves."""

    def is_piece(piece: str) -> bool:
        was_masked = masked.count(piece) < original.count(piece)
        return len(piece) >= _LEAST_PIECE and (was_masked or any(piece in secret for secret in known))

    elisions = dict.fromkeys(ends for ends in _ELIDED.findall(masked) if len("".join(ends)) >= _LEAST_PIECE)
    for head, tail in islice(elisions, _MOST_ELISIONS):
        if _KNOWN_SHAPE.match(head + tail) or is_piece(head) or is_piece(tail):
            masked = masked.replace(f"{head}...{tail}", MASK)
    return masked


def _in_environment() -> list[str]:
    """Not paths, numbers or plain words such as `postgres`, which are all over ordinary text."""
    values = (os.environ[name].strip() for name in os.environ if _is_secret_variable(name))
    return [it for it in values if len(it) >= 8 and not re.fullmatch(r"[/~].*|[a-z]{,11}|[\d.]{,11}", it)]


@cache
def _is_secret_variable(name: str) -> bool:
    return bool(_SECRET_VARIABLE.search(name.upper()))


def _without_login(found: re.Match[str]) -> str:
    login, _, host = found[0].rpartition("@")
    user, _, password = login.partition(":")
    if password and not _PLACEHOLDER.fullmatch(password):
        return f"{user}:{MASK}@{host}"
    return f"{MASK}@{host}" if _has_random_run(login, 16) else found[0]


def _without_value(found: re.Match[str]) -> str:
    group = "quoted" if found["quoted"] else "bare"
    start, end = (place - found.start() for place in found.span(group))
    if _is_secret(found, found[group]):
        return found[0][:start] + MASK + found[0][end:]
    # A harmless value may hold an assignment of its own: key = "user=a password=b". It has no such quote
    # inside, so this goes only a few levels deep.
    inner = _ASSIGNMENT.sub(_without_value, found[group]) if group == "quoted" else found[group]
    return found[0][:start] + inner + found[0][end:]


def _is_secret(found: re.Match[str], value: str) -> bool:
    """The less the name says, the more the value has to look like a secret."""
    if len(value) < 4 or _PLACEHOLDER.fullmatch(value):
        return False
    if found["sign"].startswith(","):  # getenv("API_KEY", "default"), but also any list of names
        return bool(found["sure"]) and _is_mixed(value) and not _reads_as_code(value)
    if found["sure"] and found["quoted"]:
        return True
    if found["sure"] and found["sure"].isupper() and found["sign"] == "=":  # a line of a .env file
        return not re.fullmatch(r"None|True|False|[A-Z_]+|[a-z_]+(?:\.\w+)+", value)
    if found["bare"] and _reads_as_code(value):
        return False
    if found["sure"]:
        return _is_mixed(value) and len(value) >= 6
    if found["likely"]:
        return _is_mixed(value) and len(value) >= 12 and " " not in value
    return _has_random_run(value, 16) and " " not in value


def _reads_as_code(value: str) -> bool:
    if _has_random_run(value, 16):
        return False
    name = re.fullmatch(r"[\w.]+", value) and re.search(r"(?i)[._]|pass|secret|key|token", value)
    return bool(name or not re.search(r"[A-Za-z0-9]{5}|[!@#$]", value))


def _is_mixed(value: str) -> bool:
    return any(map(str.isdigit, value)) and any(map(str.isalpha, value))


def _has_random_run(value: str, length: int) -> bool:
    runs = re.findall(r"[A-Za-z0-9]+", value)
    return any(len(run) >= length and len(re.findall(r"\d[A-Za-z]", run)) >= 2 for run in runs)
