"""A scripted model that drafts, and a way to run the drafting alone against it."""

import asyncio
import json
import re
from contextlib import closing

from orbit.core.events import Notice
from orbit.core.settings import Settings
from orbit.drafting.steps import drafted
from orbit.models.ledger.gateway import Gateway
from orbit.spec.load import load_spec
from tests.support.server import MODEL

SENTENCE = "Add up numbers from the command line."
OUTLINE = {
    "files": [
        {"path": "demo/sums.py", "purpose": "Add numbers.", "depends_on": []},
        {"path": "demo/cli.py", "purpose": "The command.", "depends_on": ["demo/sums.py"]},
    ],
    "requirements": [],
}
SUMS = {"functions": [{"signature": "def total(numbers: list[int]) -> int", "doc": "The sum; 0 for none."}]}
CLI = {"functions": [{"signature": "def main(argv)", "doc": "Print the sum of the arguments, and return 0."}]}
CODE = {
    "demo/sums.py": "def total(numbers: list[int]) -> int:\n    return sum(numbers)",
    "demo/cli.py": """
        import sys
        from demo.sums import total

        def main(argv: list[str] | None = None) -> int:
            print(total([int(word) for word in (sys.argv[1:] if argv is None else argv)]))
            return 0
        """,
    "tests/test_sums.py": "from demo.sums import total\n\ndef test_total():\n    assert total([1, 2]) == 3",
    "tests/test_cli.py": """
        from demo.cli import main

        def test_main(capsys):
            assert main(["1", "2"]) == 0
            assert capsys.readouterr().out == "3\\n"
        """,
}


def step_of(seen):
    found = re.search(r"^(?:Design|Change the design of) (\S+)[:,]", seen.prompt, re.MULTILINE)
    return found[1] if found else "outline"


class Designer:
    """`steps[path or "outline"]` is an answer, or a list of answers whose last repeats."""

    def __init__(self, project):
        self.project = project
        self.steps = {"outline": OUTLINE, "demo/sums.py": SUMS, "demo/cli.py": CLI}
        self.settings = {"models": {"local": {"base_url": project.server.url, "model": MODEL}}}
        self.notices = []
        self.source = project.folder / "spec.json"
        self.draft = project.folder / "spec.draft.json"
        project.spec = {"name": "demo", "description": SENTENCE}
        project.replies.update(CODE)
        project.server.answer = lambda seen: (
            self.answer(seen) if seen.level == "draft" else project.answer(seen)
        )

    def answer(self, seen):
        answer = self.steps[step_of(seen)]
        if isinstance(answer, list):
            answer = answer.pop(0) if len(answer) > 1 else answer[0]
        return json.dumps(answer) if isinstance(answer, dict) else answer

    @property
    def asked(self):
        return [step_of(seen) for seen in self.project.server.requests]

    def run(self, approve=lambda _: False):
        """The drafted files by path. What was asked and said before is forgotten."""
        self.project.server.requests.clear()
        self.notices.clear()
        self.source.write_text(json.dumps(self.project.spec))
        with closing(Gateway(Settings.model_validate(self.settings), None, 0, 1, self._emit)) as gateway:
            path = asyncio.run(drafted(load_spec(self.source), self.source, gateway, self._emit, approve))
        return {file.path: file for file in load_spec(path).files}

    def edit(self, **fields):
        self.draft.write_text(json.dumps(json.loads(self.draft.read_text()) | fields))

    def _emit(self, event):
        if isinstance(event, Notice):
            self.notices.append(event.text)
