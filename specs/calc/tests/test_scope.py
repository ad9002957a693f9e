import math

import pytest

from calc.scope import Scope


def test_a_variable_can_be_replaced():
    scope = Scope()
    scope.set("x", 1.0)
    scope.set("x", 0.0)
    assert scope.get("x") == 0


def test_scopes_share_no_variables():
    Scope().set("x", 1.0)
    with pytest.raises(ValueError, match="unknown name 'x'"):
        Scope().get("x")


def test_a_constant_cannot_be_replaced():
    scope = Scope()
    with pytest.raises(ValueError, match="cannot assign to 'e'"):
        scope.set("e", 3.0)
    assert scope.get("e") == math.e
