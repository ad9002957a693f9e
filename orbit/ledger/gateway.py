"""The one way to a model or a search engine."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from sqlite_utils import Database

from orbit.events import Emit, Spent
from orbit.ledger.base import Entry, Role
from orbit.models.base import Model, Reply, Request
from orbit.settings import Settings


class Gateway:
    """Starts each model on first use. Its coroutines run on the thread that owns the state."""

    def __init__(self, settings: Settings, db: Database, run: int, jobs: int, emit: Emit) -> None:
        self._settings = settings
        self._emit = emit
        self._asking = ThreadPoolExecutor(jobs, "orbit-model")
        self._connecting: asyncio.Future[Model] | None = None
        self._model: Model | None = None
        self.entries: list[Entry] = []
        """This run's."""
        self.cap_reached = ""
        """Why a cloud call was declined for want of budget, if one was."""

    @property
    def model_name(self) -> str | None:
        return self._model.name if self._model else None

    def lacks(self, role: Role) -> str:
        """Why this role cannot be used now; empty if it can."""
        return "" if role in ("local", "reviewer") else f"no {role} is configured"

    async def model(self, role: Role = "local") -> Model:
        if self._connecting is None:
            from orbit.models.connect import connect

            start = partial(connect, self._settings.models.local, self._emit)
            self._connecting = asyncio.wrap_future(self._asking.submit(start))
        self._model = await self._connecting
        return self._model

    async def complete(self, request: Request, role: Role = "local") -> Reply:
        model = await self.model(role)
        reply = await asyncio.wrap_future(self._asking.submit(model.complete, request))
        self.entries.append(Entry(request.task, request.level, role, model.name, reply.usage, 0.0))
        self._emit(Spent(self.entries[-1]))
        return reply

    def close(self) -> None:
        if self._model is not None:
            self._model.close()
        self._asking.shutdown(wait=False, cancel_futures=True)
