"""Reads source for the signs of a gamed test: tricks, fixed answers, and the examples in its tests."""

from collections.abc import Iterator

from orbit.languages.cheats import parsed, python, python_tricks
from orbit.languages.cheats.base import Brief, Example, Signs
from orbit.languages.parsed import language_of
from orbit.languages.python.roots import is_python


def signs(path: str, text: str, before: str, brief: Brief) -> Signs:
    """Return what a text shows. `before` has the user's words and tables. Only source shows anything."""
    if is_python(path):
        prose = python.prose(before)
        words = "\n\n".join([brief.purpose, *prose.values()])
        return Signs(python_tricks.tricks(text, before, words, brief), python.answers(text, before), prose)
    if language_of(path):
        comments = parsed.prose(path, before)
        tricks = parsed.tricks(path, text, f"{brief.purpose}\n\n{comments}", brief)
        return Signs(tricks, parsed.answers(path, text, before), {"": comments})
    return Signs([], [], {})


def examples(path: str, before: str, brief: Brief) -> Iterator[Example]:
    """Yield the examples of a file's own doctests or tests, and of the test files that bear on it."""
    if is_python(path):
        yield from python.doctest_examples(before)
    elif own_tests := before.partition(parsed.RUST_TESTS)[2]:
        yield from parsed.examples(path, own_tests)
    for name in brief.tests:
        if is_python(name):
            yield from python.examples(brief.read(name), brief.held_out)
        elif language_of(name):
            yield from parsed.examples(name, brief.read(name))
