"""Compute the value of a syntax tree."""

import math

from calc.errors import EvalError
from calc.functions import call
from calc.nodes import Assign, Binary, Call, Name, Negate, Node, Number
from calc.scope import Scope


def operate(operator: str, left: float, right: float) -> float:
    """Apply one of + - * / % as Python does, or ^ as `math.pow` does.

    Raises ValueError("division by zero") for / and % by zero, and ValueError("power is undefined here")
    when `math.pow` raises ValueError or OverflowError.

    >>> operate("%", -7.0, 3.0)
    2.0
    """
    ...


def evaluate(node: Node, scope: Scope) -> float:
    """The value of a tree, left operand first. An Assign stores its value in the scope and returns it.

    A ValueError from `operate`, `call` or the scope becomes an EvalError with the same message, at the
    position of the node that failed. A node whose value is not finite raises
    EvalError("number too large", its position).

    >>> evaluate(Negate(Number(2.0, 1), 0), Scope())
    -2.0
    """
    ...
