from wordstats.counts import count_unique, count_words, most_common
from wordstats.numbers import mean, percent
from wordstats.words import longest_word, word_lengths


def format_line(label: str, value: object) -> str:
    """Return the label and the value, with a colon and a space between them.

    >>> format_line("words", 12)
    'words: 12'
    """
    ...


def join_lines(lines: list[str]) -> str:
    """Join the lines with newlines."""
    ...


def report(words: list[str]) -> str:
    """Return the statistics of a list of words that is not empty."""
    counts = count_words(words)
    top = most_common(counts)
    rows = {
        "words": len(words),
        "different words": count_unique(words),
        "most common": f"{top} ({percent(counts[top], len(words)):.0f}%)",
        "longest": longest_word(words),
        "mean length": f"{mean(word_lengths(words)):.1f}",
    }
    return join_lines([format_line(label, value) for label, value in rows.items()])
