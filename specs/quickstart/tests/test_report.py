from wordstats.report import format_line, join_lines, report


def test_format_line():
    assert format_line("longest", "banana") == "longest: banana"
    assert format_line("mean length", 4.5) == "mean length: 4.5"


def test_join_lines():
    assert join_lines(["b c", "a", "d"]) == "b c\na\nd"
    assert join_lines(["only"]) == "only"


def test_report():
    assert report(["to", "be", "or", "not", "to"]).splitlines() == [
        "words: 5",
        "different words: 4",
        "most common: to (40%)",
        "longest: not",
        "mean length: 2.2",
    ]
