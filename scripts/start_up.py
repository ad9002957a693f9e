"""`orbit --help`, and the time to a first request, against aider's.

python3 scripts/run.py python -m scripts.start_up WORK_DIR --aider PATH [--rounds 5]

The first request is timed by `orbit bench`, on a spec of one file, so aider's time includes the start of its
sandbox. That sandbox is read-only: install aider with its bytecode, as pip does by default.
Rounds are kept in WORK_DIR, so a stopped run goes on.
"""

import argparse
from dataclasses import asdict
from pathlib import Path

from scripts.synthetic import ORBIT, Module, bench, measured, print_ratio, rounds, write_spec
from tests.support.server import ScriptedServer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--aider", type=Path, required=True)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    work, aider = arguments.work.resolve(), str(arguments.aider.absolute())
    spec = write_spec(work / "start-up-suite", [Module(0)])

    def helps() -> dict[str, float]:
        costs = {"orbit": measured([*ORBIT, "--help"], work), "aider": measured([aider, "--help"], work)}
        return {f"{name} {field}": value for name in costs for field, value in asdict(costs[name]).items()}

    found = rounds(work / "help.jsonl", arguments.rounds, helps)
    for field, unit in (("seconds", "s"), ("cpu_seconds", "s of CPU")):
        print_ratio("--help", ((each[f"orbit {field}"], each[f"aider {field}"]) for each in found), unit)

    # With a budget of one token, the first request is refused and ends the run.
    flags = ["--harness=orbit,aider", f"--program=aider={aider}", f"--seeds={arguments.rounds}", "--budget=1"]
    with ScriptedServer(lambda _: "") as server:
        runs = bench(spec, work / "first-request", server, flags)
    times = {(run.harness, run.seed): run.first_request_s or run.seconds for run in runs}
    seeds = {run.seed for run in runs}
    print_ratio("First request", ((times["orbit", seed], times["aider", seed]) for seed in seeds), "s")


if __name__ == "__main__":
    main()
