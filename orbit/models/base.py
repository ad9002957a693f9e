"""What the rest of ORBIT knows of a model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from orbit.core.errors import OrbitError, Unavailable, UsageError
from orbit.core.records import Usage

Finish = Literal["stop", "length", "repeat", "unknown"]


@dataclass(frozen=True)
class Request:
    """One question, with no history. `task`, `level` and `functions` become the `X-Orbit-*` headers."""

    system: str
    user: str
    max_tokens: int
    temperature: float
    prefill: str = ""
    """The start of the reply. It is left out where the server cannot continue one."""
    instead_of_prefill: str = ""
    """Added to the question if the server refuses the prefill, which says what the question does not."""
    enough: Callable[[str], bool] | None = None
    """Given the text that follows an honoured prefill, says that the rest is not needed."""
    think: bool = False
    task: str = ""
    level: str = ""
    functions: tuple[str, ...] = ()
    schema: Mapping[str, object] | None = None
    """A JSON Schema for the reply. A server may not hold to it, so the caller validates all the same."""
    least_tokens: int | None = None
    """The lowest output cap that is worth paying for, if the budget cannot afford `max_tokens`."""
    samples: int = 1
    """How many replies to draw from one reading of the prompt, up to the model's `most_samples`."""
    stop: tuple[str, ...] = ()
    """What ends one of several samples, since `enough` can only end them all."""


@dataclass(frozen=True)
class Page:
    """One result of a web search. All of it is a stranger's text."""

    title: str
    url: str
    text: str


@dataclass(frozen=True)
class Reply:
    text: str
    """What the model wrote, without the prefill even where the server echoes it."""
    prefill: str
    """The prefill that `text` continues; empty if it was left out."""
    finish: Finish
    """`unknown` if the server did not say why it ended: only the text can tell whether it is whole."""
    usage: Usage
    reasoning: str = ""
    others: tuple["Reply", ...] = ()
    """The further samples. `usage` covers them."""


class PromptTooLong(OrbitError):
    """The server refused or cut a prompt that does not fit its window."""


class CloudOff(UsageError):
    """The model is hosted, and the cloud is turned off."""


class Filtered(Unavailable):
    """The provider's content filter refused this prompt. Others may pass."""


class Meter:
    """Watches each request that one `complete` sends, retries included. This one allows everything."""

    async def reserve(self, prompt: int, answer: int, thinking: int, least: int = 0) -> int:
        """Returns the output that a request may take, given the most that it could.

        With under `least`, no answer is likely. It may wait, and raises if the request must not be sent.
        `settle` follows unless it raised.
        """
        return answer + thinking

    def sending(self, url: str, headers: Mapping[str, str], body: Mapping[str, Any]) -> None:
        """The request is about to leave."""

    def settle(self, usage: Usage, billed_usd: float | None) -> None:
        """The request is over, well or badly. `billed_usd` is the provider's own figure."""


class Model(Protocol):
    """A model that is ready to answer."""

    @property
    def name(self) -> str: ...

    @property
    def description(self) -> str:
        """One line on the kind of server, its address, the window and where that figure came from."""

    @property
    def window(self) -> int:
        """Tokens that a prompt and its reply may take together."""

    @property
    def window_advice(self) -> str:
        """A sentence naming the flag or setting that widens the window on this server."""

    @property
    def can_prefill(self) -> bool: ...

    @property
    def most_samples(self) -> int:
        """How many prefilled replies one request can draw."""

    def count_tokens(self, text: str) -> int:
        """A cheap estimate that errs on the high side and makes no request."""

    async def ask(self, request: Request, meter: Meter) -> Reply:
        """Return the reply. Raises `PromptTooLong`, what `meter` raises, or `Unavailable` after retries."""

    def complete(self, request: Request) -> Reply:
        """Return the reply, for a caller with no event loop and no budget."""

    def close(self) -> None:
        """Free the model."""
