"""What a harness gets for a task, and how its process is run."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Protocol

from orbit.bench.proxy import Proxy
from orbit.bench.scoring import Judge
from orbit.bench.task import Task
from orbit.core.records import Total, Usage
from orbit.core.settings import ModelSettings, Settings
from orbit.sandbox.confine import SYSTEM, Means, warden_command
from orbit.sandbox.jail import Policy

KEY_VARIABLE = "ORBIT_BENCH_KEY"


@dataclass(frozen=True)
class Trial:
    """One harness's run at one task with one seed."""

    task: Task
    folder: Path
    """Empty at first, and kept for the user to look into."""
    memory: Path
    """A file in which the harness may keep what it learns, for its later tasks with this seed."""
    proxy: Proxy
    judge: Judge
    settings: Settings
    python: Path | None
    deadline: float
    """By `time.monotonic`."""
    stopped: threading.Event
    """The whole bench is ending."""

    @property
    def is_over(self) -> bool:
        return self.stopped.is_set() or time.monotonic() >= self.deadline

    @property
    def box(self) -> Path:
        """All that a confined harness can write to."""
        return self.folder / "box"

    @property
    def work(self) -> Path:
        """The project, which is scored as the harness leaves it."""
        return self.box / "work"

    @property
    def log(self) -> Path:
        return self.folder / "output.log"

    @property
    def model(self) -> ModelSettings:
        """The model as it is reached through the proxy."""
        upstream = self.proxy.account.upstream
        through = {
            "base_url": self.proxy.standing_for(
                upstream.transport.address.root if upstream.is_ollama else upstream.api
            ),
            "model": upstream.model,
            "context_window": upstream.window,
            "api_key_env": KEY_VARIABLE,
            "provider": upstream.provider,
        }
        return self.settings.models.local.model_copy(update=through)


@dataclass(frozen=True)
class Ending:
    """What a harness says of its run. None of it decides the score."""

    timed_out: bool = False
    broken: str = ""
    """Why it could not start, which is no result."""
    cloud: Total = field(default_factory=lambda: Total(Usage(), 0.0))
    """What it spent past the proxy."""


class Harness(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def may_overrun(self) -> bool:
        """It may go on asking after its code passes, so its files are noted before each request."""

    def identity(self, settings: Settings) -> str:
        """All that its results depend on. Raises an `OrbitError` if it cannot run here."""

    def run(self, trial: Trial) -> Ending: ...


GRACE_S = 30
"""For a harness to clear up once it is told to stop."""
_IN_FOLDER = 'cd "$0" && "$@" </dev/null >&2; echo "$?"'


def run_plain(
    words: Sequence[str], folder: Path, variables: Mapping[str, str], trial: Trial, stdout: Path
) -> int | None:
    """The exit status, or None if the time ran out."""
    with trial.log.open("ab") as log, stdout.open("ab") as out:
        process = subprocess.Popen(
            words,
            cwd=folder,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=log,
            start_new_session=True,
        )
    ended = _in_background(process.wait)
    try:
        in_time = _wait(ended, trial)
    finally:
        process.terminate()
        ended.wait(GRACE_S)
        if sys.platform != "win32":
            with contextlib.suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
        process.kill()
    return process.wait() if in_time else None


def run_confined(
    words: Sequence[str], variables: Mapping[str, str], readable: Iterable[Path], trial: Trial
) -> int | None:
    """With the trial's box as the only folder to write to, and the proxy as the only service to reach."""
    command = ["/bin/sh", "-c", _IN_FOLDER, str(trial.work), *words]
    said: list[bytes] = []
    with trial.log.open("ab") as log:
        warden = _warden(command, variables, readable, trial.box, [trial.proxy.server_port], log.fileno())
    with warden:  # closing its input ends all that it started
        assert warden.stdin
        ended = _in_background(lambda: said.extend(warden.stdout or ()))
        try:
            in_time = _wait(ended, trial)
        finally:
            warden.stdin.close()
            ended.wait()
    status = said[-1].strip() if said else b""
    return (int(status) if status.isdigit() else 1) if in_time else None


@cache
def can_confine() -> bool:
    """Only a network namespace lets a command reach one port of this machine and nothing else."""
    if sys.platform != "linux":
        return False
    with (
        tempfile.TemporaryDirectory() as box,
        _warden(["/bin/sh", "-c", ":"], {}, (), Path(box).resolve(), [], subprocess.DEVNULL) as warden,
    ):
        assert warden.stdout
        return warden.stdout.readline() == b"confined by namespaces\n"


def last_words(log: Path) -> str:
    return "\n".join(log.read_text(errors="replace").strip().splitlines()[-5:])[-1000:] or "It said nothing."


def _warden(
    command: list[str],
    variables: Mapping[str, str],
    readable: Iterable[Path],
    box: Path,
    ports: list[int],
    log: int,
) -> "subprocess.Popen[bytes]":
    policy = Policy(
        command=command,
        folder=str(Path(tempfile.mkdtemp(prefix="orbit-bench-")).resolve()),
        writable=str(box),
        readable=[str(path) for path in (*SYSTEM, *readable)],
        need="whole",
        namespaces=True,
        landlock_abi=Means().landlock_abi,
        ports=ports,
    )
    return subprocess.Popen(
        warden_command(policy),
        env=variables,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=log,
        start_new_session=True,
    )


def _in_background(wait: Callable[[], object]) -> threading.Event:
    ended = threading.Event()

    def watch() -> None:
        wait()
        ended.set()

    threading.Thread(target=watch, daemon=True).start()
    return ended


def _wait(ended: threading.Event, trial: Trial) -> bool:
    """False if the time ran out. A harness that keeps asking after its budget is spent is not waited for."""
    while not ended.wait(0.1) and trial.proxy.account.refusals < 2:
        if trial.is_over:
            return False
    return True
