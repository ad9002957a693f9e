import random

import pytest

from calc.errors import EvalError
from calc.session import Session


def random_expression(rng, depth):
    if depth == 0:
        return rng.choice(["2.", ".5", "3e1", "7.25", "-4.0", "1.5 ^ 2", "-2.0 ^ -2"])
    left, right = (random_expression(rng, depth - 1) for _ in range(2))
    shape = rng.choice(["{} + {}", "{}-{}", "{} * {}", "({} - {}) / 4", "({}+{}) % 7", "max({}, abs({}))"])
    return shape.format(left, right)


def test_random_expressions_agree_with_python():
    rng = random.Random(0)
    for _ in range(200):
        line = random_expression(rng, 3)
        assert float(Session(digits=17).run(line)) == pytest.approx(eval(line.replace("^", "**"))), line


def test_a_failed_assignment_keeps_the_old_value():
    session = Session()
    session.run("x = 1")
    with pytest.raises(EvalError):
        session.run("x = 1e308 * 10")
    assert session.run("x") == "1"
