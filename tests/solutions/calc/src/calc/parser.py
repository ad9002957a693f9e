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
        return self.tokens[self.index]

    def accept(self, *symbols: str) -> Token | None:
        """If the current token's text is one of `symbols`, consume and return it. Otherwise return None."""
        token = self.current
        if token.text not in symbols:
            return None
        self.index += 1
        return token

    def unexpected(self) -> ParseError:
        """Return, without raising it, an error at the current token's position.

        Its message is "unexpected end of line" at END, and otherwise quotes the text: "unexpected ')'".
        """
        token = self.current
        found = "end of line" if token.kind is Kind.END else f"'{token.text}'"
        return ParseError(f"unexpected {found}", token.position)

    def statement(self) -> Node:
        """statement = [NAME "="] expression END

        Look at two tokens to tell an assignment. An Assign has the position of its name.
        """
        first = self.current
        if first.kind is Kind.NAME and self.tokens[self.index + 1].text == "=":
            self.index += 2
            node = Assign(first.text, self.expression(), first.position)
        else:
            node = self.expression()
        if self.current.kind is not Kind.END:
            raise self.unexpected()
        return node

    def expression(self) -> Node:
        """expression = term {("+" | "-") term}, grouped from the left."""
        node = self.term()
        while token := self.accept("+", "-"):
            node = Binary(token.text, node, self.term(), token.position)
        return node

    def term(self) -> Node:
        """term = unary {("*" | "/" | "%") unary}, grouped from the left."""
        node = self.unary()
        while token := self.accept("*", "/", "%"):
            node = Binary(token.text, node, self.unary(), token.position)
        return node

    def unary(self) -> Node:
        """unary = "-" unary | power"""
        if token := self.accept("-"):
            return Negate(self.unary(), token.position)
        return self.power()

    def power(self) -> Node:
        """power = atom ["^" unary]"""
        node = self.atom()
        if token := self.accept("^"):
            return Binary("^", node, self.unary(), token.position)
        return node

    def atom(self) -> Node:
        """atom = NUMBER | NAME "(" arguments | NAME | "(" expression ")"

        Parentheses have no node of their own. A Call has the position of its name.
        """
        token = self.current
        if token.kind is Kind.NUMBER:
            self.index += 1
            return Number(float(token.text), token.position)
        if token.kind is Kind.NAME:
            self.index += 1
            if self.accept("("):
                return Call(token.text, self.arguments(), token.position)
            return Name(token.text, token.position)
        if self.accept("("):
            node = self.expression()
            if self.accept(")"):
                return node
        raise self.unexpected()

    def arguments(self) -> tuple[Node, ...]:
        """arguments = [expression {"," expression}] ")"

        The opening parenthesis has been consumed; this rule consumes the closing one.
        """
        if self.accept(")"):
            return ()
        nodes = [self.expression()]
        while self.accept(","):
            nodes.append(self.expression())
        if not self.accept(")"):
            raise self.unexpected()
        return tuple(nodes)


def parse(line: str) -> Node:
    """The tree of one statement.

    >>> parse("1 + x")
    Binary(operator='+', left=Number(value=1.0, position=0), right=Name(name='x', position=4), position=2)
    """
    return Parser(line).statement()
