"""In a new project, what one file's failure means for the others."""

import pytest

STORE = """
import sqlite3
from pathlib import Path

def void():
    db = sqlite3.connect(":memory:")
    db.executescript(Path(__file__).with_name("schema.sql").read_text())
    return db.execute("INSERT INTO bills VALUES ('void')").rowcount
"""
SCHEMA = "CREATE TABLE bills (status TEXT CHECK (status IN ('open')));"


@pytest.mark.parametrize(
    "need", ["# NEED schema.sql", f"# NEED demo/schema.sql\n{STORE}"], ids=["alone", "code"]
)
def test_need_opens_a_data_file_with_its_present_text(project, need):
    project.add("demo/schema.sql", None, [SCHEMA, SCHEMA.replace("'open'", "'open', 'void'")])
    test = "from demo.store import void\ndef test_void():\n    assert void() == 1"
    project.add("demo/store.py", "def void(): ...", [STORE, need], test, depends_on=["demo/schema.sql"])
    built = project.build()
    assert built.code == 0 and "'void'" in project.read("demo/schema.sql")
    *_, failing, opened = built.requests
    assert len(built.requests) == 4 and "NEED path`" in failing.prompt
    assert f"```sql\n{SCHEMA}" in opened.prompt and "CHECK constraint failed" in opened.prompt
    assert "This attempt" not in opened.prompt


def test_need_shows_a_function_and_opens_it_if_that_is_not_enough(project):
    test = "from rates import rate\ndef test_rate():\n    assert rate('a') == 1"
    rates = ["def rate(kind):\n    return len(kind)", "def rate(kind):\n    return len(kind[:1])"]
    project.add("rates.py", "def rate(kind): ...", rates, test)
    price = "from rates import rate\ndef price(kind):\n    return 2 * rate(kind)"
    test = "from shop import price\ndef test_price():\n    assert price('abc') == 2"
    project.add(
        "shop.py", "def price(kind): ...", [price, "# NEED rate", price], test, depends_on=["rates.py"]
    )
    built = project.build()
    assert built.code == 0 and built.asked[2:] == [*[("shop.py", "price")] * 2, ("rates.py", "rate")]
    assert all("return len(kind)" in seen.prompt for seen in built.requests[3:])


def test_no_file_is_built_while_a_failed_one_keeps_the_suite_from_running(project):
    for name, value in (("good", 1), ("bad", 2)):
        test = f"from {name} import f\ndef test_f():\n    assert f() == 1"
        project.add(f"{name}.py", "def f(): ...", f"def f():\n    return {value}", test)
    built = project.build("--max-attempts", "1")
    assert built.states == {"good.py": "unverified", "bad.py": "failed"}
    assert "suite" in built.task("good.py")["note"] and "return 1" in project.read("good.py")
    project.replies["bad.py"] = "def f():\n    return 1"
    again = project.build()
    assert set(again.states.values()) == {"built"} and again.asked == [("bad.py", "f")]
