import math

import pytest

from calc.functions import call


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("abs", [-2.5], 2.5),
        ("sqrt", [9.0], 3),
        ("exp", [1.0], math.e),
        ("ln", [math.e], 1),
        ("sin", [math.pi / 6], 0.5),
        ("cos", [math.pi], -1),
        ("floor", [-1.5], -2),
        ("ceil", [1.2], 2),
        ("min", [2.0, 1.0], 1),
        ("max", [1.0, 2.0], 2),
    ],
)
def test_each_function_returns_a_float(name, arguments, expected):
    result = call(name, arguments)
    assert result == pytest.approx(expected)
    assert isinstance(result, float)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("tan", [1.0], "unknown function 'tan'"),
        ("ln", [8.0, 2.0], "ln takes 1 argument(s), not 2"),
        ("max", [], "max takes 2 argument(s), not 0"),
        ("sqrt", [-1.0], "sqrt is undefined here"),
        ("exp", [1000.0], "exp is undefined here"),
    ],
)
def test_a_bad_call_says_why(name, arguments, message):
    with pytest.raises(ValueError) as caught:
        call(name, arguments)
    assert str(caught.value) == message
