"""The names that ORBIT and the runner agree on.

FOLDER/boot/_orbit_runner   this package, read-only
FOLDER/box                  all that tests may write to; emptied before each job
FOLDER/box/work             the workspace
"""

PACKAGE = "_orbit_runner"
BOOT = "boot"
BOX = "box"

WORK = "work"
HOME = "home"
TMP = "tmp"
JOB = "job.json"
OUTPUT = "output"
STACK = "stack"

INI = ".orbit-pytest.ini"

RUN = b"r"
STOP = b"s"


def covers(outer: str, inner: str) -> bool:
    """Whether the folder, file or node id `outer` is `inner` or holds it."""
    return outer in (".", inner) or inner.startswith((outer + "/", outer + "::", outer + "["))
