"""Finds out which of the sandbox's guarantees hold on this machine, by trying to break each one."""

import select
import socket
import stat
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from orbit.errors import Unavailable
from orbit.verify import inside
from orbit.verify.base import Tester

_LINUX = 'Keep `backend = "auto"` under [sandbox], and use Linux'
_NAMESPACES = "allow unprivileged user namespaces"
_FILES = f"{_LINUX} 5.13 or newer with Landlock on, or {_NAMESPACES}."
_NETWORK = f"{_LINUX} on x86-64 or ARM64, or {_NAMESPACES}."

_GUARANTEES = {
    "read": ("Tests cannot read your files", f"{_FILES} Check `read` under [sandbox]."),
    "write": ("Tests cannot write outside their workspace", _FILES),
    "chmod": ("Tests cannot change your files' permissions", f"{_LINUX}, and {_NAMESPACES}."),
    "tcp": ("Tests cannot connect by TCP", _NETWORK),
    "udp": ("Tests cannot send by UDP", _NETWORK),
    "unix": ("Tests cannot reach your Unix sockets", _NETWORK),
    "signal": ("Tests cannot signal your processes", f"{_LINUX} 6.12 or newer, or {_NAMESPACES}."),
    "variables": ("Tests cannot read your processes' variables", _FILES),
    "memory": ("Tests have a limit on memory", "Use Linux."),
    "daemon": ("Tests leave no process behind", "Use Linux."),
}


@dataclass(frozen=True)
class Guarantee:
    name: str
    holds: bool
    fix: str
    """What to do if it does not hold."""


def probe(tester: Tester) -> list[Guarantee]:
    """The targets are a file, listeners on loopback and a process, all made here for the purpose."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="orbit-")))
        file = folder / "private"
        file.write_text("private")
        listeners = _listen(stack, folder)
        process = stack.enter_context(_start_process())
        stack.callback(process.kill)
        mark = uuid.uuid4().hex
        addresses = {name: _address(listener) for name, listener in listeners.items()}
        targets = {"file": str(file), "process": process.pid, "mark": mark, **addresses}
        succeeded = inside.call(tester, "guarantees", "attempt", targets)
        if succeeded is None:
            raise Unavailable("The sandbox's probe did not finish. Raise `timeout_s` under [sandbox].")
        # What can be seen from outside counts for more than what seemed to succeed inside.
        broken = {
            **{name: name in succeeded for name in _GUARANTEES},
            **{name: bool(select.select([each], [], [], 0)[0]) for name, each in listeners.items()},
            "write": file.with_name("written").exists(),
            "chmod": not file.stat().st_mode & stat.S_IWUSR,
            "daemon": sys.platform != "linux" or is_running(mark),
        }
    return [Guarantee(name, not broken[key], fix) for key, (name, fix) in _GUARANTEES.items()]


def is_running(mark: str) -> bool:
    """Whether a process has this text among its arguments. Linux only."""
    for file in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if mark.encode() in (file / "cmdline").read_bytes():
                return True
    return False


def _listen(stack: ExitStack, folder: Path) -> Mapping[str, socket.socket]:
    listeners = {
        "tcp": stack.enter_context(socket.create_server(("127.0.0.1", 0))),
        "udp": stack.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM)),
    }
    listeners["udp"].bind(("127.0.0.1", 0))
    if sys.platform != "win32":
        listeners["unix"] = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        listeners["unix"].bind(str(folder / "s"))
    return listeners


def _address(listener: socket.socket) -> str | int:
    address: str | tuple[str, int] = listener.getsockname()
    return address if isinstance(address, str) else address[1]


def _start_process() -> subprocess.Popen[bytes]:
    return subprocess.Popen([sys.executable, "-I", "-S", "-c", "input()"], stdin=subprocess.PIPE)
