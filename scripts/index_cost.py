"""Measures the CPU time and memory of indexing a project: at first, and anew after a small change.

python -m scripts.index_cost CHECKOUT
"""

import argparse
import os
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from orbit.core.text import decode
from orbit.languages.testfiles import is_for_tests
from orbit.repo.codebase import survey
from orbit.repo.index import Index


def measure(base: Path, *, changed: bool) -> str:
    began = time.process_time()
    files: dict[str, Path | str] = {**survey(base).files}
    if changed:
        sources = (x for x in files if x.endswith(".py") and not is_for_tests(x))
        path = sorted(sources, key=lambda x: (base / x).stat().st_size)[-50:][0]
        files[path] = f"{decode((base / path).read_bytes())}\nADDED = 1\n"
    found = Index(files, base=base).everything(lambda path: not is_for_tests(path))
    seconds, memory = time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    return f"{len(found):,} definitions in {seconds:.1f} s of CPU time and {memory} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checkout", type=Path)
    base = parser.parse_args().checkout.resolve()
    with tempfile.TemporaryDirectory() as cache:
        os.environ["XDG_CACHE_HOME"] = cache
        for title, changed in (("At first", False), ("After a change to one large file", True)):
            with ProcessPoolExecutor(1) as process:
                print(f"{title}: {process.submit(measure, base, changed=changed).result()}.", flush=True)


if __name__ == "__main__":
    main()
