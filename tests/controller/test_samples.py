"""Several samples of one prompt, on a server that has the slots for them."""

import pytest

from tests.support import wire
from tests.support.benching import bench, line, runs, write_suite
from tests.support.server import Fail

BOX = '''
class Box:
    def __init__(self):
        self.items = []

    def add(self, item):
        """Put an item into the box, after all those that are in it already, and return nothing."""

    def total(self):
        """Return the sum of all the items that are in the box, which is zero for none."""
'''
TESTS = """
from box import Box

def test_add():
    box = Box()
    box.add(2)
    assert box.items == [2]

def test_total():
    box = Box()
    box.items = [2, 5]
    assert box.total() == 7
"""
FIRST = """class Box:
    def add(self, item):
        self.items.append(item)

    def total(self):
        return 0
```
"""
WRONG, RIGHT = "        return len(self.items)\n", "        return sum(self.items)\n"
FRESH = '[memory]\nmoves = ["whole", "function"]\n'


def with_slots(project, slots):
    project.server.pages = wire.pages("llama", 16384)
    project.server.pages["/props"]["total_slots"] = slots


@pytest.fixture
def box(project):
    with_slots(project, 4)
    project.add("box.py", BOX, test=TESTS)
    return project


def retries_get(project, *answers):
    waiting = iter([FIRST, *answers])
    project.server.answer = lambda _: next(waiting)


def test_the_first_ask_is_for_bodies_and_the_docstrings_stay(box):
    retries_get(box, [RIGHT])
    first, _ = box.build().requests
    assert "Leave out the docstrings." in first.prompt
    assert "n" not in first.body and "def test_" not in first.prompt
    assert "which is zero for none" in box.read("box.py")


def test_a_retry_pays_for_its_prompt_once_and_keeps_the_sample_that_passes(box):
    box.write("orbit.toml", FRESH)
    retries_get(box, [WRONG, "        return (\n", RIGHT, "        return 7 - 7\n"])
    done = box.build()
    assert done.states == {"box.py": "built"} and RIGHT in box.read("box.py")
    first, retry = done.requests
    assert retry.body["n"] == 4 and "\n    def " in retry.body["stop"]
    assert "def total(self):" in retry.prefill
    assert "def test_total" in retry.prompt and "def test_add" not in retry.prompt
    usage = done.json["usage"]["local"]
    assert usage["prompt_tokens"] == len(first.prompt) // 4 + len(retry.prompt) // 4 + 2
    assert usage["completion_tokens"] == (len(FIRST) // 4 + 1) + 8 + 5 + 8 + 6


def test_equal_samples_are_tested_once_and_the_next_round_is_not_shown_them(box):
    retries_get(box, [WRONG] * 4, [RIGHT])
    done = box.build()
    assert done.states == {"box.py": "built"}
    assert done.stderr.count("1 passed, 1 failed") == 2
    fresh = done.requests[2].prompt
    assert "def test_total" in fresh and "This attempt" not in fresh and "len(self" not in fresh


def test_what_a_sample_writes_after_its_function_is_counted_and_not_used(box):
    stray = f"{RIGHT}\n    def add(self, item):\n        raise ValueError\n"
    retries_get(box, [stray, "        x = 1\n" * 9 + WRONG])
    assert box.build().states == {"box.py": "built"}
    assert "ValueError" not in box.read("box.py")


def test_a_server_that_refuses_samples_is_asked_for_one(box):
    retries_get(box, Fail(400, "Field 'n_cmpl': Value must be between 1 <= value <= 1"), WRONG, RIGHT)
    done = box.build()
    assert done.states == {"box.py": "built"}
    assert ["n" in seen.body for seen in done.requests] == [False, True, False, False]


@pytest.mark.parametrize(("slots", "setting"), [(1, ""), (4, "samples = 1")])
def test_one_slot_or_the_setting_means_one_sample(box, slots, setting):
    with_slots(box, slots)
    box.write("orbit.toml", f"[executor]\n{setting}\n")
    retries_get(box, RIGHT)
    done = box.build()
    assert done.states == {"box.py": "built"} and all("n" not in seen.body for seen in done.requests)


def test_jobs_share_the_slots(box):
    box.write("orbit.toml", FRESH)
    retries_get(box, [RIGHT] * 4)
    assert box.build("--jobs=2").requests[1].body["n"] == 2


@pytest.mark.parametrize(("busy", "samples"), [(1, 3), (4, None)])
def test_only_free_slots_are_asked_for(box, busy, samples):
    box.server.pages["/slots"] = [{"id": n, "is_processing": n < busy} for n in range(4)]
    box.write("orbit.toml", FRESH)
    retries_get(box, [RIGHT] * 4)
    assert box.build().requests[1].body.get("n") == samples


def test_a_budget_that_is_nearly_spent_buys_fewer_samples(box):
    box.write("orbit.toml", FRESH)
    retries_get(box, [RIGHT] * 4)
    _, retry = box.build("--max-tokens=1700").requests
    assert 1 <= retry.body.get("n", 1) < 4


@pytest.mark.slow
def test_the_bench_counts_every_sample(project):
    with_slots(project, 4)
    project.server.pages |= {"/apply-template": {"prompt": "x"}, "/tokenize": {"tokens": [1]}}
    rendered = project.server.respond

    def respond(path, body, headers):
        """Echo the prefill, or ORBIT would find that the server takes none, and draw no samples."""
        if path == "/apply-template":
            project.server.pages[path] = {"prompt": body["messages"][-1]["content"]}
        return rendered(path, body, headers)

    project.server.respond = respond
    write_suite(project, line(2))
    samples = ["    return 5\n", "    return x * 2\n", "    return 66666\n"]
    project.server.answer = lambda seen: samples if seen.body.get("n") else "    return 0\n"
    done = bench(project, "--harness=orbit")
    [run] = runs(project)
    assert run["usage"]["completion_tokens"] == 4 + (4 + 5)
    assert run["solved_at"] == sum(len(seen.prompt) // 4 + 1 for seen in done.requests) + 13


def test_a_retry_shows_of_many_assertions_those_up_to_the_failing_one(box):
    many = "".join(f"    assert box.total() != {n}, 'check {n}'\n" for n in (1, 2, 3, 4, 0, 6))
    box.add("box.py", BOX, test=TESTS.replace("    assert box.total() == 7\n", many))
    retries_get(box, [RIGHT])
    _, retry = box.build().requests
    assert [n for n in range(7) if f"'check {n}'" in retry.prompt] == [0, 3, 4]
    assert "box.items = [2, 5]" in retry.prompt


@pytest.mark.parametrize(
    ("total", "guilty"), [("return 0", "Box.total"), ("return self.start + 7", "Box.__init__")]
)
def test_an_empty_constructor_is_asked_for_again_only_if_an_attribute_is_missing(project, total, guilty):
    tests = "from box import Box\n\ndef test_one():\n    assert Box().one() == 1\n"
    tests += "".join(f"\ndef test_{n}():\n    assert Box().total() == 7\n" for n in range(4))
    tests += "\ndef test_two():\n    assert Box().two() == 2\n"
    bodies = {"__init__": "pass", "one": "return 1", "two": "return 0", "total": total}
    first = "class Box:\n" + "".join(f"    def {x}(self):\n        {body}\n" for x, body in bodies.items())
    project.add("box.py", "class Box:\n" + "".join(f"    def {x}(self): ...\n" for x in bodies), test=tests)
    project.server.answer = lambda _: f"{first}```"
    asked = {name for seen in project.build("--max-attempts=4").requests[1:] for name in seen.functions}
    assert guilty in asked and ("Box.__init__" in asked) == (guilty == "Box.__init__")


def test_an_empty_constructor_whose_docstring_gives_it_a_job_stays_a_suspect(project):
    text = 'class Box:\n    made = 0\n\n    def __init__(self):\n        """Count it."""\n        {}\n\n'
    text += "    def count(self):\n        {}\n"
    tests = "from box import Box\n\ndef test_counted():\n    assert Box().count() > 0\n"
    project.add("box.py", text.format("...", "..."), test=tests)
    project.server.answer = lambda _: f"{text.format('pass', 'return Box.made')}```"
    assert ["Box.__init__"] in [seen.functions for seen in project.build("--max-attempts=4").requests[1:]]


@pytest.mark.parametrize(("size", "has_diff"), [(2, False), (60, True)])
def test_two_values_that_unittest_gives_in_full_come_without_their_differences(project, size, has_diff):
    tests = (
        "import unittest\nfrom box import items\n\nclass Items(unittest.TestCase):\n    def test_all(self):\n"
    )
    tests += f"        self.assertEqual(items(), list(range({size})))\n"
    project.add("box.py", "def items(): ...", test=tests)
    project.server.answer = lambda _: f"def items():\n    return [*range({size} - 1), 77]\n```"
    retry = project.build("--max-attempts=2").requests[1].prompt
    assert "77] != [0, " in retry and ("First differing element" in retry) == has_diff
