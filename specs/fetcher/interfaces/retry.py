"""Retry transient failures with exponential backoff."""

import functools
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from typing import Any

from .clock import Clock
from .errors import FetchError, StatusError

AsyncFunction = Callable[..., Awaitable[Any]]


@dataclass(frozen=True)
class RetryPolicy:
    attempts: int = 4
    first_delay: float = 0.5
    max_delay: float = 30.0

    def __post_init__(self) -> None:
        """Raise ValueError if `attempts` is below 1 or either delay is negative."""
        ...

    def delays(self) -> Iterator[float]:
        """Yield the `attempts - 1` waits: `first_delay`, doubled each time, none above `max_delay`.

        >>> list(RetryPolicy(attempts=5, first_delay=1.0, max_delay=5.0).delays())
        [1.0, 2.0, 4.0, 5.0]
        """
        ...


def retrying(policy: RetryPolicy, clock: Clock) -> Callable[[AsyncFunction], AsyncFunction]:
    """A decorator that calls an async function up to `policy.attempts` times, and keeps its name.

    After a FetchError that is `transient`, sleep for the policy's next delay and try again. If a StatusError
    has a `retry_after` longer than that delay, sleep for `retry_after` instead.

    Re-raise without sleeping on the last attempt, on any other exception, and when `retry_after` is above
    `policy.max_delay`. Each call of the decorated function starts from the first delay.
    """
    ...
