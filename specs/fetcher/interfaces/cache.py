"""Keep recent responses in memory."""

from collections import OrderedDict
from dataclasses import dataclass

import httpx

from .clock import Clock
from .headers import lifetime


@dataclass(frozen=True)
class Entry:
    response: httpx.Response
    expires: float

    @property
    def etag(self) -> str | None:
        """The response's ETag header, if it has one."""
        ...


class Cache:
    """At most `capacity` responses by URL. A stale entry stays, since its ETag can still save a download.

    `self._entries` is an OrderedDict of URL to Entry, with the least recently used first.
    """

    def __init__(self, capacity: int, clock: Clock) -> None:
        self.capacity = capacity
        self.clock = clock
        self._entries: OrderedDict[str, Entry] = OrderedDict()

    def get(self, url: str) -> Entry | None:
        """The entry, fresh or stale, which becomes the most recently used. None if there is none."""
        ...

    def is_fresh(self, entry: Entry) -> bool:
        """Whether the time is strictly before the entry's `expires`."""
        ...

    def put(self, url: str, response: httpx.Response, cache_control: str | None) -> None:
        """Store a response as the most recently used, expiring `lifetime(cache_control)` seconds from now.

        Over capacity, drop the least recently used entry. If the lifetime is None (0 is not), store nothing
        and remove any entry that the URL had.
        """
        ...
