"""Keeps test files compiled between jobs. Rewriting their assertions is most of the time of a large suite.

The server compiles them, which runs none of their code, and each worker inherits the result. A cache on disk
would have to be writable by the code under test.
"""

from __future__ import annotations

import ast
import contextlib
import functools
import warnings
from collections.abc import Iterable
from pathlib import Path
from types import CodeType
from typing import Any

from _pytest.assertion import rewrite

_KEPT: dict[Path, tuple[bytes, CodeType]] = {}


def keep(files: Iterable[str]) -> None:
    """In the server. A file that does not compile cleanly is left to pytest, which reports why."""
    for file in map(Path, files):
        with contextlib.suppress(Exception), warnings.catch_warnings():
            warnings.simplefilter("error")
            source = file.read_bytes()
            if file not in _KEPT or _KEPT[file][0] != source:
                tree = ast.parse(source, str(file))
                rewrite.rewrite_asserts(tree, source, str(file))
                _KEPT[file] = source, compile(tree, str(file), "exec", dont_inherit=True)


def use() -> None:
    """In a worker. With a pytest that no longer has this function, every file is rewritten as usual."""
    plain = getattr(rewrite, "_rewrite_test", None)
    if plain is None:
        return

    @functools.wraps(plain)
    def rewrite_test(file: Path, config: Any) -> Any:
        source, code = _KEPT.get(file, (None, None))
        if source == file.read_bytes() and not config.getini("enable_assertion_pass_hook"):
            return file.stat(), code
        return plain(file, config)

    rewrite._rewrite_test = rewrite_test  # type: ignore[assignment]
