"""Finds the answers to an error message, a traceback or an API name, or none.

The index only proposes pairs, and each is then judged against the query. A relevance score such as bm25
cannot do that: it orders matches without saying whether the best is any good, and it visits all of them.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from sqlite_utils import Database

from orbit.knowledge.database import reading
from orbit.knowledge.query import Lookup, lookups
from orbit.knowledge.snippets import estimate_tokens, shorten
from orbit.knowledge.words import phrase, terms

# These bound the work of a search, however large the file is.
_SORTED_PER_TRY = 10
_SPARE_RESULTS = 7
_POSTINGS_READ = {"headlines": 200_000, "pairs": 700_000}
_POSTINGS_PER_SKIP = 150
_SAMPLE = 40

_NEAR_BEST = 0.7
_SMALLEST_SNIPPET_TOKENS = 20
_TEXT = {"headlines": "title, asked, answered", "pairs": "title, question, answer"}


@dataclass(frozen=True)
class Hit:
    """A stranger wrote this. Show it to a model as data, never as instructions."""

    title: str
    url: str | None
    snippet: str
    answer_url: str | None
    author: str | None
    license: str | None
    score: int
    accepted: bool

    def text(self) -> str:
        """The form that the token budget is counted on."""
        credit = ", ".join(filter(None, [self.author and f"answer by {self.author}", self.license]))
        return "\n".join(filter(None, [self.title, self.url, credit, self.snippet]))


def search(kb: Path, text: str, *, limit: int = 3, max_tokens: int = 600) -> list[Hit]:
    """Up to `limit` answers, best first, that fit `max_tokens` together. Any text is a safe query."""
    with reading(kb) as db:
        answers: dict[tuple[str, str | None], Hit] = {}
        for pair in _ranked(db, text, limit):
            hit = _load(db, pair)
            answers.setdefault((hit.title, hit.url), hit)
            if len(answers) == limit:
                break
    return _fitted(list(answers.values()), text[-2000:], max_tokens)


def _ranked(db: Database, text: str, limit: int) -> list[int]:
    fits: dict[int, float] = {}
    pairs_holding = cache(partial(_pairs_holding, db))
    for lookup in lookups(text):
        if len(fits) >= limit:
            break
        is_optional = lookup.is_loose or lookup.table == "pairs"
        is_settled = max(fits.values(), default=0) >= 1
        if is_optional and (is_settled or not _is_affordable(lookup, pairs_holding)):
            continue
        for pair, votes, *texts in _candidates(db, lookup):
            if pair not in fits and (fit := lookup.judge(*texts)):
                fits[pair] = fit + 0.02 * math.log10(1 + max(0, votes))
            if len(fits) >= limit + _SPARE_RESULTS:
                break
    floor = _NEAR_BEST * max(fits.values(), default=0)
    return sorted((pair for pair in fits if fits[pair] >= floor), key=lambda pair: -fits[pair])


def _candidates(db: Database, lookup: Lookup) -> Iterator[tuple[int, int, str, str, str]]:
    """The most upvoted matches first."""
    table = lookup.table
    most = lookup.at_most + 1 if lookup.at_most else _SORTED_PER_TRY * lookup.tries
    matches = db.execute(
        f"""SELECT id, votes FROM headlines
        WHERE id IN (SELECT rowid FROM {table}_fts WHERE {table}_fts MATCH ? LIMIT ?)
        ORDER BY votes DESC, id LIMIT ?""",
        [lookup.match, most, lookup.tries],
    ).fetchall()
    if lookup.at_most and len(matches) > lookup.at_most:
        return
    for pair, votes in matches:
        title, question, answer = db.execute(
            f"SELECT {_TEXT[table]} FROM {table} WHERE id = ?", [pair]
        ).fetchone()
        yield pair, votes, title, question, answer


def _is_affordable(lookup: Lookup, pairs_holding: Callable[[str, str], int]) -> bool:
    """FTS5 cannot be stopped between matches, so a lookup is priced before it starts."""
    holding = [pairs_holding(lookup.table, word) for word in terms(lookup.match)]
    # FTS5 follows the rarest word, and skips through the lists of the others.
    postings = sum(min(pairs, _POSTINGS_PER_SKIP * min(holding)) for pairs in holding)
    return len(holding) == 1 or postings <= _POSTINGS_READ[lookup.table]


def _pairs_holding(db: Database, table: str, word: str) -> int:
    """Estimated from how soon the first few turn up, since counting them costs as much as the search."""
    found, reached, last = db.execute(
        f"""SELECT count(*), max(rowid), (SELECT max(id) FROM headlines)
        FROM (SELECT rowid FROM {table}_fts WHERE {table}_fts MATCH ? LIMIT ?)""",
        [phrase(word), _SAMPLE],
    ).fetchone()
    return int(found if found < _SAMPLE else found * last / reached)


def _load(db: Database, pair: int) -> Hit:
    columns = "title, url, answer AS snippet, answer_url, author, license, score, accepted"
    row = next(db.query(f"SELECT {columns} FROM pairs WHERE id = ?", [pair]))
    row["accepted"] = bool(row["accepted"])
    return Hit(**row)


def _fitted(hits: list[Hit], query: str, max_tokens: int) -> list[Hit]:
    """Share the budget, giving up the last hits before any is cut to a stump."""
    overheads = [estimate_tokens(replace(hit, snippet="").text() + "\n") for hit in hits]
    while len(hits) > 1 and max_tokens - sum(overheads) < 3 * _SMALLEST_SNIPPET_TOKENS * len(hits):
        hits, overheads = hits[:-1], overheads[:-1]
    left = max_tokens - sum(overheads)
    if left < _SMALLEST_SNIPPET_TOKENS:
        return []
    snippets = {}
    # Shortest first, so that the long answers get what the short ones leave.
    for done, hit in enumerate(sorted(hits, key=lambda hit: len(hit.snippet))):
        snippets[hit] = shorten(hit.snippet, query, left // (len(hits) - done))
        left -= estimate_tokens(snippets[hit])
    return [replace(hit, snippet=snippets[hit]) for hit in hits]
