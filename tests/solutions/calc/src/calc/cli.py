"""The command line."""

import argparse
import sys

from calc.errors import CalcError
from calc.session import Session


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="calc")
    parser.add_argument("lines", nargs="*", help="lines to run; standard input if there are none")
    parser.add_argument("--digits", type=int, default=12, choices=range(1, 18), metavar="N")
    options = parser.parse_args(argv)
    session = Session(options.digits)
    status = 0
    for line in options.lines or (text.rstrip("\n") for text in sys.stdin):
        try:
            result = session.run(line)
        except CalcError as error:
            print(error.render(line), file=sys.stderr)
            status = 1
        else:
            if result is not None:
                print(result)
    return status
