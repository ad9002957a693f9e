from unittest.mock import AsyncMock

import pytest

from fetcher.errors import NetworkError, StatusError
from fetcher.retry import RetryPolicy, retrying

POLICY = RetryPolicy(attempts=3, first_delay=2, max_delay=10)


@pytest.mark.parametrize("fields", [{"attempts": 0}, {"first_delay": -1}, {"max_delay": -1}])
def test_a_senseless_policy_is_refused(fields):
    with pytest.raises(ValueError):
        RetryPolicy(**fields)


def test_delays_at_the_edges():
    assert list(RetryPolicy(attempts=1, first_delay=0, max_delay=0).delays()) == []
    assert list(RetryPolicy(attempts=3, first_delay=9, max_delay=4).delays()) == [4, 4]


async def test_the_decorator_keeps_the_name_and_arguments(clock):
    @retrying(POLICY, clock)
    async def subtract(left, right):
        return left - right

    assert await subtract(5, right=2) == 3
    assert (subtract.__name__, clock.sleeps) == ("subtract", [])


async def test_each_call_backs_off_from_the_start(clock):
    outcomes = [NetworkError(), StatusError(503, "url"), "first", NetworkError(), "second"]
    function = retrying(POLICY, clock)(AsyncMock(side_effect=outcomes))
    assert [await function(), await function()] == ["first", "second"]
    assert clock.sleeps == [2, 4, 2]


async def test_the_last_error_is_raised(clock):
    function = AsyncMock(side_effect=[NetworkError(word) for word in ["one", "two", "three", "four"]])
    with pytest.raises(NetworkError, match="three"):
        await retrying(POLICY, clock)(function)()
    assert clock.sleeps == [2, 4]


async def test_retry_after_can_only_lengthen_a_wait(clock):
    function = AsyncMock(side_effect=[StatusError(429, "url", 10), StatusError(429, "url", 1), "done"])
    assert await retrying(POLICY, clock)(function)() == "done"
    assert clock.sleeps == [10, 4]


@pytest.mark.parametrize("error", [StatusError, KeyError])
async def test_other_errors_are_not_retried(clock, error):
    function = AsyncMock(side_effect=error(404, "url"))
    with pytest.raises(error):
        await retrying(POLICY, clock)(function)()
    assert (function.await_count, clock.sleeps) == (1, [])


async def test_a_wait_above_the_maximum_is_refused(clock):
    with pytest.raises(StatusError):
        await retrying(POLICY, clock)(AsyncMock(side_effect=StatusError(429, "url", 11)))()
    assert clock.sleeps == []
