"""The caps on processes and disk."""

import sys
import textwrap

import pytest

from orbit.sandbox.confine import FULL, Means
from orbit.verify.base import CommandCheck

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the sandbox needs Linux")

PLAIN = Means(namespaces=False)
HEAD = """
import os, pathlib, subprocess, tempfile, threading, time
from multiprocessing.shared_memory import SharedMemory
MB = b"x" * 2**20
def fill(folder, files=3):
    for n in range(files): pathlib.Path(folder, f"f{n}").write_bytes(MB * 4)
"""


def run(gate, body, **files):
    text = f"{HEAD}def test_a():\n{textwrap.indent(body, '    ')}\ndef test_b(): pass\n"
    return gate({"test_a.py": text, **files})


@pytest.mark.slow
@pytest.mark.parametrize("means", [FULL, pytest.param(PLAIN, marks=pytest.mark.slow)])
def test_too_much_fails_and_names_the_setting(open_gate, means):
    gate = open_gate(means=means, max_processes=10, disk_mb=10)
    cases = {
        "for _ in range(20): subprocess.Popen(['sleep', '60'])": "max_processes",
        "for _ in range(20): os.system('setsid sleep 60 &')": "max_processes",
        "fill('.', 1); fill(os.environ['HOME'], 1); fill(os.environ['TMPDIR'], 1)": "disk_mb",
        "fill('../cache')": "disk_mb",
        "for n in range(3000): open(f'f{n}', 'w').close()": "disk_mb",
        "held = [tempfile.TemporaryFile() for _ in range(3)]\nfor f in held: f.write(MB * 4)": "disk_mb",
        "for _ in range(3): m = SharedMemory(create=True, size=2**22); m.buf[:] = MB * 4": "disk_mb",
    }
    for body, setting in cases.items():
        first, second = run(gate, f"{body}\ntime.sleep(50)").values()
        assert f"raise `{setting}`" in first.denial, (body, first.message)
        assert second.outcome == "passed", (body, second.message)


def test_one_file_cannot_pass_the_limit(open_gate):
    [result] = open_gate(disk_mb=10)({"test_a.py": "def test_a(): open('a', 'w').truncate(2**24)"}).values()
    assert "`disk_mb`" in result.denial


def test_a_run_that_has_ended_is_still_held_to_the_limit(open_gate):
    gate = open_gate(disk_mb=10)
    [result] = gate({"test_a.py": f"{HEAD}def test_a(): fill('.')"}).values()
    assert "`disk_mb`" in result.denial
    command = CommandCheck("a", ("sh", "-c", "for n in 1 2 3; do fallocate -l 4M f$n; done"))
    [result] = gate({"a": ""}, command).values()
    assert "`disk_mb`" in result.denial


def test_threads_past_processes_and_the_projects_own_files_do_not_count(open_gate):
    body = """
done = threading.Event()
for _ in range(50): threading.Thread(target=done.wait).start()
for _ in range(30): os.system("true &"); time.sleep(0.01)
for name in "abc": open(name, "a").write("more")
for _ in range(5): fill(".", 1)
time.sleep(0.3)
done.set()"""
    results = run(open_gate(max_processes=10, disk_mb=10), body, **dict.fromkeys("abc", "x" * 5 * 2**20))
    assert [each.message for each in results.values()] == ["", ""]


def test_a_compilers_cache_has_room_of_its_own(open_gate):
    gate = open_gate(disk_mb=2)

    def build(files):
        script = f"mkdir -p $CARGO_TARGET_DIR; cd $CARGO_TARGET_DIR; seq {files} | xargs -n1 fallocate -l 1M"
        [result] = gate({"a.rs": ""}, CommandCheck("a.rs", ("sh", "-c", script))).values()
        return result

    assert build(10).outcome == "passed"
    assert "`disk_mb`" in build(50).denial


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "setting"),
    [
        (
            "for each in [subprocess.Popen(['sleep', '9']) for _ in range(200)]: each.kill(); each.wait()",
            "max_processes",
        ),
        (
            "with tempfile.TemporaryDirectory() as d: "
            "[open(f'{d}/{n}', 'wb').write(MB * 50) for n in range(10)]",
            "disk_mb",
        ),
    ],
)
def test_a_short_burst_is_not_built_under_the_default_limits(project, code, setting):
    reply = f"import subprocess, tempfile\ndef go() -> int:\n    MB = b'x' * 2**20\n    {code}\n    return 1"
    project.add("m.py", "def go() -> int: ...", reply, "from m import go\ndef test_go(): assert go() == 1")
    built = project.build()
    assert built.code == 1
    assert f"`{setting}`" in built.stdout + built.stderr


@pytest.mark.slow
def test_each_program_that_a_test_starts_has_the_time_anew_up_to_a_limit(open_gate):
    gate = open_gate(timeout_s=2, command_timeout_s=6)
    cases = {
        "for _ in range(6): subprocess.run(['sleep', '0.5'])": "passed",
        "subprocess.run(['sleep', '4'])": "failed",
        "while True: subprocess.run(['sleep', '0.5'])": "failed",
    }
    assert [run(gate, body)["test_a.py::test_a"].outcome for body in cases] == list(cases.values())
