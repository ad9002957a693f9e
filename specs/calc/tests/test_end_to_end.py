import runpy
from pathlib import Path

import pytest


def test_the_module_runs_a_script(capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", ["calc", "--digits", "6"])
    with (Path(__file__).parents[1] / "examples/loan.calc").open(encoding="utf-8") as script:
        monkeypatch.setattr("sys.stdin", script)
        with pytest.raises(SystemExit) as caught:
            runpy.run_module("calc", run_name="__main__")
    assert caught.value.code == 0
    assert capsys.readouterr() == ("1266.71\n206017\n", "")
