import ast
import doctest

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orbit.drafting.signatures import function_of, function_source


def hole_source(signature, doc):
    return function_source(function_of(signature), doc)


@pytest.mark.parametrize(
    "signature",
    [
        "def area(r: float) -> float",
        "def area(r: float) -> float:",
        "area(r: float) -> float",
        "    def Circle.area(r: float) -> float: return SECRET",
        "```python\ndef area(\n    r: float,\n) -> float:\n    return SECRET(\n```",
        "def area(r: float) -> float:  # SECRET\n    pass\nSECRET()",
    ],
)
def test_a_signature_is_read_however_it_is_written(signature):
    assert hole_source(signature, "Of a circle.") == (
        'def area(r: float) -> float:\n    """Of a circle."""\n    ...\n'
    )


@pytest.mark.parametrize(
    ("signature", "doc"),
    [
        ("def f(key=lambda x: SECRET)", ""),
        ("def f(*, xs: list = [SECRET for _ in y])", ""),
        ("def f(x=eval('SECRET'))", ""),
        ("def f(x=field(default_factory=lambda: SECRET))", ""),
        ("def f(x: (lambda: SECRET)()) -> list[SECRET(1)]", ""),
        ("def f(x: 'SECRET()')", ""),
        ("@(lambda f: SECRET)\n@exec('SECRET')\n@wrap(lambda: SECRET)\ndef f()", ""),
        ("def f()", "Like so:\n```python\nreturn SECRET\n```"),
        ("def f()", "Like so:\ndef f():\n    return SECRET\nDone."),
        ("def f()", ">>> for x in y:\n...     SECRET"),
    ],
)
def test_no_code_comes_along(signature, doc):
    assert "SECRET" not in hole_source(signature, doc)


def test_what_only_declares_is_kept():
    header = (
        "@app.get('/x')\nasync def f(a: Literal['x'] | None=None, *b: int, c=Path('.'), d=(-1, 2)) -> 'Node':"
    )
    assert hole_source(header, "") == f"{header}\n    ...\n"


def test_a_default_that_was_code_makes_its_parameter_optional():
    assert hole_source("def f(a: int, b: Key = lambda x: x)", "").startswith(
        "def f(a: int, b: Key | None=None):"
    )


def test_an_example_is_no_doctest():
    assert '"""`f(1)` gives `2`."""' in hole_source("def f(x)", ">>> f(1)\n2")


@pytest.mark.parametrize("signature", ["", "class A:", "x = 1", "def f(", "def f(a, a)", "def f(\0)"])
def test_what_is_no_signature_is_refused(signature):
    with pytest.raises(ValueError, match="`"):
        hole_source(signature, "")


@settings(max_examples=150, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(['"', '"""', "\\", "\n", "\r", " ", ">>>", ">", "a", "\0", "```"])).map("".join)
)
def test_any_description_stays_a_docstring(doc):
    [function] = ast.parse(hole_source("def f()", doc)).body
    assert all(isinstance(node.value, ast.Constant) for node in function.body)
    assert not doctest.DocTestParser().get_examples(ast.get_docstring(function) or "")
