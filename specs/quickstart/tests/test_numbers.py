from pytest import approx

from wordstats.numbers import mean, percent


def test_mean():
    assert mean([1, 2]) == approx(1.5)
    assert mean([10, 1, 1, 1]) == approx(3.25)
    assert mean([7]) == approx(7)


def test_percent():
    assert percent(3, 8) == approx(37.5)
    assert percent(5, 5) == approx(100)
    assert percent(0, 9) == approx(0)
