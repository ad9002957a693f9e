import json
import subprocess
import threading

import pytest

from tests.support.server import Fail, Say
from tests.support.shop import DOUBLE, HALVE, TOTAL, WRONG_HALVE, stock


def test_builds_in_order_and_shows_stubs_but_no_bodies(project):
    stock(project).spec |= {"conventions": ["Amounts are whole cents."], "given": ["data"]}
    project.write("data/rates.csv", "tea,3\n")
    built = project.build()

    assert built.code == 0
    assert built.asked == [
        ("shop/price.py", "double", "halve"),
        ("shop/label.py", "label"),
        ("shop/cart.py", "total"),
    ]
    assert all("Amounts are whole cents." in seen.prompt and seen.level == "L0" for seen in built.requests)
    cart, label = built.requests[2].prompt, built.requests[1].prompt
    assert "def double(cents: int) -> int" in cart
    assert "cents * 2" not in cart
    assert "double" not in label
    assert built.json["status"] == "built"
    assert built.json["model"] == "scripted"
    assert built.task("shop/price.py") == {
        "path": "shop/price.py",
        "state": "built",
        "attempts": 1,
        "level": "L0",
    }
    assert built.json["usage"]["local"]["requests"] == 3
    assert built.json["usage"]["local"]["prompt_tokens"] > 0
    assert 'def double(cents: int) -> int:\n    """Twice the amount.' in project.read("shop/price.py")
    assert project.read("data/rates.csv") == "tea,3\n"
    assert (project.out / "tests/test_shop_cart.py").exists()


def test_asks_again_only_for_the_function_that_fails(project):
    other_double = "def double(cents):\n    return cents + cents\n"
    built = stock(project, price=[DOUBLE + WRONG_HALVE, other_double + HALVE]).build()

    retry = built.requests[1]
    assert (retry.task, retry.functions, retry.level) == ("shop/price.py", ["halve"], "L1.0")
    assert "cents // 3" in retry.prompt
    assert "halve(8)" in retry.prompt.partition("failed:")[2]
    assert "cents * 2" in project.read("shop/price.py")
    assert built.task("shop/price.py")["attempts"] == 2


@pytest.mark.slow
def test_a_failed_file_blocks_its_dependents_only(project):
    subprocess.run(["git", "init", "-q"], cwd=project.folder, check=True)
    built = stock(project, price=DOUBLE + WRONG_HALVE).build("--max-attempts", "3")

    assert built.code == 1
    assert built.states == {
        "shop/price.py": "failed",
        "shop/cart.py": "blocked",
        "shop/label.py": "unverified",
    }
    assert [seen.task for seen in built.requests] == ["shop/price.py"] * 3 + ["shop/label.py"]
    assert [path.name for path in (project.out / "shop").iterdir()] == ["label.py"]
    failed = built.task("shop/price.py")
    assert failed["failing_tests"] == ["shop/price.py::doctest:halve"]
    assert "cents // 3" in (project.folder / failed["best_attempt"]).read_text()
    records = [
        json.loads(line) for line in (project.folder / "failure_db/failure_db.jsonl").read_text().splitlines()
    ]
    assert [record["level"] for record in records if record["signature"]] == ["L0", "L1.0", "L1.0"]
    assert all(record.keys() >= {"version", "task", "signature", "outcome"} for record in records)
    untracked = subprocess.check_output(["git", "status", "--short", "-uall"], cwd=project.folder, text=True)
    assert "failure_db" not in untracked
    assert ".orbit" not in untracked
    assert project.read(".orbit/logs/shop/price.py.log").count("tests: ") == 1  # the same code is tested once

    project.replies["shop/price.py"] = HALVE
    resumed = project.build()
    assert resumed.code == 0
    assert resumed.asked == [("shop/price.py", "halve"), ("shop/cart.py", "total")]


@pytest.mark.slow
def test_keep_going_writes_dependents_against_the_stub(project):
    built = stock(project, price="def double(cents):\n    return 0\n" + HALVE).build(
        "--max-attempts=1", "--keep-going"
    )
    assert built.code == 1
    assert built.states == {
        "shop/price.py": "failed",
        "shop/cart.py": "unverified",
        "shop/label.py": "unverified",
    }
    assert "double(price)" in project.read("shop/cart.py")


@pytest.mark.slow
def test_the_validator_refuses_code_before_any_test_runs(project):
    bad = [
        "def total(prices):\n    return conjure(prices)\n",
        "def total(prices):\n    # rest unchanged\n    ...\n",
    ]
    built = stock(project, cart=[*bad, TOTAL]).build()
    assert built.code == 0
    assert "conjure" in built.requests[3].prompt.partition("failed:")[2]
    assert project.read(".orbit/logs/shop/cart.py.log").count("tests: ") == 1


@pytest.mark.parametrize(
    "test",
    [
        "import pytest\n\ndef test_nothing():\n    pytest.skip()\n",
        "import one\n",
        "import os\nos._exit(0)\n",
    ],
    ids=["all skipped", "nothing collected", "exit at import"],
)
def test_tests_that_prove_nothing_fail_without_burning_attempts(project, test):
    project.add("one.py", "def one() -> int: ...", "def one():\n    return 1", test)
    built = project.build()
    assert (built.code, built.states, len(built.requests)) == (1, {"one.py": "failed"}, 1)
    assert not (project.out / "one.py").exists()


@pytest.mark.slow
def test_code_that_no_test_ran_is_unverified(project):
    test = "import one\n\ndef test_name():\n    assert one.one.__name__ == 'one'\n"
    project.add("one.py", "def one() -> int: ...", "def one():\n    return 1", test)
    built = project.build()
    assert (built.code, built.states) == (0, {"one.py": "unverified"})
    strict = project.build("--strict")
    assert (strict.code, strict.json["status"], strict.requests) == (1, "failed", [])


@pytest.mark.slow
def test_a_holdout_failure_fails_the_build_and_never_reaches_the_model(project):
    stock(project).spec |= {"tests": ["tests"], "holdout_tests": ["tests/test_secret.py"]}
    project.write(
        "tests/test_secret.py", "from shop.price import halve\n\ndef test_odd():\n    assert halve(7) == 3.5"
    )
    built = project.build()
    assert (built.code, len(built.requests)) == (1, 3)
    assert built.json["failing_tests"] == ["tests/test_secret.py::test_odd"]
    assert "3.5" not in (project.folder / "failure_db/failure_db.jsonl").read_text().replace("23.5", "")
    assert project.build().code == 1


@pytest.mark.slow
def test_deselect_pytest_options_and_doctests_off(project):
    interface = 'def one() -> int:\n    """\n    >>> one()\n    2\n    """\n'
    test = """
        from one import one

        def check_one(): assert one() == 1
        def check_two(): assert one() == 2
    """
    project.add("one.py", interface, "def one():\n    return 1", test, doctests=False)
    project.spec |= {
        "pytest_options": {"python_functions": "check_*"},
        "deselect": "tests/test_one.py::check_two",
    }
    assert project.build().states == {"one.py": "built"}


@pytest.mark.slow
def test_only_builds_one_file_and_what_it_needs(project):
    built = stock(project).build("--only", "shop/cart.py")
    assert built.code == 0
    assert built.states == {"shop/price.py": "built", "shop/cart.py": "built", "shop/label.py": "pending"}
    assert project.build().asked == [("shop/label.py", "label")]


@pytest.mark.slow
def test_jobs_asks_for_independent_files_together(project):
    both = threading.Barrier(2, timeout=30)

    def answer(seen):
        if seen.task != "shop/cart.py":
            both.wait()
        return project.answer(seen)

    stock(project).server.answer = answer
    assert set(project.build("--jobs", "2").states.values()) == {"built"}


@pytest.mark.slow
def test_a_server_fault_is_not_an_attempt(project):
    built = stock(project, cart=[Fail(503, headers={"Retry-After": "0"}), TOTAL]).build("--max-attempts", "1")
    assert (built.code, built.task("shop/cart.py")["attempts"]) == (0, 1)


@pytest.mark.slow
def test_a_cut_off_reply_keeps_its_complete_functions(project):
    cut = Say(f"```python\n{DOUBLE}\ndef halve(cents):\n    return cents", finish="length")
    built = stock(project, price=[cut, HALVE]).build()
    assert built.code == 0
    assert built.asked[1] == ("shop/price.py", "halve")


@pytest.mark.slow
def test_mends_show_in_the_log(project):
    stock(project, price=DOUBLE + "def halve(cents):\n    return math.floor(cents / 2)\n").build()
    assert "import math" in project.read("shop/price.py")
    assert "mended:" in project.read(".orbit/logs/shop/price.py.log")


@pytest.mark.slow
def test_a_file_too_large_for_the_window_is_filled_in_batches(project):
    numbers = range(24)
    project.add(
        "many.py",
        "".join(f'def f{n}() -> int:\n    """\n    >>> f{n}()\n    {n}\n    """\n' for n in numbers),
    )
    project.server.answer = lambda seen: "".join(f"def {x}():\n    return {x[1:]}\n" for x in seen.functions)
    built = project.build("--context-window", "1024")
    assert built.states == {"many.py": "built"}
    assert [name for seen in built.requests for name in seen.functions] == [f"f{n}" for n in numbers]
    assert all(len(seen.prompt) / 4 + seen.body["max_tokens"] <= 1024 for seen in built.requests)


def test_a_window_too_small_names_the_flag(project):
    stock(project).spec["conventions"] = ["A long rule. " * 200]
    built = project.build("--context-window", "512")
    assert (built.code, built.requests) == (1, [])
    assert "--context-window" in built.task("shop/price.py")["error"]


def test_escape_codes_in_a_reply_stay_text(project):
    project.add(
        "one.py", 'def one():\n    """\n    >>> one()\n    """', "def one():\n    raise OSError('\\x1b[2J')"
    )
    built = project.build("--max-attempts", "1")
    assert "\\x1b[2J" in built.stderr
    assert "\x1b" not in built.stderr + built.stdout + project.read(".orbit/logs/one.py.log")
