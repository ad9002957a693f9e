"""The one way to a model or a search engine."""

import asyncio
import json
import math
import os
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import astuple, replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from sqlite_utils import Database

from orbit.core.errors import Declined, Interrupted, OrbitError, OutOfBudget
from orbit.core.events import Emit, Notice, Spent, Step
from orbit.core.masking import add_secret, mask
from orbit.core.records import CLOUD_ROLES, Entry, Role, Usage
from orbit.core.settings import Settings
from orbit.core.text import digest
from orbit.models.base import CloudOff, Filtered, Model, Page, PromptTooLong, Reply, Request
from orbit.models.faults import ServerError, TimedOut
from orbit.models.ledger import records
from orbit.models.ledger.budget import Allowance, CallMeter
from orbit.models.ledger.hiding import MaskedRequest
from orbit.models.ledger.prices import FREE, how_to_price
from orbit.models.ledger.roles import Connection, reworded, settings_for

if TYPE_CHECKING:
    from orbit.models.web import WebSearch

T = TypeVar("T")

REST_S = 600
"""How long a cloud endpoint is left alone after an outage."""


class Gateway:
    """Starts each model on first use. Its coroutines run on the thread that owns the state.

    Without a `db` nothing is stored, and paid answers are not cached.
    """

    def __init__(self, settings: Settings, db: Database | None, run: int, jobs: int, emit: Emit) -> None:
        self._settings = settings
        self._db = db
        self._emit = emit
        self._allowance = Allowance(settings.budget)
        self._run = run
        self._slots = asyncio.Semaphore(jobs)
        self._under_way: set[asyncio.Event] = set()
        self._connecting = ThreadPoolExecutor(thread_name_prefix="orbit-model")
        """Not the event loop's threads, for which a cancelled run would wait: a download may take hours."""
        self._connections: dict[Role, Connection] = {}
        self._web: WebSearch | None = None
        self._down: dict[Role, tuple[float, str]] = {}
        self._buying: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._warned: set[str] = set()
        self.entries: list[Entry] = []
        """This run's."""
        self.cap_reached = ""
        """Why the budget declined a cloud call or cut a reply short, if it did."""
        sections = [*dict(settings.models).values(), settings.search]
        keys = (os.environ.get(it.api_key_env, "").strip() for it in sections if it and it.api_key_env)
        add_secret(*(key for key in keys if len(key) >= 8))  # A local server's "none" is no secret.

    @property
    def model_name(self) -> str | None:
        connection = self._connections.get("local")
        return connection.model.name if connection and connection.model else None

    def lacks(self, role: Role) -> str:
        """Why this role cannot be used now; empty if it may be. It sends nothing.

        A spent budget is not among the reasons, since a cached answer or a smaller call may still come.
        """
        until, reason = self._down.get(role, (0, ""))
        return self._barred(role) or (reason if time.monotonic() < until else "")

    async def model(self, role: Role = "local") -> Model:
        """For a cloud role this raises only `Declined`, and may look at the server."""
        with self._declining(role):
            return (await self._open(role))[1]

    async def complete(self, request: Request, role: Role = "local") -> Reply:
        """A cloud role raises only `Declined`; the others `OutOfBudget`, `Unavailable` or `PromptTooLong`."""
        if role not in CLOUD_ROLES:
            connection, _ = await self._open(role)
            return await (self._ask_masked if connection.hosted else self._ask)(request, role)
        # A draft becomes part of the spec, and so needs its values back. A hint does not.
        masked = MaskedRequest(request) if request.schema else None
        request = masked.request if masked else request
        system, user = mask(request.system), mask(request.user)
        request = replace(request, system=system, user=user, prefill="", enough=None, least_tokens=None)
        usage = Usage()  # stays so for an answer from the cache

        async def buy() -> object:
            nonlocal usage
            with self._declining(role):
                reply = await self._ask(request, role)
            if not reply.text.strip():
                raise Declined(f"the {role} gave no answer")
            usage = reply.usage
            return mask(reply.text), reply.finish

        own = settings_for(self._settings, role)
        sent = system, user, request.schema, request.max_tokens, request.temperature, request.think
        text, finish = await self._once(role, request.task, [own and (own.base_url, own.model), sent], buy)
        reply = Reply(text, "", finish, usage)
        return self._restored(masked, reply) if masked else reply

    async def search_web(self, query: str, task: str, level: str) -> list[Page]:
        """Raises only `Declined`."""
        from orbit.models.web import LONGEST_QUERY, WebSearch

        async def buy() -> object:
            with self._declining("search"):
                web = self._web = self._web or WebSearch(search)
                entry = Entry(task, level, "search", web.name, Usage(), 0.0)
                meter = CallMeter(self._allowance, replace(FREE, fee=web.fee_usd), self._emit, entry)
                pages = await self._booked(partial(web.search, query, meter), meter)
            return [[mask(part) for part in astuple(page)] for page in pages]

        search = self._settings.search
        query = " ".join(mask(query).encode(errors="replace").decode().split())[:LONGEST_QUERY]
        if not query:
            raise Declined("there is nothing to search for")
        found = await self._once("search", task, [search.base_url, search.results, query], buy)
        return [Page(*page) for page in found]

    def close(self) -> None:
        for connection in self._connections.values():
            connection.close()
        self._connecting.shutdown(wait=False, cancel_futures=True)

    async def _booked(self, call: Callable[[], Awaitable[T]], meter: CallMeter) -> T:
        """Make a call, and book what it spent however it ends."""
        async with self._slots:
            self._under_way.add(ended := asyncio.Event())
            try:
                return await call()
            finally:
                self._under_way.remove(ended)
                ended.set()
                if meter.entry.usage.requests:
                    self._book(meter.entry)

    def _book(self, entry: Entry) -> None:
        self.entries.append(entry)
        if self._db is not None:
            records.add(self._db, self._run, entry)
        self._emit(Spent(entry))

    def _connection(self, role: Role) -> Connection:
        own = settings_for(self._settings, role)
        assert own is not None
        if own == self._settings.models.local:  # A reviewer that is the local model starts no second one.
            role = "local"
        if role not in self._connections:
            prefill, cloud = self._settings.executor.prefill, self._settings.budget.cloud
            self._connections[role] = Connection(role, own, self._emit, prefill=prefill, cloud=cloud)
        return self._connections[role]

    async def _open(self, role: Role) -> tuple[Connection, Model]:
        connection = self._connection(role)
        try:
            if connection.model:
                return connection, connection.model
            return connection, await asyncio.wrap_future(self._connecting.submit(connection.open))
        except CloudOff:
            if connection is self._connection("local"):
                raise
        self._warn(role, f"The {role} is hosted and the cloud is turned off, so the local model stands in.")
        return await self._open("local")

    async def _ask_masked(self, request: Request, role: Role) -> Reply:
        masked = MaskedRequest(request)
        return self._restored(masked, await self._ask(masked.request, role))

    def _restored(self, masked: MaskedRequest, reply: Reply) -> Reply:
        if restored := masked.restore(reply):
            return restored
        self._emit(
            Step(
                masked.request.task,
                "the reply is not used: it has a mask that stands for no value",
                reply.text,
            )
        )
        return replace(reply, text="", prefill="")

    async def _ask(self, request: Request, role: Role) -> Reply:
        connection, model = await self._open(role)
        entry = Entry(request.task, request.level, role, model.name, Usage(), 0.0, hosted=connection.hosted)
        meter = CallMeter(self._allowance, connection.tariff, self._emit, entry)
        try:
            reply = await self._booked(partial(model.ask, request, meter), meter)
        except OrbitError as error:
            if isinstance(error, OutOfBudget) and role not in CLOUD_ROLES:
                # This ends the run, which would lose replies already paid for.
                for ended in list(self._under_way):
                    await ended.wait()
            error.args = (reworded(str(error), role),)
            raise
        finally:
            if meter.entry.cost_usd is None:
                self._warn(f"price of {role}", f"No price is known for {model.name}. {how_to_price(role)}")
        if meter.cut_down and reply.finish == "length":
            flags = "--max-cost or --max-tokens" if connection.hosted else "--max-tokens"
            self.cap_reached = f"The budget cut a reply short. Raise it with {flags}."
        return reply

    async def _once(self, role: Role, task: str, sent: object, buy: Callable[[], Awaitable[object]]) -> Any:
        """What `buy` gives, as JSON keeps it, unless the same thing was sent and paid for before."""
        if reason := self._barred(role):
            raise Declined(reason)
        if self._db is None:
            return await buy()
        key = digest(json.dumps(sent))
        async with self._buying[key]:
            if (stored := records.paid_answer(self._db, key)) is not None:
                self._emit(Step(task, f"reusing what the {role} answered before; nothing was sent"))
                return json.loads(stored)
            answer = await buy()
            records.keep_paid_answer(self._db, key, json.dumps(answer))
            return answer

    @contextmanager
    def _declining(self, role: Role) -> Iterator[None]:
        """Turns whatever stops a cloud call into `Declined`, and remembers what would stop the next."""
        if reason := self.lacks(role):
            raise Declined(reason)
        try:
            yield
        except OrbitError as error:
            if role not in CLOUD_ROLES:
                raise
            reason = reworded(str(error), role)
            if isinstance(error, OutOfBudget):
                self.cap_reached = reason
                self._warn("budget", f"{reason} The build goes on without the calls that do not fit.")
            elif not isinstance(error, PromptTooLong | Filtered | Interrupted):
                self._down[role] = time.monotonic() + _rest(error), reason
                self._warn(role, f"Going on without the {role}. {reason}")
            raise Declined(reason) from error

    def _barred(self, role: Role) -> str:
        if role not in CLOUD_ROLES:
            return ""
        if not (self._settings.search.base_url if role == "search" else settings_for(self._settings, role)):
            return f"no {role} is configured"
        return "" if self._settings.budget.cloud else "the cloud is turned off"

    def _warn(self, topic: str, text: str) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            self._emit(Notice(text, warning=True))


def _rest(error: BaseException | None) -> float:
    """Returns the seconds to leave a role alone. An outage may end, but a bad key will not mend."""
    while error is not None and not isinstance(error, ServerError):
        error = error.__cause__
    if error is None or error.out_of_credit:
        return math.inf
    return error.retry_after or (REST_S if error.passing or isinstance(error, TimedOut) else math.inf)
