"""What a confined command may do."""

from typing import NamedTuple

DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
SHARED_MEMORY = "/dev/shm"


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
