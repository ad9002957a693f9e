"""What stays of a file when one of its functions is rewritten."""

import ast
from textwrap import dedent

import pytest

from orbit.core.records import Usage
from orbit.executor.reading.reader import read_reply
from orbit.models.base import Reply
from tests.support.documents import ALONE, edit_of, edited, harvest

PRICES = '''\
"""Prices."""
import math


class Cart:
    @classmethod
    def total(cls, items: list, rate=0x10) -> int:
        """Sum the items.

        Rounds up.
        """
        # Free items have no price.
        prices = [item['price']
                  for item in items
                  if 'price' in item]   # some lack one

#       print(prices)
        return math.ceil(sum(prices) - rate)  # in cents


def other( x ):
    return x  +  1
'''
RESTYLED = """
class Cart:
    def total(cls, items, rate=16):
        # Collect the prices
        prices = [item["price"] for item in items if ("price" in item)]
        return math.ceil(sum(prices) - rate)
"""
MENDED = PRICES.replace("- rate", "+ rate")

SAVED_AS = {
    "plain": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "mixed": lambda text: text.replace(":\n", ":\r\n").replace("cents\n", "cents\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "cookie": lambda text: f"# coding: latin-1\n# caf\xe9\n{text}".encode("latin-1"),
    "form feed": lambda text: (
        text.replace("\nclass", "\f\nclass").replace("def other", "\fdef other").encode()
    ),
    "no last newline": lambda text: text.rstrip().encode(),
    "tabs": lambda text: text.replace("    ", "\t").encode(),
    "two spaces": lambda text: text.replace("    ", "  ").encode(),
}


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_only_the_changed_word_moves_however_the_file_is_saved(save):
    subject = edit_of(save(PRICES))
    assert subject.encode(subject.render({}).text) == save(PRICES)
    assert subject.encode(subject.render(subject.originals).text) == save(PRICES)
    assert edited(subject, RESTYLED.replace("- rate", "+ rate")) == save(MENDED)
    assert harvest(subject, RESTYLED).fills == (subject.originals[subject.holes[0].id],)


@pytest.mark.parametrize(
    ("now", "then"),
    [
        ("math.ceil(sum(prices) - rate)  # in cents", "None  # in cents"),
        ("  # in cents", " or 0  # a fault"),
        ("if 'price' in item]", 'if ("price" not in item)]'),
        ("\n#       print", "        rate = 0\n\n#       print"),
        ("        # Free items have no price.\n        prices = [item['price']", "        prices = [item[0]"),
        ("Rounds up.", "Rounds down."),
        ("rate=0x10) -> int", "rate) -> float"),
        ("@classmethod", "@staticmethod"),
    ],
)
def test_an_exact_version_comes_out_byte_for_byte(now, then):
    method = PRICES[PRICES.index("    @classmethod") : PRICES.index("\n\ndef other")]
    subject = edit_of(PRICES.replace(now, then))
    hole = subject.holes[0].id
    for code in (method, f"class Cart:\n{method}", PRICES):
        found = read_reply(Reply(f"```python\n{code}```", "", "stop", Usage()), subject, [hole], ALONE)
        assert subject.render({fill.hole: fill for fill in found.fills}).text == PRICES


@pytest.mark.parametrize(
    ("old", "reply", "new"),
    [
        pytest.param(
            """
            def f():
                return dict(
                    a='x',  # first
                    b='y',
                )
            """,
            'def f():\n    return dict(a="x", b="z")\n',
            """
            def f():
                return dict(
                    a='x',  # first
                    b='z',
                )
            """,
            id="one argument of many",
        ),
        pytest.param(
            """
            def f(a):
              # Log it.
              log('x',
                  a)
            """,
            'def f(a):\n    if a:\n        log("x", a)\n',
            """
            def f(a):
              if a:
                # Log it.
                log('x',
                    a)
            """,
            id="wrapped in a block",
        ),
        pytest.param(
            """
            def f(a, b):
                # Both count.
                return (
                    a
                    + b
                )
            """,
            "def f(a, b):\n    return a - b\n",
            """
            def f(a, b):
                # Both count.
                return (
                    a
                    - b
                )
            """,
            id="brackets that only wrap",
        ),
        pytest.param(
            """
            def f(a):
                @wraps(a)
                def inner():
                    '''Inner.'''
                    return 1
                return inner
            """,
            "def f(a):\n    def inner():\n        return 2\n    return inner\n",
            """
            def f(a):
                @wraps(a)
                def inner():
                    '''Inner.'''
                    return 2
                return inner
            """,
            id="a nested function",
        ),
        pytest.param(
            "def f():\n    try:\n        a()\n    finally:\n        b()\n",
            "def f():\n    try:\n        b()\n    except OSError:\n        pass\n",
            "def f():\n    try:\n        b()\n    except OSError:\n        pass\n",
            id="clauses that look alike",
        ),
        pytest.param(
            'def f():\n    """Doc."""\n    return 1\n',
            "def f(): return 2\n",
            'def f():\n    """Doc."""\n    return 2\n',
            id="a reply on one line",
        ),
        pytest.param(
            "def f():\n    a = 1  # one\n\n    return a\n",
            "def f():\n    a = 1\n    print(a)\n    return a\n",
            "def f():\n    a = 1  # one\n    print(a)\n\n    return a\n",
            id="a blank line below an insertion",
        ),
        pytest.param(
            'def f(a):\n    """Old."""\n    return a\n',
            'def f(a, b=1):\n    """New."""\n    return a + b\n',
            'def f(a, b=1):\n    """New."""\n    return a + b\n',
            id="signature and docstring",
        ),
    ],
)
def test_the_old_text_of_what_is_unchanged_stays(old, reply, new):
    assert edited(edit_of(dedent(old)), reply).decode() == dedent(new)


def test_a_decorator_stays_that_a_reply_leaves_out():
    old, reply = "@cache\ndef f():\n    return 1\n", "def f():\n    return 2\n"
    assert edited(edit_of(old), reply).decode() == f"@cache\n{reply}"


def test_a_docstring_is_cut_to_its_summary_only_by_a_reply_that_changes_no_code():
    old, cut = (
        'def f():\n    """A.\n\n    B.\n    """\n    return 1\n',
        'def f():\n    """A."""\n    return 1\n',
    )
    subject = edit_of(old)
    assert edited(subject, cut.replace("1", "2")).decode() == old.replace("1", "2")
    assert edited(subject, cut).decode() == cut


def test_a_new_docstring_of_a_method_given_alone_is_indented_with_it():
    subject = edit_of("class A:\n    def f(self):\n        return 1\n", "A.f")
    code = '```python\ndef f(self):\n    """One.\n\n    Two.\n    """\n    return 2\n```'
    found = read_reply(Reply(code, "", "stop", Usage()), subject, [subject.holes[0].id], ALONE)
    text = subject.render({fill.hole: fill for fill in found.fills}).text
    assert '        """One.\n\n        Two.\n        """\n        return 2\n' in text


def test_a_character_that_the_encoding_lacks_is_escaped_or_refused():
    subject = edit_of(b"# coding: latin-1\ndef f():\n    return ''\n")
    saved = edited(subject, "def f():\n    return '\u20ac'\n")
    assert ast.parse(saved).body[0].body[0].value.value == "\u20ac"
    [problem] = harvest(subject, "def f():\n    return r'\u20ac'\n").problems
    assert "encoding" in problem.message


@pytest.mark.parametrize(
    ("reply", "complaint"),
    [
        ("def f(a):\n    a += 1\n    ...\n", "leaves code out"),
        ("def f(a):\n    pass\n", "no implementation"),
    ],
)
def test_code_that_is_left_out_is_refused(reply, complaint):
    found = harvest(edit_of("def f(a):\n    return a\n", "f"), reply)
    assert not found.fills
    assert complaint in found.problems[0].message


@pytest.mark.parametrize("ordinal", [0, 1])
def test_a_reply_for_one_arm_of_an_if_leaves_its_namesake_in_the_other(ordinal):
    old = "if __debug__:\n    def f():\n        return 0\nelse:\n    def f():\n        return 1\n"
    subject = edit_of(old.encode())
    asked = subject.holes[ordinal].id
    found = read_reply(Reply("def f():\n    return 7\n", "", "stop", Usage()), subject, [asked], ALONE)
    text = subject.render({fill.hole: fill for fill in found.fills}).text
    assert text == old.replace(f"return {ordinal}", "return 7")
