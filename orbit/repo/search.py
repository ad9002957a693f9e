"""Ranks a project's files and definitions by how likely a bug report or a request is to be about them."""

import math
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TypeVar

from orbit.languages.testfiles import is_for_tests
from orbit.repo.index import Definition, Index

_Key = TypeVar("_Key", bound=Hashable)

_WEIGHTS = {"words": 1.0, "definition": 0.5, "names": 1.0, "paths": 1.0}
"""What each kind of evidence for a file counts, fitted on the tuning half of `scripts.locate_issues`."""
_FILES_READ = 30
"""The definitions of this many files, the best by the other evidence, are ranked one by one."""
_TITLE = 3
"""A word of the first line counts as this many."""
_NAMED = 0.3
"""Among functions that ran, a name says little: a report names what it calls, and seldom the culprit."""
_LONGEST_QUERY = 20_000
_NAME = re.compile(r"[^\W\d]\w*")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+")
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ers?|ed|es|e|(?<!s)s)$")
_PLACE = re.compile(r"(?<![\w./\\-])([\w./\\-]+\.\w+)(?:(?:\", line |:|#L)(\d+))?(?:, in (\w+))?")


@dataclass(frozen=True)
class Ranking:
    """The best first."""

    files: list[str]
    definitions: list[Definition]
    named: list[Definition]
    """Those that the text names as code, or has in a traceback."""


def search(index: Index, text: str) -> Ranking:
    """Rank the project's source, tests aside, by the words, names and tracebacks in a text."""
    query = Query(index, text)
    files = _weighed(query.evidence)
    named, framed = _scaled(query.named), _scaled(query.frames)
    by_words = _scaled(query.by_definition)
    definitions = {
        each: by_words.get(each, 0) + named.get(each, 0) + framed.get(each, 0) + files.get(each.path, 0) / 2
        for each in (*by_words, *named, *framed)
    }
    in_code = (each for each in named if _is_code(each.symbol.word, text) or not each.symbol.owner)
    return Ranking(_best(files), _best(definitions), [*framed, *in_code])


def relevance(index: Index, texts: Sequence[str], among: Collection[Definition]) -> dict[Definition, float]:
    """Return how much the texts speak of each definition, from 0 to about 3. Each text counts alike."""
    queries, scores = [Query(index, text) for text in texts if text], dict.fromkeys(among, 0.0)
    for query in queries:
        files, words = _scaled(_weighed(query.evidence)), _scaled(query.matches(among))
        named, framed = _scaled(query.named), _scaled(query.frames)
        for x in among:
            said = words.get(x, 0) + files.get(x.path, 0) + framed.get(x, 0) + _NAMED * named.get(x, 0)
            scores[x] += said / len(queries)
    return scores


class Query:
    """The evidence that one text gives for each file and definition."""

    def __init__(self, index: Index, text: str) -> None:
        self._index, self._text = index, text.strip()[:_LONGEST_QUERY]
        self._title = self._text.partition("\n")[0]
        self._terms = {term: 1 + math.log(n) for term, n in _terms(self._text).items()}
        self._terms |= {term: self._terms[term] * _TITLE for term in _terms(self._title)}
        self._definitions = index.everything(lambda path: not is_for_tests(path))
        self._sources = list(dict.fromkeys(each.path for each in self._definitions))

    @cached_property
    def evidence(self) -> dict[str, Mapping[str, float]]:
        """By kind, a score for each file."""
        best: dict[str, float] = {}
        for definition, score in self.by_definition.items():
            best[definition.path] = max(score, best.get(definition.path, 0))
        return {**self._of_whole_files, "definition": best}

    @cached_property
    def by_definition(self) -> dict[Definition, float]:
        """How well the words match each definition of the likeliest files."""
        files = _best(_weighed(self._of_whole_files))[:_FILES_READ]
        return self.matches(each for path in files for each in self._index.definitions(path))

    def matches(self, definitions: Iterable[Definition]) -> dict[Definition, float]:
        texts = {each: f"{each.name} " * 3 + _own_text(self._index, each) for each in definitions}
        return self._bm25(texts, self._rarity)

    @cached_property
    def named(self) -> dict[Definition, float]:
        """The definitions that the text names. A name that many have, or that reads as prose, counts less."""
        spelled = Counter(_NAME.findall(self._text))
        namesakes = defaultdict(list)
        for each in self._definitions:
            if each.symbol.word in spelled and len(each.symbol.word) > 1:
                namesakes[each.symbol.word].append(each)
        in_title, scores = set(_NAME.findall(self._title)), dict[Definition, float]()
        for word, found in namesakes.items():
            is_code = _is_code(word, self._text)
            weight = (1 + math.log(spelled[word])) * (1 if is_code else 0.3) * (2 if word in in_title else 1)
            weight *= self._rarity.get(_stem(word), 1)
            owned = [each for each in found if each.symbol.owner.rpartition(".")[2] in spelled]
            likely = owned + [each for each in found if not each.symbol.owner] or found
            scores |= dict.fromkeys(likely, weight / len({each.path for each in likely}))
        return scores

    @cached_property
    def frames(self) -> dict[Definition, float]:
        """The definitions in the text's tracebacks, the innermost highest. Lines may have moved."""
        found = []
        for path, line, function in self._places:
            alike = [x for x in self._index.definitions(path) if x.symbol.word == function]
            nearest = min(alike, key=lambda x: abs(x.symbol.first - line), default=None)
            found.append(nearest or self._index.at(path, line))
        return {each: 1 / math.sqrt(len(found) - place) for place, each in enumerate(found) if each}

    @cached_property
    def _of_whole_files(self) -> dict[str, Mapping[str, float]]:
        places = self._places
        return {
            "words": self._bm25(self._file_texts, self._rarity),
            "names": _summed((each.path, score) for each, score in self.named.items()),
            "paths": {path: 1 / math.sqrt(len(places) - n) for n, (path, _, _) in enumerate(places)},
        }

    @cached_property
    def _places(self) -> list[tuple[str, int, str]]:
        """The files that the text names by path or as a module, each with a line and a function if given."""
        endings = defaultdict(list)
        for path in self._sources:
            for parts in (path.split("/"), posixpath.splitext(path)[0].split("/")):
                for start in range(len(parts) - (parts[-1] != posixpath.basename(path))):
                    endings[tuple(parts[start:])].append(path)
        places = []
        for written, line, function in _PLACE.findall(self._text):
            parts, dotted = re.split(r"[/\\]", written), written.split(".")
            keys = [parts[start:] for start in range(max(1, len(parts) - 1))]
            keys += [dotted[:end] for end in range(len(dotted), 1, -1)]
            paths = next((endings[tuple(key)] for key in keys if tuple(key) in endings), [])
            places += [(path, int(line[:9] or 0), function) for path in paths if len(paths) <= 2]
        return places

    @cached_property
    def _file_texts(self) -> dict[str, str]:
        return {path: f"{path} " * 5 + self._index.text(path) for path in self._sources}

    @cached_property
    def _rarity(self) -> dict[str, float]:
        """The inverse document frequency of each term of the text."""
        files = [_terms(text) for text in self._file_texts.values()]
        holders = {term: sum(term in terms for terms in files) for term in self._terms}
        return {term: math.log(1 + (len(files) - n + 0.5) / (n + 0.5)) for term, n in holders.items()}

    def _bm25(self, texts: Mapping[_Key, str], rarity: Mapping[str, float]) -> dict[_Key, float]:
        counted = {key: _terms(text) for key, text in texts.items()}
        mean = sum(map(len, texts.values())) / max(1, len(texts)) or 1
        scores = {}
        for key, terms in counted.items():
            saturation = 1.5 * (0.4 + 0.6 * len(texts[key]) / mean)
            shared = terms.keys() & self._terms.keys()
            if shared:
                scores[key] = sum(
                    self._terms[x] * rarity[x] * terms[x] / (terms[x] + saturation) for x in shared
                )
        return scores


def _is_code(word: str, text: str) -> bool:
    """Whether a text uses a word as a name, by its spelling or by what stands around it."""
    return not (word.isalpha() and word[1:].islower()) or bool(
        re.search(rf"[.`]{word}\b|\b{word}[(.]\S", text)
    )


def _own_text(index: Index, definition: Definition) -> str:
    symbol = definition.symbol
    if symbol.kind == "class" and symbol.body:
        return "\n".join(index.lines(definition.path)[symbol.first - 1 : symbol.body[0] - 1])
    return index.source(definition)


@lru_cache(maxsize=16384)
def _terms(text: str) -> Counter[str]:
    """Count each name, and each word that a name is made of."""
    terms = Counter[str]()
    for name, count in Counter(_NAME.findall(text)).items():
        for term in _terms_of_name(name):
            terms[term] += count
    return terms


@lru_cache(maxsize=65536)
def _terms_of_name(name: str) -> frozenset[str]:
    return frozenset(_stem(word) for word in (name, *_WORD.findall(name)) if len(word) > 1)


def _stem(word: str) -> str:
    return _ENDING.sub("", word.lower())


def _weighed(evidence: Mapping[str, Mapping[str, float]]) -> dict[str, float]:
    scaled = ((kind, _scaled(scores)) for kind, scores in evidence.items())
    return _summed(
        (path, _WEIGHTS[kind] * score) for kind, scores in scaled for path, score in scores.items()
    )


def _scaled(scores: Mapping[_Key, float]) -> dict[_Key, float]:
    top = max(scores.values(), default=0) or 1
    return {key: score / top for key, score in scores.items()}


def _summed(scores: Iterable[tuple[_Key, float]]) -> dict[_Key, float]:
    sums: dict[_Key, float] = defaultdict(float)
    for key, score in scores:
        sums[key] += score
    return sums


def _best(scores: Mapping[_Key, float]) -> list[_Key]:
    return sorted(scores, key=scores.__getitem__, reverse=True)
