"""Spread requests over time."""

import asyncio

from .clock import Clock


class RateLimiter:
    """A token bucket. It starts with `burst` tokens and gains `rate` a second, up to `burst`.

    `self._tokens` is how many it held at the time `self._updated`. `self._lock` is an asyncio.Lock.
    """

    def __init__(self, rate: float, burst: int, clock: Clock) -> None:
        self.rate = rate
        self.burst = burst
        self.clock = clock
        self._tokens = float(burst)
        self._updated = clock.now()
        self._lock = asyncio.Lock()

    @property
    def available(self) -> float:
        """The tokens in the bucket now, fractions included. Reading this changes nothing."""
        ...

    async def acquire(self) -> None:
        """Take one token. If less than one is available, first sleep once, just long enough to have it.

        Hold the lock throughout, so that concurrent callers are served in turn.
        """
        ...
