"""Layout, by ruff."""

import json
import subprocess
from collections.abc import Collection
from functools import cache, lru_cache
from typing import Literal

from ruff.__main__ import find_ruff_bin  # type: ignore[import-untyped]

from orbit.core.errors import Unavailable

_TIMEOUT_S = 30


@cache
def _ruff() -> str:
    return str(find_ruff_bin())


def formatted(text: str, quotes: Literal["double", "preserve"]) -> str:
    """The text as ruff lays it out, or as it is if ruff refuses it."""
    return _through_ruff(text, "format", "--config", f"format.quote-style='{quotes}'")


def with_sorted_imports(text: str, own: Collection[str]) -> str:
    """The text with its imports as ruff orders them. `own` are the project's top-level modules."""
    settings = ("--config", "src=[]", "--config", f"lint.isort.known-first-party={json.dumps(sorted(own))}")
    return (
        _through_ruff(text, "check", "--select=I001", "--fix-only", *settings) if "import" in text else text
    )


@lru_cache(maxsize=128)
def _through_ruff(text: str, *words: str) -> str:
    try:
        command = [_ruff(), *words, "--isolated", "--no-cache", "-"]
        done = subprocess.run(command, input=text.encode(), capture_output=True, timeout=_TIMEOUT_S)
    except subprocess.TimeoutExpired:
        return text
    except OSError as error:
        raise Unavailable(
            f"Cannot run ruff ({error}). Reinstall it: pip install --force-reinstall ruff"
        ) from None
    return done.stdout.decode() if done.returncode == 0 else text
