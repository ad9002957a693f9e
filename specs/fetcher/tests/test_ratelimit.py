import asyncio

from fetcher.ratelimit import RateLimiter


async def test_a_burst_does_not_wait(clock):
    limiter = RateLimiter(rate=2, burst=3, clock=clock)
    for _ in range(3):
        await limiter.acquire()
    assert (limiter.available, clock.sleeps) == (0, [])


async def test_tokens_come_back_up_to_the_burst(clock):
    limiter = RateLimiter(rate=2, burst=3, clock=clock)
    await limiter.acquire()
    clock.time += 0.25
    assert [limiter.available, limiter.available] == [2.5, 2.5]
    clock.time += 60
    await limiter.acquire()
    assert limiter.available == 2


async def test_a_caller_waits_only_for_the_missing_fraction(clock):
    limiter = RateLimiter(rate=2, burst=1, clock=clock)
    await limiter.acquire()
    clock.time += 0.125
    await limiter.acquire()
    assert (limiter.available, clock.sleeps) == (0, [0.375])


async def test_concurrent_callers_are_spaced_out(clock):
    limiter = RateLimiter(rate=2, burst=1, clock=clock)

    async def served_at():
        await limiter.acquire()
        return clock.now()

    assert await asyncio.gather(*(served_at() for _ in range(4))) == [100, 100.5, 101, 101.5]
