"""What one harness has spent on one task, and what it may still ask of the model's server."""

import asyncio
import json
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from orbit.core.errors import OutOfBudget
from orbit.core.masking import mask_all
from orbit.core.records import Entry, Usage
from orbit.core.settings import Budget, Settings
from orbit.core.text import digest
from orbit.models.client import ServedModel
from orbit.models.dialects import Chunk, Ollama, OpenAI, Option
from orbit.models.faults import ServerError
from orbit.models.ledger.budget import Allowance, CallMeter
from orbit.models.ledger.prices import FREE, Tariff, tariff_for
from orbit.models.loose import count_at, dig, list_at, text_at
from orbit.models.profile import SAFE_OUTPUT, UNCAPPED_ROOM
from orbit.models.providers import thinks_beyond_cap
from orbit.models.servers import Probe
from orbit.models.tokens import TokenCounter
from orbit.models.transport import Transport

_COUNTING_S = 60


@dataclass(frozen=True)
class Upstream:
    transport: Transport
    model: str
    window: int
    kind: str
    api: str
    """Of the OpenAI-compatible API."""
    provider: str | None
    """As in orbit.toml, for a hosted API."""
    is_ollama: bool
    usage_fields: dict[str, Any]
    """What makes this server count a stream's tokens, along the way where it can."""
    hosted: bool
    tariff: Tariff
    allowance: Allowance
    """The cap on dollars, which all runs of one command share."""

    @classmethod
    def of(cls, model: ServedModel, settings: Settings) -> "Upstream":
        dialect, hosted = model.profile.dialect, model.profile.hosted
        extras = dialect.extras.get(Option.STREAM_USAGE, {}) if isinstance(dialect, OpenAI) else {}
        return cls(
            transport=model.transport,
            model=model.name,
            window=model.window,
            kind=model.profile.kind,
            api=dialect.api if isinstance(dialect, OpenAI) else f"{model.transport.address.root}/v1",
            provider=model.profile.provider,
            is_ollama=isinstance(dialect, Ollama),
            usage_fields={"stream_options": {"include_usage": True}, **extras},
            hosted=hosted,
            tariff=tariff_for(settings.models.local, model.name, embedded=False) if hosted else FREE,
            allowance=Allowance(Budget(max_cost_usd=settings.budget.max_cost_usd)),
        )

    def meter(self) -> CallMeter:
        """Return a new request's account with the cap on dollars."""
        entry = Entry("", "", "local", self.model, Usage(), 0.0, hosted=self.hosted)
        return CallMeter(self.allowance, self.tariff, lambda _: None, entry)

    def prompt_tokens(self, body: dict[str, Any]) -> int:
        """Exact, and without running the model, on llama.cpp's server; else 0."""
        if "timings_per_token" not in self.usage_fields:
            return 0
        probe = Probe(self.transport, _COUNTING_S)
        if not (prompt := text_at(probe.post("/apply-template", body, _COUNTING_S), "prompt")):
            return 0
        counted = probe.post("/tokenize", {"model": self.model, "content": prompt, "add_special": True})
        return len(list_at(counted, "tokens"))


LEAST_REPLY = 16
"""With less room than this after its prompt, a request is refused."""
_SAMPLE = 100
"""Where the budget leaves each sample less, fewer are drawn."""
_TOKENS_A_MESSAGE = 5
_OUTAGES = (401, 402, 403, 408, 429, 502, 503, 504)
_CAPS = ("max_tokens", "max_completion_tokens", "n_predict")


@dataclass
class Call:
    """One request, as it goes to the server, and its reply so far."""

    body: dict[str, Any]
    prompt: str
    expected: int
    """The prompt's tokens, for when the server never says."""
    is_exact: bool
    cap: int
    meter: CallMeter
    text: list[str] = field(default_factory=list)
    counted: Chunk = field(default_factory=Chunk)
    samples: defaultdict[int, Chunk] = field(default_factory=lambda: defaultdict(Chunk))
    """The text and the count of each reply so far."""

    def add(self, chunk: Chunk) -> None:
        number = (self.counted.sample or 0) if chunk.sample is None else chunk.sample
        own = self.samples[number]
        written = chunk.completion_tokens or own.completion_tokens
        self.samples[number] = Chunk(own.text + chunk.reasoning + chunk.text, completion_tokens=written)
        self.text += filter(None, [chunk.reasoning, chunk.text])
        old = self.counted
        self.counted = Chunk(
            prompt_tokens=chunk.prompt_tokens or old.prompt_tokens,
            completion_tokens=sum(each.completion_tokens for each in self.samples.values()),
            cached_tokens=chunk.cached_tokens or old.cached_tokens,
            cache_write_tokens=chunk.cache_write_tokens or old.cache_write_tokens,
            billed_usd=old.billed_usd if chunk.billed_usd is None else chunk.billed_usd,
            sample=number,
        )


class Account:
    def __init__(self, upstream: Upstream, budget: int, seed: str) -> None:
        """The n-th request of every harness with this `seed` is sampled with the same one."""
        self.upstream = upstream
        self.budget = budget
        self.usage = Usage()
        self.first_asked: float | None = None
        """By `time.monotonic`; also if that request was refused or failed."""
        self.refusals = 0
        self.outage = ""
        """Why the latest request failed, if that was the server's fault and not the harness's."""
        self.too_dear: OutOfBudget | None = None
        """Set once the cap on dollars has refused a request. The run is then no result."""
        self.calls: list[tuple[Call, Usage]] = []
        self.before_each: Callable[[], None] = lambda: None
        self.turn = threading.Lock()
        """Held from `admit` to `settle`, so that requests side by side cannot each take what is left."""
        self._seed = seed
        self._admitted = 0
        self._usage_fields = upstream.usage_fields
        self._counter = TokenCounter()

    def admit(self, body: dict[str, Any], *, is_ollamas: bool) -> Call | None:
        """The request with its seed, and with its reply cut down to the budget; None if it does not fit."""
        self.first_asked = self.first_asked or time.monotonic()
        self.before_each()
        body = mask_all(body) if self.upstream.hosted else body
        prompt, exact = _prompt(body), self.upstream.prompt_tokens(body)
        expected = exact or self._counter.likely(prompt) + _TOKENS_A_MESSAGE * len(list_at(body, "messages"))
        room = self.budget - self.usage.tokens - expected
        if room < LEAST_REPLY:
            self.refusals += 1
            return None
        # Some servers refuse a cap that the window cannot hold.
        free = max(self.upstream.window - (exact or self._counter.worst(prompt)), LEAST_REPLY)
        asked_for = (*(count_at(body, name) for name in _CAPS), count_at(body, "options", "num_predict"))
        # Only a stream from llama.cpp's server counts each of several samples.
        samples = max(count_at(body, "n"), 1) if exact and body.get("stream") else 1
        samples = max(min(samples, room // _SAMPLE), 1)
        body = body | ({"n": samples} if "n" in body else {})
        cap = min(room // samples, *(filter(None, asked_for) if any(asked_for) else [free]))
        beyond = UNCAPPED_ROOM if thinks_beyond_cap(self.upstream.model, self.upstream.provider) else 0
        meter, worst = self.upstream.meter(), max(expected, self._counter.worst(prompt))
        try:
            cap = asyncio.run(meter.reserve(worst, cap, beyond, min(cap, SAFE_OUTPUT) + beyond)) - beyond
        except OutOfBudget as error:
            self.too_dear = error
            return None
        self._admitted, self.outage = self._admitted + 1, ""
        seed = {"seed": int(digest(self._seed, str(self._admitted))[:7], 16)}
        if is_ollamas:
            own = body["options"] if isinstance(body.get("options"), dict) else {}
            fixed: dict[str, Any] = {
                "options": {**own, **seed, "num_predict": cap, "num_ctx": self.upstream.window}
            }
        else:
            fixed = dict.fromkeys([name for name in _CAPS if name in body] or ["max_tokens"], cap)
            fixed |= {} if self.upstream.provider else seed  # hosted APIs ignore a seed, or refuse it
            fixed |= self._usage_fields if body.get("stream") else {}
        return Call(
            {**body, "model": self.upstream.model, **fixed}, prompt, expected, bool(exact), cap, meter
        )

    def try_again_after(self, fault: ServerError) -> bool:
        """Notes the server's refusal. A 4xx before any answer is the set-up's fault, and so no result."""
        if self._usage_fields and Option.STREAM_USAGE.is_refused_by(fault, self.upstream.model):
            self._usage_fields = {}
            return True
        never_answered = not (self.usage.requests or fault.overflow or fault.filtered) and fault.status < 500
        if never_answered or fault.status in _OUTAGES:
            self.outage = self.upstream.transport.presentable(fault)
        return False

    def settle(self, call: Call) -> None:
        """For a request that the server worked on, however it ended."""
        counted, written = call.counted, "".join(call.text)
        last = dig(call.body, "messages", -1)
        if text_at(last, "role") == "assistant":  # some servers echo a prefill
            written = written.removeprefix(text_at(last, "content"))
        # Local servers send a token at a time, and others several.
        guess = min(max(len(call.text), self._counter.likely(written)), call.cap)
        usage = Usage(
            1,
            counted.prompt_tokens or call.expected,
            counted.completion_tokens or guess,
            estimated=not (counted.prompt_tokens or call.is_exact)
            or bool(guess and not counted.completion_tokens),
            cached_tokens=min(counted.cached_tokens, counted.prompt_tokens),
            cache_write_tokens=counted.cache_write_tokens,
        )
        call.meter.settle(usage, counted.billed_usd)
        self._counter.learn(call.prompt, counted.prompt_tokens)
        self.usage += usage
        self.calls.append((call, usage))


def _prompt(body: dict[str, Any]) -> str:
    parts = [body.get("tools")]
    for message in list_at(body, "messages"):
        blocks = (text_at(block, "text") for block in list_at(message, "content"))
        parts += [text_at(message, "content"), *blocks, dig(message, "tool_calls")]
    return "\n".join(part if isinstance(part, str) else json.dumps(part) for part in parts if part)
