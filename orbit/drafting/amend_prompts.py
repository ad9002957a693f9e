"""The words that ask for a split or a replan."""

from collections.abc import Sequence

from orbit.drafting.amend import MOST_HELPERS

_FAILS = "A small model keeps failing at this code."
_NO_CODE = "The given signatures must not change. Write no code: it is removed. Reply with one JSON object."
_APPROACH = '"approach": in a few sentences, how the failing code should work'
_HELPERS = (
    '"helpers": {count} new plain functions, each with "signature" (one `def` line) and "doc" (exactly what '
    "it returns, in words)"
)
_MODULE = '"module": "" to keep them in this file, or one word that names a new file for them'


def split(*, outline: bool) -> str:
    """`outline`: the file can take no new functions from the plan, so the parts are only described."""
    count = f"1 to {MOST_HELPERS}"
    steps = (
        f'"helpers": {count} steps, each with "signature" (a short name) and "doc" (what it does, in words)'
    )
    keys = [_APPROACH, steps] if outline else [_APPROACH, _HELPERS.format(count=count), _MODULE]
    return f"{_FAILS} Split it into parts that are each easy to write. {_NO_CODE}\n{_listed(keys)}"


def replan(paths: Sequence[str]) -> str:
    keys = [
        f'"path": one of {", ".join(paths)}',
        _APPROACH,
        _HELPERS.format(count=f"0 to {MOST_HELPERS}") + "; they replace the helpers of any earlier design",
        _MODULE,
        '"uses": those of the other paths whose functions it should call',
    ]
    return (
        f"{_FAILS} Plan the unfinished files anew, by another method than the one that failed. {_NO_CODE} "
        f'Its "files" list has an entry for {paths[0]}, and for any other file that must change, with:\n'
        f"{_listed(keys)}"
    )


def _listed(keys: Sequence[str]) -> str:
    return "\n".join(f"- {key}" for key in keys)
