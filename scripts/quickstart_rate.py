"""Build the quickstart many times from empty memory with the real 360M model, and count the successes.

python3 scripts/run.py python -m scripts.quickstart_rate RESULTS.jsonl [--builds 20]

Results are appended to the file, so a stopped run goes on.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

SPEC = Path(__file__).resolve().parent.parent / "specs/quickstart/spec.json"
MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"


def build() -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "orbit", "build", str(SPEC), "--model", MODEL, "--json"]
        started = time.monotonic()
        summary = json.loads(subprocess.run(command, cwd=folder, capture_output=True).stdout)
    return {**summary, "seconds": round(time.monotonic() - started, 1)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("results", type=Path)
    parser.add_argument("--builds", type=int, default=20)
    arguments = parser.parse_args()
    log: Path = arguments.results
    rows = [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []
    while len(rows) < arguments.builds:
        rows.append(build())
        with log.open("a") as file:
            print(json.dumps(rows[-1]), file=file)
        print(len(rows), rows[-1]["status"], rows[-1]["seconds"], flush=True)
    print(f"{sum(row['status'] == 'built' for row in rows)} of {len(rows)} built")
    usages = [row["usage"]["local"] for row in rows]
    series = {
        "seconds": [row["seconds"] for row in rows],
        "requests": [usage["requests"] for usage in usages],
        "tokens": [usage["prompt_tokens"] + usage["completion_tokens"] for usage in usages],
    }
    for name, values in series.items():
        print(f"{name}: median {statistics.median(values):g}, from {min(values)} to {max(values)}")


if __name__ == "__main__":
    main()
