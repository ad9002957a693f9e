"""Writes to the journal which of the workspace's functions run, and which of its files are used.

Each fact is appended when it first occurs in a scope, so a crash loses nothing, and threads and subprocesses
need no channel of their own. Every Python subprocess of a test imports this module, so it imports little.
"""

from __future__ import annotations

import builtins
import importlib
import os
import sys
import threading

from .layout import JOURNAL_VARIABLE, LINES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from types import CodeType, FrameType
    from typing import Any

_CO_OPTIMIZED = 1  # set for functions, and not for the bodies of modules and classes
_SPAWNED = '{"spawned":1}'
_REPORTERS = ("_pytest.", "unittest.")
_FORMATTERS = ("_pytest._io.", "_pytest.assertion.", "unittest.util")
_gettrace, _settrace = sys.gettrace, sys.settrace


class Tracer:
    def __init__(self, work: str, journal: str, *, scoped: bool) -> None:
        """Open the journal. One process is `scoped`; what the others report falls into its open scope."""
        self._prefix = work + os.sep
        self._box = os.path.dirname(work) + os.sep  # noqa: PTH120
        self._journal = os.open(journal, os.O_WRONLY | os.O_APPEND)
        self._scoped = scoped
        self.imported: set[str] = set()
        self._said: set[str] = set()
        self._seen: dict[tuple[int, int, int], CodeType] = {}
        self._paths: dict[str, str | None] = {}
        self._describing = False
        self._by_line = os.environ.get(LINES, "").split("\n")
        self._on_call = self._call_hook()

    def install(self) -> None:
        sys.addaudithook(self._audit_hook())
        self._watch_imports()
        os.register_at_fork(after_in_child=lambda: setattr(self, "_scoped", False))
        threading.settrace(self._on_call)
        self.resume()
        # Code that looks for a debugger must behave as it does in the user's own run.
        sys.gettrace = lambda: None if _gettrace() is self._on_call else _gettrace()
        sys.settrace = lambda function, /: _settrace(function or self._on_call)

    def relative(self, filename: object) -> str | None:
        """Return the path inside the workspace, or None for a file that is elsewhere."""
        if not isinstance(filename, str) or filename.startswith("<"):
            return None
        try:
            path = os.path.abspath(filename)  # noqa: PTH100
        except OSError:  # a test removed the current folder
            return None
        return path[len(self._prefix) :].replace(os.sep, "/") if path.startswith(self._prefix) else None

    def write(self, line: str, _write: Callable[[int, bytes], int] = os.write) -> None:
        """Append a line to the journal. `os.write` is bound early, because tests mock it."""
        _write(self._journal, line.encode(errors="replace") + b"\n")

    def mark(self, edge: str, scope: str) -> None:
        """Begin or end a scope."""
        self._said.clear()
        self._seen.clear()
        self._describing = False
        self.write(f'{{"{edge}":{_quote(scope)}}}')

    def pause(self) -> None:
        _settrace(None)

    def resume(self) -> None:
        """Trace again after a pause, or a RecursionError, for which Python drops the trace function."""
        _settrace(self._on_call)

    def needs(self, scope: str) -> None:
        self._say(f'{{"needs":{_quote(scope)}}}')

    def _say(self, line: str) -> None:
        if line not in self._said:
            self._said.add(line)
            try:  # noqa: SIM105
                self.write(line)
            except OSError:  # a daemon closes every descriptor, and must not die of it
                pass

    def _call_hook(self) -> Callable[[FrameType, str, Any], Any]:
        seen = self._seen
        libraries: dict[int, object] = {}
        quoted: dict[str, str] = {}

        def line(kind: str, path: str, number: int) -> str:
            name = quoted.get(path) or quoted.setdefault(path, _quote(path))
            return f'{{"{kind}":[{name},{number}]}}'

        def on_line(frame: FrameType, event: str, arg: object) -> Any:
            self._say(line("line", self._paths[frame.f_code.co_filename] or "", frame.f_lineno or 0))
            return on_line

        def on_call(frame: FrameType, event: str, arg: object) -> Any:
            # A library is known by its globals, because reading `f_code` calls the audit hook as well.
            if id(frame.f_globals) in libraries or self._describing:
                return None
            code, caller = frame.f_code, frame.f_back or frame
            call = (id(code), id(caller.f_globals), caller.f_lasti)
            if call in seen:
                return None
            path = self._path_of(code.co_filename)
            if path is None:
                seen[call] = code
                file = frame.f_globals.get("__file__")
                if file and not str(file).startswith(self._box):  # a test may expect its own to be freed
                    libraries[id(frame.f_globals)] = frame.f_globals
                return None
            if path in self._by_line:
                return on_line
            if code.co_name == "<module>":
                return self._enter_module(frame, path)
            if _is_for_a_report(code, caller):
                return self._describe(frame)
            seen[call] = code
            if _is_function(code):
                self._say(line("ran", path, code.co_firstlineno))
                if origin := self._path_of(caller.f_code.co_filename):
                    self._say(line("called", origin, caller.f_lineno or 0))
            return None

        return on_call

    def _path_of(self, filename: str) -> str | None:
        if filename not in self._paths:
            self._paths[filename] = self.relative(filename)
        return self._paths[filename]

    def _describe(self, frame: FrameType) -> Any:
        """Ignore what runs only to word a failed assertion, which would otherwise look like its cause."""

        def on_event(frame: FrameType, event: str, arg: object) -> Any:
            self._describing = event != "return"
            return on_event

        self._describing = True
        frame.f_trace_lines = False
        return on_event

    def _enter_module(self, frame: FrameType, path: str) -> Any:
        scope = f"import:{path}"
        self.imported.add(path)
        self.needs(scope)
        if not self._scoped or frame.f_globals.get("__name__") == "__main__":
            return None

        def on_event(frame: FrameType, event: str, arg: object) -> Any:
            if event == "return" and self._scoped:
                self.mark("end", scope)
            return on_event

        self.mark("begin", scope)
        frame.f_trace_lines = False
        return on_event

    def _audit_hook(self) -> Callable[[str, tuple[Any, ...]], None]:
        opening = {"open", "sqlite3.connect"}

        def on_audit(event: str, args: tuple[Any, ...]) -> None:
            if event in opening and isinstance(args[0], (str, bytes, os.PathLike)):
                path = self.relative(os.fsdecode(args[0]))
                if path is not None and "__pycache__" not in path:
                    self._say(f'{{"opened":{_quote(path)}}}')
            elif event == "subprocess.Popen" and self._scoped:
                self._said.discard(_SPAWNED)
                self._say(_SPAWNED)
            elif event == "socket.connect" and isinstance(args[1], tuple) and len(args[1]) > 1:
                self._say(f'{{"connected":{_quote(f"{args[1][0]}:{args[1][1]}")}}}')

        return on_audit

    def _watch_imports(self) -> None:
        """Record imports of modules that are already loaded, which run none of their code."""
        plain_import, plain_import_module = builtins.__import__, importlib.import_module

        def __import__(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> Any:
            module = plain_import(name, globals, locals, fromlist, level)
            if level:
                self._imported(getattr(module, "__name__", name), fromlist or ())
            elif name[:8] != "_pytest.":  # pytest imports from itself thousands of times in a run
                self._imported(name, fromlist or ())
            return module

        def import_module(name: str, package: str | None = None) -> Any:
            module = plain_import_module(name, package)
            self._imported(getattr(module, "__name__", name), ())
            return module

        for wrapper in (__import__, import_module):
            # `warnings` passes over frames with such a name when it looks for the importer.
            wrapper.__code__ = wrapper.__code__.replace(co_filename="<orbit importlib._bootstrap>")
        builtins.__import__ = __import__
        importlib.import_module = import_module

    def _imported(self, name: str, members: Sequence[str]) -> None:
        parts = str(name).split(".")
        names = [".".join(parts[: count + 1]) for count in range(len(parts))]
        for each in (*names, *(f"{name}.{member}" for member in members)):
            file = getattr(sys.modules.get(each), "__dict__", {}).get("__file__")
            if isinstance(file, str) and file.startswith(self._prefix):
                self.needs(f"import:{self.relative(file)}")


def trace_subprocess() -> None:
    """Start tracing in a Python subprocess of a test. Its `sitecustomize` calls this."""
    journal = os.environ.get(JOURNAL_VARIABLE)
    if journal and os.access(journal, os.W_OK):
        Tracer(os.path.dirname(journal), journal, scoped=False).install()  # noqa: PTH120


def _is_for_a_report(code: CodeType, caller: FrameType) -> bool:
    """Return whether a test runner calls this to show a value. A `__repr__` may have any name."""
    while caller.f_back and caller.f_globals.get("__name__") in ("reprlib", "pprint"):
        caller = caller.f_back
    module = str(caller.f_globals.get("__name__"))
    return module.startswith(_REPORTERS if code.co_name == "__repr__" else _FORMATTERS)


def _is_function(code: CodeType) -> bool:
    made_by_compiler = code.co_name.startswith(("<", "__annotate__")) and code.co_name != "<lambda>"
    return bool(code.co_flags & _CO_OPTIMIZED) and not made_by_compiler


_ESCAPES = {code: f"\\u{code:04x}" for code in (*range(32), ord('"'), ord("\\"))}


def _quote(text: str) -> str:
    """Return a JSON string. `json` is slow to import, and the project may have a module of that name."""
    return f'"{text.translate(_ESCAPES)}"'
