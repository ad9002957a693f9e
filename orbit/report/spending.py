"""The ledger, summed and put into words."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from orbit.ledger.base import Entry

_Key = TypeVar("_Key")


def grouped(entries: Iterable[Entry], key: Callable[[Entry], _Key]) -> dict[_Key, list[Entry]]:
    """In the order of each group's first call."""
    groups: dict[_Key, list[Entry]] = {}
    for entry in entries:
        groups.setdefault(key(entry), []).append(entry)
    return groups
