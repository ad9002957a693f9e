"""Run lines one after another."""

from calc.evaluator import evaluate
from calc.nodes import Assign
from calc.parser import parse
from calc.scope import Scope


def format_number(value: float, digits: int) -> str:
    """Python's "g" format with `digits` significant digits, except that negative zero is "0".

    >>> format_number(0.1 + 0.2, 12), format_number(4.0, 12), format_number(2 / 3, 3)
    ('0.3', '4', '0.667')
    """
    ...


class Session:
    """Lines share `self.scope`, and results have `self.digits` significant digits."""

    def __init__(self, digits: int = 12) -> None:
        self.digits = digits
        self.scope = Scope()

    def run(self, line: str) -> str | None:
        """Evaluate a line and return its formatted value. Errors pass through as CalcError.

        A comment runs from # to the end of the line. A line that is blank without its comment returns None,
        and so does an assignment. Any other line also stores its unrounded value in the variable `ans`.
        Leading spaces count in the position of an error.

        >>> session = Session()
        >>> session.run("x = 4  # metres")
        >>> session.run("x ^ 2"), session.run("ans + 1")
        ('16', '17')
        """
        ...
