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


def tokenize(line: str) -> Iterator[Token]:
    """Yield each token with the index where it starts, then Token(Kind.END, "", len(line)).

    - NUMBER: unsigned, in any of the forms 12, 1.5, 1., .5, 2e3, 1.5E-3.
    - NAME: an ASCII letter or underscore, then any ASCII letters, digits and underscores.
    - SYMBOL: one character of + - * / % ^ ( ) , =

    Whitespace is skipped. Any other character, say $, raises ParseError("unexpected '$'", its index).

    >>> [token.text for token in tokenize("x1 = -2.5e3")]
    ['x1', '=', '-', '2.5e3', '']
    """
    ...
