import time
from unittest.mock import AsyncMock, patch

from fetcher.clock import SystemClock


def test_now_is_the_monotonic_time():
    assert time.monotonic() <= SystemClock().now() <= time.monotonic()


async def test_sleep_leaves_the_event_loop_free():
    with patch("asyncio.sleep", new=AsyncMock()) as sleep:
        await SystemClock().sleep(0.25)
    sleep.assert_awaited_once_with(0.25)
