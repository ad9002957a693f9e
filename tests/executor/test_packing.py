import json
from dataclasses import dataclass, replace

import pytest

from orbit.escalation.base import Move
from orbit.executor.packing import Question, requests_for
from orbit.executor.prompts import Feedback
from orbit.planner.planning import load_plan

TOOLS = "".join(
    f'def tool_{n}(x):\n    """{f"About tool {n}. " * 12}"""\n    return "secret"\n' for n in range(12)
)
USER = 'from tools import tool_3\n\ndef use(x: int) -> int:\n    """Apply the tool."""\n    ...\n'


@dataclass
class Window:
    window: int
    can_prefill: bool = True

    def count_tokens(self, text):
        return len(text) // 3


@pytest.fixture
def question(tmp_path):
    files = [
        {"path": "tools.py", "interface": TOOLS},
        {"path": "user.py", "purpose": "Use it.", "interface": USER},
    ]
    spec = {"name": "demo", "description": "A demo.", "conventions": ["No floats."], "files": files}
    (tmp_path / "spec.json").write_text(json.dumps(spec))
    plan = load_plan(tmp_path / "spec.json")
    task, dependencies = plan.tasks["user.py"], {"tools.py": (plan.tasks["tools.py"].contract, TOOLS)}
    feedback = (Feedback("def use(x):\n    return 0", "assert 0 == 1"),)
    move = Move(whole=False, temperature=0.4)
    return Question(plan.spec, task, dependencies, {}, task.contract.holes, feedback, "L1.0", move, False)


def test_what_a_model_is_sent(question):
    request = next(requests_for(replace(question, dependencies={}), Window(16384)))
    assert (
        request.system
        == "You write correct code. Reply with one code block and nothing else.\nRules:\n- No floats."
    )
    assert request.user == (
        f"Project: A demo.\n\nFile user.py: Use it.\n\n```python\n{USER}```\n\n"
        "This attempt:\n```python\ndef use(x):\n    return 0\n```\nfailed:\nassert 0 == 1\n\n"
        "Correct only `use`, in full."
    )
    assert request.prefill == '```python\ndef use(x: int) -> int:\n    """Apply the tool."""\n'
    assert next(requests_for(question, Window(16384, can_prefill=False))).prefill == ""


def test_stubs_shrink_to_the_names_in_use_and_then_lose_their_docstrings(question):
    prompts = [request.user for request in requests_for(question, Window(16384))]
    shown = [("tool_7" in prompt, "About tool 3" in prompt, "def tool_3" in prompt) for prompt in prompts[:3]]
    assert shown == [(True, True, True), (False, True, True), (False, False, True)]


@pytest.mark.parametrize("window", [300, 400, 600, 1200, 2400])
def test_every_request_fits_and_keeps_what_is_never_dropped(question, window):
    requests = list(requests_for(question, Window(window)))
    assert requests
    for request in requests:
        text = request.system + request.user + request.prefill
        assert len(text) // 3 + request.max_tokens <= window
        assert all(part in text for part in ("No floats.", "Use it.", "def use(x: int)", "assert 0 == 1"))
        assert "secret" not in text
