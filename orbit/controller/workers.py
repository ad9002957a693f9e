"""The slow steps, off the one thread that owns the state. Each takes frozen inputs and returns a result."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from orbit.events import Emit
from orbit.models.base import Model, Reply, Request, Usage
from orbit.settings import Settings
from orbit.verify.base import Check, Project, Report, Tester
from orbit.verify.environment import Environment
from orbit.verify.facts import look_up
from orbit.verify.tester import open_tester

T = TypeVar("T")


class Workers:
    """Starts the model and the sandbox on first use, so a build that needs neither starts neither."""

    def __init__(self, settings: Settings, environment: Environment, jobs: int, emit: Emit) -> None:
        self._settings = settings
        self._environment = environment
        self._emit = emit
        self._asking = ThreadPoolExecutor(jobs, "orbit-model")
        self._testing = ThreadPoolExecutor(1, "orbit-tests")
        self._connecting: asyncio.Future[Model] | None = None
        self._model: Model | None = None
        self._tester: Tester | None = None
        self.usage = Usage()

    @property
    def model_name(self) -> str | None:
        return self._model.name if self._model else None

    async def model(self) -> Model:
        if self._connecting is None:
            from orbit.models.connect import connect

            start = partial(connect, self._settings.models.local, self._emit)
            self._connecting = asyncio.wrap_future(self._asking.submit(start))
        self._model = await self._connecting
        return self._model

    async def complete(self, request: Request) -> Reply:
        model = await self.model()
        reply = await asyncio.wrap_future(self._asking.submit(model.complete, request))
        self.usage += reply.usage
        return reply

    async def test(self, project: Project, checks: tuple[Check, ...]) -> Report:
        return await self._in_sandbox(lambda tester: tester.run(project, checks))

    async def library_facts(self, project: Project, error: str, code: str) -> str:
        return await self._in_sandbox(lambda tester: look_up(tester, project, error, code))

    async def _in_sandbox(self, work: Callable[[Tester], T]) -> T:
        if self._tester is None:
            self._tester = open_tester(self._environment, self._settings.sandbox, self._emit)
        return await asyncio.wrap_future(self._testing.submit(work, self._tester))

    def close(self) -> None:
        for resource in (self._tester, self._model):
            if resource is not None:
                resource.close()
        for pool in (self._asking, self._testing):
            pool.shutdown(wait=False, cancel_futures=True)
