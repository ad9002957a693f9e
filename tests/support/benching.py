"""A small suite in HumanEval's format, and `orbit bench` on it."""

import json
import shlex
import sys
from textwrap import dedent

from tests.support.server import MODEL

PROMPT = 'def times_{n}(x):\n    """Multiply by {n}."""\n'
ANSWER = "    return x * {n}\n"
CLIENT = """
import json, os, pathlib, sys, urllib.request

def ask(text):
    body = json.dumps({"model": "any", "messages": [{"role": "user", "content": text}]}).encode()
    request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)
    return json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"]

def write(path, text):
    pathlib.Path(path).write_text(text)
"""


def line(n, **more):
    return {
        "task_id": f"Times/{n}",
        "prompt": PROMPT.format(n=n),
        "entry_point": f"times_{n}",
        "canonical_solution": ANSWER.format(n=n),
        "test": f"def check(candidate):\n    assert candidate(1) == {n}\n",
        **more,
    }


def right(n):
    return (PROMPT + ANSWER).format(n=n)


def number_in(seen):
    return int(seen.prompt.split("def times_")[1].split("(")[0])


def write_suite(project, *lines):
    project.write("suite.jsonl", "".join(json.dumps(each) + "\n" for each in lines))


def agent(project, code, words=""):
    """The flag for a harness `agent` that runs this code, with `ask` and `write` at hand."""
    project.write("agent.py", CLIENT + dedent(code))
    return f"--command=agent={shlex.join([sys.executable, str(project.folder / 'agent.py')])} {words}"


def bench(project, *flags, suite="suite.jsonl"):
    model = ["--base-url", project.server.url, "--model", MODEL]
    return project.orbit("bench", suite, "--out", "results", *model, "--json", *flags)


def runs(project, harness=None):
    _, *lines = (project.folder / "results/results.jsonl").read_text().splitlines()
    return [run for run in map(json.loads, lines) if harness in (None, run["harness"])]
