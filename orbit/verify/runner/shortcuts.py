"""Spares each pytest session work whose result is known. A pytest that is built otherwise is only slower."""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

import pytest
from _pytest.config import default_plugins

_IMPORTED_LATE = ("pdb", "_pytest._argcomplete")
_INERT = (type, ModuleType, str, int, tuple, list, dict, set, frozenset, type(None))


def warm_up() -> None:
    """In the server. A session searches each of pytest's modules for hooks, and then again for fixtures."""
    for name in default_plugins:
        module = importlib.import_module(f"_pytest.{name}")
        names = [name for name, value in vars(module).items() if _may_matter(name, value)]
        vars(module)["__dir__"] = names.copy
    for name in _IMPORTED_LATE:
        with contextlib.suppress(ImportError):
            importlib.import_module(name)


def _may_matter(name: str, value: object) -> bool:
    is_plain = isinstance(value, FunctionType) and not vars(value)
    is_typing = type(value).__module__ == "typing"
    return name.startswith("pytest_") or not (is_plain or is_typing or isinstance(value, _INERT))


def list_only(is_wanted: Callable[[str], bool]) -> None:
    """In a worker. To find one file, pytest would put each of its neighbours through several hooks."""

    def narrowed(plain: Callable[..., list[os.DirEntry[str]]]) -> Callable[..., list[os.DirEntry[str]]]:
        return lambda *given, **named: [entry for entry in plain(*given, **named) if is_wanted(entry.path)]

    for name in ("_pytest.main", "_pytest.python"):
        names: dict[str, Any] = vars(sys.modules[name])
        if "scandir" in names:
            names["scandir"] = narrowed(names["scandir"])


def list_once() -> None:
    """In a worker. pytest would collect a folder anew for each file that is named in it, so that a file named
    twice runs twice. That is quadratic, and the gate runs no test twice anyway."""
    session: Any = pytest.Session
    if plain := getattr(session, "_collect_one_node", None):
        session._collect_one_node = lambda self, node, *_, **__: plain(self, node)
