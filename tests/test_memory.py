import json

from orbit.memory import Failure, FailureLog, signature


def test_a_signature_drops_paths_strings_and_numbers():
    assert signature("KeyError: 'tea' in shop/a.py line 3") == signature("KeyError: 'jam' in b.py  line 14")
    assert signature("KeyError: 'tea'") != signature("IndexError: 'tea'")


def test_a_torn_line_does_not_swallow_the_next_record(tmp_path):
    path = tmp_path / "failures.jsonl"
    path.write_text('{"version": 1, "ta')
    FailureLog(path).append(Failure("demo", "a.py", ("f",), "L0", "tests", "KeyError", "KeyError: 1", "m"))
    assert json.loads(path.read_text().splitlines()[1])["task"] == "a.py"
    assert [file.name for file in tmp_path.iterdir()] == ["failures.jsonl"]
