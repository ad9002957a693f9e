"""The fixed tokens of a request, and the tokens of a change to one function, against the peers'.

python3 scripts/run.py python -m scripts.prompt_sizes WORK_DIR --aider PATH [--mini PATH]

The model is scripted, and gives each harness the shortest right answer in its own format. Tokens are counted
by `orbit bench`, with SmolLM2's tokenizer and chat template.
Runs are kept in WORK_DIR, so a stopped one goes on.
"""

import argparse
import json
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path

from huggingface_hub import hf_hub_download
from tokenizers import CompiledTokenizer, Tokenizer

from orbit.bench.results import Run
from scripts.synthetic import PURPOSE, Module, bench, build_command, knowing, measured, write, write_spec
from tests.support.server import Say, ScriptedServer, Seen

FILES, FUNCTIONS = 20, 8
EDITED, FEE = Module(13, FUNCTIONS), 3
OLD, NEW = "    return total - discount\n", "    return max(total - discount, 0)\n"


@cache
def _tokenizer() -> CompiledTokenizer:
    file = hf_hub_download("HuggingFaceTB/SmolLM2-360M-Instruct", "tokenizer.json")
    return Tokenizer.from_file(file).compile()


def tokens(text: str) -> int:
    return len(_tokenizer().encode(text).ids)


def counting(answer: Callable[[Seen], str]) -> Callable[[Seen], Say]:
    def counted(seen: Seen) -> Say:
        turns = (turn for turn in seen.body["messages"] if turn["content"])
        prompt = "".join(f"<|im_start|>{turn['role']}\n{turn['content']}<|im_end|>\n" for turn in turns)
        text = answer(seen)
        return Say(text, usage=(tokens(f"{prompt}<|im_start|>assistant\n"), tokens(text) + 1))

    return counted


def fixed_tokens(work: Path, flags: list[str], harnesses: str) -> None:
    """The first prompt for one file, less the file's own path, purpose and interface where it holds them."""
    module = Module(0)

    def answer(seen: Seen) -> str:
        if "mswea_bash_command" in seen.prompt:
            return "```mswea_bash_command\necho COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT\n```"
        return f"```python\n{module.source()}```\n" if seen.task else "Ok."

    with ScriptedServer(counting(answer)) as server:
        bench(
            write_spec(work / "one-file", [module]), work / "fixed", server, [*flags, "--harness", harnesses]
        )
    for log in sorted((work / "fixed/runs").glob("*/*/requests.jsonl")):
        first = json.loads(log.read_text().splitlines()[0])
        prompt = "\n".join(turn["content"] for turn in first["request"]["messages"])
        own = [module.path, PURPOSE, module.interface.strip()]
        job = sum(tokens(part) for part in own if part.splitlines()[0] in prompt)
        print(f"Fixed prompt tokens, {log.parent.name.removesuffix('-1')}: {first['prompt_tokens'] - job:,}")


def change(work: Path, flags: list[str]) -> list[Run]:
    modules, folder = [Module(number, FUNCTIONS) for number in range(FILES)], work / "built"
    with ScriptedServer(knowing(modules)) as server:
        measured(build_command(write_spec(folder, modules), server), folder)
    name, old = EDITED.names[FEE], EDITED.function(FEE)
    base, test = work / "change/base", f"\n\ndef test_floor():\n    assert orders.{name}([1], 100) == 0\n"
    write(
        base, {path: (folder / "out" / path).read_text() for m in modules for path in (m.path, m.tests_path)}
    )
    write(base, {EDITED.tests_path: EDITED.tests + test})
    file = {"path": EDITED.path, "purpose": "A total is never below zero.", "edit": [name]}
    spec = {"name": "floor", "base": "base", "files": [{**file, "tests": [EDITED.tests_path]}]}
    write(base.parent, {"spec.json": json.dumps(spec)})
    new = old.replace(OLD, NEW)

    def answer(seen: Seen) -> str:
        if seen.functions:
            return f"```python\n{new}```"
        if "SEARCH/REPLACE" not in seen.prompt:
            return f"{EDITED.path}\n```python\n{(base / EDITED.path).read_text().replace(old, new)}```"
        unique = "".join(old.splitlines(keepends=True)[-2:])
        edit = f"<<<<<<< SEARCH\n{unique}=======\n{unique.replace(OLD, NEW)}>>>>>>> REPLACE"
        return f"{EDITED.path}\n```python\n{edit}\n```"

    with ScriptedServer(counting(answer)) as server:
        return bench(base.parent, work / "changed", server, [*flags, "--harness", "orbit,aider,aider-diff"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--aider", type=Path, required=True)
    parser.add_argument("--mini", type=Path)
    arguments = parser.parse_args()
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    _tokenizer()  # so that a failed download stops the script, and not each request
    work, flags = arguments.work.resolve(), [f"--program=aider={arguments.aider}"]
    flags += [f"--program=mini-swe-agent={arguments.mini}"] * bool(arguments.mini)
    fixed_tokens(work, flags, "orbit,aider,aider-diff" + ",mini-swe-agent" * bool(arguments.mini))
    runs = {run.harness: run for run in change(work, flags)}
    print(f"One function of {FUNCTIONS} in a file, in a built project of {FILES} files:")
    for name, run in runs.items():
        verdict = "solved" if run.solved_at else f"NOT SOLVED ({run.failure})"
        verdict += f", {run.usage.requests} requests" * (run.usage.requests > 1)
        share = runs["orbit"].tokens / run.tokens
        print(f"  {name}: {verdict} in {run.tokens:,} tokens; ORBIT's are {share:.2f} of that")


if __name__ == "__main__":
    main()
