import json
from dataclasses import dataclass, replace

import pytest

from orbit.core.records import Move
from orbit.executor.prompts import Feedback, Guidance, Hint
from orbit.planner.planning import load_plan
from tests.support.questions import question_about, requests_for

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
    task, dependencies = plan.tasks["user.py"], {"tools.py": (plan.tasks["tools.py"].document, TOOLS)}
    feedback = (Feedback("def use(x):\n    return 0", "assert 0 == 1"),)
    move = Move(whole=False, temperature=0.4)
    return question_about(plan, "user.py", task.document.holes, move, dependencies, feedback, "L1.0")


def test_what_a_model_is_sent(question):
    request = next(requests_for(replace(question, dependencies={}), Window(16384)))
    assert (
        request.system
        == "You write correct code. Reply with one code block and nothing else.\nRules:\n- No floats."
    )
    assert request.user == (
        f"Project: A demo.\n\nFile user.py: Use it.\n\n```python\n{USER}```\n\n"
        "This attempt:\n```python\ndef use(x):\n    return 0\n```\nfailed:\nassert 0 == 1\n\n"
        "Correct only `use`, in full. Leave out the docstrings."
    )
    assert request.prefill == "```python\ndef use(x: int) -> int:\n"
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


def test_hints_give_way_before_the_failing_code_and_the_users_words_never(question):
    hints = tuple(Hint(f"Advice {number}. " * 10) for number in range(3))
    guided = replace(question, guidance=Guidance(hints, users_words="Use `x + 1`."))
    prompts = [request.user for request in requests_for(guided, Window(16384))]
    shown = [(prompt.count("Hint:"), "return 0" in prompt) for prompt in prompts]
    assert list(dict.fromkeys(shown)) == [(3, True), (2, True), (1, True), (0, True), (0, False)]
    assert all("Advice 2" in prompt for prompt in prompts if "Hint:" in prompt)
    assert all("The user says: Use `x + 1`." in prompt for prompt in prompts)


def question_for(folder, file, **spec):
    (folder / "spec.json").write_text(json.dumps({"name": "demo", "files": [file], **spec}))
    plan = load_plan(folder / "spec.json")
    task = plan.tasks[file["path"]]
    asked = tuple(hole for hole in task.document.holes if hole.id.name in task.edit or not task.edit)
    return question_about(plan, task.path, asked, Move(whole=False, temperature=0.2))


def edit_of(folder, *names, others=2, lines=1):
    body = "".join(f"    x += {number}\n" for number in range(lines))
    functions = [f"def f{number}(x):\n{body}    return x * {number}\n" for number in range(2)]
    functions += [f"def other_{number}(x):\n    return 'far away'\n" for number in range(others)]
    (folder / "old.py").write_text("\n\n".join(functions))
    return question_for(folder, {"path": "old.py", "purpose": "Take a step.", "edit": names}, base=".")


def test_an_edit_shows_the_old_code_once_and_leaves_the_signature_open(tmp_path):
    question = edit_of(tmp_path, "f1", "g")
    old = Feedback(question.old_code, "assert 1 == 2")
    request = next(requests_for(replace(question, feedback=(old,)), Window(16384)))
    assert request.user.count("return x * 1") == 1 and "far away" not in request.user
    assert request.user.endswith(
        "Task: Take a step.\n\nIt failed:\nassert 1 == 2\n\nChange `f1`. Add `g`. Any definition of old.py "
        "that is shown whole may change. Write only those that you change or add, each in full and a method "
        "under the line that opens its class, with any new imports. Keep the lines that need no change."
    )
    assert request.prefill == "```python\n"


def test_the_prompt_of_an_edit_grows_with_neither_the_file_nor_the_window(tmp_path):
    request = next(requests_for(edit_of(tmp_path, "f1", others=600), Window(200_000)))
    assert len(request.user) // 3 < 3000 and "return x * 1" in request.user


def test_long_functions_are_edited_one_at_a_time_with_room_for_the_reply(tmp_path):
    both = edit_of(tmp_path, "f0", "f1", lines=800)
    assert not list(requests_for(both, Window(200_000)))
    one = replace(both, asked=both.asked[:1])
    assert next(requests_for(one, Window(200_000))).max_tokens > len(one.old_code) // 3
    assert not list(requests_for(one, Window(4000)))


def test_a_test_file_is_asked_for_as_tests_of_the_contract(tmp_path):
    question = question_for(tmp_path, {"path": "tests/test_tools.py", "purpose": "Test the tools."})
    user = next(requests_for(question, Window(16384))).user
    assert "several plain pytest `test_` functions" in user and "do not rewrite it" in user
