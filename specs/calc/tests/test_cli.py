import io

import pytest

from calc.cli import main


def test_arguments_share_a_session(capsys):
    assert main(["x = 2", "x / 3", "x - 2"]) == 0
    assert capsys.readouterr() == ("0.666666666667\n0\n", "")


def test_digits(capsys):
    assert main(["--digits", "3", "pi"]) == 0
    assert capsys.readouterr().out == "3.14\n"


@pytest.mark.parametrize("digits", ["0", "18", "many"])
def test_bad_digits_are_a_usage_error(digits):
    with pytest.raises(SystemExit) as caught:
        main(["--digits", digits, "1"])
    assert caught.value.code == 2


def test_standard_input_is_read_past_an_error(capsys, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("1 +\n1 / 0\n2 * 3\n"))
    assert main([]) == 1
    assert capsys.readouterr() == ("6\n", "1 +\n   ^ unexpected end of line\n1 / 0\n  ^ division by zero\n")
