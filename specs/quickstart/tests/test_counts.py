from wordstats.counts import count_unique, count_words, most_common


def test_count_words():
    assert count_words(["to", "be", "or", "to", "be", "to"]) == {"to": 3, "be": 2, "or": 1}
    assert count_words([]) == {}


def test_most_common():
    assert most_common({"fig": 9, "plum": 2, "apple": 5}) == "fig"
    assert most_common({"zoo": 1, "ant": 7, "bee": 3}) == "ant"
    assert most_common({"x": 1}) == "x"


def test_count_unique():
    assert count_unique(["to", "be", "or", "to", "be", "to"]) == 3
    assert count_unique(["fig", "plum", "pear", "lime"]) == 4
    assert count_unique([]) == 0
