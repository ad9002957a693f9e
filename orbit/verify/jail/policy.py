"""What a confined command may do."""

from typing import NamedTuple

DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
SHARED_MEMORY = "/dev/shm"
PORTS_ABI = 4
"""From this version, Landlock can limit TCP by port, though not by host."""


class Policy(NamedTuple):
    command: list[str]
    folder: str
    """Removed when ORBIT is gone."""
    writable: str
    readable: list[str]
    confine: bool
    """False leaves only the clearing up."""
    namespaces: bool
    landlock_abi: int
    """The newest version of Landlock to use."""
    ports: list[int]
    """The loopback services that it may reach by TCP."""
