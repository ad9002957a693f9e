"""What the command does to start sooner. None of it is done to a program that imports ORBIT."""

import gc
import importlib
import sys

_UNUSED = ("numpy", "pandas")
"""sqlite-utils imports these if they are installed, to store their types. That takes longer than it does."""


def collect_less_often() -> None:
    """Imports and syntax trees make many objects and little garbage."""
    gc.set_threshold(50_000, 20, 20)


def import_storage() -> None:
    hidden = [name for name in _UNUSED if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        importlib.import_module("sqlite_utils")
    finally:
        for name in hidden:
            del sys.modules[name]
