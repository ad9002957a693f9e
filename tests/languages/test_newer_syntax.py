"""Code for a Python that is newer than the one that runs ORBIT."""

import ast

import pytest

from orbit.languages.base import Detail
from orbit.languages.python.newer import unparse
from orbit.languages.python.source import Unparsable, parse
from tests.support.documents import built, document, edit_of, edited
from tests.support.replies import fenced, read

FORMS = {
    "generic": "def first[T: (int, str), *Ts, **P](items: list[T]) -> T:\n    return items[0]\n",
    "default": "class Box[T = int](dict):\n    def get[U](self, other: U) -> T | U:\n        return other\n",
    "wrapped": "def first[\n    T,\n](items: list[T]) -> T:\n    return items[0]\n",
    "alias": "type Tree[T] = list[Tree[T]] | Leaf\n\n\nclass Leaf:\n    pass\n",
    "quotes": 'def show(row):\n    return f"é {row["#"]!r:>{row["w"]}} {"\\n".join(row)}"  # é\n',
    "lines": 'def show(row):\n    return f"{\n        row  # it\n    } ok"\n',
    "template": 'def show(row):\n    return t"{row} {{x}}"\n',
    "except": "def show(row):\n    try:\n        return row[0]\n    except KeyError, IndexError: return 0\n",
}
OTHER = "\n\ndef other():\n    return 1\n"


@pytest.mark.parametrize("code", FORMS.values(), ids=FORMS)
def test_a_file_with_new_syntax_is_edited_and_keeps_its_bytes(code):
    changed = OTHER.replace("1", "2")
    assert edited(edit_of(code + OTHER), changed).decode() == code + changed


@pytest.mark.parametrize("name", ["generic", "quotes", "lines", "template", "except"])
def test_a_reply_may_bring_new_syntax(name):
    code = FORMS[name]
    assert edited(edit_of(f"def {code[4:9].strip('(')}(row):\n    return 1\n"), code).decode() == code


@pytest.mark.parametrize("code", FORMS.values(), ids=FORMS)
def test_a_new_file_is_read_from_a_reply_with_new_syntax(code):
    result = read(None, fenced(code + OTHER), exports=["other"])
    assert (result.complaints, len(parse(result.text).body)) == ("", len(parse(code + OTHER).body))


def test_an_interface_and_its_stub_keep_their_type_parameters():
    interface = "type Pair[T] = tuple[T, T]\n\n\ndef first[T: int](pair: Pair[T]) -> T:\n"
    subject = document(interface)
    text = built(subject, "def first(pair):\n    found: T = pair[0]\n    return found\n")
    assert text.startswith(interface)
    stub = subject.stub(text, Detail.FULL, ())
    assert "type Pair[T] = tuple[T, T]" in stub and "def first[T: int](pair: Pair[T]) -> T" in stub
    assert subject.holes != document(interface.replace("T: int", "T: str")).holes


def test_a_change_to_nothing_but_the_new_syntax_is_kept():
    for old, new in [("[T]", "[T: int]"), ('"a"', '"b"')]:
        code = 'def f[T](row: T):\n    return f"{row["a"]}"\n'
        assert edited(edit_of(code), code.replace(old, new)).decode() == code.replace(old, new)


def test_an_import_that_only_a_template_uses_comes_along():
    reply = 'import math\n\n\ndef f():\n    return t"{math.pi}"\n'
    assert edited(edit_of("def f():\n    return 1\n"), reply).decode() == reply


@pytest.mark.parametrize("name", sorted(FORMS.keys() - {"lines"}))
def test_a_tree_is_written_back_as_the_same_program(name):
    assert ast.dump(parse(unparse(parse(FORMS[name])))) == ast.dump(parse(FORMS[name]))


@pytest.mark.parametrize(
    "broken",
    ["def g[T(x): pass", 'x = f"{a b}"', 'x = f"{a}b}"', 'x = f"{a', "type = = 1", "x = " + 'f"{' * 300],
)
def test_broken_code_beside_new_syntax_is_still_refused(broken):
    with pytest.raises(Unparsable):
        parse(f"{FORMS['generic']}{broken}\n")
