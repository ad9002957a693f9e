from textwrap import indent

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orbit.languages.base import Surroundings
from tests.support.documents import ALONE, built, document, fills, run

TWO = "def f(): ...\ndef g(): ..."
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=25)


def test_helpers_of_one_name_do_not_clobber_each_other():
    def reply(name, number):
        return f"N = {number}\ndef _h(N=N): return dict(N=N)['N']\ndef {name}(): return _h() + _h(N=0)"

    module = run(built(document(TWO + "\ndef h(): ..."), reply("f", 1), reply("g", 2), reply("h", 3)))
    assert [module[name]() for name in "fgh"] == [1, 2, 3]


def test_imports_of_one_name_do_not_clobber_each_other():
    first = "from json import loads\ndef f(): return loads('1')"
    second = "from tomllib import loads\ndef g(): return loads('a = 2')['a']"
    module = run(built(document(TWO), first, second))
    assert (module["f"](), module["g"]()) == (1, 2)


def test_helper_methods_are_renamed_and_constructors_joined():
    def reply(name, number):
        return f"""
            class A:
                def __init__(self):
                    self.{name}_value = {number}
                def _get(self):
                    return self.{name}_value
                def {name}(self):
                    return self._get()
        """

    subject = document("class A:\n    def f(self): ...\n    def g(self): ...")
    thing = run(built(subject, reply("f", 1), reply("g", 2)))["A"]()
    assert (thing.f(), thing.g()) == (1, 2)


def test_the_same_state_is_shared_and_belongs_to_both_holes():
    subject = document(TWO)
    found = fills(subject, "_seen = []\ndef f(): _seen.append(1)", "_seen: list = [ ]\ndef g(): return _seen")
    rendered = subject.render(found)
    module = run(rendered.text)
    module["f"]()
    assert module["g"]() == [1]
    assert rendered.holes_at(rendered.text.splitlines().index("_seen = []") + 1) == set(found)


def test_imports_go_to_the_top_unless_they_were_put_elsewhere_on_purpose():
    around = Surroundings({"app.other": None, "app.kinds": None})
    reply = """
        from typing import TYPE_CHECKING
        if TYPE_CHECKING:
            from app.kinds import Kind
        try:
            import ujson as json
        except ImportError:
            import json
        def f():
            kind: "Kind" = other(json, math)
            return kind
        import math
        from app.other import other
    """
    text = built(document('"""Doc."""\nimport os\ndef f(): ...'), reply, around=around)
    order = ['"""Doc', "import math", "import os", "if TYPE_CHECKING", "try:", "def f", "from app.other"]
    assert sorted(order, key=text.index) == order


def test_a_helper_waits_for_the_names_that_it_needs_at_import():
    subject = document("def f(): ...\nclass Node:\n    size = 2\ndef g(): ...\nRESULT = f()")
    reply = """
        def _make(): return Node.size + g()
        def f(): return _START + _Leaf.size
        class Node: pass
        def g(): return 1
        class _Leaf(Node): pass
        _START = _make()
    """
    assert run(built(subject, reply))["RESULT"] == 5


def test_a_variable_waits_for_one_that_is_declared_after_it():
    assert run(built(document("A: int\nB: int"), "B = 1\nA = B + 1"))["A"] == 2


def test_a_future_import_stays_first_while_holes_are_open():
    subject = document('"""Doc."""\n' + TWO)
    reply = "from __future__ import annotations\ndef _h(x: _B): return x\nclass _B: pass\ndef f(): _h(1)"
    rendered = subject.render(fills(subject, reply))
    assert subject.validate(rendered, ALONE) == ()


TEXTS = st.text(" \tab#\n'{é", max_size=12)


@st.composite
def projects(draw):
    """An interface, and for each hole a reply in a layout of its own, with the value that it returns."""
    unit = draw(st.sampled_from(["  ", "    ", "\t"]))
    interface, replies, values = "def same(f): return f\n", [], {}
    for number in range(draw(st.integers(1, 4))):
        classes = [f"C{number}", "Inner"][: draw(st.integers(0, 2))]
        decorators = "@staticmethod\n" * bool(classes) + "@same\n" * draw(st.integers(0, 2))
        filler = draw(st.sampled_from(["...", "pass", "'''Doc.\n\nMore.'''", "raise NotImplementedError"]))
        hole = f"# note {number}\n{decorators}def f{number}():\n{indent(filler, unit)}\n"
        text, step, theirs = draw(TEXTS), draw(st.integers(0, 2)), draw(st.sampled_from([" ", "    ", "\t"]))
        reply = f"def f{number}():\n{theirs}return (_step(),\n{theirs}TEXT)\n"
        for name in reversed(classes):
            hole, reply = f"class {name}:\n{indent(hole, unit)}", f"class {name}:\n{indent(reply, theirs)}"
        interface += hole
        replies.append(f"def _step(): return {step}\n" + reply.replace("TEXT", f'"""{text}"""'))
        values[".".join([*classes, f"f{number}"])] = (step, text)
    return interface, replies, values


@seeded
@given(projects(), st.randoms())
def test_any_splice_keeps_values_comments_and_places(project, random):
    interface, replies, values = project
    subject = document(interface)
    found = [fill for reply in replies for fill in subject.harvest(reply, ALONE).fills]
    rendered = subject.render({fill.hole: fill for fill in found})
    random.shuffle(found)
    assert subject.render({fill.hole: fill for fill in found}) == rendered
    assert subject.validate(rendered, ALONE) == ()
    assert "orbit" not in rendered.text.lower()
    assert rendered.text.count("# note") == len(values)
    module = run(rendered.text)
    for name, value in values.items():
        function = eval(name, module)
        assert function() == value
        lines = {
            function.__code__.co_firstlineno,
            *(line for *_, line in function.__code__.co_lines() if line),
        }
        assert {hole.name for line in lines for hole in rendered.holes_at(line)} == {name}
    assert not rendered.holes_at(module["same"].__code__.co_firstlineno)


@pytest.mark.slow
@seeded
@given(projects())
def test_harvesting_a_rendered_file_gives_the_same_file(project):
    interface, replies, _ = project
    subject = document(interface)
    text = subject.render({fill.hole: fill for x in replies for fill in subject.harvest(x, ALONE).fills}).text
    assert subject.render({fill.hole: fill for fill in subject.harvest(text, ALONE).fills}).text == text


FRAGMENTS = [
    *(
        "def f(x): return x",
        "def f(x):\n  return _h(x)",
        "def _h(x): return X",
        "X = 1",
        "X += f(1)",
        "del X",
    ),
    *(
        "class A:\n  def m(self): return self.y",
        "class A: y = 1",
        "class A(B):\n  y = f",
        "class B: pass",
        "...",
    ),
    *("from os import *", "import os.path as X", "from . import f", "if X: X = 2; Y = X", "X: int", "'text'"),
    *(
        "@f\ndef g(): yield",
        "for X in (): pass",
        "print(X)",
        "global X",
        "return",
        "X, Y = 1, 2",
        "# note",
        "\\",
    ),
]


@seeded
@given(st.lists(st.lists(st.sampled_from(FRAGMENTS), max_size=7).map("\n".join), min_size=1, max_size=3))
def test_no_mixture_of_replies_breaks_the_contract(replies):
    subject = document("Y: int\ndef f(x): ...\nclass A:\n    def m(self): ...\nclass B: ...", ["g"])
    found = {fill.hole: fill for reply in replies for fill in subject.harvest(reply, ALONE).fills}
    assert all(problem.hole in found for problem in subject.validate(subject.render(found), ALONE))
