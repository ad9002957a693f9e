"""The way in: the limits on a reply, and the reader for its kind of file."""

import ast
import re
from collections.abc import Sequence
from dataclasses import replace

from orbit.core.text import encodable
from orbit.executor.mends.base import Target
from orbit.executor.mends.source import tree_of
from orbit.executor.reading.directives import split_deletions, with_deletions
from orbit.executor.reading.python_files import read_python
from orbit.executor.reading.text_files import read_text
from orbit.languages.base import WHOLE, Document, Harvest, HoleId, Surroundings
from orbit.languages.python.source import Function
from orbit.models.base import Reply

MAX_CHARACTERS = 500_000
MAX_LINES = 20_000


def read_reply(
    reply: Reply, document: Document, asked: Sequence[HoleId], around: Surroundings, *, mends: bool = True
) -> Harvest:
    """The fills that a reply offers, asked for or not. Where it has none to use, a problem says why.

    Without `mends`, the code is still found and made to parse, but its names and imports stay as written.
    """
    if len(reply.text) > MAX_CHARACTERS or reply.text.count("\n") > MAX_LINES:
        return Harvest.refusal("The reply is far too long. Answer with the code alone.")
    text = encodable(reply.text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))
    if not text.strip():
        return Harvest.refusal(
            f"The reply is empty. Answer with the code, in one ```{document.language} block."
        )
    target = Target(document, asked, replace(around, asked=tuple(asked)), mends)
    try:
        text, deleted = split_deletions(text, target)
        if not deleted or reply.finish not in ("stop", "unknown"):
            return _with_removals(_read(text, reply, target), document)
        has_code = re.search(r"\w", re.sub(r"```\w*", "", text))
        target = replace(target, around=replace(target.around, deleted=deleted))
        harvest = _read(text, reply, target) if has_code else Harvest()
        return with_deletions(_with_removals(harvest, document), deleted, target)
    except RecursionError:
        return Harvest.refusal("The code is nested too deeply. Write it more simply.")


def _read(text: str, reply: Reply, target: Target) -> Harvest:
    # With no fence, nothing shows where a reply ends. Of a new file nothing can be lost, so tests judge it.
    is_bare = reply.finish == "unknown" and not (reply.prefill or "```" in text)
    finish = "stop" if is_bare and (not target.document.change or _has_ended(text, target)) else reply.finish
    if target.document.language != "python":
        return read_text(text, reply.prefill, finish, target)
    return read_python(text, reply.prefill, finish != "stop", target)


def _has_ended(text: str, target: Target) -> bool:
    """Whether Python ends in a function's own `return` or `raise`, on a line that is plainly whole."""
    body = tree_of(text).body if target.document.language == "python" else []
    while body and isinstance(body[-1], ast.ClassDef):
        body = body[-1].body
    leaves = body and isinstance(body[-1], Function) and isinstance(body[-1].body[-1], ast.Return | ast.Raise)
    last = text.rpartition("\n")[2].strip()
    return bool(leaves) and (not last or last in map(str.strip, target.skeleton.split("\n")))


def _with_removals(harvest: Harvest, document: Document) -> Harvest:
    """Marks a whole file as changed if the spec removes something from it, even where the reply does not."""
    if not (document.change and document.change.remove):
        return harvest
    marked = (replace(x, deletes=(x.hole.name,)) if x.hole.name == WHOLE else x for x in harvest.fills)
    return replace(harvest, fills=tuple(marked))
