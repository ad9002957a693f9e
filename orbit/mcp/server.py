"""The MCP server. Its caller is not the user: it has no say in flags, settings or consent."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from mcp.server.mcpserver import Context as Call
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from orbit.core.errors import OrbitError
from orbit.core.events import Event, Progress, RoundEnded, Step
from orbit.core.flags import FlagValues
from orbit.core.masking import mask
from orbit.core.records import State, Summary, total
from orbit.core.text import encodable, some
from orbit.executor.packing import shortened
from orbit.service import builds
from orbit.service.context import Context, in_thread
from orbit.service.fix import fix as fix_project

_LONGEST_CALL_S = 45
"""Clients give up on a call after 60 s, whatever progress it reports."""
_PROGRESS_S = 2

_VERDICT = 560
"""Characters, which come to under 200 tokens."""
_FAILURE, _DIFF = 2400, 12_000


@dataclass
class _Job:
    number: int
    place: str
    """Jobs of one place take turns, since they write the same files."""
    task: asyncio.Task[Summary] = field(init=False)
    doing: str = "waiting"
    attempts: dict[str, str] = field(default_factory=dict)

    def note(self, event: Event) -> None:
        if isinstance(event, Step) and event.text:
            self.doing = mask(f"{event.task} {event.text}".strip())[:120]
        elif isinstance(event, Progress):
            self.doing = event.label
        elif isinstance(event, RoundEnded) and event.diff:
            self.attempts[event.task] = event.diff


class Tools:
    """A tool's docstring is what the caller is told of it."""

    def __init__(self, folder: Path, options: FlagValues) -> None:
        self._folder, self._options = folder, options
        self._jobs: list[_Job] = []
        self._turns = defaultdict[str, asyncio.Lock](asyncio.Lock)

    async def fix(
        self,
        call: Call,
        text: str = "",
        tests: tuple[str, ...] = (),
        check: str = "",
        files: tuple[str, ...] = (),
        seconds: float = _LONGEST_CALL_S,
    ) -> str:
        """Have a local model fix this project, and get a tested verdict.

        With no arguments it makes the failing tests pass. text: a bug report. tests: pytest ids, or check:
        a command, that must pass. files: where it may write. seconds: how long to wait here.
        """
        named = list(tests), [check] * bool(check), list(files)
        return await self._start(
            call, seconds, "", lambda x: in_thread(fix_project, x, text, *named, self._options)
        )

    async def build(self, call: Call, spec: str, seconds: float = _LONGEST_CALL_S) -> str:
        """Have a local model build an ORBIT spec.json or a page of requirements, given its path."""
        return await self._start(
            call, seconds, spec, lambda x: in_thread(builds.build, x, Path(spec), None, self._options)
        )

    async def retry(self, call: Call, job: int, hint: str, path: str = "") -> str:
        """Try a job's failed file again, with your hint in plain words."""
        summary = self._summary(job)
        failed = [task.path for task in summary.tasks if task.state is State.FAILED]
        if not (path or failed):
            raise ToolError(f"No file of job {job} failed. Give the path of the one to write again.")
        file, place = path or failed[0], self._job(job).place
        return await self._start(
            call,
            _LONGEST_CALL_S,
            place,
            lambda x: in_thread(builds.retry, x, file, summary.out, hint, self._options),
        )

    async def wait(self, call: Call, job: int, seconds: float = _LONGEST_CALL_S) -> str:
        """Wait for a running job's verdict."""
        found, clock = self._job(job), asyncio.get_running_loop().time
        start, limit = clock(), min(_LONGEST_CALL_S, seconds)
        while not found.task.done() and (left := start + limit - clock()) > 0:
            await call.report_progress(clock() - start, message=found.doing)
            await asyncio.wait([found.task], timeout=min(left, _PROGRESS_S))
        if not found.task.done():
            return f"Job {job} is running ({found.doing}). Call wait."
        return verdict(job, self._summary(job))

    async def read(self, job: int) -> str:
        """Get a job's diff, or its failure in full."""
        return details(self._summary(job), self._job(job).attempts)

    async def cancel(self, job: int) -> str:
        """Stop a job. Finished work is kept."""
        task = self._job(job).task
        if not task.cancel():
            return f"Job {job} has ended already."
        await asyncio.wait([task], timeout=_LONGEST_CALL_S)
        return f"Job {job} is cancelled."

    async def _start(
        self, call: Call, seconds: float, place: str, work: Callable[[Context], Awaitable[Summary]]
    ) -> str:
        job = _Job(len(self._jobs) + 1, place)

        async def run() -> Summary:
            async with self._turns[place]:
                return await work(Context(self._folder, job.note, confined=True))

        job.task = asyncio.create_task(run())
        self._jobs.append(job)
        return await self.wait(call, job.number, seconds)

    def _job(self, number: int) -> _Job:
        if not 0 < number <= len(self._jobs):
            raise ToolError(f"There is no job {number}. Start one with fix or build.")
        return self._jobs[number - 1]

    def _summary(self, number: int) -> Summary:
        task = self._job(number).task
        if not task.done() or task.cancelled():
            raise ToolError(f"Job {number} {'was cancelled' if task.done() else 'is running. Call wait'}.")
        try:
            return task.result()
        except (OrbitError, OSError) as error:
            raise ToolError(mask(str(error))) from None
        except Exception as error:
            raise ToolError(mask(f"ORBIT met a fault of its own: {error!r}. Report it.")) from error

    async def stop(self) -> None:
        for job in self._jobs:
            job.task.cancel()
        await asyncio.gather(*(job.task for job in self._jobs), return_exceptions=True)


async def serve(folder: Path, options: FlagValues) -> None:
    """Serve until the client leaves. Its jobs are then stopped, and can be resumed."""
    server, tools = MCPServer("orbit", log_level="WARNING"), Tools(folder, options)
    for tool in (tools.fix, tools.build, tools.wait, tools.retry, tools.read, tools.cancel):
        server.add_tool(tool, description=" ".join(str(tool.__doc__).split()), structured_output=False)
    try:
        await server.run_stdio_async()
    except* BrokenPipeError:
        pass  # the client was killed before it had its answer
    finally:
        await tools.stop()


def verdict(job: int, summary: Summary) -> str:
    """Return how a job ended, in a few lines. That of a failure has its error, to write a hint from."""
    tokens = total(summary.ledger).usage.tokens
    files = some((f"{task.path} ({task.state})" for task in summary.tasks), 3)
    lines = [f"Job {job}: {summary.status}, {tokens:,} tokens. {files}"]
    if summary.exit_code:
        failed = [task for task in summary.tasks if task.state is State.FAILED]
        lines.append(shortened(mask(failed[0].error if failed else summary.error), _VERDICT // 2))
        lines += ["Call retry with a hint; read shows the attempt."] * bool(failed)
    else:
        lines += [f"Now passing: {some(summary.proofs, 2)}"] * bool(summary.proofs)
        lines += [*(f"{x.path}: {x.note}" for x in summary.tasks if x.note), *summary.notes]
    return shortened("\n".join(lines), _VERDICT)


def details(summary: Summary, attempts: dict[str, str]) -> str:
    """Return the diff; or for each failed file, its error and the model's last attempt at it."""

    def failures() -> Iterator[str]:
        for task in (task for task in summary.tasks if task.state is State.FAILED):
            attempt = shortened(mask(attempts.get(task.path, "")), _FAILURE)
            yield f"{task.path}\n{shortened(mask(task.error), _FAILURE)}\nLast attempt:\n{attempt}"

    if summary.exit_code:
        return "\n\n".join([*failures(), summary.error])[:_DIFF].strip()
    diff = mask(encodable(summary.diff))
    return shortened(diff, _DIFF) or f"Written to {summary.out}: {some((x.path for x in summary.tasks), 30)}"
