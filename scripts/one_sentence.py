"""Build five one-sentence specs with a given model and budget, and record how each ended.

python3 scripts/run.py python -m scripts.one_sentence FOLDER --model NAME [--max-tokens N] [--max-time S]

Each build has a folder of its own under FOLDER, and empty memory. Results are appended to
FOLDER/results.jsonl, so a stopped run goes on. Other flags are passed to `orbit build`.
"""

import argparse
import json
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

SENTENCES = {
    "temperature": "Convert temperatures between Celsius and Fahrenheit.",
    "palindromes": "Tell whether a text is a palindrome, ignoring case and spaces.",
    "stack": "A stack class with push, pop and peek, which raises IndexError when it is empty.",
    "roman": "Convert whole numbers to Roman numerals and back.",
    "wordcount": "A command-line tool that prints the number of words in a text file.",
}


def build(folder: Path, flags: Sequence[str]) -> dict[str, Any]:
    """From the start, so that the figures are those of one run within one budget."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder / "spec.json").write_text(
        json.dumps({"name": folder.name, "description": SENTENCES[folder.name]})
    )
    started = time.monotonic()
    with (folder / "progress.txt").open("w") as progress:
        command = [sys.executable, "-m", "orbit", "build", "spec.json", "--json", *flags]
        ended = subprocess.run(
            command, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=progress
        )
    summary = json.loads(ended.stdout or '{"status": "crashed"}')
    spent = [side["prompt_tokens"] + side["completion_tokens"] for side in summary.get("usage", {}).values()]
    return {
        "name": folder.name,
        "flags": list(flags),
        "exit_code": ended.returncode,
        "drafted": (folder / "spec.draft.json").exists(),
        "seconds": round(time.monotonic() - started),
        "tokens": sum(spent),
        "summary": summary,
    }


def line(row: dict[str, Any]) -> str:
    summary = row["summary"]
    errors = [summary.get("error"), *(task.get("error") for task in summary.get("tasks", ()))]
    cause = next(filter(None, errors), "").partition("\n")[0][:120]
    return f"{row['name']:12} {summary['status']:14} {row['tokens']:6} tokens {row['seconds']:5} s  {cause}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", required=True)
    parser.add_argument("--max-tokens", default="12000")
    parser.add_argument("--max-time", default="300")
    parser.add_argument("--spec", action="append", choices=SENTENCES, help="only this one; repeatable")
    arguments, others = parser.parse_known_args()
    model = str(Path(arguments.model).resolve()) if Path(arguments.model).is_file() else arguments.model
    flags = [
        "--model",
        model,
        "--max-tokens",
        arguments.max_tokens,
        "--max-time",
        arguments.max_time,
        *others,
    ]
    log: Path = arguments.folder / "results.jsonl"
    rows = {row["name"]: row for row in map(json.loads, log.read_text().splitlines())} if log.exists() else {}
    if any(row["flags"] != flags for row in rows.values()):
        parser.error(f"{log} holds results for other flags. Choose another folder.")
    for name in arguments.spec or SENTENCES:
        if name not in rows:
            rows[name] = build(arguments.folder / name, flags)
            with log.open("a") as file:
                print(json.dumps(rows[name]), file=file)
        print(line(rows[name]), flush=True)
    print(f"{sum(row['exit_code'] == 0 for row in rows.values())} of {len(rows)} built")


if __name__ == "__main__":
    main()
