import subprocess
import sys


def run(*arguments, text=""):
    command = [sys.executable, "-m", "wordstats", *arguments]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def test_reads_a_file():
    assert run("sample.txt").splitlines() == [
        "words: 29",
        "different words: 20",
        "most common: the (24%)",
        "longest: harness",
        "mean length: 4.2",
    ]


def test_empty_input():
    assert run(text="") == "no words\n"
