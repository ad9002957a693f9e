"""The built-in functions."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Function:
    apply: Callable[..., float]
    arity: int


# Of one argument: abs, sqrt, exp, ln (the natural logarithm), sin, cos, floor, ceil. Of two: min, max.
FUNCTIONS: dict[str, Function]


def call(name: str, arguments: Sequence[float]) -> float:
    """Apply a function of FUNCTIONS, and convert its result to a float.

    Raises ValueError with a message like one of these:
    - "unknown function 'foo'"
    - "sqrt takes 1 argument(s), not 2"
    - "sqrt is undefined here", when the function itself raises ValueError or OverflowError

    >>> call("floor", [2.7])
    2.0
    """
    ...
