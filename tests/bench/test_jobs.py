import json
import signal
import subprocess
import threading

import pytest

from tests.support.benching import bench, line, number_in, right, runs, write_suite
from tests.support.project import ORBIT, fenced
from tests.support.server import MODEL

pytestmark = pytest.mark.slow


def test_orbits_tasks_go_side_by_side_and_a_later_one_has_what_they_learnt(project):
    write_suite(project, line(2), line(3), line(4))
    both, known = threading.Barrier(2), []

    def answer(seen):
        if number_in(seen) == 4:
            [memory] = (project.folder / "results").glob("runs/Times-4-*/*/memory.jsonl")
            known.extend(json.loads(each)["functions"] for each in memory.read_text().splitlines())
        else:
            both.wait(60)
        return fenced(right(number_in(seen)))

    project.server.answer = answer
    done = bench(project, "--harness=orbit", "--jobs=2")
    assert done.json["harnesses"][0]["solved"] == 3 and not both.broken
    assert sorted(known) in ([["times_2"]], [["times_3"]], [["times_2"], ["times_3"]])
    memories = (project.folder / "results").glob("runs/*/*/memory.jsonl")
    assert [len(memory.read_text().splitlines()) for memory in memories] == [1, 1, 1]


def test_an_interruption_ends_every_run_and_records_none(project):
    write_suite(project, line(2))
    asked, released = threading.Barrier(3), threading.Event()

    def hang(_):
        asked.wait(60)
        released.wait(120)
        return ""

    project.server.answer = hang
    words = ["bench", "suite.jsonl", "--out=results", "--jobs=2", "--model", MODEL]
    with subprocess.Popen([*ORBIT, *words, "--base-url", project.server.url], cwd=project.folder) as process:
        try:
            asked.wait(60)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
        finally:
            released.set()
            process.kill()
    assert runs(project) == []
