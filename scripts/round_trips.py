"""Check the edit contract on real code, with no model and no test run.

python3 scripts/run.py python -m scripts.round_trips FILE_OR_FOLDER... [--faults 5] [--files 250]

For each function, its own source as a reply must give the file's bytes, and so must that source restyled by
`ast.unparse`. For some seeded faults in each file, the original as a reply must restore those bytes, and a
restyled reply must give the original's program. In the other languages, some functions are also given back
with a comment added, and nothing but that comment may differ.
"""

import argparse
import ast
import random
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from orbit.controller.sources import generated, losses
from orbit.core.errors import UsageError
from orbit.core.records import Usage
from orbit.executor.reading.reader import read_reply
from orbit.languages.base import Change, Document, HoleId, Surroundings
from orbit.languages.kinds import document_for, is_divided
from orbit.languages.parsed import language_of
from orbit.languages.parsed.parts import parts_of
from orbit.languages.python.edit.existing import Saved
from orbit.languages.python.newer import unparse
from orbit.languages.python.source import parse
from orbit.languages.structure import is_source
from orbit.models.base import Reply
from scripts.libraries import as_reply
from scripts.mutants import mutants

ALONE = Surroundings({})
_LARGEST = 60_000


def opened(content: bytes) -> Document:
    return document_for("module.py", "module", None, change=Change(content))


def answered(document: Document, hole: HoleId, code: str) -> bytes | None:
    """The file after this reply, or None if the reply is refused."""
    harvest = read_reply(
        Reply(code if code.startswith("```") else as_reply(code), "", "stop", Usage()),
        document,
        [hole],
        ALONE,
    )
    version = generated(document, {fill.hole: fill for fill in harvest.fills})
    is_refused = not harvest.fills or any(losses(version)) or document.validate(version.rendered, ALONE)
    return None if is_refused else version.content


def _program(content: bytes) -> str:
    return ast.dump(parse(Saved(content).text))


def checks(content: bytes, faults: int) -> Iterator[tuple[str, str, bool]]:
    document, text = opened(content), Saved(content).text
    lines = text.replace("\r\n", "\n").split("\n")
    functions = {hole.id for hole in document.holes if hole.kind == "function"}
    spans = (span for span in document.render({}).spans if span.hole in functions)
    sources = {x.hole: "\n".join(lines[x.first - 1 : x.last]) for x in spans}
    restyled = {hole: unparse(parse(fill.code)) for hole, fill in document.originals.items()}
    for hole, source in sources.items():
        yield "own source", hole.name, answered(document, hole, source) == content
        yield "restyled", hole.name, answered(document, hole, restyled[hole]) == content
    seeded = mutants(text)
    for mutant in random.Random(0).sample(seeded, min(faults, len(seeded))):
        faulty, name = (
            opened(document.encode(mutant.applied(text))),
            f"{mutant.function}:{mutant.node.lineno}",
        )
        for hole in (hole for hole in sources if faulty.originals[hole] != document.originals[hole]):
            yield "fault restored", name, answered(faulty, hole, sources[hole]) == content
            mended = answered(faulty, hole, restyled[hole]) or b""
            yield "fault mended, restyled", name, _program(mended) == _program(content)


def parsed_checks(name: str, content: bytes, changes: int) -> Iterator[tuple[str, str, bool]]:
    document = document_for(name, "", None, checked=True, change=Change(content, remove=("nothing",)))
    language, text = document.language, Saved(content).text.replace("\r\n", "\n").removeprefix("\ufeff")
    if not is_divided(document):
        raise UsageError("its grammar cannot read it, so it would be written whole")
    parts = parts_of(name, text)
    codes = {hole.id: hole.declaration for hole in document.holes if hole.kind == "function"}
    functions = [part for part in parts.all if part.kind == "function" and not part.is_test]
    changing = random.Random(0).sample(functions, min(changes, len(functions)))
    for hole, part in zip(codes, functions, strict=True):
        code, holder = parts.code(part, comments=False), part.parent
        before = after = ""
        if holder and holder.body and holder.body.type in ("class_body", "declaration_list"):
            before, after = parts.text(holder.node.start_byte, holder.body.start_byte + 1) + "\n", "\n}"
        before, after = f"`````{language}\n{before}", f"{after}\n`````"
        yield f"{language}, own source", hole.name, answered(document, hole, before + code + after) == content
        if part.body and not part.children and part in changing:
            changed = parts.margin(part.start) + parts.text(part.start, part.body.start_byte + 1) + "/*!*/"
            changed += parts.text(part.body.start_byte + 1, part.end)
            found = answered(document, hole, before + changed + after) or b""
            is_exact = found != content and _lines(found.replace(b"/*!*/", b"", 1)) == _lines(content)
            yield f"{language}, one change", hole.name, is_exact


def _lines(content: bytes) -> list[bytes]:
    return [line.rstrip() for line in content.splitlines()]


def sampled(paths: list[Path], most: int) -> Iterator[Path]:
    """Yield up to `most` files of each language."""
    groups = defaultdict[object, list[Path]](list)
    for file in (x for path in paths for x in (sorted(path.rglob("*.*")) or [path])):
        is_written = is_source(file.name) and not file.name.endswith((".d.ts", ".min.js"))
        if is_written and "testdata" not in file.parts and file.is_file() and file.stat().st_size < _LARGEST:
            groups[getattr(language_of(file.name), "title", "")].append(file)
    for files in groups.values():
        yield from random.Random(0).sample(files, min(most, len(files)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("paths", type=Path, nargs="+")
    parser.add_argument("--faults", type=int, default=5, help="for each file")
    parser.add_argument("--files", type=int, default=250, help="for each language")
    arguments = parser.parse_args()
    tried, passed = Counter[str](), Counter[str]()
    for file in sampled(arguments.paths, arguments.files):
        try:
            content = file.read_bytes()
            found = (
                checks(content, arguments.faults)
                if file.suffix == ".py"
                else parsed_checks(file.name, content, arguments.faults)
            )
            for kind, name, held in found:
                tried[kind] += 1
                passed[kind] += held
                if not held:
                    print(f"{file} {name}: {kind} differs", flush=True)
        except UsageError as error:
            print(f"{file} is skipped: {error}")
    for kind, number in tried.items():
        print(f"{kind}: {passed[kind]} of {number}")
    sys.exit(0 if passed == tried else 1)


if __name__ == "__main__":
    main()
