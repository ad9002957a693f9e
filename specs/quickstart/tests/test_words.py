from wordstats.words import longest_word, split_words, word_lengths


def test_split_words():
    assert split_words("One fish, two FISH.") == ["one", "fish", "two", "fish"]
    assert split_words("  red;\tblue?\n(green)  ") == ["red", "blue", "green"]
    assert split_words("I am a cat") == ["i", "am", "a", "cat"]
    assert split_words("...") == []


def test_longest_word():
    assert longest_word(["zoo", "be", "apples"]) == "apples"
    assert longest_word(["banana", "fig", "plum"]) == "banana"
    assert longest_word(["x"]) == "x"


def test_word_lengths():
    assert word_lengths(["plum", "be", "plum", "x"]) == [4, 2, 4, 1]
    assert word_lengths([]) == []
