"""For benchmarks: a project of any size and one shape, a model that knows it, and rounds that can resume."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from orbit.bench.results import Results, Run
from tests.support.server import MODEL, ScriptedServer, Seen

ORBIT = (sys.executable, "-m", "orbit")
PURPOSE = "Totals of the orders of one region."

_HEAD = '''def total_{name}(prices: list[int], discount: int = 0) -> int:
    """Add up the prices in cents, with a fee of {fee} for each, and take off the discount."""
'''
_BODY = """    if discount < 0:
        raise ValueError("the discount is negative")
    total = 0
    for price in prices:
        total += price + {fee}
    return total - discount
"""


@dataclass(frozen=True)
class Module:
    """It has a file of tests, and depends on up to two earlier modules."""

    number: int
    functions: int = 2

    @property
    def path(self) -> str:
        return f"shop/part_{self.number // 50:02}/orders_{self.number:04}.py"

    @property
    def tests_path(self) -> str:
        return f"tests/test_orders_{self.number:04}.py"

    @property
    def names(self) -> list[str]:
        return [f"total_{self.number:04}_{fee}" for fee in range(self.functions)]

    @property
    def needs(self) -> list[str]:
        return [Module(other).path for other in sorted({self.number // 2, self.number // 3} - {self.number})]

    def function(self, fee: int, body: str = _BODY) -> str:
        return (_HEAD + body).format(name=f"{self.number:04}_{fee}", fee=fee)

    def source(self, body: str = _BODY) -> str:
        return "\n\n".join(self.function(fee, body) for fee in range(self.functions))

    @property
    def interface(self) -> str:
        return self.source("    ...\n")

    @property
    def tests(self) -> str:
        module = self.path.removesuffix(".py").replace("/", ".")
        cases = (
            f"def test_{name}():\n    assert orders.{name}([10, 20], 5) == {25 + 2 * fee}\n"
            for fee, name in enumerate(self.names)
        )
        return "\n\n".join([f"import {module} as orders\n", *cases])


def write(folder: Path, files: Mapping[str, str]) -> None:
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, encoding="utf-8")


def write_spec(folder: Path, modules: Sequence[Module]) -> Path:
    files = [
        {
            "path": m.path,
            "purpose": PURPOSE,
            "interface": m.interface,
            "depends_on": m.needs,
            "tests": [m.tests_path],
        }
        for m in modules
    ]
    write(folder, {"spec.json": json.dumps({"name": "shop", "files": files})})
    write(folder, {module.tests_path: module.tests for module in modules})
    return folder / "spec.json"


def knowing(modules: Iterable[Module]) -> Callable[[Seen], str]:
    """A model that answers ORBIT with the right file."""
    by_path = {module.path: module for module in modules}
    return lambda seen: f"```python\n{by_path[seen.task].source()}```\n"


def build_command(spec: Path, server: ScriptedServer) -> list[str]:
    return [*ORBIT, "build", str(spec), "--out", "out", "--base-url", server.url, "--model", MODEL]


def bench(suite: Path, out: Path, server: ScriptedServer, flags: Sequence[str]) -> list[Run]:
    command = [*ORBIT, "bench", str(suite), "--out", str(out), "--base-url", server.url, "--model", MODEL]
    subprocess.run([*command, *flags], stdout=subprocess.DEVNULL, check=True)
    return Results(out).runs


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    """With the processes that it started."""
    megabytes: float
    """Of the largest of them. Linux's unit is assumed."""


def measured(command: Sequence[str], folder: Path) -> Cost:
    began = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        assert process.stdout
        said = process.stdout.read()
        _, status, used = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed:\n{said.decode(errors='replace')[-2000:]}")
    return Cost(time.perf_counter() - began, used.ru_utime + used.ru_stime, used.ru_maxrss / 1000)


def rounds(file: Path, wanted: int, one: Callable[[], dict[str, float]]) -> list[dict[str, float]]:
    """Each round measures both sides of every ratio, and is appended whole, so a stopped run goes on."""
    found = [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []
    while len(found) < wanted:
        found.append(one())
        with file.open("a") as lines:
            print(json.dumps(found[-1]), file=lines)
    return found


def print_ratio(label: str, pairs: Iterable[tuple[float, float]], unit: str) -> None:
    listed = list(pairs)
    ours, theirs = (statistics.median(side) for side in zip(*listed, strict=True))
    ratios = [a / b for a, b in listed]
    spread = f" ({min(ratios):.2f} to {max(ratios):.2f} in {len(ratios)} rounds)" * (len(ratios) > 1)
    print(f"{label}: {ours:,.4g} against {theirs:,.4g} {unit}, ratio {statistics.median(ratios):.2f}{spread}")
