"""Kill builds with SIGKILL at seeded moments, resume them, and compare with an undisturbed build.

python3 scripts/run.py python -m scripts.killed_builds [--builds 200] [--seed 0]

A moment is drawn between the creation of the build's state and the undisturbed build's end. A kill that comes
too late is drawn again. Every other build runs with --jobs 2.
"""

import argparse
import random
import sys
import tempfile
import time
from pathlib import Path
from subprocess import Popen

from tests.support.project import Project, fenced
from tests.support.server import Seen
from tests.support.shop import DOUBLE, HALVE, WRONG_HALVE, stock


def shop(folder: Path) -> Project:
    """Three files, one of which needs a retry. A reply depends on the request alone."""
    project: Project = stock(Project(folder))

    def answer(seen: Seen) -> str:
        first_try = seen.task == "shop/price.py" and "double" in seen.functions
        return str(fenced(DOUBLE + WRONG_HALVE if first_try else project.replies[seen.task]))

    project.replies["shop/price.py"] = HALVE
    project.server.answer = answer
    return project


def files(out: Path) -> dict[Path, bytes]:
    found = (path.relative_to(out) for path in out.rglob("*") if path.is_file())
    return {path: (out / path).read_bytes() for path in found if path.parts[0] != ".orbit"}


def started(project: Project, jobs: int) -> Popen[str]:
    process: Popen[str] = project.start("--jobs", str(jobs))
    while process.poll() is None and not (project.out / ".orbit").exists():
        time.sleep(0.002)
    return process


def killed_and_resumed(project: Project, jobs: int, delay: float, expected: dict[Path, bytes]) -> str | None:
    """What went wrong; empty if nothing did, and None if the build ended before the kill."""
    with started(project, jobs) as process:
        time.sleep(delay)
        process.kill()
        process.communicate()
    if process.returncode == 0:
        return None
    if not files(project.out).items() <= expected.items():
        return "a partial or foreign file was visible"
    resumed = project.orbit("resume", "out")
    if resumed.code == 2:  # killed before its arguments were stored
        resumed = project.build("--jobs", str(jobs))
    if resumed.code or files(project.out) != expected:
        return f"the resumed build differs:\n{resumed.stderr}"
    asked = [(seen.task, *seen.functions) for seen in project.server.requests]
    return f"too many requests were repeated: {asked}" if len(asked) - len(set(asked)) > jobs else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--builds", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng, outcomes = random.Random(arguments.seed), list[str]()
    with tempfile.TemporaryDirectory() as folder, shop(Path(folder, "p")) as project:
        with started(project, 1) as process:
            start = time.monotonic()
            errors = process.communicate()[1]
        if process.returncode:
            sys.exit(errors)
        duration, expected = time.monotonic() - start, files(project.out)
    while len(outcomes) < arguments.builds:
        with tempfile.TemporaryDirectory() as folder, shop(Path(folder, "p")) as project:
            delay = rng.uniform(0, duration)
            problem = killed_and_resumed(project, 1 + len(outcomes) % 2, delay, expected)
        if problem is not None:
            outcomes.append(problem)
            print(f"{len(outcomes)}: killed after {delay:.3f} s: {problem or 'ok'}", flush=True)
    print(f"{outcomes.count('')} of {len(outcomes)} killed builds resumed to the same files")
    sys.exit(1 if any(outcomes) else 0)


if __name__ == "__main__":
    main()
