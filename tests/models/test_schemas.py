import json

import pytest

from tests.support.asking import open_model, request
from tests.support.server import MODEL, Fail, ScriptedServer

PLAIN = {"type": "object", "properties": {"pattern": {"type": "string"}}}
SCHEMA = {"type": "object", "properties": {"pattern": {"type": "string", "pattern": r"\w+"}}}


def form_of(seen):
    """The schema that was sent, "json" for JSON mode, or None."""
    given = seen.body.get("format") or seen.body.get("response_format")
    if given == {"type": "json_object"}:
        return "json"
    return given["json_schema"]["schema"] if given and "json_schema" in given else given


@pytest.mark.parametrize(
    ("kind", "provider", "form"),
    [
        ("llama", None, SCHEMA),
        ("ollama", None, SCHEMA),
        ("openai", "openai", SCHEMA),
        ("openai", "deepseek", "json"),
        ("openai", "zai", "json"),
        ("openai", "anthropic", None),
    ],
)
def test_a_schema_goes_as_the_server_takes_it_or_else_in_the_prompt(kind, provider, form):
    with ScriptedServer(lambda _: "{}", kind) as server:
        model = open_model(server.url, model=MODEL, provider=provider)
        model.complete(request(schema=SCHEMA, prefill="{"))
        model.complete(request())
    seen, plain = server.requests
    assert (form_of(seen), seen.prefill, form_of(plain)) == (form, "", None)
    assert (json.dumps(SCHEMA, separators=(",", ":")) in seen.prompt) is (form != SCHEMA)


@pytest.mark.parametrize(
    ("kind", "refusal", "takes"),
    [
        ("llama", Fail(400, "JSON schema conversion failed: Pattern must start with '^'"), PLAIN),
        ("ollama", Fail(500, {"error": "invalid JSON schema in format"}), PLAIN),
        ("vllm", Fail(400, "Unsupported features for the grammar"), "json"),
        ("openai", Fail(422, "response_format: extra inputs are not permitted"), None),
    ],
)
def test_what_is_refused_is_dropped_step_by_step_and_not_sent_again(kind, refusal, takes):
    with ScriptedServer(lambda seen: "{}" if form_of(seen) == takes else refusal, kind) as server:
        model = open_model(server.url)
        assert [model.complete(request(schema=SCHEMA)).text for _ in range(2)] == ["{}"] * 2
    steps = [SCHEMA, PLAIN, "json", None]
    assert [form_of(seen) for seen in server.requests] == [*steps[: steps.index(takes) + 1], takes]
