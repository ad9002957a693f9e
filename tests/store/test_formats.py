"""State that an earlier ORBIT stored opens whole."""

import sqlite3
from contextlib import closing
from pathlib import Path

from tests.support.shop import stock

FORMAT_1 = Path(__file__).with_name("state-format-1.sql")
"""A dump of the shop's build, with one attempt a file and a wrong `halve`."""


def test_a_build_stored_in_format_1_is_read_as_it_is_and_then_resumed(project):
    state = project.out / ".orbit/state.db"
    state.parent.mkdir(parents=True)
    with closing(sqlite3.connect(state)) as db:
        db.executescript(FORMAT_1.read_text())
    stored = state.read_bytes()
    status = project.orbit("status", "out", "--json")
    assert status.states == {"shop/price.py": "failed", "shop/cart.py": "blocked", "shop/label.py": "built"}
    assert state.read_bytes() == stored

    outcome = stock(project).build()
    assert (outcome.code, outcome.asked) == (0, [("shop/price.py", "halve"), ("shop/cart.py", "total")])
