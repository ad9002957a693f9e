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

    ...
