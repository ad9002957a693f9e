"""Which contract a file gets."""

from collections.abc import Sequence

from orbit.contract.base import Contract
from orbit.contract.python.contract import PythonContract
from orbit.contract.text import TextContract


def contract_for(
    path: str, module: str, interface: str | None, exports: Sequence[str] = (), *, given: bool = False
) -> Contract:
    """The contract of one file. A `given` file has no holes, whatever its text looks like.

    Raises UsageError if the interface does not parse.
    """
    if path.endswith(".py"):
        return PythonContract(path, module, interface, exports, given=given)
    return TextContract(path, (interface or "") if given else interface, exports)
