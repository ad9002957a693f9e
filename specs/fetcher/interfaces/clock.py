"""Time as a dependency, so that tests need not wait."""

import asyncio
import time
from typing import Protocol


class Clock(Protocol):
    def now(self) -> float:
        """Seconds since an arbitrary moment. It never goes back."""

    async def sleep(self, seconds: float) -> None:
        """Wait while other tasks run."""


class SystemClock:
    """The real Clock."""

    def now(self) -> float:
        """The value of `time.monotonic`."""
        ...

    async def sleep(self, seconds: float) -> None:
        """Wait with `asyncio.sleep`."""
        ...
