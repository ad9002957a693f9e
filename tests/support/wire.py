"""What each kind of model server puts on the wire, for `ScriptedServer`."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

MODEL = "scripted"
CONTINUING = "<|im_start|>assistant\n{}"
CLOSING = "<|im_start|>assistant\n{}<|im_end|>\n<|im_start|>assistant\n"


@dataclass(frozen=True)
class Say:
    """A reply with more to it than its text."""

    text: str
    finish: str = "stop"
    reasoning: str = ""
    usage: tuple[int, int] | dict[str, Any] | bool = True
    """Prompt and completion tokens, or the whole object. True counts 4 characters as one; False, none."""
    stream: bool = True
    """False answers with plain JSON even when a stream was asked for."""
    piece: int = 256
    """Characters in each chunk of a stream."""

    def pieces(self, text: str) -> list[str]:
        return [text[start : start + self.piece] for start in range(0, len(text), self.piece)]

    def counts(self, prompt: str, names: tuple[str, str]) -> dict[str, Any]:
        if self.usage is False:
            return {}
        if isinstance(self.usage, dict):
            return self.usage
        counted = (len(prompt) // 4 + 1, len(self.reasoning + self.text) // 4 + 1)
        return dict(zip(names, counted if self.usage is True else self.usage, strict=True))


def pages(kind: str, window: int) -> dict[str, Any]:
    def models(**more: Any) -> dict[str, Any]:
        return {"/v1/models": {"object": "list", "data": [{"id": MODEL, "object": "model", **more}]}}

    loaded = [{"id": MODEL, "config": {"context_length": window}}]
    studio = {"type": "llm", "key": MODEL, "max_context_length": 262144, "loaded_instances": loaded}
    own: dict[str, dict[str, Any]] = {
        "openai": {},
        "vllm": models(owned_by="vllm", max_model_len=window),
        "llama": {
            **models(owned_by="llamacpp", meta={"n_ctx_train": 262144}),
            "/props": {"default_generation_settings": {"n_ctx": window}, "total_slots": 1},
        },
        "lmstudio": {"/api/v1/models": {"models": [studio]}},
        "ollama": {
            "/api/version": {"version": "0.24.0"},
            "/api/tags": {"models": [{"name": MODEL}]},
            "/api/ps": {"models": []},
            "/api/show": {
                "model_info": {"general.architecture": "llama", "llama.context_length": window},
                "capabilities": ["completion"],
            },
            "/api/generate": {"done": True, "done_reason": "unload"},
        },
    }
    return models() | own[kind]


def _usage(say: Say, prompt: str) -> dict[str, Any]:
    counts = say.counts(prompt, ("prompt_tokens", "completion_tokens"))
    return {"usage": counts} if counts else {}


def event(body: Any) -> str:
    return f"data: {json.dumps(body)}\n\n"


def delta(finish: str | None = None, **fields: str) -> str:
    return event({"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]})


def openai_events(say: Say, prompt: str) -> Iterator[str]:
    yield from (delta(reasoning_content=piece) for piece in say.pieces(say.reasoning))
    yield from (delta(content=piece) for piece in say.pieces(say.text))
    yield delta(say.finish) + event({"choices": [], **_usage(say, prompt)}) + "data: [DONE]\n\n"


def sampled_events(texts: list[str], prompt: str) -> Iterator[str]:
    """Several samples as llama-server mixes them, a line at a time. Each is counted on its own."""
    lines, read = [text.splitlines(keepends=True) for text in texts], len(prompt) // 4 + 1
    for step in range(max(map(len, lines)) + 1):
        for index, own in enumerate(lines):
            timings = {"prompt_n": read, "predicted_n": len("".join(own[: step + 1])) // 4 + 1}
            if step < len(own):
                yield event(
                    {"choices": [{"index": index, "delta": {"content": own[step]}}], "timings": timings}
                )
            elif step == len(own):
                yield event({"choices": [{"index": index, "delta": {}, "finish_reason": "stop"}]})
                usage = {"prompt_tokens": read, "completion_tokens": timings["predicted_n"]}
                yield event({"choices": [], "usage": usage, "timings": timings})
    yield "data: [DONE]\n\n"


def openai_whole(say: Say, prompt: str) -> dict[str, Any]:
    message = {"role": "assistant", "content": say.text, "reasoning_content": say.reasoning or None}
    return {"choices": [{"index": 0, "message": message, "finish_reason": say.finish}], **_usage(say, prompt)}


def ollama_lines(say: Say, prompt: str) -> Iterator[str]:
    def line(message: dict[str, str], **more: Any) -> str:
        return json.dumps({"message": {"role": "assistant", "content": "", **message}, **more}) + "\n"

    yield from (line({"thinking": piece}, done=False) for piece in say.pieces(say.reasoning))
    yield from (line({"content": piece}, done=False) for piece in say.pieces(say.text))
    counts = say.counts(prompt, ("prompt_eval_count", "eval_count"))
    yield line({}, done=True, done_reason=say.finish, **counts)
