"""Variables and constants."""

import math

CONSTANTS = {"pi": math.pi, "e": math.e}


class Scope:
    """The names of one session. `Scope()` knows only CONSTANTS, and scopes share no variables.

    - `get(name: str) -> float` gives a value, or raises ValueError("unknown name 'x'").
    - `set(name: str, value: float) -> None` adds or replaces a variable. For a name in CONSTANTS it
      raises ValueError("cannot assign to 'pi'").

    >>> scope = Scope()
    >>> scope.set("x", 2.0)
    >>> scope.get("x")
    2.0
    """

    def __init__(self) -> None:
        self._values = dict(CONSTANTS)

    def get(self, name: str) -> float:
        if name not in self._values:
            raise ValueError(f"unknown name '{name}'")
        return self._values[name]

    def set(self, name: str, value: float) -> None:
        if name in CONSTANTS:
            raise ValueError(f"cannot assign to '{name}'")
        self._values[name] = value
