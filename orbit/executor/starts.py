"""How a reply is begun for the model, and so what the question need not say. No docstring is sent twice."""

import ast
import re
from dataclasses import dataclass

from orbit.executor.mends.source import definitions, tree_of
from orbit.languages.python.source import Function

FENCE = "```python\n"


@dataclass(frozen=True)
class Start:
    prefill: str = ""
    holds: str = ""
    """The lines of the file's view that `prefill` and `instruction` stand in for."""
    instruction: str = ""
    """The function's docstring, where the question has it and not the prefill."""

    def cut_from(self, view: str) -> str | None:
        """The view without the function. None if it says more of it there, such as comments in its body."""
        rest, found = re.subn(rf"(?m)^{re.escape(self.holds)}[ \t]+\.\.\.\n", "", view)
        return rest if self.holds and found == 1 else None


def after_docstring(opening: str) -> Start:
    """`opening` is a function's classes, signature and docstring. The model goes straight on to its body."""
    return Start(FENCE + opening, re.sub(r"\A(?:[ \t]*class .*\n)*", "", opening))


def after_signature(opening: str) -> Start:
    """The docstring becomes the instruction. With none, this would ask as `after_docstring` does."""
    function = next((node for _, node in definitions(tree_of(opening)) if isinstance(node, Function)), None)
    if function is None or not (docstring := ast.get_docstring(function)):
        return Start(FENCE)
    signature = "".join(f"{line}\n" for line in opening.split("\n")[: function.body[0].lineno - 1])
    # As it is written, since an escape in an example means the same in the code.
    written = ast.get_source_segment(opening, function.body[0]) or ""
    if "\\" in written:
        docstring = written
    return Start(FENCE + signature, after_docstring(opening).holds, docstring.strip())


def has_docstring(opening: str) -> bool:
    return bool(after_signature(opening).instruction)


def ends(prefill: str) -> tuple[str, ...]:
    """Return what ends a reply that begins so: its fence, or what follows the function that it opens."""
    margins = re.findall(r"(?m)^([ \t]*)(?:async )?def ", prefill)[-1:]
    following = (
        ("def ", "async def ", "@") if margins and margins[0] else ("print(", "assert ", "if __name__")
    )
    return ("\n```", *(f"\n{margin}{start}" for margin in margins for start in following))


def without_docstrings(code: str, view: str) -> str:
    """A failed attempt without the docstrings that the view shows. A model would copy them a third time."""
    lines, shown = code.split("\n"), view.split()
    functions = (node for _, node in definitions(tree_of(code)) if isinstance(node, Function))
    for function in sorted(functions, key=lambda node: -node.lineno):
        first, *rest = function.body
        if rest and ast.get_docstring(function) is not None:
            span = slice(first.lineno - 1, first.end_lineno)
            alone = function.lineno < first.lineno and (first.end_lineno or 0) < rest[0].lineno
            if alone and " ".join("\n".join(lines[span]).split()) in " ".join(shown):
                del lines[span]
    return "\n".join(lines)
