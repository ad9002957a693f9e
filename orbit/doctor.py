"""`orbit doctor`: tries what a build will need, and says how to fix what is wrong."""

import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from orbit.errors import OrbitError
from orbit.events import Emit
from orbit.models.base import Model, Request
from orbit.models.connect import connect
from orbit.settings import Settings
from orbit.verify.environment import prepare
from orbit.verify.probe import probe
from orbit.verify.tester import open_tester

_ROOMY_WINDOW = 8192
_SLOW_TOKENS_A_SECOND = 5
_OPENING = "```python\ndef largest(numbers: list[int]) -> int:\n"


@dataclass(frozen=True)
class Diagnosis:
    grade: Literal["ok", "note", "problem"]
    subject: str
    found: str
    fix: str = ""


def examine(settings: Settings, python: Path | None, emit: Emit) -> Iterator[Diagnosis]:
    parts = {"model": _model(settings, emit), "sandbox": _sandbox(settings, python, emit)}
    for subject, diagnoses in parts.items():
        try:
            yield from diagnoses
        except OrbitError as error:
            yield Diagnosis("problem", subject, str(error))


def _model(settings: Settings, emit: Emit) -> Iterator[Diagnosis]:
    with closing(connect(settings.models.local, emit)) as model:
        yield Diagnosis("ok", "server", model.description)
        yield Diagnosis(
            "ok" if model.window >= _ROOMY_WINDOW else "note",
            "window",
            f"{model.window:,} tokens",
            f"Long files will be written function by function. {model.window_advice}",
        )
        yield from _answers(model)


def _answers(model: Model) -> Iterator[Diagnosis]:
    question = "Write a Python function largest(numbers) with a for loop."
    request = Request("", question, max_tokens=64, temperature=0.2, prefill=_OPENING)
    first = model.complete(request)  # may include loading the model, so the second one is timed
    if not first.text.strip():
        yield Diagnosis("problem", "model", f"{model.name} gives empty replies", "Choose an instruct model.")
        return
    yield Diagnosis("ok", "model", f"{model.name} answers")
    if not first.prefill:
        fix = "Builds work without it, at more tokens. llama-server and vLLM can continue a reply."
        yield Diagnosis("note", "prefill", "this server is not known to continue a reply", fix)
    elif "def largest" in first.text:
        fix = "Use a chat template that leaves the last assistant message open."
        yield Diagnosis("note", "prefill", "the model answered afresh instead of continuing", fix)
    else:
        yield Diagnosis("ok", "prefill", "the model continues a reply that ORBIT begins")
    started = time.monotonic()
    usage = model.complete(request).usage
    speed = usage.completion_tokens / (time.monotonic() - started)
    yield Diagnosis(
        "ok" if speed >= _SLOW_TOKENS_A_SECOND else "note",
        "speed",
        f"{speed:.1f} tokens a second" + " (estimated)" * usage.estimated,
        "Builds will be slow. Use a smaller model or quantisation, or a GPU.",
    )


def _sandbox(settings: Settings, python: Path | None, emit: Emit) -> Iterator[Diagnosis]:
    with closing(open_tester(prepare((), (), python, emit), settings.sandbox, emit)) as tester:
        for guarantee in probe(tester):
            found = guarantee.name if guarantee.holds else f"does not hold: {guarantee.name}"
            yield Diagnosis("ok" if guarantee.holds else "problem", "sandbox", found, guarantee.fix)
