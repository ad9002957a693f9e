"""Gathers a streamed reply, and stops it as soon as the rest would be waste."""

import contextlib
import io
import itertools
import re
import time
from collections.abc import AsyncIterator
from dataclasses import replace

from orbit.core.records import Usage
from orbit.models.base import Finish, Reply, Request
from orbit.models.dialects import NO_REASON, Chunk
from orbit.models.faults import ServerError
from orbit.models.tokens import TokenCounter
from orbit.models.transport import Deadline, Oversized

LARGEST_REPLY = 500_000
"""Characters. It bounds a server that ignores the output cap."""
STALL_S = 300
"""The silence in mid-reply that counts as a hang, unless a raised time-out implies a longer one."""
DRAIN_CHUNKS = 8
DRAIN_S = 2

_ABORTED = {"error", "abort", "aborted", "network_error", "insufficient_system_resource"}
_CUT_OFF = {"length", "max_tokens", "model_context_window_exceeded", "content_filter", "sensitive", "repeat"}
_THOUGHT = re.compile(
    r"\s*(?:<think>|<thinking>|\[THINK\]|<\|channel>thought"
    r"|(?:<\|start\|>assistant)?<\|channel\|>analysis(?:<\|message\|>)?)(.*?)"
    r"(?:</think>|</thinking>|\[/THINK\]|<channel\|>|\Z"
    r"|(?:<\|end\|>\s*)?(?:<\|start\|>assistant)?<\|channel\|>final[^\n]{0,40}?<\|message\|>)",
    re.DOTALL,
)


def prompt_of(request: Request) -> str:
    return f"{request.system}\n{request.user}\n{request.prefill}"


class Stream:
    """One reply as it arrives. `sent` is the part of the prefill that the server got.

    `thinking` is the room that the request has for thinking, beyond its `max_tokens`. `cap` is the output
    cap that the server got, which not every server applies to thinking.
    """

    def __init__(self, request: Request, sent: str, thinking: int, cap: int, counter: TokenCounter) -> None:
        self._request = request
        self._sent = sent
        self._thinking_cap = thinking or request.max_tokens
        self._limits_thinking = request.think or request.max_tokens + thinking > cap
        self._most = request.max_tokens + thinking
        self.cap = cap
        self._counter = counter
        self._text = io.StringIO(newline="")
        self._reasoning = io.StringIO(newline="")
        self._ending = ""
        self._verdict: Finish | None = None
        self._kept: int | None = None
        self.prompt_tokens = 0
        self._completion_tokens = self._cached_tokens = self._reasoning_tokens = self._cache_write_tokens = 0
        self.billed_usd: float | None = None
        self.abandoned = False
        """The connection ended while the server was at work, so the prompt is billed all the same."""

    async def read(self, chunks: AsyncIterator[Chunk], deadline: Deadline) -> None:
        try:
            await self._read(chunks, deadline)
        except Oversized:
            self._verdict = "length"
        except ServerError:
            if not self._ending:
                raise
        if self._ending in _ABORTED:
            raise ServerError(f"it gave up on the reply ({self._ending})")
        if self._ending or self._verdict:
            return
        if not ends_in_one_token(self._text.getvalue() or self._reasoning.getvalue()):
            raise ServerError("the reply broke off" if self._size else "its answer holds no reply")
        self.end_in_loop()

    def end_in_loop(self) -> None:
        """Notes that the server ended a reply which repeated itself. That is no outage."""
        self._verdict = "repeat"

    def reply(self) -> Reply:
        text, reasoning = self._parts()
        return Reply(
            _encodable(text), self._request.prefill, self._finish, self.usage(), _encodable(reasoning)
        )

    def usage(self) -> Usage:
        """Nothing for a request that failed before it produced anything."""
        if not (self._size or self._ending or self._verdict or self.prompt_tokens or self.abandoned):
            return Usage()
        written = self._text.getvalue().removeprefix(self._sent) + self._reasoning.getvalue()
        # Without a count, a reply cannot have been longer than its cap, whatever its length suggests.
        completion = self._completion_tokens or min(self._counter.likely(written), self._most)
        return Usage(
            1,
            self.prompt_tokens or self._counter.likely(prompt_of(self._request)),
            completion,
            estimated=not self.prompt_tokens or bool(written and not self._completion_tokens),
            cached_tokens=min(self._cached_tokens, self.prompt_tokens),
            reasoning_tokens=0 if self._is_misplaced else min(self._reasoning_tokens, completion),
            cache_write_tokens=min(
                self._cache_write_tokens, max(0, self.prompt_tokens - self._cached_tokens)
            ),
        )

    @property
    def _finish(self) -> Finish:
        if self._verdict:
            return self._verdict
        if self._ending == NO_REASON:
            return "length" if self._completion_tokens >= self._most else "unknown"
        return "length" if self._ending in _CUT_OFF else "stop"

    @property
    def _is_misplaced(self) -> bool:
        """Whether a schema's reply came as thinking, as from LM Studio, where it cannot close a thought."""
        if not self._request.schema or self._text.getvalue().strip():
            return False
        return self._reasoning.getvalue().lstrip().startswith(("{", "[", "```"))

    @property
    def _size(self) -> int:
        return self._text.tell() + self._reasoning.tell()

    async def _read(self, chunks: AsyncIterator[Chunk], deadline: Deadline) -> None:
        judged = 0
        async for chunk in chunks:
            self._add(chunk)
            if chunk.finish == NO_REASON:
                break
            if self._ending:
                deadline.allow(DRAIN_S)  # Only the usage is still to come.
            elif self._size > judged + judged // 1000:  # Judging reads the whole reply, so it thins out.
                judged = self._size
                deadline.allow(max(STALL_S, deadline.seconds / 6))
                if verdict := self._judge():
                    await self._stop(verdict, chunks, deadline)
                    break
        if self._size > LARGEST_REPLY:
            self._verdict, self._kept = "length", LARGEST_REPLY

    def _add(self, chunk: Chunk) -> None:
        self._text.write(chunk.text)
        self._reasoning.write(chunk.reasoning)
        self._ending = self._ending or chunk.finish
        self.prompt_tokens = chunk.prompt_tokens or self.prompt_tokens
        self._completion_tokens = chunk.completion_tokens or self._completion_tokens
        self._cached_tokens = chunk.cached_tokens or self._cached_tokens
        self._reasoning_tokens = chunk.reasoning_tokens or self._reasoning_tokens
        self._cache_write_tokens = chunk.cache_write_tokens or self._cache_write_tokens
        self.billed_usd = self.billed_usd if chunk.billed_usd is None else chunk.billed_usd

    def _judge(self) -> Finish | None:
        if self._size > LARGEST_REPLY:
            return "length"
        text, reasoning = self._parts()
        if is_looping(text or reasoning):
            return "repeat"
        if not text.strip():
            overthought = self._limits_thinking and self._counter.likely(reasoning) > self._thinking_cap
            return "length" if overthought else None
        prefill, enough = self._request.prefill, self._request.enough
        may_be_echo = prefill.startswith(text)
        return "stop" if prefill and enough and not may_be_echo and enough(text) else None

    async def _stop(self, verdict: Finish, chunks: AsyncIterator[Chunk], deadline: Deadline) -> None:
        """Most servers count only at the end, so a reply that is about to end is allowed to."""
        kept = self._text.tell()
        if not self._completion_tokens:
            deadline.allow(DRAIN_S)
            backlog_until = time.monotonic() + 0.05  # What has already arrived costs nothing to read.
            with contextlib.suppress(ServerError):
                for count in itertools.count():
                    if (chunk := await anext(chunks, None)) is None:
                        break
                    self._add(chunk)
                    patience_over = count >= DRAIN_CHUNKS and time.monotonic() > backlog_until
                    if self._size > LARGEST_REPLY or (patience_over and not self._ending):
                        break
        if self._ending in {"", NO_REASON, *_CUT_OFF, *_ABORTED}:
            self._verdict, self._kept, self._ending = verdict, kept, ""

    def _parts(self) -> tuple[str, str]:
        """The answer without an echoed prefill, and the thinking, whether it came apart or in tags."""
        text, reasoning = self._text.getvalue()[: self._kept], self._reasoning.getvalue()
        if self._is_misplaced:
            return reasoning, ""
        if thought := _THOUGHT.match(text):
            text, reasoning = text[thought.end() :].lstrip("\r\n"), reasoning + thought[1]
        held_back = self._request.prefill.removeprefix(self._sent)
        return text.removeprefix(self._sent).removeprefix(held_back), reasoning


class Samples(Stream):
    """Several replies to one prompt, whose messages arrive mixed. The first is this stream's own."""

    def __init__(self, request: Request, sent: str, thinking: int, cap: int, counter: TokenCounter) -> None:
        super().__init__(request, sent, thinking, cap, counter)
        self._others = [Stream(request, sent, thinking, cap, counter) for _ in range(request.samples - 1)]

    def reply(self) -> Reply:
        ended = (each for each in self._others if each._ending or each._verdict)
        return replace(super().reply(), others=tuple(replace(x.reply(), usage=Usage()) for x in ended))

    def usage(self) -> Usage:
        own, others = super().usage(), [each.usage() for each in self._others]
        first = next((each for each in (own, *others) if each.requests), own)
        return replace(first, completion_tokens=sum(each.completion_tokens for each in (own, *others)))

    async def _read(self, chunks: AsyncIterator[Chunk], deadline: Deadline) -> None:
        streams: list[Stream] = [self, *self._others]
        stream = streams[0]
        async for chunk in chunks:
            if chunk.finish == NO_REASON:
                break
            stream = stream if chunk.sample is None else streams[chunk.sample % len(streams)]
            # What a sample writes once it has said enough is counted, and not kept.
            stream._add(replace(chunk, text="", reasoning="", finish="") if stream._verdict else chunk)
            if not (stream._ending or stream._verdict):
                stream._verdict = stream._judge()
            deadline.allow(max(STALL_S, deadline.seconds / 6))
            if not chunk.finish and all(each._ending or each._verdict for each in streams):
                break  # not at a finish, whose count is still to come


def _encodable(text: str) -> str:
    """Joins a surrogate pair that two chunks split, and replaces a lone half."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


LONGEST_UNIT = 2000
_ANCHOR = 24
_WORD = re.compile(r"[^\W\d]\w+")


def is_looping(text: str) -> bool:
    """Whether the text ends in one fragment repeated exactly, more often than real code does.

    Rows that differ at all, even by a counter, never count: that is what a table looks like.
    """
    anchor = text[-_ANCHOR:]
    earliest = max(0, len(text) - LONGEST_UNIT - _ANCHOR)
    end = len(text) - 1
    while end > 0 and (found := text.rfind(anchor, earliest, end)) >= 0:
        period = len(text) - _ANCHOR - found
        if _repeats(text, period, max(4 * period, 500)):
            # Filler, such as a run of zeros or of None, is often long and still meant.
            return len(set(_WORD.findall(text[-2 * period :])[1:-1])) >= 3 or _repeats(text, period, 3000)
        end = found + _ANCHOR - 1
    return False


def ends_in_one_token(text: str) -> bool:
    """Whether the text ends as a reply does that Ollama stops, without a word, after 30 equal tokens."""
    tail = text[-LONGEST_UNIT:]
    packed = "".join(tail.split())
    is_blank = len(tail) - len(tail.rstrip()) >= 25
    return is_blank or any(_repeats(packed, period, 25 * period) for period in range(1, 41))


def _repeats(text: str, period: int, span: int) -> bool:
    return len(text) >= span and text.endswith(text[-span:-period])
