"""Measure `orbit kb` on a synthetic dump: the import's speed and memory, and the search's latency.

    python scripts/bench_kb.py FOLDER [--pairs 860000]

Finished steps are kept in FOLDER, so a second run repeats only the searches.
"""

import argparse
import json
import os
import random
import re
import statistics
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np

# Messages as Python words them, most frequent first. {w} is a word, {C} a class and {n} a number.
ERRORS = (
    "AttributeError: '{C}' object has no attribute '{w}'",
    "ModuleNotFoundError: No module named '{w}'",
    "TypeError: '{C}' object is not callable",
    "NameError: name '{w}' is not defined",
    "KeyError: '{w}'",
    "TypeError: {w}() missing {n} required positional argument: '{w}'",
    "IndexError: list index out of range",
    "ImportError: cannot import name '{w}' from '{w}.{w}'",
    "TypeError: '{C}' object is not subscriptable",
    "TypeError: unsupported operand type(s) for +: '{C}' and '{C}'",
    "TypeError: {w}() got an unexpected keyword argument '{w}'",
    "ValueError: invalid literal for int() with base 10: '{w}'",
    "FileNotFoundError: [Errno 2] No such file or directory: '/{w}/{w}.txt'",
    "UnicodeDecodeError: 'utf-8' codec can't decode byte 0x{n} in position {n}: invalid start byte",
    "RecursionError: maximum recursion depth exceeded while calling a Python object",
    "ValueError: {w} {w} {w} {w} {w} {w}",
    "RuntimeError: {w} {w} {w} {w} {w} {w} {w} {w}",
)
UNSEEN_ERRORS = (
    "RuntimeError: dictionary changed size during iteration",
    "TypeError: the first argument of a class method must be an instance of this type",
    "ValueError: the value of the object is not a string or a list",
    "OSError: the file name {w} cannot be used in this function call",
    "LookupError: there is no {w} for the {w} in {w}",
)
TYPES = ("NoneType", "str", "list", "int", "dict", "tuple", "float", "function")
VOCABULARY = 2_000_000
ITERPARSE = """
import sys, xml.etree.ElementTree as tree
rows = tree.iterparse(sys.argv[1], events=("start", "end"))
_, root = next(rows)
for event, row in rows:
    root.clear()
"""


class Author:
    """Writes with Zipf's law: the words of Python's reference manual by rank, then a long made-up tail."""

    def __init__(self, seed: int) -> None:
        manual = Counter(re.findall("[a-z]+", " ".join(topics.values()).lower()))
        known = [word for word, _ in manual.most_common()]
        tail = (f"{known[rank % 1000]}_{rank:x}" if rank % 3 else f"w{rank:x}" for rank in range(VOCABULARY))
        self._vocabulary = np.array([*known, *tail], dtype=object)
        weights = 1 / (np.arange(len(self._vocabulary)) + 2.7) ** 1.15
        self._cumulative = np.cumsum(weights / weights.sum())
        self._draws = np.random.default_rng(seed)
        self._pool: list[str] = []
        self.random = random.Random(seed)

    def words(self, number: int, between: str = " ") -> str:
        if len(self._pool) < number:
            ranks = np.searchsorted(self._cumulative[:-1], self._draws.random(1_000_000))
            self._pool = self._vocabulary[ranks].tolist()
        taken = self._pool[-number:]
        del self._pool[-number:]
        return between.join(taken)

    def error(self, templates: tuple[str, ...] = ERRORS) -> str:
        (template,) = self.random.choices(templates, [1 / (rank + 3) for rank in range(len(templates))])
        return re.sub(r"\{(.)\}", lambda slot: self._fill(slot[1]), template)

    def body(self, median_words: int, error: str = "") -> str:
        """Escaped HTML of a log-normal length: two paragraphs around a code block."""
        third = min(int(self.random.lognormvariate(0, 0.75) * median_words / 3), 1500) + 2
        code = "&#xA;    ".join(
            f"{self.words(2, ' = ')}.{self.words(2, '(')})" for _ in range(third // 4 + 1)
        )
        return (
            f"&lt;p&gt;{self.words(third)} &lt;code&gt;{self.words(1)}&lt;/code&gt;.&lt;/p&gt;&#xA;"
            f"&lt;pre&gt;&lt;code&gt;{code}&#xA;{error}&lt;/code&gt;&lt;/pre&gt;&#xA;"
            f"&lt;p&gt;{self.words(third)}.&lt;/p&gt;&#xA;"
        )

    def _fill(self, slot: str) -> str:
        if slot == "n":
            return str(self.random.randint(1, 99))
        if slot == "C":
            return self.random.choice(TYPES) if self.random.random() < 0.6 else self.words(1).title()
        return self.words(1)


@dataclass(frozen=True)
class Cost:
    cpu_s: float
    wall_s: float
    peak_mb: float


def rows(pairs: int) -> Iterator[str]:
    """A quarter of the questions quote an error, and half have a second answer."""
    author = Author(seed=1)
    chance = author.random.random
    for post in range(1, 3 * pairs, 3):
        error = author.error() if chance() < 0.25 else ""
        title = error if error and chance() < 0.3 else author.words(9)
        common = f'CreationDate="2020-01-01T00:00:00.000" OwnerUserId="{post % 99991}"'
        accepted = f'AcceptedAnswerId="{post + 1}"' if chance() < 0.6 else ""
        yield (
            f'<row Id="{post}" PostTypeId="1" {accepted} Score="{int(author.random.paretovariate(1.2))}" '
            f'{common} Body="{author.body(130, error)}" Title="{title}" '
            f'Tags="|python|{author.words(1)}|" />\n'
        )
        for answer in range(post + 1, post + (3 if chance() < 0.5 else 2)):
            yield (
                f'<row Id="{answer}" PostTypeId="2" ParentId="{post}" {common} '
                f'Score="{int(author.random.paretovariate(1.2))}" Body="{author.body(105)}" />\n'
            )


def write_dump(path: Path, pairs: int) -> None:
    with path.open("w", encoding="utf-8-sig") as file:
        file.write('<?xml version="1.0" encoding="utf-8"?>\n<posts>\n')
        file.writelines(rows(pairs))
        file.write("</posts>")


def measured(record: Path, *arguments: str) -> Cost:
    """Run Python once in a process of its own, so that its time and memory are its alone."""
    if not record.exists():
        started = time.perf_counter()
        process = subprocess.Popen([sys.executable, *arguments], stdout=sys.stderr)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"The step for {record.name} failed.")
        peak_mb = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
        cost = Cost(usage.ru_utime + usage.ru_stime, time.perf_counter() - started, peak_mb)
        record.write_text(json.dumps(asdict(cost)))
    return Cost(**json.loads(record.read_text()))


def measure_import(folder: Path, pairs: int) -> Cost:
    dump, kb, record = (folder / f"{pairs}.{ending}" for ending in ("xml", "db", "import.json"))
    measured(folder / f"{pairs}.dump.json", __file__, str(dump), "--pairs", str(pairs), "--write-dump")
    plain = measured(folder / f"{pairs}.iterparse.json", "-c", ITERPARSE, str(dump))
    if not record.exists():  # a resumed import would look faster than it is
        for leftover in folder.glob(f"{kb.name}*"):
            leftover.unlink()
    cost = measured(record, "-c", "from orbit.cli.kb import app; app()", "import", str(dump), "--kb", str(kb))
    print(
        f"{pairs:,} synthetic pairs: dump {dump.stat().st_size / 1e9:.2f} GB, database "
        f"{kb.stat().st_size / 1e9:.2f} GB, peak memory {cost.peak_mb:.0f} MB, "
        f"{cost.cpu_s:.0f} s of CPU ({cost.wall_s:.0f} s in all), "
        f"{cost.cpu_s / plain.cpu_s:.1f} times iterparse's {plain.cpu_s:.1f} s"
    )
    return cost


def queries(each: int) -> dict[str, list[str]]:
    """Drawn with another seed than the dump's, so most of them are not in it word for word."""
    author = Author(seed=2)
    frame = 'Traceback (most recent call last):\n  File "/app/{}.py", line 7, in {}\n    {}()\n{}'
    makers: dict[str, Callable[[], str]] = {
        "errors": author.error,
        "tracebacks": lambda: frame.format(*author.words(3).split(), author.error()),
        "unseen errors": lambda: author.error(UNSEEN_ERRORS),
        "API names": lambda: author.words(2, "."),
        "plain words": lambda: author.words(author.random.randint(2, 8)),
    }
    return {kind: [make() for _ in range(each)] for kind, make in makers.items()}


def measure_search(kb: Path, each: int) -> None:
    from orbit.knowledge.search import search  # not earlier: a child's peak memory starts from its parent's

    results: dict[str, list[tuple[float, float, bool]]] = {}
    for kind, texts in queries(each).items():
        for text in texts:
            wall, cpu = time.perf_counter(), time.process_time()
            found = bool(search(kb, text))
            timing = 1000 * (time.perf_counter() - wall), 1000 * (time.process_time() - cpu), found
            results.setdefault(kind, []).append(timing)
    results["all"] = [timing for timings in results.values() for timing in timings]
    for kind, timings in results.items():
        walls, cpus, answered = zip(*timings, strict=True)
        print(
            f"search, {kind}: median {statistics.median(walls):.1f} ms, "
            f"p95 {np.percentile(walls, 95):.1f} ms (CPU {np.percentile(cpus, 95):.1f}), "
            f"slowest {max(walls):.0f} ms; "
            f"{sum(answered)} of {len(timings)} answered"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="scratch space: about 11 GB at the full size")
    parser.add_argument("--pairs", type=int, default=860_000)
    parser.add_argument("--queries", type=int, default=200, help="of each kind")
    parser.add_argument("--write-dump", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.write_dump:
        write_dump(options.folder, options.pairs)
        return
    options.folder.mkdir(parents=True, exist_ok=True)
    tenth = measure_import(options.folder, options.pairs // 10)
    full = measure_import(options.folder, options.pairs)
    print(f"peak memory at the full size: {full.peak_mb / tenth.peak_mb:.2f} times that at a tenth")
    measure_search(options.folder / f"{options.pairs}.db", options.queries)


if __name__ == "__main__":
    main()
