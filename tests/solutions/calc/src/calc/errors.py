"""Errors that point at the place in a line where they arose."""


class CalcError(Exception):
    """A mistake in one line of input. `position` is a 0-based index into that line."""

    def __init__(self, message: str, position: int) -> None:
        """Keep both as attributes of the same names. `str(error)` is the message alone."""
        super().__init__(message)
        self.message = message
        self.position = position

    def render(self, line: str) -> str:
        """The line, then a caret under the position with the message. There is no final newline.

        >>> print(CalcError("division by zero", 2).render("1 / 0"))
        1 / 0
          ^ division by zero
        """
        return f"{line}\n{' ' * self.position}^ {self.message}"


class ParseError(CalcError):
    """The line is not in the language."""


class EvalError(CalcError):
    """The line is in the language but has no value."""
