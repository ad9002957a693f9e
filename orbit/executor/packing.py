"""Fits a question into the model's window, by showing less of what matters least."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from orbit.contract.base import Contract, Detail, Fills, Hole
from orbit.escalation.base import Move
from orbit.executor.prompts import Feedback, Parts, system_prompt, user_prompt
from orbit.executor.reading import function_ended
from orbit.models.base import Model, Request
from orbit.planner.plan import Task
from orbit.spec.schema import Spec

_TEMPLATE_TOKENS = 48
"""For the chat template around the messages."""
_BODY_TOKENS = 150
_LINE_TOKENS = 6
"""For each line that a file with no signatures may have. Most stay well under their `max_lines`."""
_SHORT_ERROR = 400


@dataclass(frozen=True)
class Question:
    spec: Spec
    task: Task
    dependencies: Mapping[str, tuple[Contract, str]]
    """The contract and the text of each. Only their stubs leave this module."""
    fills: Fills
    asked: tuple[Hole, ...]
    feedback: tuple[Feedback, ...]
    level: str
    move: Move
    was_cut_off: bool


@dataclass(frozen=True)
class _Cut:
    stubs: Detail | None
    view: Detail
    brief: bool = False
    """Leave out the project's description, the failed code and all but the ends of the error."""


_CUTS = (
    _Cut(Detail.FULL, Detail.FULL),
    _Cut(Detail.IN_USE, Detail.FULL),
    _Cut(Detail.NO_DOCSTRINGS, Detail.IN_USE),
    _Cut(Detail.NO_DOCSTRINGS, Detail.NO_DOCSTRINGS),
    _Cut(Detail.MINIMAL, Detail.MINIMAL),
    _Cut(Detail.MINIMAL, Detail.MINIMAL, brief=True),
    _Cut(None, Detail.MINIMAL, brief=True),
)


def requests_for(question: Question, model: Model) -> Iterator[Request]:
    """Ever smaller requests that fit the window with room for the reply; none if it cannot be done.

    Several holes are not squeezed to the last cuts, since asking for them one at a time loses less.
    """
    system = system_prompt(question.spec.conventions)
    prefill = _prefill(question) if model.can_prefill else ""
    expected = _expected_reply(question, model)
    too_long = model.window
    for cut in _CUTS if len(question.asked) == 1 else _CUTS[:4]:
        parts = _parts(question, cut)
        user = user_prompt(parts)
        size = model.count_tokens(system + user + prefill) + _TEMPLATE_TOKENS
        room = model.window - size
        if size >= too_long or room < (
            expected if len(question.asked) > 1 else min(expected, model.window // 3)
        ):
            continue
        wanted = max(1024, 4 * expected)
        yield Request(
            system=system,
            user=user,
            max_tokens=room if question.was_cut_off else min(room, wanted),
            temperature=question.move.temperature,
            prefill=prefill,
            enough=partial(_enough, prefill, _words(parts.view, *parts.stubs.values())) if prefill else None,
            think=question.move.think,
            task=question.task.path,
            level=question.level,
            functions=tuple(dict.fromkeys(_names(question))),
        )
        too_long = size  # the caller comes back only if the server refused it


def _names(question: Question) -> Iterator[str]:
    for hole in question.asked:
        yield from question.task.exports if hole.kind in ("module", "file") else [hole.id.name]


def _parts(question: Question, cut: _Cut) -> Parts:
    task, asked = question.task, [hole.id for hole in question.asked]
    view = task.contract.view(question.fills, asked, cut.view)
    used = _words(view, task.purpose, *(item.code for item in question.feedback))
    stubs = {
        path: stub
        for path, (contract, text) in question.dependencies.items()
        if cut.stubs is not None and (stub := contract.stub(text, cut.stubs, used)).strip()
    }
    return Parts(
        description="" if cut.brief else question.spec.description,
        packages=question.spec.requirements + question.spec.test_requirements * task.is_test,
        stubs=stubs,
        path=task.path,
        language=task.contract.language,
        purpose=task.purpose,
        exports=task.exports if any(hole.kind == "module" for hole in question.asked) else (),
        view=view,
        asked=question.asked,
        everything=len(asked) == len(task.contract.holes),
        feedback=_briefly(question.feedback) if cut.brief else question.feedback,
    )


def _briefly(feedback: Sequence[Feedback]) -> list[Feedback]:
    half = _SHORT_ERROR // 2
    errors = (item.error for item in feedback)
    return [Feedback("", e if len(e) <= _SHORT_ERROR else f"{e[:half]}\n...\n{e[-half:]}") for e in errors]


def _expected_reply(question: Question, model: Model) -> int:
    def tokens(hole: Hole) -> int:
        if hole.kind in ("module", "file"):
            return question.task.max_lines * _LINE_TOKENS
        return model.count_tokens(hole.declaration) + _BODY_TOKENS * (4 if hole.kind == "class" else 1)

    return sum(map(tokens, question.asked))


def _prefill(question: Question) -> str:
    """Starting the reply inside a fence saves its prose. The model layer leaves this out to let it think."""
    contract = question.task.contract
    if contract.language != "python":
        return ""
    return "```python\n" + ("" if question.move.whole else contract.opening(question.asked[0].id))


def _words(*texts: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", " ".join(texts)))


def _enough(prefill: str, known: frozenset[str], text: str) -> bool:
    if prefill.count("\n") > 1:
        return function_ended(prefill, text, known)
    code, fence, _ = text.rpartition("\n```\n")
    return bool(fence) and code.count('"""') % 2 == 0 and code.count("'''") % 2 == 0
