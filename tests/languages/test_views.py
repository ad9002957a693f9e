import ast

import pytest

from orbit.languages.base import Detail
from tests.support.documents import ALONE, built, document, fills

INTERFACE = f'''
    """Accounts."""
    from dataclasses import dataclass

    RATE = 3
    WORDS = {["word"] * 60}

    @dataclass
    class Entry:
        cents: int = 0

    class Account:
        """Holds money."""

        def __init__(self, owner: str): ...

        def add(self, entry: Entry) -> int:
            """Book an entry."""
            ...

        def total(self) -> int:
            """The sum."""

    def given(x):
        """Already there."""
        secret = x * RATE
        return secret + secret + secret
'''
REPLY = """
    _audit = []
    def helper(entry): return entry.cents
    class Account:
        def __init__(self, owner):
            self.owner = owner
            self._entries = []
        def add(self, entry):
            self._entries.append(helper(entry))
            return self.count()
        def count(self): return len(_audit)
        def total(self): return sum(self._entries)
"""


def test_a_stub_has_signatures_and_attributes_but_no_bodies_or_helpers():
    subject = document(INTERFACE)
    stub = subject.stub(built(subject, REPLY), Detail.FULL, ())
    for shown in (
        "RATE = 3",
        "WORDS = ...",
        "cents: int = 0",
        "owner: str\n",
        "Book an entry.",
        "def given(x):",
    ):
        assert shown in stub
    for hidden in ("secret", "helper", "_entries", "def count", "_audit", "return"):
        assert hidden not in stub


def test_a_stub_shrinks_to_the_names_in_use():
    subject = document(INTERFACE)
    text = built(subject, REPLY)
    stubs = [subject.stub(text, detail, {"add"}) for detail in Detail if detail <= Detail.MINIMAL]
    full, in_use, bare, minimal = stubs
    assert len(full) > len(in_use) > len(bare) > len(minimal)
    assert ("given" in in_use, "Book an" in in_use, "Book an" in bare, "total" in minimal) == (0, 1, 0, 0)
    assert all("def add(self, entry: Entry) -> int:" in stub and "class Entry" in stub for stub in stubs)
    assert "def given" in subject.stub(text, Detail.IN_USE, {"unrelated"})


def test_a_stub_of_a_skeleton_shows_no_placeholder():
    subject = document("X: int\nclass A: ...\ndef f(): ...", ["main"])
    stub = subject.stub(subject.render({}).text, Detail.FULL, ())
    assert stub == "X: int = ...\nclass A: ...\ndef f(): ...\n# also defines: main\n"


def test_without_an_interface_the_stub_comes_from_the_accepted_code():
    reply = "class Row: size = 1\ndef tidy(): return 1\ndef _p(): return 2\ndef load() -> Row: return Row()"
    exported, free = document(None, ["load"]), document(None)
    assert exported.stub(built(exported, reply), Detail.FULL, ()) == (
        "class Row:\n    size = 1\ndef load() -> Row: ...\n"
    )
    stub = free.stub(built(free, reply), Detail.FULL, ())
    assert ("def tidy" in stub, "_p" in stub) == (True, False)


def test_a_first_view_is_the_interface():
    subject = document(INTERFACE)
    view = subject.view({}, [hole.id for hole in subject.holes], Detail.FULL)
    assert all(line.strip() in view for line in INTERFACE.splitlines() if "__init__" not in line)


@pytest.mark.parametrize("detail", Detail)
def test_a_view_of_one_method_shows_its_class_and_is_harmless_when_echoed(detail):
    subject = document(INTERFACE)
    total = subject.holes[-1].id
    view = subject.view(fills(subject, REPLY), [total], detail)
    for shown in (
        "self._entries = []",
        "def add(self, entry: Entry) -> int: ...  # already written",
        "The sum.",
    ):
        assert shown in view
    assert "helper" not in view
    echo = subject.harvest(view.replace('sum."""\n        ...', 'sum."""\n        return 0'), ALONE)
    assert ([fill.hole for fill in echo.fills], echo.problems) == ([total], ())


def test_one_method_of_a_very_long_file_fits_a_small_window():
    def functions(prefix, margin):
        lines = ("def {}{}(self, amount: int) -> int:", '    """Does a thing."""', "    ...", "")
        return "".join(f"{margin}{line.format(prefix, n)}\n" for n in range(250) for line in lines)

    subject = document(f"import os\n{functions('f', '')}class Big:\n{functions('m', '    ')}")
    views = [subject.view({}, [subject.holes[400].id], detail) for detail in Detail]
    assert [len(view) for view in views] == sorted(map(len, views), reverse=True)
    assert len(views[-1]) < 4000
    assert all(word in views[-1] for word in ("import os", "class Big:", "def m150(", "def m151("))
    ast.parse(views[-1])


def test_an_opening_is_ready_for_a_body():
    subject = document(INTERFACE + "    X: int\n")
    assert [subject.opening(hole.id) for hole in subject.holes if hole.id.name != "Account.total"] == [
        "class Account:\n    def __init__(self, owner: str):\n",
        'class Account:\n    def add(self, entry: Entry) -> int:\n        """Book an entry."""\n',
        "",
    ]


def test_a_test_is_shown_the_helpers_of_the_others_and_an_echo_of_them_is_harmless():
    subject = document("def test_a(): ...\ndef test_b(): ...", path="tests/test_x.py")
    written = fills(subject, "def start(n):\n    return n\ndef test_a():\n    assert start(1)")
    view = subject.view(written, [subject.holes[1].id], Detail.FULL)
    assert "def start(n): ...  # already written" in view
    reply = view.replace("test_b():\n    ...", "test_b():\n    assert start(2)")
    assert "return n" in subject.render(written | fills(subject, reply)).text
