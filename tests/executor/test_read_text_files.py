import json

import pytest

from tests.support.replies import fenced, read

SCRIPT = "export const tag = '</think>';\n"
PAGE = "# Cart\n\n```sh\npip install cart\n```\n\nThen:\n\n```\ncart add\n```\n"


@pytest.mark.parametrize("prefill", [None, ""])
@pytest.mark.parametrize(
    "text",
    [
        SCRIPT,
        SCRIPT + "<|im_end|>",
        f"Here:\n{fenced(SCRIPT, 'js')}Run it:\n```sh\nnode --test --experimental-strip-types .\n```",
        f"<think>\n{fenced('draft', 'js')}</think>\n{fenced(SCRIPT, 'javascript')}",
        f"draft\n</think>\n{SCRIPT}",
        f"cart.js\n{fenced(SCRIPT, 'js')}cart.test.js\n{fenced(SCRIPT * 3, 'js')}",
        f"```js\n{SCRIPT}".replace("\n", "\r\n"),
        json.dumps({"name": "write", "arguments": {"path": "cart.js", "content": SCRIPT}}),
    ],
)
def test_the_text_of_a_script_is_found(text, prefill):
    assert read(None, text, path="cart.js", prefill=prefill).text == SCRIPT


def test_a_prefilled_script_ends_at_the_fence():
    text = f"{SCRIPT}```\nUse it:\n{fenced(SCRIPT * 2, 'js')}"
    assert read(None, text, path="cart.js", prefill="").text == SCRIPT


@pytest.mark.parametrize("prefill", [None, ""])
@pytest.mark.parametrize(
    "text", [PAGE, fenced(PAGE, "markdown"), f"Sure:\n````md\n{PAGE}````\nDone.", fenced(PAGE, "")]
)
def test_markdown_keeps_its_own_fences(text, prefill):
    assert read(None, text, path="README.md", prefill=prefill).text == PAGE


def test_prefilled_markdown_ends_at_the_fence_left_over():
    assert read(None, PAGE + "```\nDone.", path="README.md", prefill="").text == PAGE


def test_a_json_file_is_not_taken_for_a_wrapper():
    text = '{"path": "data.json", "content": "x"}\n'
    assert read(None, text, path="data.json").text == text


@pytest.mark.parametrize(("path", "text"), [("cart.js", "```js\nexport"), ("README.md", PAGE)])
def test_a_cut_off_file_is_refused(path, text):
    result = read(None, text, path=path, finish="length")
    assert not result.filled
    assert "cut off" in result.complaints


def test_a_file_without_a_suffix_is_known_by_its_name():
    text = (
        "```dockerfile\nFROM python\n```\nThen:\n```bash\ndocker build --tag shop . && docker run shop\n```"
    )
    assert read(None, text, path="Dockerfile").text == "FROM python\n"


def test_a_lead_in_is_not_part_of_an_unfenced_document():
    assert read(None, "Here is the README:\n\n# Shop\n", path="README.md").text == "# Shop\n"
