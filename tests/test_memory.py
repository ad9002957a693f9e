import json

from orbit.memory.log import Failure, FailureLog, signature


def test_a_signature_drops_paths_strings_and_numbers():
    assert signature("KeyError: 'tea' in shop/a.py line 3") == signature("KeyError: 'jam' in b.py  line 14")
    assert signature("KeyError: 'tea'") != signature("IndexError: 'tea'")


def test_a_torn_line_does_not_swallow_the_next_record(tmp_path):
    path = tmp_path / "failures.jsonl"
    path.write_text('{"version": 1, "ta')
    FailureLog(path, print).append(
        Failure("demo", "a.py", ("f",), "L0", "tests", "KeyError", "KeyError: 1", "m")
    )
    assert json.loads(path.read_text().splitlines()[1])["task"] == "a.py"
    assert [file.name for file in tmp_path.iterdir()] == ["failures.jsonl"]


def test_a_log_that_cannot_be_written_warns_once(tmp_path):
    (tmp_path / "file").touch()
    notices = []
    log = FailureLog(tmp_path / "file/failures.jsonl", notices.append)
    for _ in range(2):
        log.append(Failure("demo", "a.py", (), "L0", "tests", "", "", None))
    assert ["--failure-db" in notice.text for notice in notices] == [True]
