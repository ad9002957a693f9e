"""The ladder and the memory work on the failure that there is, and on the function that has it."""

import json

import pytest

from orbit.knowledge.search import search
from tests.knowledge.kb_support import jsonl, load
from tests.support.climbing import Climb
from tests.support.project import fenced

CACHE = "def get(key):\n    return {'a': 1}.get(key, %s)"
RUNNER = "from cache import get\n\ndef run(keys): ..."
RUN = "def run(keys):\n    return [get(key) for key in keys]%s"


@pytest.fixture
def pair(project):
    """`runner.py` calls `cache.py`, whose own test passes. There is an advisor."""
    with Climb(project) as climb:
        climb.configure("advisor", tries='"L1.0" = 2')
        project.spec["files"], project.server.answer = [], project.answer
        project.add(
            "cache.py",
            "def get(key): ...",
            CACHE % 0,
            "from cache import get\ndef test_get():\n    assert get('a') == 1",
        )
        test = "from runner import run\ndef test_run():\n    assert run('ab') == [1, 0]"
        project.add("runner.py", RUNNER, RUN % "", test)
        yield climb


def test_nothing_is_bought_for_a_file_whose_own_tests_pass_and_no_dead_error_is_shown(pair):
    project = pair.project
    project.replies["cache.py"] = [
        "def get(key):\n    return missing_part.x if key else {}[key]",
        "def get(key):\n    return {}[key]",
        CACHE % 0,
    ]
    project.replies["runner.py"] = [RUN % f" + [{number}]" for number in range(40)]
    built = pair.build()
    tasks = [seen.task for seen in built.requests]
    later = built.requests[tasks.index("runner.py") :]
    assert built.states == {"cache.py": "unverified", "runner.py": "failed"}
    assert {seen.task for seen in pair.advisor.requests} == {"runner.py"}
    assert not any("KeyError" in seen.prompt for seen in (*later, *pair.advisor.requests))
    assert [seen.task for seen in later].index("cache.py") > 6 and sum(
        x.task == "cache.py" for x in later
    ) <= 2
    failed = project.orbit("failures", "--json", "--outcome", "failed").json["records"]
    assert {x["test"] for x in failed if x["task"] == "runner.py"} == {"tests/test_runner.py::test_run"}
    assert sum(x["task"] == "cache.py" for x in failed) == 2
    story = project.orbit("status", "out").stdout
    for part in (
        "Tried: L0 1 time, L1.0 2 times, L1.7 1 time",
        "The words are still text.",
        "Cost: ",
        "Most promising: ",
    ):
        assert part in story


def test_the_advisor_sees_the_test_and_the_callee_and_is_followed_there(pair):
    project = pair.project
    pair.advice["L1.7"] = "The default is `0`, not None.\nNEED cache.py::get"
    project.server.answer = lambda seen: fenced(
        RUN % ""
        if seen.task == "runner.py"
        else CACHE % (0 if "Hint: The default is `0`" in seen.prompt else None)
    )
    built = pair.build()
    [case] = pair.advisor.requests
    assert built.code == 0 and built.asked[-1] == ("cache.py", "get")
    assert "def test_run():" in case.prompt and ".get(key, None)" in case.prompt
    assert "the advisor said:" in project.orbit("log", "runner.py", "--out", "out").stdout


def test_an_advisor_who_blames_the_test_ends_the_spending(pair):
    pair.project.replies["runner.py"] = RUN % "[:1]"
    pair.advice["L1.7"] = "It expects too much.\nNEED tests/test_runner.py::test_run"
    built = pair.build()
    assert built.code == 1 and "test_run is wrong: It expects too much." in built.task("runner.py")["error"]
    assert len(pair.advisor.requests) == 1 and built.requests[-1].level == "L1.0"


def test_a_hint_lapses_with_its_failure_and_the_next_failure_starts_low(pair):
    project = pair.project
    project.add(
        "runner.py",
        RUNNER,
        test="from runner import run\ndef test_run():\n    assert run('a') == [1]\n    assert run('')",
    )
    pair.advice["L1.7"] = "Do not add to it."
    replies = {True: RUN % "", False: RUN % " + 1"}
    project.server.answer = lambda seen: fenced(
        replies["Hint:" in seen.prompt] if seen.task == "runner.py" else CACHE % 0
    )
    requests = [seen for seen in pair.build("--max-attempts", "7").requests if seen.task == "runner.py"]
    assert [seen.level for seen in requests] == ["L0", "L1.0", "L1.0", "L1.7", "L1.0", "L1.0", "L1.7"]
    assert ["Hint:" in seen.prompt for seen in requests[3:6]] == [True, False, False]
    assert "did not help" not in pair.advisor.requests[1].prompt


def with_mistake(project, name, interface, wrong, right, test):
    project.spec = {"name": name, "files": []}
    project.add(f"{name}.py", interface, [wrong, right], f"from {name} import *\ndef test_it():\n    {test}")
    return project.build().requests


def elapsed(project, name):
    code = "from datetime import timedelta\ndef f(secret_days):\n    return timedelta(secret_days).%s"
    return with_mistake(
        project,
        name,
        "from datetime import timedelta\ndef f(secret_days): ...",
        code % "seconds",
        code % "total_seconds()",
        "assert f(1) == 86400",
    )


def test_a_mistake_with_a_library_is_recalled_in_other_code_and_then_mentioned_at_once(project):
    elapsed(project, "first")
    code = "import datetime\ndef stale(age):\n    old = datetime.timedelta(age).%s > 9\n    return old"
    _, retry = with_mistake(
        project,
        "second",
        "def stale(age): ...",
        code % "seconds",
        code % "total_seconds()",
        "assert stale(1)",
    )
    assert "`return timedelta(x).seconds` was wrong" in retry.prompt and "secret" not in retry.prompt
    code = "import datetime\ndef g():\n    return datetime.date(2020, 1, 1).%s"
    _, retry = with_mistake(project, "third", "def g(): ...", code % "year", code % "day", "assert g() == 1")
    assert "was wrong" not in retry.prompt
    assert "was wrong" not in elapsed(project, "fourth")[0].prompt
    assert ".total_seconds()` was right" in elapsed(project, "fifth")[0].prompt
    found = project.orbit("failures", "--json", "--search", "total_seconds").json["records"]
    assert found and all(record["outcome"] == "fixed" for record in found)


@pytest.mark.parametrize("by_hand", [True, False])
def test_a_fix_by_hand_or_after_a_hint_is_remembered(project, by_hand):
    right = "def f():\n    return 2\n"
    project.add(
        "m.py",
        "def f(): ...",
        ["def f():\n    return 1", right],
        "from m import f\ndef test_f():\n    assert f() == 2",
    )
    attempt = project.build("--max-attempts", "1").task("m.py")["best_attempt"]
    if by_hand:
        project.write(attempt, right)
    assert (
        project.orbit(
            *(["resume", "out"] if by_hand else ["retry", "m.py", "--out", "out", "--hint", "Two."])
        ).code
        == 0
    )
    [record] = project.orbit("failures", "--json", "--outcome", "fixed").json["records"]
    assert "+    return 2" in json.dumps(record) and record["fix"]["hint"] == "Two." * (not by_hand)


def test_the_knowledge_search_finds_the_same_error_with_another_type(tmp_path):
    titles = [
        "TypeError: 'NoneType' object is not subscriptable",
        "ModuleNotFoundError: No module named 'yaml'",
    ]
    load(tmp_path / "so.db", jsonl(*({"title": title, "answer": "Look at the value."} for title in titles)))
    assert [
        hit.title for hit in search(tmp_path / "so.db", "TypeError: 'int' object is not subscriptable")
    ] == titles[:1]
    for other in ("TypeError: 'int' object is not callable", "ModuleNotFoundError: No module named 'toml'"):
        assert search(tmp_path / "so.db", other) == []
