"""`orbit fix`: from a failing test or a report to a checked change, with no spec."""

import json
import re
import subprocess

import pytest

import orbit
from orbit.controller.build import Workers
from tests.support.project import ORBIT
from tests.support.server import MODEL, in_turn

MONEY = "def cents(text):\n    return int(float(text) * 100)\n\n\ndef show(n):\n    return f'{n / 100:.2f}'\n"
FIXED = "def cents(text):\n    return round(float(text) * 100)"
CART = "from shop.money import cents\n\n\ndef total(prices):\n    return sum(map(cents, prices))\n"
PASSING = "from shop.cart import total\n\n\ndef test_none():\n    assert total([]) == 0\n"
FAILING = f"{PASSING}\n\ndef test_total():\n    assert total(['0.29']) == 29\n"
REPORT = "cents('0.29') gives 28"
REPRODUCTION = "from shop.money import cents\n\ndef test_cents():\n    assert cents('0.29') == 29"
NEW_TEST = "tests/test_cents_0_29_gives.py"


@pytest.fixture
def shop(project):
    for path, text in {
        "__init__": "",
        "money": MONEY,
        "cart": CART,
        "other": "def far():\n    return 1\n",
    }.items():
        project.write(f"shop/{path}.py", text)
    project.write("tests/test_cart.py", FAILING)
    project.out = project.folder
    project.replies = {"shop/money.py": FIXED, "shop/cart.py": "# NEED cents"}
    return project


def flags(project):
    return ["--base-url", project.server.url, "--model", MODEL]


def fix(project, *arguments):
    return project.orbit("fix", *arguments, *flags(project))


def contents(project):
    return {path: path.read_bytes() for path in project.folder.rglob("*") if path.is_file()}


def test_it_makes_the_failing_tests_pass_and_says_how_to_undo_that(shop):
    fixed = fix(shop)
    assert fixed.code == 0 and shop.read("shop/money.py") == MONEY.replace("int(", "round(")
    for part in (
        "+    return round(",
        "Proof: tests/test_cart.py::test_total",
        "Local: ",
        "Undo: orbit rollback",
    ):
        assert part in fixed.stdout
    assert fixed.stderr.count("running `pytest`") == 2 and "shop/cart.py" not in fixed.stdout
    assert json.loads(shop.read(".orbit/fix.json"))["files"][0]["tests"] == ["tests/test_cart.py::test_total"]
    assert {path.name for path in shop.folder.iterdir()} == {".orbit", "shop", "tests"}
    assert (
        shop.orbit("status").code == shop.orbit("report").code == shop.orbit("log", "shop/money.py").code == 0
    )
    again = fix(shop)
    assert again.code == 2 and "nothing to fix" in again.stderr
    assert shop.orbit("rollback").code == 0 and shop.read("shop/money.py") == MONEY


def test_a_failed_fix_changes_nothing_and_can_be_resumed(shop):
    shop.replies["shop/money.py"] = "def cents(text):\n    return 0"
    assert fix(shop, "--max-attempts", "1").code == 1 and shop.read("shop/money.py") == MONEY
    shop.replies["shop/money.py"] = FIXED
    assert shop.orbit("resume").code == 0 and "round(" in shop.read("shop/money.py")


@pytest.mark.parametrize("saved", [MONEY, MONEY.replace("\n", "\r\n"), FIXED.replace("round", "int")])
def test_diff_prints_a_patch_that_git_applies_and_writes_nothing(shop, saved):
    (shop.folder / "shop/money.py").write_bytes(saved.encode())
    before = contents(shop)
    patch = subprocess.run(
        [*ORBIT, "fix", "--diff", *flags(shop)], cwd=shop.folder, capture_output=True, check=True
    )
    assert contents(shop) == before
    subprocess.run(["git", "apply"], cwd=shop.folder, input=patch.stdout, check=True)
    assert (shop.folder / "shop/money.py").read_bytes() == saved.replace("int(", "round(").encode()


def test_file_narrows_where_it_may_write(shop):
    shop.replies["shop/cart.py"] = [
        "# NEED cents",
        "def total(prices):\n    return sum(round(float(x) * 100) for x in prices)",
    ]
    fixed = fix(shop, "--file", "./shop/cart.py", "--json")
    assert fixed.states == {"shop/cart.py": "built"} and shop.read("shop/money.py") == MONEY
    assert (
        fixed.json["proofs"] == ["tests/test_cart.py::test_total"]
        and "+++ b/shop/cart.py" in fixed.json["diff"]
    )


def test_a_command_is_the_proof(shop):
    shop.write("tests/test_cart.py", PASSING)
    shop.write(
        "lint.py",
        "import sys\nif 'int(' in open('shop/money.py').read():\n    sys.exit('shop/money.py:2: no int')",
    )
    fixed = fix(shop, "--check", "python lint.py", "--file", "shop", "--json")
    assert (
        fixed.code == 0
        and fixed.asked == [("shop/money.py", "cents")]
        and "no int" in fixed.requests[0].prompt
    )


def test_a_report_is_first_made_a_test_that_fails_on_the_old_code(shop):
    shop.write("tests/test_cart.py", f"{PASSING}\n\ndef test_unrelated():\n    assert False\n")
    (shop.folder / "report.txt").write_bytes(b"\xef\xbb\xbf" + REPORT.encode() + b"\r\n")
    shop.replies[NEW_TEST] = [REPRODUCTION.replace("== 29", "== 28"), REPRODUCTION]
    fixed = fix(shop, "--issue", "report.txt", "--json")
    assert (
        fixed.states == {"shop/money.py": "built", NEW_TEST: "built"}
        and fixed.task(NEW_TEST)["model_written"]
    )
    assert [seen.task for seen in fixed.requests] == [NEW_TEST, NEW_TEST, "shop/money.py"]
    assert "int(float(text) * 100)" in fixed.requests[0].prompt and "It must fail" in fixed.requests[1].prompt


def test_a_test_that_fails_for_another_reason_than_the_report_gives_is_refused(shop):
    shop.write("tests/test_cart.py", PASSING)
    wrong, right = (
        f"from shop.money import cents\ndef test_it():\n    assert cents({x}) == 0" for x in ("None", "''")
    )
    shop.replies["tests/test_cents_raises_valueerror.py"] = [wrong, right]
    shop.replies["shop/money.py"] = "def cents(text):\n    return int(float(text or 0) * 100)"
    fixed = fix(shop, "cents('') raises ValueError")
    assert fixed.code == 0 and "not as the report says" in fixed.requests[1].prompt


def test_with_no_test_to_be_had_the_change_is_unverified_and_says_why(shop):
    shop.write("tests/test_cart.py", PASSING)
    shop.replies[NEW_TEST] = REPRODUCTION.replace("== 29", "== 28")
    fixed = fix(shop, REPORT, "--json")
    assert fixed.states == {"shop/money.py": "unverified"} and "round(" in shop.read("shop/money.py")
    assert "No test proves this change" in fixed.json["notes"][0] and not (shop.folder / NEW_TEST).exists()


@pytest.mark.parametrize(
    ("arguments", "removed", "message"),
    [
        ([], [], "nothing to fix"),
        (["make it better"], [], "Nothing in that text tells where"),
        ([], ["tests/test_cart.py"], "No tests were found"),
        ([], ["tests/test_cart.py", "shop/*.py"], "no source file"),
        (["--test", "tests/test_cart.py::test_nothing"], [], "names no test"),
        (["--test", "tests/test_cart.py"], [], "What you named passes"),
        (["--file", "../elsewhere.py"], [], "inside the project"),
        (["--check", "a | b"], [], "no shell"),
        (["--issue", "absent.md"], [], "cannot read absent.md"),
        (["x" * 30_000], [], "at most 20,000"),
    ],
)
def test_what_cannot_be_fixed_gets_a_clear_message_and_changes_nothing(shop, arguments, removed, message):
    shop.write("tests/test_cart.py", PASSING)
    for path in (path for pattern in removed for path in shop.folder.glob(pattern)):
        path.unlink()
    before = contents(shop)
    refused = fix(shop, *arguments)
    assert (refused.code, refused.requests, contents(shop)) == (2, [], before) and message in refused.stderr


def test_the_api_fixes_the_folder_that_it_is_given(shop):
    result = orbit.fix(
        tests=["tests/test_cart.py"], folder=shop.folder, base_url=shop.server.url, model=MODEL
    )
    assert result.ok and "+    return round(" in result.diff and "round(" in shop.read("shop/money.py")


def test_failures_lists_those_of_a_fix(shop):
    shop.replies["shop/money.py"] = [FIXED.replace("100", "10"), FIXED]
    assert fix(shop, "--file", "shop/money.py").code == 0
    assert "shop/money.py" in {record["task"] for record in shop.orbit("failures", "--json").json["records"]}


@pytest.mark.parametrize(("silent", "code"), [(2, 0), (3, 1)])
def test_a_model_that_names_no_place_is_told_so_and_asked_again(shop, silent, code):
    shop.write(
        "tests/test_cart.py", "import shop.other\n\n\ndef test_it():\n    assert len(dir(shop.other)) > 9\n"
    )
    replies = [*[""] * silent, "NEED shop/other.py::near", "```\ndef near():\n    return 0\n```"]
    shop.server.answer = in_turn(*replies)
    fixed = fix(shop)
    assert fixed.code == code and [seen.level for seen in fixed.requests[:3]] == ["locate"] * 3
    assert ["named no definition" in seen.prompt for seen in fixed.requests[:2]] == [False, True]


TAX = "def tax(n):\n    return n // 5"


@pytest.mark.parametrize(
    ("module", "first"),
    [("shop.tax", ""), ("shop.money", "from shop.tax import tax\n")],
    ids=["the test imports it", "the reply imports it"],
)
def test_a_new_file_joins_when_the_model_names_it(shop, module, first):
    shop.write(
        "tests/test_cart.py", f"def test_it():\n    from {module} import tax\n    assert tax(10) == 2\n"
    )
    asking = f"```\n{first}# NEED shop/tax.py::tax\n```"
    shop.server.answer = lambda seen: f"```\n{TAX}\n```" if seen.task == "shop/tax.py" else asking
    fixed = fix(shop, "--json", "--max-attempts=3")
    assert fixed.code == 0 and shop.read("shop/tax.py") == f"{TAX}\n" and len(fixed.requests) <= 3
    assert "tax(10) == 2" in next(x.prompt for x in fixed.requests if x.task == "shop/tax.py")
    assert shop.orbit("rollback").code == 0 and not (shop.folder / "shop/tax.py").exists()


def test_a_file_that_nothing_uses_or_that_is_not_beside_the_source_is_not_made(shop):
    paths = "shop/unused.py", "../cents.py", "new/cents.py", "tests/cents.py"
    shop.replies["shop/money.py"] = [
        "def cents(text):\n    return 0\n" + "".join(f"# NEED {x}::f\n" for x in paths),
        FIXED,
    ]
    fixed = fix(shop, "--json")
    assert fixed.states == {"shop/money.py": "built"} and {x.task for x in fixed.requests}.isdisjoint(paths)


def test_the_report_decides_between_functions_that_ran_alike_and_the_close_ones_are_shown_whole(shop):
    filler = "".join(f"    n += {n} - {n}\n" for n in range(60))
    steps = "rounding", "discount", "shipping", "wrapping", "insurance", "customs"
    for name in steps:
        shop.write(f"shop/{name}.py", f"def apply(n):\n{filler}    return n  # after {name}\n")
    shop.write("shop/__init__.py", f"from shop import {', '.join(steps)}\n\nSTEPS = {', '.join(steps)}\n")
    test = "from shop import STEPS\n\n\ndef test_it():\n    assert sum(x.apply(1) for x in STEPS) == 5\n"
    shop.write("tests/test_cart.py", test)
    shop.server.answer = in_turn("")
    first = fix(
        shop, "The wrapping or the shipping is wrong", "--test=tests/test_cart.py", "--max-attempts=1"
    ).requests[0]
    assert first.task in ("shop/shipping.py", "shop/wrapping.py")
    assert all(f"# after {name}" in first.prompt for name in steps) and "def far" not in first.prompt


def test_a_slow_suite_runs_only_before_and_after_the_change_and_shows_its_progress(shop, monkeypatch):
    monkeypatch.setattr("orbit.controller.state.SLOW_SUITE_S", 0)
    monkeypatch.setattr("orbit.verify.runs.PROGRESS_S", 0.1)
    shop.write(
        "shop/money.py",
        MONEY.replace("    return int", "    if not text:\n        raise KeyError\n    return int"),
    )
    more = "def test_one():\n    assert total(['1']) == 100\n\n\n"
    more += "def test_more():\n    assert total(['0.57']) == 57\n"
    shop.write("tests/test_cart.py", f"{FAILING}\n\n{more}")
    shop.write("tests/test_slow.py", "import time\n\n\ndef test_slow():\n    time.sleep(0.3)\n")
    breaks, half = (
        f"def cents(text):\n    return int(float(text) * 100{x})" for x in (" + 1", " + (text == '0.29')")
    )
    shop.replies["shop/money.py"] = [breaks, half, FIXED]
    events = []
    result = orbit.fix(folder=shop.folder, base_url=shop.server.url, model=MODEL, on_event=events.append)
    said = [getattr(event, "text", "") for event in events]
    assert result.ok and "round(" in result.diff and said.count("running `pytest`") == 2
    assert any(re.search(r"s: (\d+) of \1 tests", text) for text in said)  # the slow test is the last


@pytest.mark.parametrize(("text", "status"), [("1.999", "failed"), ("1.99", "built")])
def test_a_test_that_is_stopped_only_outside_the_suite_still_gates(shop, text, status):
    shop.write("tests/test_a.py", "import os\n\n\ndef test_set_up():\n    os.environ['SHOP'] = 'open'\n")
    test = f"def test_cents():\n    os.getenv('SHOP') or os._exit(1)\n    assert cents('{text}') == 199\n"
    shop.write("tests/test_money.py", f"import os\n\nfrom shop.money import cents\n\n\n{test}")
    fixed = fix(shop, "--max-attempts=1", "--file=shop/money.py", "--json")
    assert json.loads(fixed.stdout)["status"] == status and "failed before" not in fixed.stderr
    assert fixed.code or fixed.stderr.count("running `pytest`") == 2


def test_a_slow_file_of_passing_tests_is_left_to_the_suite(shop, monkeypatch):
    monkeypatch.setattr("orbit.controller.baseline.NEIGHBOUR_S", 0.5)
    shop.write("tests/test_money.py", "import time\n\n\ndef test_slow():\n    time.sleep(0.6)\n")
    selectors, test = [], Workers.test

    def noting(workers, project, checks):
        selectors.extend(getattr(check, "selector", "") for check in checks)
        return test(workers, project, checks)

    monkeypatch.setattr(Workers, "test", noting)
    assert orbit.fix(folder=shop.folder, base_url=shop.server.url, model=MODEL).ok
    assert "tests/test_cart.py" in selectors and "tests/test_money.py" not in selectors


@pytest.mark.slow
def test_a_suite_may_take_any_time_to_find_its_tests(shop):
    shop.write("slow.toml", "[sandbox]\ncommand_timeout_s = 6")
    for number in range(8):
        shop.write(f"tests/test_{number}.py", "import time\n\ntime.sleep(1)\n\n\ndef test_it():\n    pass\n")
    assert fix(shop, "--config=slow.toml").code == 0


@pytest.mark.parametrize(("last", "code"), [("done.set()", 0), ("pass", 1)])
def test_a_suite_that_a_failing_test_keeps_from_exiting_must_exit_after_the_change(shop, last, code):
    shop.write("orbit.toml", "[sandbox]\ncommand_timeout_s = 8\n")
    waits = "import threading\n    threading.Thread(target=(done := threading.Event()).wait).start()"
    shop.write("tests/test_cart.py", FAILING.replace("total():", f"total():\n    {waits}") + f"    {last}\n")
    fixed = fix(shop, "--max-attempts=1", "--file=shop/money.py", "--yes")
    assert fixed.code == code and "will have to pass after the change" in fixed.stderr


@pytest.mark.slow
def test_an_endless_loop_is_waited_for_once_however_many_tests_meet_it(shop):
    shop.write("slow.toml", "[sandbox]\ntimeout_s = 2\ncommand_timeout_s = 6")
    shop.write(
        "shop/money.py", MONEY.replace("    return int", "    while text:\n        pass\n    return int")
    )
    cases = (
        "@pytest.mark.parametrize('n', range(12))\ndef test_sum(n):\n    assert total([str(n)]) == 100 * n"
    )
    shop.write("tests/test_cart.py", f"import pytest\n{PASSING}\n\n{cases}\n")
    fixed = fix(shop, "--config", "slow.toml")
    assert fixed.code == 0 and shop.read("shop/money.py") == MONEY.replace("int(", "round("), fixed.stderr
    assert fixed.stderr.count("running `pytest`") == 3
    assert "while text" in fixed.requests[0].prompt


@pytest.mark.parametrize("folder", ["tests", "unit_tests", "python_testcases"])
def test_a_helper_in_a_folder_of_tests_is_not_changed(shop, folder):
    shop.write("tests/test_cart.py", PASSING)
    shop.write(f"{folder}/prices.py", "def expected():\n    return 29\n")
    failing = FAILING.replace("== 29", "== expected()")
    shop.write(f"{folder}/test_prices.py", f"from prices import expected\n{failing}")
    shop.replies[f"{folder}/prices.py"] = "def expected():\n    return 28"
    shop.replies["shop/money.py"] = shop.replies["shop/cart.py"] = "# NEED expected"
    assert fix(shop, "--max-attempts=1").code == 1 and "29" in shop.read(f"{folder}/prices.py")


def test_a_short_file_is_shown_whole_once_a_try_has_failed(shop):
    shop.write("shop/money.py", f"# Amounts go to the nearest cent.\n\n\n{MONEY}")
    shop.replies["shop/money.py"] = ["def cents(text):\n    return 0", FIXED]
    asked = fix(shop, "--file", "shop/money.py").requests
    assert ["nearest cent" in seen.prompt for seen in asked] == [False, True]
