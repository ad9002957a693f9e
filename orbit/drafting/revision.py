"""Carries a draft over to changed requirements, so that only what they bear on is designed again."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from orbit.drafting.shapes import Class, Interface, InterfaceChange, PagedOutline
from orbit.drafting.signatures import class_head, declaration, function_of
from orbit.languages.parsed.declaring import name_in
from orbit.spec.schema import Criterion

T = TypeVar("T")
_HAS_KEYWORD = re.compile(r"\s*\w+ +[\w$#]")


@dataclass(frozen=True)
class Revision:
    """The requirements before and after, and the outline that was drafted for those before."""

    old: Sequence[Criterion]
    new: Sequence[Criterion]
    outline: PagedOutline

    @property
    def added(self) -> list[int]:
        """The numbers of the requirements that are new, or in new words."""
        before = {each.text for each in self.old}
        return [number for number, each in enumerate(self.new, 1) if each.text not in before]

    @property
    def removed(self) -> list[str]:
        after = {each.text for each in self.new}
        return [each.text for each in self.old if each.text not in after]

    def outline_with(self, change: PagedOutline) -> PagedOutline:
        """Return the old outline, renumbered, with the files and the packages of a change."""
        numbers = {each.text: number for number, each in enumerate(self.new, 1)}
        files = {}
        for file in self.outline.files:
            texts = (self.old[n - 1].text for n in file.covers if 0 < n <= len(self.old))
            files[file.path] = file.model_copy(
                update={"covers": tuple(numbers[x] for x in texts if x in numbers)}
            )
        for file in change.files:
            known = files.get(file.path, file)  # a new purpose would discard all of a file's code
            update = {
                "covers": (*known.covers, *(file.covers or self.added)),
                "depends_on": (*known.depends_on, *file.depends_on),
            }
            files[file.path] = known.model_copy(update=update)
        needs_more = change.requirements and not change.standard_library_is_enough
        return self.outline.model_copy(
            update={
                "files": tuple(files.values()),
                "requirements": (*self.outline.requirements, *change.requirements * bool(needs_more)),
                "standard_library_is_enough": self.outline.standard_library_is_enough and not needs_more,
            }
        )


def interface_with(old: Interface, change: InterfaceChange) -> Interface:
    """Return an interface in which the change's definitions take the place of their namesakes."""
    gone = set(change.remove)
    classes = {class_head(each.name).name: each for each in old.classes}
    for each in change.classes:
        name = class_head(each.name).name
        classes[name] = _class_with(classes[name], each) if name in classes else each
    kept = []
    for name, each in classes.items():
        methods = tuple(x for x in each.methods if f"{name}.{_name(x.signature)}" not in gone)
        fields = tuple(x for x in each.fields if f"{name}.{_name(x)}" not in gone)
        kept += [each.model_copy(update={"methods": methods, "fields": fields})] * (name not in gone)
    functions = _merged((_name(x.signature), x) for x in (*old.functions, *change.functions))
    constants = _merged((_name(x), x) for x in (*old.constants, *change.constants))
    return Interface(
        imports=tuple(dict.fromkeys([*old.imports, *change.imports])),
        classes=tuple(kept),
        functions=tuple(x for x in functions if _name(x.signature) not in gone),
        constants=tuple(x for x in constants if _name(x) not in gone),
    )


def _class_with(old: Class, new: Class) -> Class:
    return Class(
        name=old.name if new.name.isidentifier() else new.name,
        doc=new.doc or old.doc,
        fields=_merged((_name(x), x) for x in (*old.fields, *new.fields)),
        methods=_merged((_name(x.signature), x) for x in (*old.methods, *new.methods)),
    )


def _merged(named: Iterable[tuple[str, T]]) -> tuple[T, ...]:
    return tuple(dict(named).values())


def _name(text: str) -> str:
    try:
        if "def " not in text and _HAS_KEYWORD.match(text):
            return name_in(text)
        return function_of(text).name if "def " in text else declaration(text)[0] or text
    except ValueError:
        return text
