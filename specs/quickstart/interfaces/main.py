"""Usage: python -m wordstats [FILE...]. With no file, it reads standard input."""

import fileinput

from wordstats.report import report
from wordstats.words import split_words


def main() -> None:
    with fileinput.input(encoding="utf-8") as lines:
        words = split_words("".join(lines))
    print(report(words) if words else "no words")


if __name__ == "__main__":
    main()
