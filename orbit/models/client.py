"""A `Model` behind a server: retries, refused options, thinking, and prompts that do not fit."""

import asyncio
import contextlib
import threading
from asyncio import sleep
from collections.abc import AsyncIterator
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import tenacity

from orbit.core.errors import OrbitError, Unavailable
from orbit.core.events import Emit, Notice, Step
from orbit.core.records import Usage
from orbit.models.base import Filtered, Meter, PromptTooLong, Reply, Request
from orbit.models.dialects import Chunk, Option, in_words
from orbit.models.faults import LONGEST_WAIT_S, ServerError, TimedOut, Unreachable, raise_if_error
from orbit.models.loose import dig, list_at
from orbit.models.profile import LEAST_ROOM, SAFE_OUTPUT, UNCAPPED_ROOM, Profile, RequestPolicy, Thinking
from orbit.models.providers import thinks_beyond_cap
from orbit.models.stream import Samples, Stream, prompt_of
from orbit.models.tokens import TokenCounter, fewest_tokens
from orbit.models.transport import Deadline, Transport, attribution

ATTEMPTS = 5
FIRST_WAIT_S = 0.5
_COUNTING_SLACK = 16
"""Some servers count a few tokens more than the cap, such as the one that ends the reply."""


class ServedModel:
    def __init__(self, transport: Transport, profile: Profile, timeout_s: float, emit: Emit) -> None:
        self.name = profile.name
        self.window_advice = profile.window.advice
        self.attempts = ATTEMPTS
        self.longest_wait_s: float = LONGEST_WAIT_S
        self._transport = transport
        self._profile = profile
        self._timeout_s = timeout_s
        self._emit = emit
        self._counter = TokenCounter()
        self._terms = RequestPolicy(profile, profile.lacks, profile.always_thinks)
        is_uncapped = profile.hosted and thinks_beyond_cap(self.name, profile.provider)
        self._thinking = Thinking(UNCAPPED_ROOM if is_uncapped else 0)
        self._said: dict[object, Notice] = {}
        self._is_crowded = False
        self._only_request = threading.Lock()

    @property
    def window(self) -> int:
        return self._profile.window.tokens

    @property
    def description(self) -> str:
        return f"{self._where}; window of {self.window} tokens ({self._profile.window.source})"

    @property
    def transport(self) -> Transport:
        return self._transport

    @property
    def profile(self) -> Profile:
        return self._profile

    @property
    def can_prefill(self) -> bool:
        return self._terms.can_prefill

    @property
    def most_samples(self) -> int:
        return self._terms.most_samples

    def count_tokens(self, text: str) -> int:
        return self._counter.at_most(text)

    def forgo_prefill(self) -> None:
        self._terms = self._terms.without(Option.PREFILL)

    def complete(self, request: Request) -> Reply:
        return asyncio.run(self.ask(request, Meter()))

    async def ask(self, request: Request, meter: Meter) -> Reply:
        if request.schema:  # A server holds the whole reply to it, from the first character.
            request = replace(request, prefill="")
        if request.prefill and self.can_prefill:  # A reply that has begun cannot start with thinking.
            think = request.think and self._profile.thinks is True
            first = replace(request, think=think, prefill="" if think else request.prefill)
        else:
            first = replace(request, think=request.think and self._profile.thinks is not False)
        had_room = first.think or self._terms.thinks_anyway
        reply = await self._ask(first, meter)
        crowded_out = not had_room and reply.finish == "length"
        if not _thought(reply) or (reply.text.strip() and not crowded_out):
            return reply
        self._emit(Step(request.task, "the reply was all thinking; asking again without", reply.reasoning))
        second = await self._ask(replace(request, think=False), meter)
        return replace(second, usage=reply.usage + second.usage)

    def close(self) -> None:
        """Free the model. A server of the user's is left as it is."""

    @property
    def _where(self) -> str:
        return f"{self._profile.kind} at {self._transport.address.root}"

    async def _ask(self, request: Request, meter: Meter) -> Reply:
        """One reply, however many tries the server needs. Its usage includes replies that broke off."""
        if fewest_tokens(request.system + request.user) > self.window:
            raise self._too_long("it was not sent")
        streams: list[Stream] = []
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception(self._is_passing),
            stop=self._is_spent,
            wait=_pause,
            sleep=sleep,
            before_sleep=partial(self._before_retry, request),
            reraise=True,
        )
        try:
            terms: RequestPolicy = await retrying(self._negotiate, request, streams, meter)
        except ServerError as fault:
            await self._learn_window()
            raise self._explain(fault) from fault
        reply = streams[-1].reply()
        # After a guess, the model may have thought only because the switch was left out.
        if _thought(reply) and not request.think and terms.refused <= self._terms.refused:
            self._terms = self._terms.thinking_anyway()
            tokens = reply.usage.reasoning_tokens or self._counter.likely(reply.reasoning)
            self._thinking.thought_unasked(tokens, answered=reply.finish != "length")
        return replace(reply, usage=sum((stream.usage() for stream in streams), Usage()))

    async def _negotiate(self, request: Request, streams: list[Stream], meter: Meter) -> RequestPolicy:
        """Sends the request, and again without what the server refuses. Returns the terms that it took.

        A refusal that names no option loses one more each time. Only the last of them is known to be the
        cause, so the others are sent again with the next request.
        """
        terms = self._terms
        unexplained: ServerError | None = None
        guess: Option | None = None
        while True:
            try:
                await self._send(request, terms, streams, meter)
            except ServerError as fault:
                cap, options = streams[-1].cap, terms.options(request)
                named = (it for it in Option if it in options and it.is_refused_by(fault, self.name))
                if limit := fault.output_limit(cap):
                    terms = replace(terms, output_limit=limit)
                    self._terms = replace(self._terms, output_limit=limit)
                elif fault.overflow and cap > SAFE_OUTPUT:  # The prompt may fit beside a shorter reply.
                    terms = terms.without(Option.LONG_REPLY)
                elif refused := next(named, None):
                    terms = terms.without(refused)
                    self._forgo(refused)
                elif fault.rejected and (guess := terms.suspect(request, cap)):
                    terms, unexplained = terms.without(guess), unexplained or fault
                else:
                    raise (unexplained if unexplained and fault.rejected else fault) from None
            else:
                if guess:
                    self._forgo(guess)
                return terms

    def _forgo(self, option: Option) -> None:
        if option is Option.EFFORT and self._profile.provider:  # It is sent only in the switch's place.
            self._terms = self._terms.without(Option.THINKING)
        self._terms = self._terms.without(option)
        self._say_once(option, f"{self._where} refuses {option.label}; going on without it.")

    async def _send(
        self, request: Request, terms: RequestPolicy, streams: list[Stream], meter: Meter
    ) -> None:
        if request.samples > 1:
            request = replace(request, samples=min(request.samples, await self._free_slots()))
        options, request = terms.options(request), terms.worded(request)
        billable = prompt_of(request)
        if request.schema and Option.SCHEMA in options and self._profile.hosted:
            billable += in_words(request.schema)
        request, thinking, cap = await self._reserve(request, terms, self._counter.worst(billable), meter)
        sent = self._profile.to_send(request.prefill)
        stream = (Samples if request.samples > 1 else Stream)(request, sent, thinking, cap, self._counter)
        streams.append(stream)
        try:
            await self._exchange(replace(request, prefill=sent, max_tokens=cap), options, stream, meter)
        finally:
            usage = stream.usage()
            if usage.completion_tokens > (cap + _COUNTING_SLACK) * request.samples and (
                usage.reasoning_tokens or self._profile.hosted
            ):
                self._thinking.passed_cap(usage.reasoning_tokens or usage.completion_tokens - cap)
            meter.settle(usage, stream.billed_usd)
        await self._learn_window()
        if stream.prompt_tokens:
            self._require_uncut(prompt_of(request), stream.prompt_tokens)
            self._counter.learn(billable, stream.prompt_tokens)

    async def _free_slots(self) -> int:
        """Samples wait for a slot each, so on a server that others keep busy they might never start."""
        with contextlib.suppress(ServerError):
            slots = await self._transport.fetch(
                f"{self._transport.address.root}/slots", seconds=self._timeout_s
            )
            return max(self._profile.slots - sum(dig(x, "is_processing") is True for x in list_at(slots)), 1)
        return self._profile.slots

    async def _reserve(
        self, request: Request, terms: RequestPolicy, prompt: int, meter: Meter
    ) -> tuple[Request, int, int]:
        """Returns the request as the budget allows it, its tokens for thinking, and the output cap to send.

        Thinking is billed as output, so it gets tokens of its own beside the answer's.
        """
        if request.samples > 1:  # a budget that is nearly spent buys fewer samples, not shorter ones
            cap = request.max_tokens
            granted = await meter.reserve(
                prompt, cap * request.samples, 0, min(cap, request.least_tokens or cap)
            )
            cap = min(cap, granted)
            return replace(request, max_tokens=cap, samples=granted // cap), 0, cap
        answer, room, beyond = request.max_tokens, 0, self._thinking.beyond_cap
        limit = terms.output_limit or self.window
        if request.think or terms.thinks_anyway:
            limit = min(limit, max(answer, self.window - self.count_tokens(prompt_of(request)) - 64))
            kept = min(answer, limit // 2) if terms.thinks_anyway else answer
            room = max(0, min(self._thinking.room(hosted=self._profile.hosted), limit - kept))
        answer = min(answer, limit - room)
        needed = self._thinking.needed(room) if terms.thinks_anyway else 0
        least = min(answer, request.least_tokens or answer)
        cap = await meter.reserve(prompt, answer, room + beyond, least + needed + beyond)
        cap -= min(beyond, max(0, cap - least))
        thinking = max(0, cap - answer)
        # A paid thought that is cut short buys nothing.
        think = request.think and thinking >= (room if self._profile.hosted else min(room, LEAST_ROOM))
        return replace(request, max_tokens=cap - thinking, think=think), thinking + beyond, cap

    async def _learn_window(self) -> None:
        if (look := self._profile.window_once_loaded) and (window := await asyncio.to_thread(look)):
            self._profile = replace(self._profile, window=window, window_once_loaded=None)

    async def _exchange(self, request: Request, options: set[Option], stream: Stream, meter: Meter) -> None:
        url, body = self._profile.dialect.url, self._profile.dialect.body(request, options)
        headers = attribution(request.task, request.level, request.functions)
        async with self._turn():
            meter.sending(url, headers, body)
            accepted, deadline = False, Deadline(self._timeout_s)
            try:
                async with self._transport.exchange(url, body, headers, deadline) as messages:
                    accepted = self._profile.hosted
                    await stream.read(self._chunks(messages), deadline)
            except asyncio.CancelledError:
                stream.abandoned = True
                raise
            except ServerError as fault:
                if fault.looped:
                    return stream.end_in_loop()
                stream.abandoned = isinstance(fault, TimedOut) or (accepted and not fault.status)
                raise

    @contextlib.asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        """Wait until a crowded server has no other request. An asyncio lock would serve one loop only."""
        with contextlib.ExitStack() as held:
            if self._is_crowded:
                while not self._only_request.acquire(blocking=False):
                    await asyncio.sleep(0.02)
                held.callback(self._only_request.release)
            yield

    async def _chunks(self, messages: AsyncIterator[Any]) -> AsyncIterator[Chunk]:
        async for message in messages:
            chunk = self._profile.dialect.chunk(message)
            try:
                raise_if_error(message)
            except ServerError:
                yield replace(chunk, text="", reasoning="", finish="")  # What failed may still be billed.
                raise
            yield chunk

    def _require_uncut(self, prompt: str, read: int) -> None:
        short = read < fewest_tokens(prompt)
        if self._profile.may_cut and (short or read >= self.window):
            raise self._too_long(f"the server read only {read} tokens of it")
        if short and read >= 256:  # An unknown server's counts prove nothing, and tiny ones are made up.
            self._say_once(
                "cut",
                f"{self._where} counted only {read} tokens of a longer prompt, and may have cut it. "
                f"{self.window_advice}",
            )

    def _is_passing(self, error: BaseException) -> bool:
        if not isinstance(error, ServerError):
            return False
        return error.passing or (isinstance(error, TimedOut) and self._profile.unload is not None)

    def _is_spent(self, state: tenacity.RetryCallState) -> bool:
        fault = _fault_of(state)
        if fault.loading:
            return (state.seconds_since_start or 0) > self._timeout_s
        attempts = 2 if isinstance(fault, TimedOut) else self.attempts
        return state.attempt_number >= attempts or fault.retry_after > self.longest_wait_s

    async def _before_retry(self, request: Request, state: tenacity.RetryCallState) -> None:
        fault = _fault_of(state)
        self._emit(Step(request.task, f"trying the server again: {self._transport.presentable(fault)}"))
        if fault.crowded:
            self._is_crowded = True
            self._say_once(
                "crowded", f"{self._where} has one window for all requests; sending one at a time."
            )
        if isinstance(fault, TimedOut) and self._profile.unload:
            await asyncio.to_thread(self._profile.unload)

    def _explain(self, fault: ServerError) -> OrbitError:
        said = self._transport.presentable(fault)
        if fault.overflow:
            return self._too_long(said)
        kind = Filtered if fault.filtered else Unavailable
        advice = advice_for(fault, hosted=self._profile.hosted)
        return kind(f"{self._where} could not run {self.name}: {said}. {advice}")

    def _too_long(self, evidence: str) -> PromptTooLong:
        return PromptTooLong(
            f"The prompt does not fit {self.name}'s window of {self.window} tokens ({evidence}). "
            f"{self.window_advice}"
        )

    def _say_once(self, topic: object, text: str) -> None:
        notice = Notice(text, warning=True)
        if self._said.setdefault(topic, notice) is notice:
            self._emit(notice)


def advice_for(fault: ServerError, *, hosted: bool = False) -> str:
    if isinstance(fault, Unreachable):
        return "Check the network, and --base-url." if hosted else "Start the server, or correct --base-url."
    if isinstance(fault, TimedOut):
        return "On a slow machine, raise timeout_s under [models.local] in orbit.toml."
    if fault.out_of_credit:
        return "The account is out of credit: top it up."
    if fault.retry_after:
        when = datetime.now() + timedelta(seconds=min(fault.retry_after, 1e9) + 59)
        return (
            f"It asks for a pause of {_duration(fault.retry_after)}: try again after {when:%H:%M on %b %d}."
        )
    if fault.filtered:
        return "Its content filter refused the prompt."
    if fault.bad_key:
        return "Check the key: api_key_env under [models.local] in orbit.toml names its variable."
    if fault.status in (404, 405) or 300 <= fault.status < 400:
        return "Check --base-url and --model."
    if hosted:
        return "Try again later." if fault.passing else "Check --model."
    return "See the server's log, then run the command again."


def _duration(seconds: float) -> str:
    if seconds >= 7200:
        return f"{seconds / 3600:.1f} hours".replace(".0", "")
    return f"{seconds / 60:.0f} minutes" if seconds >= 120 else f"{seconds:g} seconds"


def _thought(reply: Reply) -> bool:
    """Some providers count the thinking and do not show it."""
    return bool(reply.reasoning.strip() or reply.usage.reasoning_tokens)


def _fault_of(state: tenacity.RetryCallState) -> ServerError:
    error = state.outcome.exception() if state.outcome else None
    assert isinstance(error, ServerError)
    return error


def _pause(state: tenacity.RetryCallState) -> float:
    backoff = tenacity.wait_exponential(FIRST_WAIT_S, max=8) + tenacity.wait_random(0, FIRST_WAIT_S / 2)
    return max(backoff(state), _fault_of(state).retry_after)
