"""Fits a question into the model's window, by showing less of what matters least."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import PurePosixPath

from orbit.core.records import Move
from orbit.executor import starts
from orbit.executor.context import MOST_FAILURES, Focus, excerpts
from orbit.executor.excerpts import Excerpt, Form, Shown, show
from orbit.executor.prompts import Feedback, Guidance, Parts, begin_with, system_prompt, user_prompt
from orbit.executor.reading.directives import LONG
from orbit.executor.reading.stream import file_ended, function_ended
from orbit.executor.starts import Start
from orbit.languages.base import Detail, Document, Fills, Hole
from orbit.languages.structure import is_source
from orbit.languages.symbols import comment_for
from orbit.models.base import Model, Request
from orbit.planner.plan import Task
from orbit.spec.schema import Spec

_TEMPLATE_TOKENS = 48
"""For the chat template around the messages."""
_BODY_TOKENS = 150
_LINE_TOKENS = 6
"""For each line that a file with no signatures may have. Most stay well under their `max_lines`."""
_SHORT_ERROR = 400
_CONTEXT_SHARE = 10
"""Context gets this part of the window at first, and up to three times that as rounds fail."""
_USUAL_WINDOW = 16_384
"""A larger one buys no more context, so that a prompt's cost does not grow with it."""
_TOKEN_CHARACTERS = 3.5
_LEAN_LINES = 5
_LEAST_SAMPLE = 25
_MOST_LISTED = 16
_MOST_AT_ONCE, _MOST_OLD_TOKENS = 60, 3000
"""The holes of one request, and their old code. A small model loses its place in a longer reply."""


@dataclass(frozen=True)
class Question:
    spec: Spec
    task: Task
    dependencies: Mapping[str, tuple[Document, str]]
    """The contract and the text of each. Only their stubs leave this module."""
    fills: Fills
    asked: tuple[Hole, ...]
    feedback: tuple[Feedback, ...]
    level: str
    move: Move
    was_cut_off: bool
    focus: Focus
    rounds: int = 0
    """How many the file has had."""
    notes: tuple[str, ...] = ()
    is_lean: bool = False
    """One function is asked for again. It gets one failing test, and more only as rounds fail."""
    is_optional: bool = False
    may_look_up: bool = False
    guidance: Guidance = field(default_factory=Guidance)
    may_prefill: bool = True

    @property
    def is_edit(self) -> bool:
        return self.task.existing is not None

    @property
    def old_code(self) -> str:
        originals = self.task.document.originals
        return "".join(originals[hole.id].code for hole in self.asked if hole.id in originals)


@dataclass(frozen=True)
class Prompt:
    request: Request
    shown: Shown


@dataclass(frozen=True)
class _Cut:
    stubs: Detail | None
    view: Detail
    hints: int = 0
    """How many are shown, of the newest."""
    attempt: bool = True
    """Show the code that failed."""
    brief: bool = False
    """Leave out the project's description and all but the ends of the error."""
    context: float = 0
    """The part of its share that context gets."""


_ROOMY: tuple[_Cut, ...] = (
    _Cut(Detail.FULL, Detail.FULL, hints=4, context=1),
    _Cut(Detail.IN_USE, Detail.FULL, hints=4, context=1),
    _Cut(Detail.NO_DOCSTRINGS, Detail.IN_USE, hints=4, context=1),
    _Cut(Detail.NO_DOCSTRINGS, Detail.NO_DOCSTRINGS, hints=2, context=0.5),
    _Cut(Detail.MINIMAL, Detail.MINIMAL, hints=2, context=0.5),
)
_TIGHT = (
    _Cut(Detail.MINIMAL, Detail.MINIMAL, hints=1, context=0.25),
    _Cut(Detail.MINIMAL, Detail.MINIMAL),
    _Cut(Detail.MINIMAL, Detail.MINIMAL, attempt=False, brief=True),
    _Cut(None, Detail.MINIMAL, attempt=False, brief=True),
)
_TIGHT_EDIT = (  # the old code is in view, so a failed attempt at it is the first thing to go
    _Cut(Detail.MINIMAL, Detail.MINIMAL, hints=1, attempt=False, context=0.5),
    _Cut(None, Detail.MINIMAL, hints=1, attempt=False),
    _Cut(None, Detail.MINIMAL, hints=1, attempt=False, brief=True),
    _Cut(None, Detail.MINIMAL, attempt=False, brief=True),
)


def prompts_for(question: Question, model: Model) -> Iterator[Prompt]:
    """Ever smaller requests that fit the window with room for the reply; none if it cannot be done.

    Several holes are not squeezed to the tight cuts, since asking for fewer at a time loses less.
    """
    is_much = len(question.asked) > _MOST_AT_ONCE or model.count_tokens(question.old_code) > _MOST_OLD_TOKENS
    if is_much and len(question.asked) > 1:
        return
    system = system_prompt(question.spec.conventions)
    start = _start(question) if question.may_prefill and model.can_prefill else Start()
    prefill = start.prefill
    expected, alone = _expected_reply(question, model), len(question.asked) == 1
    roomy, tight = (_ROOMY[1:], _TIGHT_EDIT) if question.is_edit else (_ROOMY, _TIGHT)

    if _is_crowded(question):
        roomy = tuple(replace(cut, view=Detail.MINIMAL) for cut in roomy)

    def size_of(user: str) -> int:
        return model.count_tokens(system + user + prefill) + _TEMPLATE_TOKENS

    too_long, least_room = model.window, min(expected, model.window // 3) if alone else expected
    if question.is_edit and not _is_long(question.old_code):
        least_room = max(least_room, model.count_tokens(question.old_code))
    offered = [each for each in excerpts(question.focus) if not _is_shown_otherwise(question, each)]
    window = min(model.window, _USUAL_WINDOW) * _TOKEN_CHARACTERS
    share = window / _CONTEXT_SHARE * min(1 + question.rounds / 2, 3)
    if question.is_lean:
        roomy = tuple(replace(cut, view=max(cut.view, Detail.IN_USE)) for cut in roomy)
        offered = [replace(x, is_narrow=True) for x in _with_few_siblings(question, offered)]
    for cut in roomy + tight if alone else roomy:
        shown = show(question.focus.index, offered, int(share * cut.context), int(window / 2 * cut.context))
        parts = _parts(question, cut, shown)
        known = words_of(parts.view, *parts.stubs.values(), *parts.context.values())
        rest = None if question.feedback and not question.is_lean else start.cut_from(parts.view)
        if rest is not None:
            parts = replace(parts, view=rest, instruction=start.instruction)
        user = user_prompt(parts)
        size = size_of(user)
        room = model.window - size
        if size >= too_long or room < least_room:
            continue
        wanted = max(1024, 4 * expected)
        request = Request(
            system=system,
            user=user,
            max_tokens=room if question.was_cut_off else min(room, wanted),
            least_tokens=2 * wanted if question.was_cut_off else max(256, 2 * expected),
            temperature=question.move.temperature,
            prefill=prefill,
            instead_of_prefill="" if rest is None else begin_with(prefill),
            enough=partial(_enough, question, prefill, known) if prefill else None,
            think=question.move.think,
            task=question.task.path,
            level=question.level,
            functions=tuple(dict.fromkeys(question.focus.names)),
        )
        if prefill and question.move.samples > 1:
            request = _sampled(request, question, model, size, room)
        yield Prompt(request, shown)
        too_long = size  # the caller comes back only if the server refused it


def _with_few_siblings(question: Question, offered: Iterable[Excerpt]) -> Iterator[Excerpt]:
    """Yield the excerpts, but only some lines of the other methods' code for each round that has failed."""
    lines = _LEAN_LINES * (question.rounds - 1)
    for each in offered:
        symbol = each.definition.symbol
        size = symbol.last - (symbol.doc[1] if symbol.doc else symbol.first)
        if each.form is not Form.CODE or each.words or size <= lines:
            lines -= size * (each.form is Form.CODE)
            yield each


def _sampled(request: Request, question: Question, model: Model, size: int, room: int) -> Request:
    """Return the request for as many samples as cost what its prompt does, each capped by the job's size."""
    if not all(hole.id in question.fills for hole in question.asked):
        return request
    last = "\n".join(Feedback.on(question.fills[hole.id], "").code for hole in question.asked)
    declared = "".join(question.task.document.opening(x.id) for x in question.asked)
    length = max(model.count_tokens(starts.without_docstrings(last, declared)), _LEAST_SAMPLE)
    cap = min(request.max_tokens, 2 * (length + _BODY_TOKENS))
    samples = min(question.move.samples, round(size / length) + 1, room // cap)
    if samples < 2:
        return request
    return replace(request, samples=samples, max_tokens=cap, stop=starts.ends(request.prefill))


def _is_crowded(question: Question) -> bool:
    """Whether a view of the whole file would cost far more than what is asked."""
    return len(question.task.document.holes) > _MOST_AT_ONCE or bool(question.focus.reopened)


def _is_long(code: str) -> bool:
    return code.count("\n") > LONG


def _is_shown_otherwise(question: Question, excerpt: Excerpt) -> bool:
    """Whether the file's view or a dependency's stub has all that an excerpt would show."""
    path, symbol = excerpt.definition
    if question.is_edit:
        return path == question.task.path and _is_whole_file(question)
    is_written = any(hole.name == symbol.name for hole in question.fills)
    if path == question.task.path and _is_crowded(question):
        return symbol.name in question.focus.names
    if path == question.task.path:
        return not (
            excerpt.form in (Form.FULL, Form.CODE) and is_written and symbol.name not in question.focus.names
        )
    return path in question.dependencies and (
        excerpt.form not in (Form.FULL, Form.CODE) or not is_source(path)
    )


def _is_whole_file(question: Question) -> bool:
    return any(hole.kind == "file" for hole in question.asked)


def _parts(question: Question, cut: _Cut, shown: Shown) -> Parts:
    task, focus, asked = question.task, question.focus, [hole.id for hole in question.asked]
    guidance, context = question.guidance, dict(shown.files)
    if question.is_edit and not _is_whole_file(question):
        view = context.pop(task.path, "")
    else:
        view = task.document.view(question.fills, asked, cut.view)
    used = words_of(view, task.purpose, guidance.users_words, *(item.code for item in question.feedback))
    feedback = list(_feedback(question, cut, view))
    told = "\n".join(x.symptoms(task.path).error for x in question.feedback)
    untold = [
        x
        for x in focus.failures[: MOST_FAILURES * (not question.is_lean)]
        if Feedback("", x.message).symptoms(task.path).error not in told
    ]
    untold = untold[: 1 - bool(feedback)] if cut.context < 1 else untold
    unseen = (x for x in focus.suspects if x not in shown.whole and x.name not in focus.names)
    listed = dict.fromkeys(x.name if x.path == task.path else str(x) for x in unseen)
    is_long = any(x.path == task.path and _is_long(focus.index.source(x)) for x in shown.whole)
    going = task.document.change.remove if task.document.change else ()
    old = {hole.name: fill.code for hole, fill in task.document.originals.items() if hole.name in going}
    return Parts(
        description="" if cut.brief else question.spec.description,
        packages=question.spec.requirements + question.spec.test_requirements * task.is_test,
        stubs={} if cut.stubs is None else _stubs(question, cut.stubs, used),
        path=task.path,
        language=task.document.language,
        purpose=task.purpose,
        exports=task.exports if any(hole.kind in ("module", "file") for hole in question.asked) else (),
        view=view,
        asked=question.asked,
        everything=len(asked) == len(task.document.holes),
        names=focus.names,
        context=context,
        failures=[
            replace(x, message=shortened(x.message, _SHORT_ERROR)) if n or feedback or cut.brief else x
            for n, x in enumerate(untold)
        ],
        values="".join(x.values for x in focus.failures[:1] if cut.context and not question.is_lean),
        suspects=list(listed)[: int(_MOST_LISTED * cut.context)] if question.is_edit else (),
        notes=question.notes,
        has_docstrings=not question.is_edit
        and all(x.kind == "function" for x in question.asked)
        and any(starts.has_docstring(task.document.opening(x)) for x in asked),
        is_optional=question.is_optional,
        may_look_up=question.may_look_up and not cut.brief,
        abridge=comment_for(task.path) * (question.is_edit and is_long),
        feedback=feedback,
        guidance=replace(guidance, hints=guidance.hints[-cut.hints :] if cut.hints else ()),
        is_test=task.is_test
        and not question.spec.may_change
        and task.document.language == "python"
        and PurePosixPath(task.path).name != "conftest.py",
        present={x for x in focus.names if focus.index.named(task.path, x)} if question.is_edit else None,
        removed={name: old.get(name, "") * (cut.context == 1) for name in going},
    )


def _stubs(question: Question, detail: Detail, used: Set[str]) -> dict[str, str]:
    """An edit gets stubs only of its `depends_on`, since its context has what the code uses."""
    named = next(file.depends_on for file in question.spec.files if file.path == question.task.path)
    reopened = question.focus.reopened if detail is Detail.FULL else ()
    stubs = {
        path: _stub_for_change(document, text, reopened) if reopened else document.stub(text, detail, used)
        for path, (document, text) in question.dependencies.items()
        if path in named or not question.is_edit or _is_whole_file(question)
    }
    return {path: stub for path, stub in stubs.items() if stub.strip()}


def _stub_for_change(document: Document, text: str, reopened: Collection[str]) -> str:
    """Every signature, and the docstrings of what the change has brought."""
    if not (names := document.names(text)):
        return document.stub(text, Detail.FULL, ())
    new = names & {name.partition(".")[0] for name in reopened}
    parts = ((Detail.NO_DOCSTRINGS, names - new), (Detail.IN_USE, new))
    return "".join(document.stub(text, detail, used) for detail, used in parts if used)


def _feedback(question: Question, cut: _Cut, view: str) -> Iterator[Feedback]:
    """Yield each error once, with all the code that it is about."""
    is_new_python = question.task.document.language == "python" and not question.is_edit
    codes: dict[str, list[str]] = {}
    for item in question.feedback:
        is_old = question.is_edit and any(is_within(item.code, text) for text in (view, question.old_code))
        is_shown = cut.attempt and item.code and not is_old
        code = starts.without_docstrings(item.code, view) if is_new_python else item.code
        codes.setdefault(item.error, []).extend([code] * bool(is_shown))
    for error, group in codes.items():
        yield Feedback("\n\n".join(group), shortened(error, _SHORT_ERROR) if cut.brief else error)


def is_within(code: str, text: str) -> bool:
    """Whether `text` holds these lines, at any indentation."""
    wanted, lines = ("".join(f"\n{x.strip()}" for x in t.splitlines() if x.strip()) for t in (code, text))
    return f"{wanted}\n" in f"{lines}\n"


def shortened(text: str, characters: int) -> str:
    half = characters // 2
    return text if len(text) <= characters else f"{text[:half]}\n...\n{text[-half:]}"


def _expected_reply(question: Question, model: Model) -> int:
    def tokens(hole: Hole) -> int:
        if old := question.task.document.originals.get(hole.id):
            return model.count_tokens(old.code) + _BODY_TOKENS * (4 if hole.kind == "additions" else 1)
        if hole.kind in ("module", "file"):
            return question.task.max_lines * _LINE_TOKENS
        return model.count_tokens(hole.declaration) + _BODY_TOKENS * (4 if hole.kind == "class" else 1)

    return sum(map(tokens, question.asked))


def _start(question: Question) -> Start:
    """Starting the reply inside a fence saves its prose. The model layer leaves this out to let it think."""
    document = question.task.document
    if not is_source(document.path) or (question.is_edit and not question.focus.names):
        return Start()
    opening = document.opening(question.asked[0].id)  # an edit has none, as it may change the signature
    if opening and not question.move.whole:
        return starts.after_signature(opening) if question.feedback else starts.after_docstring(opening)
    # An error or a hint may call for an import or a helper first, and a model that thinks gets no prefill.
    is_plain = not (question.feedback or question.move.think) and question.guidance == Guidance()
    if opening and is_plain and len(question.asked) == 1:
        return starts.after_signature(opening)
    return Start(f"```{document.language}\n")


def words_of(*texts: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", " ".join(texts)))


def _enough(question: Question, prefill: str, known: frozenset[str], text: str) -> bool:
    if prefill.partition("\n")[2]:
        return function_ended(prefill, text, known)
    only_functions = all(hole.kind == "function" for hole in question.asked) and not question.is_edit
    only_functions &= prefill == starts.FENCE
    return file_ended(text, [hole.id.name for hole in question.asked] if only_functions else None, known)
