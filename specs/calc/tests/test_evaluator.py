import pytest

from calc.errors import EvalError
from calc.evaluator import evaluate, operate
from calc.nodes import Assign, Binary, Call, Name, Negate, Number
from calc.scope import Scope

ZERO, TWO, HUGE = Number(0.0, 0), Number(2.0, 0), Number(1e308, 0)


@pytest.mark.parametrize(
    ("operator", "expected"), [("+", 9), ("-", 5), ("*", 14), ("/", 3.5), ("%", 1), ("^", 49)]
)
def test_each_operator(operator, expected):
    assert operate(operator, 7.0, 2.0) == expected


def test_an_assignment_stores_and_returns_its_value():
    scope = Scope()
    assert evaluate(Assign("x", Call("max", (Negate(TWO, 0), TWO), 0), 0), scope) == 2
    assert evaluate(Binary("-", ZERO, Name("x", 0), 0), scope) == -2


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (Binary("/", TWO, ZERO, 7), "division by zero"),
        (Binary("%", TWO, ZERO, 7), "division by zero"),
        (Binary("^", Negate(TWO, 0), Number(0.5, 0), 7), "power is undefined here"),
        (Binary("^", HUGE, TWO, 7), "power is undefined here"),
        (Binary("/", TWO, Binary("*", HUGE, TWO, 7), 1), "number too large"),
        (Number(float("inf"), 7), "number too large"),
        (Binary("+", Name("x", 7), Name("y", 9), 8), "unknown name 'x'"),
        (Call("ln", (ZERO,), 7), "ln is undefined here"),
        (Assign("pi", TWO, 7), "cannot assign to 'pi'"),
    ],
)
def test_an_error_is_at_the_node_that_failed(node, message):
    with pytest.raises(EvalError) as caught:
        evaluate(node, Scope())
    assert (caught.value.message, caught.value.position) == (message, 7)
