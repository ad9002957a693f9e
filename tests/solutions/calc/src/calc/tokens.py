"""Split a line into tokens."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from calc.errors import ParseError


class Kind(Enum):
    NUMBER = auto()
    NAME = auto()
    SYMBOL = auto()
    END = auto()


@dataclass(frozen=True)
class Token:
    kind: Kind
    text: str
    position: int


_TOKEN = re.compile(
    r"(?P<NUMBER>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)"
    r"|(?P<NAME>[A-Za-z_][A-Za-z0-9_]*)"
    r"|(?P<SYMBOL>[-+*/%^(),=])"
    r"|(?P<other>\S)"
)


def tokenize(line: str) -> Iterator[Token]:
    """Yield each token with the index where it starts, then Token(Kind.END, "", len(line)).

    - NUMBER: unsigned, in any of the forms 12, 1.5, 1., .5, 2e3, 1.5E-3.
    - NAME: an ASCII letter or underscore, then any ASCII letters, digits and underscores.
    - SYMBOL: one character of + - * / % ^ ( ) , =

    Whitespace is skipped. Any other character, say $, raises ParseError("unexpected '$'", its index).

    >>> [token.text for token in tokenize("x1 = -2.5e3")]
    ['x1', '=', '-', '2.5e3', '']
    """
    for match in _TOKEN.finditer(line):
        if match.lastgroup == "other":
            raise ParseError(f"unexpected '{match.group()}'", match.start())
        yield Token(Kind[match.lastgroup], match.group(), match.start())
    yield Token(Kind.END, "", len(line))
