"""The code that stands in an open hole. It runs in the project's interpreter, without ORBIT."""

import ast
import json
from pathlib import PurePosixPath

from orbit.languages.base import HITS_FILE, HOLE_ERROR, HoleId
from orbit.languages.python.names import last_name
from orbit.languages.python.skeleton import Skeleton, Slot
from orbit.languages.python.source import Function

REACH = "_orbit_hole"

# The defaults are bound at import, before a test can patch `os` or leave the working directory.
_PRELUDE = """\
def {reach}():
    import os
    from builtins import BaseException, OSError
    hits = os.path.normpath(os.path.join(os.path.abspath(__file__), {up!r}, {hits!r}))
    class {error}(BaseException):
        __qualname__ = {error!r}
    def reach(line, open=os.open, write=os.write, close=os.close):
        try:
            handle = open(hits, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
            write(handle, line.encode() + b"\\n")
            close(handle)
        except OSError:
            pass
        raise {error}(line)
    return reach
{reach} = {reach}()
"""

_ON_DEMAND = """\
def __getattr__(name):
    import os
    stems = [os.path.join(folder, name) for folder in globals().get("__path__", ())]
    submodule = any(os.path.isdir(stem) or os.path.isfile(stem + ".py") for stem in stems)
    if submodule or (name.startswith("__") and name.endswith("__") and name not in {asked!r}):
        raise AttributeError(name)
    {call}
if __name__ == "__main__":
    {call}
"""

_GENERATOR_DECORATORS = frozenset({"contextmanager", "asynccontextmanager"})


def prelude(path: str) -> str:
    up = "/".join([".."] * len(PurePosixPath(path).parts))
    return _PRELUDE.format(reach=REACH, up=up, hits=HITS_FILE, error=HOLE_ERROR)


def reach(hole: HoleId) -> str:
    """Return the call that reports a hole as reached, and raises."""
    return f"{REACH}({json.dumps([hole.path, hole.name, hole.ordinal])!r})"


def placeholder(skeleton: Skeleton, slot: Slot) -> str:
    source = skeleton.source
    call = reach(slot.id)
    if slot.defined:
        node = slot.defined.node
        lines = [call, "yield"] if isinstance(node, Function) and _is_generator(node) else [call]
        return skeleton.head(node) + "".join(f"{source.body_indent(node)}{line}\n" for line in lines)
    if slot.hole.kind == "variable":
        return f"{source.segment(slot.node)} = {call}\n"
    if skeleton.is_blank:
        return _ON_DEMAND.format(call=call, asked=("__all__", "__version__", *skeleton.owed))
    return call + "\n"


def _is_generator(node: Function) -> bool:
    if _GENERATOR_DECORATORS.intersection(map(last_name, node.decorator_list)):
        return True
    returns = (
        ast.unparse(node.returns).strip("'").partition("[")[0].rpartition(".")[2] if node.returns else ""
    )
    if isinstance(node, ast.AsyncFunctionDef):
        return returns in ("AsyncGenerator", "AsyncIterator", "AsyncIterable")
    # A function that returns an `Iterator` may do its work when called, which a `yield` would hide.
    return returns == "Generator"
