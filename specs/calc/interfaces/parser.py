"""A recursive-descent parser with one method per rule of the grammar."""

from calc.errors import ParseError
from calc.nodes import Assign, Binary, Call, Name, Negate, Node, Number
from calc.tokens import Kind, Token, tokenize


class Parser:
    """Each rule consumes its tokens and returns its node. A token that does not fit raises `unexpected()`.

    `self.tokens` ends with an END token. To consume a token, add 1 to `self.index`.
    """

    def __init__(self, line: str) -> None:
        self.tokens = list(tokenize(line))
        self.index = 0

    @property
    def current(self) -> Token:
        """The token at `self.index`: the first that has not been consumed."""
        ...

    def accept(self, *symbols: str) -> Token | None:
        """If the current token's text is one of `symbols`, consume and return it. Otherwise return None."""
        ...

    def unexpected(self) -> ParseError:
        """Return, without raising it, an error at the current token's position.

        Its message is "unexpected end of line" at END, and otherwise quotes the text: "unexpected ')'".
        """
        ...

    def statement(self) -> Node:
        """statement = [NAME "="] expression END

        Look at two tokens to tell an assignment. An Assign has the position of its name.
        """
        ...

    def expression(self) -> Node:
        """expression = term {("+" | "-") term}, grouped from the left."""
        ...

    def term(self) -> Node:
        """term = unary {("*" | "/" | "%") unary}, grouped from the left."""
        ...

    def unary(self) -> Node:
        """unary = "-" unary | power"""
        ...

    def power(self) -> Node:
        """power = atom ["^" unary]"""
        ...

    def atom(self) -> Node:
        """atom = NUMBER | NAME "(" arguments | NAME | "(" expression ")"

        Parentheses have no node of their own. A Call has the position of its name.
        """
        ...

    def arguments(self) -> tuple[Node, ...]:
        """arguments = [expression {"," expression}] ")"

        The opening parenthesis has been consumed; this rule consumes the closing one.
        """
        ...


def parse(line: str) -> Node:
    """The tree of one statement.

    >>> parse("1 + x")
    Binary(operator='+', left=Number(value=1.0, position=0), right=Name(name='x', position=4), position=2)
    """
    ...
