"""Chooses the `Document` for a file."""

from collections.abc import Collection, Sequence

from orbit.core.errors import UsageError
from orbit.languages.base import Change, Document
from orbit.languages.parsed import language_of
from orbit.languages.parsed.slotted import SlottedSource, source_document
from orbit.languages.python.document import NewPython
from orbit.languages.python.edit.document import EditedPython
from orbit.languages.saved import Saved
from orbit.languages.whole import Wanted, WholeFile


def document_for(
    path: str,
    module: str,
    interface: str | None,
    exports: Sequence[str] = (),
    *,
    given: bool = False,
    checked: bool = False,
    change: Change | None = None,
    whole: bool = False,
    own: Collection[str] = (),
) -> Document:
    """The `Document` of one file. A `given` file has no holes, whatever its text looks like.

    A `checked` one has commands that gate it. With a `change` it exists, and has no interface.
    A file that is not Python can be asked for `whole`, although it has parts.
    `own` are the project's top-level modules, whose imports come last.
    Raises UsageError if the source does not parse, or has no place for a name.
    """
    if not path.endswith(".py"):
        return text_document(
            path, interface, exports, given=given, change=change, checked=checked, whole=whole
        )
    if change:
        return EditedPython(path, module, change)
    return NewPython(path, module, interface, exports, given=given, own=own)


def text_document(
    path: str,
    interface: str | None,
    exports: Sequence[str] = (),
    *,
    given: bool = False,
    change: Change | None = None,
    checked: bool = False,
    whole: bool = False,
) -> Document:
    """A `given` file has no holes; a `checked` one has commands. A binary file is a UsageError."""
    try:
        old = Saved(change.content) if change else None
    except ValueError as error:
        raise UsageError(f'{path} is not a text file: {error}. Remove it from "files".') from None
    wanted = Wanted(path, interface, tuple(exports), given, old, checked, change)
    language = language_of(path)
    return source_document(wanted, language, whole=whole) if language else WholeFile(wanted)


def is_divided(document: Document) -> bool:
    """Whether it is a file in parts that could be written whole instead."""
    return isinstance(document, SlottedSource)
