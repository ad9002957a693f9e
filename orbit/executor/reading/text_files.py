"""The reply for a file that is not Python. One that was cut off is not used."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from orbit.executor.mends.base import Target
from orbit.executor.reading.blocks import Block, end_of_thought, starts_with_thinking
from orbit.executor.reading.calls import is_tool_call, written_file
from orbit.executor.reading.choosing import belongs_elsewhere, names_another_file
from orbit.languages.base import Harvest
from orbit.languages.kinds import is_divided
from orbit.languages.parsed import language_of

_FENCE = re.compile(r"(?P<margin>[ ]{0,3})(?P<mark>`{3,}|~{3,})(?P<info>[^`]*)")
_END_TOKEN = re.compile(r"(?:<[|\uff5c][\w\u2581]{1,30}[|\uff5c]>|<end_of_turn>)\Z")
_RECIPIENT = re.compile(r"\w+ to=[^\n]*\Z")
"""In gpt-oss's format, the header that ends the thinking may address a tool."""
_LONE_TAG = re.compile(r"^</think>$", re.MULTILINE)
_LEAD_IN = re.compile(r"\A[^#\n][^\n]*:[ ]*\n+(?=# )")
_PATCH = re.compile(r"\s*(?:[^\n]*:\n+)?(?:```diff\n|(?:```\w*\n)?(?:diff --git |--- .*\n\+\+\+ |@@ -\d))")
_REMARK = re.compile(
    r"\s*(?:\w+[,!.] )?(?:Let me|Let's|I'll|I'm|I (?:will|need|am|can\S*|don't)) .*(?:\n+.*)?\s*"
)
_PROSE_LANGUAGES = ("markdown", "md")


def read_text(text: str, prefill: str, finish: str, target: Target) -> Harvest:
    path, language = target.document.path, target.document.language
    answer, cut = _answer(text), finish not in ("stop", "unknown")
    how = f"in one ```{language} block."
    what = "the code" if is_divided(target.document) else f"the whole of {path}"
    if is_tool_call(answer, path, target.skeleton):
        if not (written := written_file(answer, path)):
            return Harvest.refusal(f"There are no tools to call. Write {what} {how}")
        block: Block | None = Block(written, cut=cut)
        if _FENCE.match(written.lstrip("\n")):
            block = _file(written.strip("\n"), "", cut, target)
    else:
        block = _file(answer, prefill, cut, target)
    if block is None or not block.text.strip():
        return Harvest.refusal(f"The reply has no text for {path}. Write it {how}")
    if _is_about_the_file(block, target):
        return Harvest.refusal(f"The reply is a patch or a remark. Write {what} {how}")
    if block.cut or (block.is_open and _stops_short(block, finish, target)):
        advice = "and keep it short." if block.cut else how
        return Harvest.refusal(f"The reply was cut off before the end of the file. Write it again, {advice}")
    return target.document.harvest(block.text.strip("\n") + "\n", target.around)


def _is_about_the_file(block: Block, target: Target) -> bool:
    """Whether a block is a patch, or a model's few words on what it is going to do."""
    if _PATCH.match(block.text):
        return not (target.document.path.endswith((".diff", ".patch")) or _PATCH.match(target.skeleton))
    return not block.fenced and bool(_REMARK.fullmatch(block.text)) and not _REMARK.match(target.skeleton)


def _stops_short(block: Block, finish: str, target: Target) -> bool:
    """Whether a block that no fence closes lacks a clean finish, or the last line of the file as it was."""
    ending = target.skeleton.strip().rpartition("\n")[2].strip() if target.is_edit else ""
    ending *= not is_divided(target.document)
    return finish != "stop" or (block.fenced and ending not in block.text)


def _answer(text: str) -> str:
    if starts_with_thinking(text):
        end = end_of_thought(text) or len(text)
        call = _RECIPIENT.search(text, max(end - 200, 0), end)
        text = text[call.start() if call else end :]
    elif (tag := _LONE_TAG.search(text)) and "<think>" not in (draft := text[: tag.start()]):
        text = text if draft.count("```") % 2 else text[tag.end() :]
    return _END_TOKEN.sub("", text.rstrip()).lstrip("\n")


def _file(text: str, prefill: str, cut: bool, target: Target) -> Block | None:
    path, language = target.document.path, target.document.language
    own = {language, PurePosixPath(path).suffix[1:] or PurePosixPath(path).name.lower()} - {""}
    own.update(known.suffixes if (known := language_of(path)) else ())
    lines = text.split("\n")
    if language in _PROSE_LANGUAGES:
        return _document(lines, prefill, cut)
    first = next(filter(None, map(_FENCE.fullmatch, lines)), None)
    if first is None:
        return Block(text, fenced=bool(prefill), cut=cut, is_open=not _is_whole_json(text))
    if prefill and not first["info"].strip() and _fences(lines) % 2:
        return next(_fenced([prefill.partition("\n")[0], *lines], cut))
    blocks = [block for block in _fenced(lines, cut) if not belongs_elsewhere(block, target)]

    def rank(block: Block) -> tuple[bool, ...]:
        return not names_another_file(block, path), block.language in own, not block.language

    best = max(blocks, key=lambda block: (rank(block), len(block.text)), default=None)
    if best and is_divided(target.document):  # its imports and its definitions may each have a block
        alike = [block for block in blocks if rank(block) == rank(best)]
        return replace(alike[-1], text="\n\n".join(block.text for block in alike))
    return best


def _is_whole_json(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict | list)
    except ValueError:
        return False


def _fences(lines: list[str]) -> int:
    return sum(bool(_FENCE.fullmatch(line)) for line in lines)


def _fenced(lines: list[str], cut: bool) -> Iterator[Block]:
    """A fence that names a language inside a block opens a nested one, as in a comment or a template."""
    opener, heading, start, depth = None, "", 0, 0
    for index, line in enumerate(lines):
        fence = _FENCE.fullmatch(line)
        if opener is None:
            opener, start, depth = fence, index + 1, 0
            heading = line[-300:] if line.strip() and not fence else heading
        elif fence and fence["mark"].startswith(opener["mark"]) and fence["margin"] <= opener["margin"]:
            depth += 1 if fence["info"].strip() else -1
            if depth < 0:
                yield _block(opener, lines[start:index], heading, cut=False)
                opener, heading = None, ""
    if opener:
        yield replace(_block(opener, lines[start:], heading, cut=cut), is_open=True)


def _block(opener: re.Match[str], lines: list[str], heading: str, *, cut: bool) -> Block:
    text = "\n".join(line.removeprefix(opener["margin"]) for line in lines)
    language = re.split(r"[^\w+]", opener["info"].strip().lower())[0]
    return Block(text, language=language, heading=heading, cut=cut)


def _document(lines: list[str], prefill: str, cut: bool) -> Block:
    """Markdown holds fences of its own, so a wrapper around it ends at the last fence, not the first."""
    fences = {index: fence for index, line in enumerate(lines) if (fence := _FENCE.fullmatch(line))}
    start = min(fences, default=-1)
    titled = any(line.startswith("# ") for line in lines[: max(start, 0)])
    wrapped = (
        bool(fences)
        and not titled
        and (
            fences[start]["info"].strip().lower() in _PROSE_LANGUAGES
            or (
                start == 0
                and not fences[start]["info"].strip()
                and (len(lines) - 1 in fences or len(fences) % 2 or cut)
            )
        )
    )
    if not wrapped and not prefill:
        return Block(_LEAD_IN.sub("", "\n".join(lines)), fenced=False, cut=cut, is_open=True)
    mark = fences[start]["mark"] if wrapped else "```"
    start = start if wrapped else -1
    inner = [index for index, fence in fences.items() if index > start and fence["mark"].startswith(mark)]
    # The document's own fences come in pairs; one left over closes the wrapper.
    closed = len(inner) % 2 == 1 and not fences[inner[-1]]["info"].strip()
    return Block(
        "\n".join(lines[start + 1 : inner[-1] if closed else None]),
        cut=cut and not (closed and len(inner) == 1),
        is_open=not closed,
    )
