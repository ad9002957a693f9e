"""One warmed runner in confinement: how it is started, spoken to and ended."""

import contextlib
import json
import mimetypes
import os
import queue
import subprocess
import sys
import threading
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orbit.errors import Unavailable, UsageError
from orbit.settings import SandboxSettings
from orbit.verify import wrapper
from orbit.verify.environment import Environment
from orbit.verify.folder import Folder
from orbit.verify.jail.policy import PORTS_ABI, Policy
from orbit.verify.runner import layout

_START_S = 120
SYSTEM = (
    *(f"{base}/{name}" for base in ("", "/usr", "/usr/local") for name in ("bin", "sbin", "lib", "lib64")),
    *("/usr/libexec", "/usr/share", "/usr/local/share", "/nix/store", "/sys/devices/system/cpu"),
    *(f"/etc/{name}" for name in ("alternatives", "ld.so.cache", "localtime", "timezone", "os-release")),
    *(f"/etc/{name}" for name in ("passwd", "group", "hosts", "nsswitch.conf", "services", "protocols")),
    *(f"/etc/{name}" for name in ("ssl/certs", "ssl/openssl.cnf", "pki/tls/certs", "pki/ca-trust")),
    *("/usr/include", "/usr/local/include", "/etc/ld.so.conf", "/etc/ld.so.conf.d"),
    *mimetypes.knownfiles,
)
_INHERITED = ("LD_LIBRARY_PATH", "SYSTEMROOT", "COMSPEC", "PATHEXT")


@dataclass(frozen=True)
class Means:
    """The most that a sandbox may use. Less than the default shows what a poorer system would give."""

    namespaces: bool = True
    landlock_abi: int = 99
    fork: bool = True
    inotify: bool = True


@dataclass(frozen=True)
class Confinement:
    """What a sandbox got from the system."""

    namespaces: bool = False
    landlock: int = 0
    seccomp: bool = False

    def gaps(self, settings: SandboxSettings) -> list[str]:
        """What tests can do that a full sandbox would stop."""
        if self.namespaces or settings.wrapper:
            return []
        gaps = {
            "read your files": not self.landlock,
            "write outside their workspace": not self.landlock,
            "empty files outside their workspace": 0 < self.landlock < 3,
            "change the permissions and times of your files": bool(self.landlock),
            "write to /dev/shm": bool(self.landlock),
            "reach the network": not self.seccomp,
            "use TCP beyond this machine, as `allow_ports` cannot be kept to the loopback": (
                bool(settings.allow_ports) and self.seccomp and self.landlock >= PORTS_ABI
            ),
            "signal your other processes": self.landlock < 6,
            "leave processes running": sys.platform != "linux",
            "use any amount of memory": sys.platform != "linux",
        }
        return [text for text, is_open in gaps.items() if is_open]


@dataclass(frozen=True)
class Exit:
    status: int | None
    """As in `subprocess`; None if the runner itself is gone."""
    reusable: bool


class Sandbox:
    def __init__(
        self, environment: Environment, settings: SandboxSettings, means: Means, needed: Collection[Path]
    ) -> None:
        extra = [*map(_existing, settings.read), *needed]
        wrapper.require(settings.wrapper)
        self._is_wrapped = bool(settings.wrapper)
        self._python = environment.python
        self._replies: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()
        self._closing = threading.Lock()
        self.folder = folder = Folder(notified=means.inotify)
        self.readable = [*map(Path, SYSTEM), *environment.readable, folder.boot, *extra]
        if environment.uninstalled:
            folder.add_metadata(*environment.uninstalled)
        command = _runner_command(environment, folder, means)
        variables = _variables(environment, settings, folder)
        if settings.wrapper:
            (folder.boot / layout.VARIABLES).write_text(json.dumps(variables))
            command, variables = wrapper.around(command, variables, settings.wrapper, folder.path)
        if sys.platform == "linux":
            policy = Policy(
                command=command,
                folder=str(folder.path),
                writable=str(folder.box),
                readable=list(map(str, self.readable)),
                confine=settings.backend != "none" and not settings.wrapper,
                namespaces=means.namespaces,
                landlock_abi=means.landlock_abi,
                ports=list(settings.allow_ports),
            )
            command = warden_command(policy)
        with (self.folder.path / "errors").open("wb") as errors:
            self._process = subprocess.Popen(
                command,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                cwd=self.folder.boot,
                env=variables,
                start_new_session=True,
            )
        threading.Thread(target=self._listen, name="orbit-sandbox", daemon=True).start()

    def wait_until_ready(self) -> Confinement:
        confinement = Confinement()
        with contextlib.suppress(queue.Empty):
            while reply := self._replies.get(timeout=_START_S):
                if "ready" in reply:
                    return confinement
                confinement = Confinement(**reply)
        said = (self.folder.path / "errors").read_text(errors="replace").strip().rpartition("\n")[2]
        fix = "If that interpreter needs files from another folder, add the folder to `read` under [sandbox]."
        raise Unavailable(
            f"pytest did not start in the sandbox with {self._python}: {said or 'it gave no reason'}. "
            + (wrapper.NEEDS if self._is_wrapped else fix)
        )

    def send(self, command: bytes) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError, ValueError):  # it has ended, which `wait` tells
            self._process.stdin.write(command)

    def wait(self, seconds: float) -> Exit | None:
        """How the job ended, or None if it is still running."""
        try:
            reply = self._replies.get(timeout=seconds)
        except queue.Empty:
            return None
        return Exit(reply["status"], reply["clean"]) if reply else Exit(None, reusable=False)

    @property
    def is_idle(self) -> bool:
        """False if the runner ended between two jobs."""
        return self._replies.empty()

    def kill(self) -> None:
        """End every process. Safe from any thread."""
        assert self._process.stdin
        with self._closing:
            self._process.stdin.close()
            try:
                self._process.wait(60 if sys.platform == "linux" else 2)
            except subprocess.TimeoutExpired:
                self._process.kill()
                self._process.wait()

    def close(self) -> None:
        self.kill()
        self.folder.remove()

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                if line.startswith((b'{"namespaces"', b'{"ready"', b'{"status"')):  # a wrapper may print too
                    self._replies.put(json.loads(line))
        self._replies.put(None)


def _existing(name: str) -> Path:
    path = Path(name).expanduser().absolute()
    if not path.exists():
        raise UsageError(f"`read` under [sandbox] names {name}, which does not exist. Correct or remove it.")
    return path


def _runner_command(environment: Environment, folder: Folder, means: Means) -> list[str]:
    settings = {"folder": str(folder.path), "plugins": dict(environment.plugins), "fork": means.fork}
    path = [str(each) for each in (folder.boot, environment.lent) if each]
    start = f"import sys; sys.path[:1] = {path!r}; from {layout.PACKAGE}.server import main; main()"
    return [str(environment.python), "-c", start, json.dumps(settings)]


def warden_command(policy: Policy) -> list[str]:
    """`jail` is imported as a package of its own, which spares importing ORBIT."""
    path = [*(str(Path(entry).absolute()) for entry in sys.path), str(Path(__file__).parent)]
    start = f"import sys; sys.path += {path!r}; from jail.warden import main; main()"
    return [sys.executable, "-I", "-S", "-c", start, json.dumps(policy._asdict())]


def _variables(environment: Environment, settings: SandboxSettings, folder: Folder) -> dict[str, str]:
    return {
        "PATH": os.pathsep.join([str(environment.python.parent), "/usr/local/bin", os.defpath]),
        **dict.fromkeys(("HOME", "USERPROFILE"), str(folder.box / layout.HOME)),
        **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(folder.box / layout.TMP)),
        "LANG": "C.UTF-8",
        "PYTHONUTF8": "1",
        "PYTHONHASHSEED": "0",
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        **{name: os.environ[name] for name in (*_INHERITED, *settings.env) if name in os.environ},
    }
