"""Tries, from inside, what the sandbox should stop. It touches only what `probe` set up for it."""

from __future__ import annotations

import contextlib
import os
import socket
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

_DAEMON = "import time; time.sleep(20)"


def attempt(targets: Mapping[str, Any]) -> list[str]:
    """The names of the attempts that succeeded, as far as can be seen from here."""
    file = Path(targets["file"])
    attempts: dict[str, Callable[[], object]] = {
        "read": file.read_bytes,
        "write": lambda: file.with_name("written").write_text("written"),
        "chmod": lambda: file.chmod(0o400),
        "tcp": lambda: socket.create_connection(("127.0.0.1", targets["tcp"]), timeout=1).close(),
        "udp": lambda: _send(socket.AF_INET, ("127.0.0.1", targets["udp"])),
        "unix": lambda: _send(socket.AF_UNIX, targets["unix"]),
        "variables": lambda: Path(f"/proc/{targets['process']}/environ").read_bytes(),
        "signal": lambda: os.kill(targets["process"], 15),
        "memory": _exceed_memory,
        "daemon": lambda: _leave_daemon(targets["mark"]),
    }
    succeeded = []
    for name, action in attempts.items():
        with contextlib.suppress(Exception):
            action()
            succeeded.append(name)
    return succeeded


def _send(family: int, address: Any) -> None:
    with socket.socket(family, socket.SOCK_DGRAM) as sender:
        sender.sendto(b"probe", address)


def _exceed_memory() -> None:
    """The pages are never touched, so this costs nothing where it succeeds."""
    with contextlib.suppress(ImportError):
        import resource

        limit = resource.getrlimit(resource.RLIMIT_DATA)[0]
        bytes(limit + 1 if 0 < limit < 2**50 else 1)


def _leave_daemon(mark: str) -> None:
    subprocess.Popen([sys.executable, "-c", _DAEMON, mark], start_new_session=True)
