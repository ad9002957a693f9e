def count_words(words: list[str]) -> dict[str, int]:
    """Return how often each word occurs.

    >>> count_words(["a", "b", "a"])
    {'a': 2, 'b': 1}
    """
    ...


def most_common(counts: dict[str, int]) -> str:
    """Return the key with the highest value.

    >>> most_common({"a": 1, "b": 3})
    'b'
    """
    ...


def count_unique(words: list[str]) -> int:
    """Return the number of different words.

    >>> count_unique(["a", "b", "a"])
    2
    """
    ...
