def mean(values: list[int]) -> float:
    """Return the average of the values.

    >>> mean([1, 2, 6])
    3.0
    """
    ...


def percent(part: int, whole: int) -> float:
    """Return part divided by whole, times 100.

    >>> percent(1, 4)
    25.0
    """
    ...
