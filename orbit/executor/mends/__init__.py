"""Repairs that need no model. The tests judge a mended reply like any other."""

from orbit.executor.mends.attributes import keep_added_attributes
from orbit.executor.mends.base import Draft, Mend, Target
from orbit.executor.mends.imports import add_missing_imports, correct_module_paths, import_redefined
from orbit.executor.mends.renames import move_methods_into_class, restore_names, restore_parameters

MENDS: tuple[Mend, ...] = (
    move_methods_into_class,
    restore_names,
    restore_parameters,
    keep_added_attributes,
    correct_module_paths,
    import_redefined,
    add_missing_imports,
)
PLACING: tuple[Mend, ...] = (move_methods_into_class,)
"""Without this, a right answer for one method could not be read at all."""


def mend(draft: Draft, target: Target) -> Draft:
    for step in MENDS if target.mending else PLACING:
        draft = step(draft, target)
    return draft


__all__ = ["Draft", "Target", "mend"]
