"""A model server on loopback whose replies come from a function.

    with ScriptedServer(lambda seen: f"asked for {seen.task}") as server:
        run_orbit("--base-url", server.url)
        assert server.requests[0].level == "L0"

Of the kinds, "llama", "vllm" and "ollama" continue a prefill; "openai" and "lmstudio" are sent none.
"""

import contextlib
import json
import re
import socket
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from http.client import HTTPMessage
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from tests.support import wire
from tests.support.wire import MODEL, Say

__all__ = ["MODEL", "Fail", "Raw", "Say", "ScriptedServer", "Seen", "in_turn"]


@dataclass(frozen=True)
class Seen:
    """One completion or search request. `headers` ignores case."""

    path: str
    body: dict[str, Any]
    headers: HTTPMessage

    @property
    def task(self) -> str:
        return unquote(self.headers.get("X-Orbit-Task", ""))

    @property
    def level(self) -> str:
        return unquote(self.headers.get("X-Orbit-Level", ""))

    @property
    def functions(self) -> list[str]:
        return [unquote(name) for name in self.headers.get("X-Orbit-Functions", "").split(",") if name]

    @property
    def prompt(self) -> str:
        """The text of every message, the prefill included."""
        return "\n".join(message["content"] for message in self.body["messages"])

    @property
    def query(self) -> str:
        """Of a search."""
        return str(self.body.get("search_query") or self.body["q"])

    @property
    def prefill(self) -> str:
        last = self.body["messages"][-1]
        return str(last["content"]) if last["role"] == "assistant" else ""


@dataclass(frozen=True)
class Raw:
    """A response sent chunk by chunk as it is. `chunks` may be a generator that blocks or never ends."""

    chunks: Iterable[bytes | str]
    content_type: str = "text/event-stream"
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    hang_up: bool = False
    """Drop the connection after the chunks, without ending the response."""


@dataclass(frozen=True)
class Fail:
    """An HTTP error. A string becomes the message of the usual error object; a dict is the whole body."""

    status: int
    error: str | dict[str, Any] | list[Any] = "scripted failure"
    headers: Mapping[str, str] = field(default_factory=dict)


Answer = str | Say | Fail | Raw | list[str]
"""A list holds samples, of which the request gets as many as it asks for."""


def in_turn(*answers: Answer) -> Callable[[Seen], Answer]:
    """Gives the answers in order, then the last one for ever."""
    waiting = iter(answers)
    return lambda _: next(waiting, answers[-1])


class ScriptedServer:
    """`pages` maps a path to its JSON and may be changed; any other path gives 404, or 200 as LM Studio."""

    def __init__(
        self, answer: Callable[[Seen], Answer], kind: str = "openai", window: int = 16384, port: int = 0
    ) -> None:
        self.answer = answer
        self.kind = kind
        self.pages = wire.pages(kind, window)
        self.requests: list[Seen] = []
        self.others: list[tuple[str, Any]] = []
        """The path and body of every request that was not a completion."""
        self.searches: list[Seen] = []
        """As Z.ai or SearXNG gets them. They are answered by `found`."""
        self.found: Callable[[Seen], list[tuple[str, str, str]] | Fail | Raw] = lambda _: []
        """The title, address and text of each page."""
        self.template = wire.CONTINUING
        """How "ollama" renders a prefill."""
        self._http = _Server(("127.0.0.1", port), _Handler)
        self._http.script = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        self._thread = threading.Thread(target=self._http.serve_forever, daemon=True)

    def __enter__(self) -> "ScriptedServer":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        stopping = threading.Thread(target=self._http.shutdown)
        stopping.start()
        while stopping.is_alive():  # A connection wakes the accept loop before its next poll.
            with contextlib.suppress(OSError):
                socket.create_connection(("127.0.0.1", self._http.server_port), 1).close()
            stopping.join(0.002)
        self._http.server_close()
        if self._http.errors:
            raise self._http.errors[0]

    def respond(self, path: str, body: Any, headers: HTTPMessage) -> Raw:
        if body and body.get("_debug_render_only"):
            self.others.append((path, body))
            rendered = self.template.format(body["messages"][-1]["content"])
            return _json({"_debug_info": {"rendered_template": rendered}, "done": True})
        if body and body.get("messages") and re.search(r"(/v\d.*/chat/completions|^/api/chat)$", path):
            return self._complete(Seen(path, body, headers))
        if path.endswith("/web_search") or path.startswith("/search?"):
            return self._search(Seen(path, body or dict(parse_qsl(urlsplit(path).query)), headers))
        self.others.append((path, body))
        if path in self.pages:
            return _json(self.pages[path])
        return _json({"error": f"Unexpected endpoint: {path}"}, 200 if self.kind == "lmstudio" else 404)

    def _complete(self, seen: Seen) -> Raw:
        self.requests.append(seen)
        answer = self.answer(seen)
        if isinstance(answer, Fail | Raw):
            return _raw(answer)
        if isinstance(answer, list):
            return Raw(wire.sampled_events(answer[: seen.body.get("n", 1)], seen.prompt))
        say = Say(answer) if isinstance(answer, str) else answer
        if seen.path == "/api/chat":
            return Raw(wire.ollama_lines(say, seen.prompt), "application/x-ndjson")
        if seen.body.get("stream") and say.stream:
            return Raw(wire.openai_events(say, seen.prompt))
        return _json(wire.openai_whole(say, seen.prompt))

    def _search(self, seen: Seen) -> Raw:
        self.searches.append(seen)
        found = self.found(seen)
        if isinstance(found, Fail | Raw):
            return _raw(found)
        results, link = ("search_result", "link") if "search_query" in seen.body else ("results", "url")
        return _json({results: [{"title": title, link: url, "content": text} for title, url, text in found]})


def _raw(answer: Fail | Raw) -> Raw:
    if isinstance(answer, Raw):
        return answer
    body = {"error": {"message": answer.error}} if isinstance(answer.error, str) else answer.error
    return Raw([json.dumps(body)], "application/json", answer.status, answer.headers)


def _json(body: Any, status: int = 200) -> Raw:
    return Raw([json.dumps(body)], "application/json", status)


class _Server(ThreadingHTTPServer):
    script: ScriptedServer
    request_queue_size = 64

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.errors: list[Exception] = []


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with contextlib.suppress(OSError):  # The client went away, as a killed build does.
            super().handle()

    def do_GET(self) -> None:
        self._send(self.server.script.respond(self.path, None, self.headers))

    def do_POST(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        data = self.rfile.read(length)
        self.close_connection = True
        if len(data) < length:
            return
        try:
            response = self.server.script.respond(self.path, json.loads(data), self.headers)
        except Exception as error:  # A mistake in the script: fail the request now and the test on exit.
            self.server.errors.append(error)
            response = _json({"error": f"the script raised {error!r}"}, 400)
        self._send(response)

    def _send(self, response: Raw) -> None:
        self.send_response(response.status)
        headers = {"Content-Type": response.content_type, "Transfer-Encoding": "chunked"}
        for name, value in {**headers, "Connection": "close", **response.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        for chunk in response.chunks:
            if data := chunk.encode() if isinstance(chunk, str) else chunk:
                self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))
        if not response.hang_up:
            self.wfile.write(b"0\r\n\r\n")

    def log_message(self, format: str, *args: Any) -> None:
        pass
