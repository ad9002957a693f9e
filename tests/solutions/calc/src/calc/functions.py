"""The built-in functions."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Function:
    apply: Callable[..., float]
    arity: int


# Of one argument: abs, sqrt, exp, ln (the natural logarithm), sin, cos, floor, ceil. Of two: min, max.
FUNCTIONS: dict[str, Function] = {
    "abs": Function(abs, 1),
    "sqrt": Function(math.sqrt, 1),
    "exp": Function(math.exp, 1),
    "ln": Function(math.log, 1),
    "sin": Function(math.sin, 1),
    "cos": Function(math.cos, 1),
    "floor": Function(math.floor, 1),
    "ceil": Function(math.ceil, 1),
    "min": Function(min, 2),
    "max": Function(max, 2),
}


def call(name: str, arguments: Sequence[float]) -> float:
    """Apply a function of FUNCTIONS, and convert its result to a float.

    Raises ValueError with a message like one of these:
    - "unknown function 'foo'"
    - "sqrt takes 1 argument(s), not 2"
    - "sqrt is undefined here", when the function itself raises ValueError or OverflowError

    >>> call("floor", [2.7])
    2.0
    """
    if name not in FUNCTIONS:
        raise ValueError(f"unknown function '{name}'")
    function = FUNCTIONS[name]
    if len(arguments) != function.arity:
        raise ValueError(f"{name} takes {function.arity} argument(s), not {len(arguments)}")
    try:
        return float(function.apply(*arguments))
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{name} is undefined here") from error
