"""Reading JSON from servers that leave fields out, set them to null or give them another type."""

import math
from typing import Any


def dig(data: Any, *path: str | int) -> Any:
    for step in path:
        try:
            data = None if isinstance(data, str) else data[step]
        except (LookupError, TypeError):
            return None
    return data


def text_at(data: Any, *path: str | int) -> str:
    value = dig(data, *path)
    return value if isinstance(value, str) else ""


def count_at(data: Any, *path: str | int) -> int:
    """0 where there is no positive whole number."""
    value = dig(data, *path)
    return value if type(value) is int and value > 0 else 0


def amount_at(data: Any, *path: str | int) -> float | None:
    """None where there is no amount, since 0 is one."""
    value = dig(data, *path)
    return value if type(value) in (int, float) and 0 <= value < math.inf else None


def list_at(data: Any, *path: str | int) -> list[Any]:
    value = dig(data, *path)
    return value if isinstance(value, list) else []
