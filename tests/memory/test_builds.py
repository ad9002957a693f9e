"""What whole builds remember, and what later ones do with it."""

import json
from collections import Counter

import pytest

from orbit.memory.history import with_past_failures
from orbit.memory.log import DEFAULT_PATH, FailureLog
from orbit.planner.planning import load_plan
from tests.support.climbing import Climb, levels
from tests.support.project import fenced

pytestmark = pytest.mark.slow

REMEMBERED = "was fixed before"


def interface(name, example, result):
    return f'def {name}(x):\n    """\n    >>> {name}({example})\n    {result}\n    """\n    ...\n'


def body(name, *lines):
    return "\n    ".join([f"def {name}(x):", *lines])


def records(project):
    return [json.loads(line) for line in (project.folder / DEFAULT_PATH).read_text().splitlines()]


def start_again(project, name):
    """Another project, built from the same folder."""
    project.spec = {"name": name, "files": []}
    project.out.rename(project.folder / f"before-{name}")


def remember_iteritems(project):
    wrong, right = (body("keys", f"return [k for k, _ in x.{call}()]") for call in ("iteritems", "items"))
    project.add("a.py", interface("keys", "{1: 2}", "[1]"), [wrong, right])
    assert project.build().code == 0


def test_a_failure_and_then_its_fix_are_recorded(project):
    remember_iteritems(project)
    failure, fix = records(project)
    assert [failure["outcome"], fix["outcome"]] == ["failed", "fixed"]
    assert (
        failure["signature"]
        == fix["signature"]
        == "AttributeError: 'dict' object has no attribute 'iteritems'"
    )
    assert (fix["level"], fix["stage"], fix["functions"]) == ("L1.0", "tests", ["keys"])
    assert fix["fix"]["diff"].endswith(
        "-    return [k for k, _ in x.iteritems()]\n+    return [k for k, _ in x.items()]"
    )
    assert fix["fix"]["tokens"] == fix["tokens"] > 0
    assert [(r["round"]["move"], r["round"]["solved"]) for r in (failure, fix)] == [
        ("whole", 0),
        ("feedback", 1),
    ]


def test_another_project_learns_a_librarys_name_and_sees_no_line(project):
    replies = [body("fee", "import math", f"return math.{name}(x) * 7319") for name in ("sqroot", "sqrt")]
    project.add("a.py", interface("fee", 1, 7319.0), replies)
    assert project.build().code == 0
    start_again(project, "other")
    project.add("b.py", interface("side", 4, 2.0))
    project.server.answer = lambda seen: fenced(
        body(
            "side",
            "import math",
            f"return math.{'sqrt' if 'Use `math.sqrt`' in seen.prompt else 'sqroot'}(x)",
        )
    )
    built = project.build()
    assert built.code == 0
    assert [REMEMBERED in seen.prompt for seen in built.requests] == [False, True]
    assert records(project)[-1]["round"]["recalled"]["helped"]
    project.orbit("report", "out")
    assert "* 7319" not in built.requests[1].prompt + project.read(".orbit/report.html")


def test_a_second_build_reuses_a_paid_hint_for_fewer_tokens_and_no_cloud(project):
    def tokens(built, where):
        return built.json["usage"][where]["prompt_tokens"] + built.json["usage"][where]["completion_tokens"]

    with Climb(project) as climb:
        climb.configure("advisor")
        climb.needs = "The words are still text."
        first = climb.build()
        project.out.rename(project.folder / "before")  # and with it the cache of paid hints
        second = climb.build()
    assert (first.code, levels(first)) == (0, ["L0", "L1.0", "L1.7"])
    assert (second.code, levels(second)) == (0, ["L0", "L1.0"])
    assert tokens(second, "local") < tokens(first, "local")
    assert tokens(first, "cloud") > tokens(second, "cloud") == 0
    assert len(climb.advisor.requests) == 1


def test_a_fix_that_does_not_help_is_not_repeated_and_in_time_retired(project):
    remember_iteritems(project)
    offers = []
    for name in ("second", "third", "fourth"):
        start_again(project, name)
        project.add("b.py", interface("size", "{1: 2}", "1"), body("size", "return len(x.iteritems())"))
        offers.append(
            sum(REMEMBERED in seen.prompt for seen in project.build("--max-attempts", "3").requests)
        )
    assert offers == [1, 1, 0]


def test_a_wrong_result_gets_a_fix_only_from_the_same_function(project):
    def add(path, name):
        project.add(path, interface(name, 4, 2), [body(name, "return x // 3"), body(name, "return x // 2")])

    add("a.py", "halve")
    project.build("--failure-db", "team.jsonl")
    start_again(project, "other")
    add("same.py", "halve")
    add("different.py", "root")
    built = project.build("--failure-db", "team.jsonl")
    assert [seen.task for seen in built.requests if REMEMBERED in seen.prompt] == ["same.py"]


def test_recall_can_be_switched_off(project):
    remember_iteritems(project)
    start_again(project, "other")
    project.write("orbit.toml", "[memory]\nrecall = false")
    remember_iteritems(project)
    assert not any(REMEMBERED in seen.prompt for seen in project.server.requests)


def test_a_refusal_is_remembered_and_secrets_are_not(project):
    secret = "ghp_" + "a1B2" * 9
    replies = [
        body("one", "return missing"),
        body("one", f"raise OSError('no access with {secret}')"),
        body("one", "return 1"),
    ]
    project.add("a.py", interface("one", 0, 1), replies)
    assert project.build().code == 0
    assert [(r["outcome"], r["stage"]) for r in records(project)] == [
        ("failed", "contract"),
        ("failed", "tests"),
        ("fixed", "contract"),
        ("fixed", "tests"),
    ]
    assert "a1B2" not in json.dumps(records(project))


def test_a_holdout_failure_is_recorded_without_its_message(project):
    project.add("a.py", interface("one", 0, 1), body("one", "return 1"))
    test = project.write("tests/test_held.py", "def test_held():\n    raise ValueError('it must be two')")
    project.spec["holdout_tests"] = [test]
    assert project.build().code == 1
    assert [(r.get("stage"), r["signature"]) for r in records(project)] == [
        (None, ""),
        ("holdout", "ValueError"),
    ]
    assert "must be two" not in json.dumps(records(project))


def test_past_failures_raise_a_files_risk_until_it_passes_at_once(project):
    def risks():
        log = FailureLog(project.folder / DEFAULT_PATH, print)
        plan = with_past_failures(load_plan(project.folder / "spec.json"), log)
        return {path: task.risk for path, task in plan.tasks.items()}

    for name, risk in (("easy", {}), ("hard", {}), ("pinned", {"risk": 0})):
        replies = [body(name, "return 0")] * (name != "easy") + [body(name, "return x + 1")]
        project.add(f"{name}.py", interface(name, 0, 1), replies, **risk)
    project.build()
    after = risks()
    assert after["hard.py"].score > after["easy.py"].score > after["pinned.py"].score == 0
    assert after["hard.py"].reasons[-1] == "1 past failure +1.5"

    project.out.rename(project.folder / "before")
    assert [seen.task for seen in project.build().requests] == ["hard.py", "easy.py", "pinned.py"]
    assert risks()["hard.py"] == after["easy.py"]


def moves_by_file(project, files, is_right):
    """One function a file, each with a wrong first answer. `is_right` sees the file's moves so far."""
    moves, samples = {}, Counter()

    def answer(seen):
        name, made = seen.functions[0], moves.setdefault(seen.task, [])
        made.append("feedback" if "failed:" in seen.prompt else "fresh")
        samples[name] += 1
        return fenced(body(name, f"return x + {0 if is_right(made) else samples[name]}"))

    for number in range(files):
        project.add(f"f{number}.py", interface(f"f{number}", 0, 0))
    project.server.answer = answer
    assert project.build().code == 0
    return [" ".join(made[1:]) for made in moves.values()]


def test_it_learns_that_only_resampling_helps_this_model(project):
    retries = moves_by_file(project, 6, lambda made: made.count("fresh") == 2)
    assert retries[0] == "feedback feedback fresh"
    assert retries[-2:] == ["fresh", "fresh"]


def test_it_learns_that_only_feedback_helps_this_model(project):
    retries = moves_by_file(project, 7, lambda made: made.count("feedback") == 3)
    assert retries[0] == "feedback feedback fresh fresh fresh fresh feedback"
    assert retries[-1] == "feedback feedback feedback"
