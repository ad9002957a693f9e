"""Keeps files compiled between jobs. In a project of some size, compiling is most of a small run.

The server compiles them, which runs none of their code, and each worker inherits the result. A cache on disk
would have to be writable by the code under test.
"""

from __future__ import annotations

import ast
import contextlib
import functools
import gc
import warnings
from collections.abc import Iterable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any

from _pytest.assertion import rewrite

_TESTS: dict[str, tuple[bytes, CodeType]] = {}
"""With their assertions rewritten."""
_MODULES: dict[str, tuple[bytes, CodeType]] = {}


def keep(tests: Iterable[str], modules: Iterable[str]) -> None:
    """In the server. A file that does not compile cleanly is left to the worker, which reports why."""
    for kept, files in ((_TESTS, tests), (_MODULES, (file for file in modules if file not in _TESTS))):
        for file in files:
            with contextlib.suppress(Exception), warnings.catch_warnings():
                warnings.simplefilter("error")
                source = Path(file).read_bytes()
                if file not in kept or kept[file][0] != source:
                    parsed = _rewritten(source, file) if kept is _TESTS else source
                    kept[file] = source, compile(parsed, file, "exec", dont_inherit=True)
    gc.freeze()  # or each worker's collector would touch, and so copy, every page


def _rewritten(source: bytes, file: str) -> ast.Module:
    tree = ast.parse(source, file)
    rewrite.rewrite_asserts(tree, source, file)
    return tree


def use_modules() -> None:
    """In a worker."""
    plain = SourceFileLoader.source_to_code

    def source_to_code(self: Any, data: Any, path: Any = "<string>", *rest: Any, **options: Any) -> Any:
        source, code = _MODULES.get(path, (None, None))
        return code if source == data and not options else plain(self, data, path, *rest, **options)

    SourceFileLoader.source_to_code = source_to_code  # type: ignore[method-assign]


def use_tests() -> None:
    """In a worker. With a pytest that no longer has this function, every file is rewritten as usual."""
    plain = getattr(rewrite, "_rewrite_test", None)
    if plain is None:
        return

    @functools.wraps(plain)
    def rewrite_test(file: Path, config: Any) -> Any:
        source, code = _TESTS.get(str(file), (None, None))
        if source == file.read_bytes() and not config.getini("enable_assertion_pass_hook"):
            return file.stat(), code
        return plain(file, config)

    rewrite._rewrite_test = rewrite_test  # type: ignore[assignment]
