"""The two wire formats, OpenAI's and Ollama's, and the parts of a request that a server may refuse."""

import enum
import json
import re
from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from typing import Any, Protocol

from orbit.models.base import Request
from orbit.models.faults import ServerError
from orbit.models.loose import amount_at, count_at, dig, list_at, text_at

NO_REASON = "done"
"""The `finish` of a last message that does not say why the reply ended."""
_ABOUT_A_SCHEMA = r"schema|grammar|response_format|\bformat\b|structured output"


class Option(enum.Enum):
    """Something that a request can do without: its name for the user, and how a refusal speaks of it.

    The first match wins: "prefill is incompatible with enable_thinking" is about the prefill.
    """

    PREFILL = "a prefilled reply", r"prefill|continue_final|add_generation_prompt|(last|final) message"
    EFFORT = "reasoning_effort", r"reasoning"
    THINKING = "the thinking switch", r"think|chat_template_kwargs|reasoning"
    SAMPLES = "several samples of one prompt", r"n_cmpl|\bn\b|one completion"
    LONG_REPLY = "so high an output cap", r"(?!)"
    STREAM_USAGE = "usage counts in a stream", r"stream_options|include_usage|usage_stats|timings_per"
    STREAM = "streaming", r"\bstream(ing)?\b"
    MAX_TOKENS = "max_tokens (max_completion_tokens takes its place)", r"max_completion_tokens"
    TEMPERATURE = "a temperature", r"temperature"
    SYSTEM = "a system message", r"system\W+(role|message|prompt)|role\W+system|roles must alternate"
    PATTERN = "a schema with patterns", rf"pattern|regex|{_ABOUT_A_SCHEMA}"
    SCHEMA = "a JSON Schema for the reply", _ABOUT_A_SCHEMA
    JSON_MODE = "JSON mode", rf"json_object|json mode|{_ABOUT_A_SCHEMA}"

    def __init__(self, label: str, pattern: str) -> None:
        self.label = label
        self.pattern = pattern

    def is_refused_by(self, fault: ServerError, model: str) -> bool:
        # A name such as qwen3-thinking says nothing about an option.
        said = re.sub(rf"(?<!\w){re.escape(model)}(?!\w)", "", str(fault)).lower()
        if fault.status not in (400, 404, 422, 500, 501) or fault.overflow or fault.out_of_credit:
            return False
        if fault.passing and not re.search(r"support|incompatible|schema|grammar", said):
            return False
        return bool(re.search(self.pattern, said))


@dataclass(frozen=True)
class Chunk:
    """One message of a reply. The counts are totals so far, and 0 where the server gave none."""

    text: str = ""
    reasoning: str = ""
    finish: str = ""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached_tokens: int = 0
    reasoning_tokens: int = 0
    cache_write_tokens: int = 0
    billed_usd: float | None = None
    sample: int | None = None
    """Which of several it is about, counts included. None for the same as the message before."""


class Dialect(Protocol):
    @property
    def url(self) -> str: ...

    def body(self, request: Request, options: Set[Option]) -> dict[str, Any]: ...

    def chunk(self, data: Any) -> Chunk: ...


def _messages(request: Request, options: Set[Option]) -> list[dict[str, str]]:
    turns = [("system", request.system), ("user", request.user)]
    if Option.SYSTEM not in options:
        turns = [("user", "\n\n".join(filter(None, (request.system, request.user))))]
    if Option.PREFILL in options:
        turns.append(("assistant", request.prefill))
    return [{"role": role, "content": content} for role, content in turns]


def _schema(request: Request, options: Set[Option]) -> Any:
    return request.schema if Option.PATTERN in options else without_patterns(request.schema)


@dataclass(frozen=True)
class OpenAI:
    api: str
    model: str
    extras: Mapping[Option, Mapping[str, Any]] = field(default_factory=dict)
    """The fields by which this server differs, under the option that they belong to."""
    switch: tuple[Mapping[str, Any], Mapping[str, Any]] = (
        {"chat_template_kwargs": {"enable_thinking": False}},
        {"chat_template_kwargs": {"enable_thinking": True}},
    )
    """The fields that turn thinking off, and on."""
    temperatures: tuple[float, float] = (0, 2)

    @property
    def url(self) -> str:
        return f"{self.api}/chat/completions"

    def body(self, request: Request, options: Set[Option]) -> dict[str, Any]:
        coldest, hottest = self.temperatures
        schema = {"name": "reply", "schema": _schema(request, options)}
        fields: dict[Option, Mapping[str, Any]] = {
            Option.THINKING: self.switch[request.think],
            Option.EFFORT: {"reasoning_effort": "none"},
            Option.SAMPLES: {"n": request.samples, "stop": list(request.stop)},
            Option.STREAM_USAGE: {"stream_options": {"include_usage": True}},
            Option.TEMPERATURE: {"temperature": min(max(request.temperature, coldest), hottest)},
            Option.SCHEMA: {"response_format": {"type": "json_schema", "json_schema": schema}},
            Option.JSON_MODE: {"response_format": {"type": "json_object"}},
        }
        body = {
            "model": self.model,
            "messages": _messages(request, options),
            "stream": Option.STREAM in options,
            "max_tokens" if Option.MAX_TOKENS in options else "max_completion_tokens": request.max_tokens,
        }
        for option in Option:
            if option in options:
                body |= {**fields.get(option, {}), **self.extras.get(option, {})}
        return body

    def chunk(self, data: Any) -> Chunk:
        if data == "[DONE]":
            return Chunk(finish=NO_REASON)
        choice = dig(data, "choices", 0)
        whole = dig(choice, "message")
        part = dig(choice, "delta") or whole
        blocks = "".join(text_at(block, "text") for block in list_at(part, "content"))
        timed_prompt = count_at(data, "timings", "prompt_n") + count_at(data, "timings", "cache_n")
        usage = dig(data, "usage")
        prompt, written = count_at(usage, "prompt_tokens"), count_at(usage, "completion_tokens")
        thought = count_at(usage, "completion_tokens_details", "reasoning_tokens")
        # Gemini and xAI bill thinking as output, but leave it out of `completion_tokens`.
        unlisted = max(0, count_at(usage, "total_tokens") - prompt - written) if prompt else 0
        unlisted = unlisted or (thought if thought > written else 0)
        return Chunk(
            text_at(part, "content") or blocks or text_at(part, "tool_calls", 0, "function", "arguments"),
            text_at(part, "reasoning_content") or text_at(part, "reasoning"),
            text_at(choice, "finish_reason") or (NO_REASON if whole and part is whole else ""),
            prompt or timed_prompt,
            written + unlisted or count_at(data, "timings", "predicted_n"),
            count_at(usage, "prompt_tokens_details", "cached_tokens")
            or count_at(usage, "prompt_cache_hit_tokens")
            or count_at(data, "timings", "cache_n"),
            thought or unlisted,
            count_at(usage, "prompt_tokens_details", "cache_write_tokens")
            or count_at(usage, "cache_write_tokens")
            or count_at(usage, "cache_creation_input_tokens"),
            _billed(usage),
            count_at(choice, "index") if choice else None,
        )


def _billed(usage: Any) -> float | None:
    """Returns the provider's own figure. With the user's key behind OpenRouter, `cost` is only its fee."""
    if (ticks := amount_at(usage, "cost_in_usd_ticks")) is not None:  # xAI
        return ticks / 1e10
    cost = amount_at(usage, "cost")
    if cost is None or dig(usage, "is_byok") is not True:
        return cost
    return cost + (amount_at(usage, "cost_details", "upstream_inference_cost") or 0)


@dataclass(frozen=True)
class Ollama:
    """The native API. Ollama's /v1 ignores `num_ctx` and cuts a long prompt without a word."""

    root: str
    model: str
    window: int
    """The same in every request, since a change reloads the model."""
    no_thinking: bool | str | None
    """The value of `think` that asks for least, or None for a model that would refuse the field."""
    think_in_prefill: bool = False
    """The renderer closes an empty thought before a prefill only if thinking is on, as Qwen3.5's does."""

    @property
    def url(self) -> str:
        return f"{self.root}/api/chat"

    def body(self, request: Request, options: Set[Option]) -> dict[str, Any]:
        sampling: dict[str, float] = {"num_ctx": self.window, "num_predict": request.max_tokens}
        if Option.TEMPERATURE in options:
            sampling["temperature"] = request.temperature
        body = {
            "model": self.model,
            "messages": _messages(request, options),
            "stream": Option.STREAM in options,
            "truncate": False,
            "shift": False,
            "options": sampling,
        }
        if Option.THINKING in options and self.no_thinking is not None:
            body["think"] = (
                request.think or (self.think_in_prefill and Option.PREFILL in options) or self.no_thinking
            )
        if Option.SCHEMA in options:
            body["format"] = _schema(request, options)
        elif Option.JSON_MODE in options:
            body["format"] = "json"
        return body

    def chunk(self, data: Any) -> Chunk:
        return Chunk(
            text_at(data, "message", "content"),
            text_at(data, "message", "thinking"),
            (text_at(data, "done_reason") or NO_REASON) if dig(data, "done") else "",
            count_at(data, "prompt_eval_count"),
            count_at(data, "eval_count"),
        )


def without_patterns(schema: Any) -> Any:
    """A property that is itself named `pattern` holds a schema and not a string, and stays."""
    if isinstance(schema, Mapping):
        kept = (item for item in schema.items() if not (item[0] == "pattern" and isinstance(item[1], str)))
        return {key: without_patterns(value) for key, value in kept}
    return [without_patterns(item) for item in schema] if isinstance(schema, list) else schema


def in_words(schema: Mapping[str, object]) -> str:
    """For the end of a prompt. JSON mode also insists on the word JSON being there."""
    compact = json.dumps(schema, separators=(",", ":"), ensure_ascii=False)
    return f"\n\nReply with JSON alone, fitting this JSON Schema:\n{compact}"
