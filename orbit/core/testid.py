"""The id of a test, and its parts."""

import re
from typing import Self

_IMPORT = "import"
_DOCTEST = "doctest:"


class TestId(str):
    """Names a test, or a selection of tests, as pytest does: `tests/test_a.py::Group::test_b[1-2]`.

    A test that a command reported is `COMMAND::NAME`. ORBIT's own checks of a module are `PATH::import` and
    `PATH::doctest:NAME`. It is a string, because that is how it is stored, printed and given to pytest.
    """

    __slots__ = ()
    __test__ = False

    @classmethod
    def of(cls, source: str, *names: str) -> Self:
        return cls("::".join([source, *filter(None, names)]))

    @classmethod
    def of_import(cls, path: str) -> Self:
        return cls.of(path, _IMPORT)

    @classmethod
    def of_doctest(cls, path: str, name: str) -> Self:
        return cls.of(path, _DOCTEST + name)

    @property
    def source(self) -> str:
        """The file, folder or command that the test is in."""
        return self.partition("::")[0]

    @property
    def name(self) -> str:
        """All that follows the source; empty for a whole file, folder or command."""
        return self.partition("::")[2]

    @property
    def parts(self) -> tuple[str, ...]:
        """The groups that hold the test and then its function, without parameters."""
        return tuple(filter(None, re.split(r" > |::", self.name.partition("[")[0])))

    @property
    def function(self) -> str:
        """The test's own name, without groups and parameters."""
        return "".join(self.parts[-1:])

    @property
    def family(self) -> "TestId":
        """The id that all cases of a parametrised test share."""
        return TestId.of(self.source, self.name.partition("[")[0])

    @property
    def is_import(self) -> bool:
        return self.name == _IMPORT and self.source.endswith(".py")
