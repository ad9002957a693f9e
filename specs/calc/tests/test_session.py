import pytest

from calc.errors import EvalError
from calc.session import Session, format_number


@pytest.mark.parametrize(("value", "text"), [(-0.0, "0"), (-1.5, "-1.5"), (100.0, "100"), (1e20, "1e+20")])
def test_formatting(value, text):
    assert format_number(value, 12) == text


@pytest.mark.parametrize("line", ["", "  ", " # 1 + 1", "x = 1 # a # b"])
def test_a_silent_line_leaves_ans_alone(line):
    session = Session()
    assert session.run("5") == "5"
    assert session.run(line) is None
    assert session.run("ans") == "5"


def test_ans_is_not_rounded():
    session = Session(digits=2)
    assert session.run("1 / 3") == "0.33"
    assert session.run("ans * 3") == "1"


def test_leading_spaces_count_in_a_position():
    with pytest.raises(EvalError) as caught:
        Session().run("  1 / 0")
    assert caught.value.position == 4
