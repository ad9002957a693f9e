import re


def split_words(text: str) -> list[str]:
    """Return all words of the lowercased text, found with re.findall.

    >>> split_words("Hello, big World!")
    ['hello', 'big', 'world']
    """
    ...


def longest_word(words: list[str]) -> str:
    """Return the longest word.

    >>> longest_word(["a", "three", "to"])
    'three'
    """
    ...


def word_lengths(words: list[str]) -> list[int]:
    """Return the length of each word.

    >>> word_lengths(["a", "three"])
    [1, 5]
    """
    ...
