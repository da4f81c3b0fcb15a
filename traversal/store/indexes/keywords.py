"""The keyword index: one table of postings for all modules, ranked by BM25 with each module's own statistics.

A posting holds a hash of its term, so deleting a passage's postings is all that erasing it takes. Scores are worked
out here and not in SQL, which makes them the same in both databases.
"""

import functools
import hashlib
import itertools
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from traversal.documents import Module, View, searchable
from traversal.store.database import IN, Condition, Database, many
from traversal.store.scope import visible
from traversal.text import languages, words

MULTILINGUAL = "multilingual"
"""A key in `meta`."""

# Commoner terms cost time in proportion to the module's size and change little at the top of the list.
_MAX_POSTINGS = 2500
_MAX_POSTINGS_WITH_NAMES = _MAX_POSTINGS // 3
_MAX_TERMS = 64
_MAX_CACHED = 500_000
"""Counts and postings, for each module."""
_CANDIDATES_PER_HIT = 4
_BATCH = 500
_JUDGED_CHARACTERS = 400
_PHRASES_PER_QUERY = 50
_PASSAGES_FOR_A_PHRASE = 10
"""About so many passages can be read in the time that it takes to look one phrase up."""
_K1, _B = 1.2, 0.75

_Postings = NDArray[np.int64]
"""A row for each passage that has a term or phrase: its id, how often it has it, and how many terms it has."""


@functools.lru_cache(maxsize=100_000)
def _hash(term: str) -> int:
    return int.from_bytes(hashlib.blake2b(term.encode(errors="replace"), digest_size=8).digest(), signed=True)


class _Entry(NamedTuple):
    """What is indexed of one passage."""

    terms: list[str]
    stems: list[str]
    """In a multilingual store, its language's mark and its stems in that language. They make no phrases."""


def language_mark(language: str) -> str:
    """A term that no text has, by which a module's languages are known."""
    return f"language:{language}"


def is_multilingual(db: Database) -> bool:
    """Whether the store was made multilingual, and so stems each passage in its own language."""
    return bool(db.meta(MULTILINGUAL))


def insert(db: Database, module: int, texts: Mapping[int, str]) -> None:
    """Adds passages to a module's index. `texts` has the searchable text of each."""
    entries, by_language = {}, is_multilingual(db)
    for passage, text in texts.items():
        # A title or a file's name, which come first, may be in another language than the text.
        language = languages.language(text[-_JUDGED_CHARACTERS:]) if by_language else languages.ENGLISH
        stems = [language_mark(language), *languages.stems(text, language)] if language in languages.STEMMED else []
        entries[passage] = _Entry(words.terms(text), stems)
    _insert_entries(db, module, entries)


def _insert_entries(db: Database, module: int, entries: Mapping[int, _Entry]) -> None:
    postings, rows = [], []
    for passage, (terms, stems) in entries.items():
        postings += [(module, _hash(term), passage, n, len(terms)) for term, n in Counter(terms + stems).items()]
        # With a space on each side, so that a phrase can be looked for as it is.
        rows.append((passage, f" {' '.join(terms)} ", " ".join(stems)))
    db.insert("postings", sorted(postings))
    db.insert("keywords", rows)
    _count_in(db, module, len(entries), sum(len(entry.terms) for entry in entries.values()))


def delete(db: Database, module: int, passages: Iterable[int]) -> dict[int, _Entry]:
    """Removes passages from a module's index, and returns what it had of them."""
    rows = db.rows(f"DELETE FROM keywords WHERE passage {IN} RETURNING passage, terms, stems", many(passages))
    entries = {passage: _Entry(terms.split(), stems.split()) for passage, terms, stems in rows}
    for passage, (terms, stems) in entries.items():
        sql = f"DELETE FROM postings WHERE module = ? AND term {IN} AND passage = ?"
        db.execute(sql, (module, many({_hash(term) for term in terms + stems}), passage))
    _count_in(db, module, -len(entries), -sum(len(entry.terms) for entry in entries.values()))
    return entries


def move(db: Database, source: int, target: int, passages: list[int]) -> None:
    """Moves passages from one module's index to another's, without stemming them again."""
    _insert_entries(db, target, delete(db, source, passages))


def _count_in(db: Database, module: int, passages: int, terms: int) -> None:
    if passages:
        update = "SET passages = sizes.passages + ?2, terms = sizes.terms + ?3"
        db.execute(
            f"INSERT INTO sizes VALUES (?1, ?2, ?3) ON CONFLICT (module) DO UPDATE {update}", (module, passages, terms)
        )


def index_all(db: Database) -> None:
    """Builds the index of a store that has none, after an import or a migration."""
    select = "SELECT p.module, p.id, title, heading, context, body, byline FROM passages p"
    last = 0
    while rows := db.rows(
        f"{select} JOIN documents d ON d.id = document WHERE p.id > ? ORDER BY p.id LIMIT {_BATCH}", last
    ):
        for module, own in itertools.groupby(rows, key=lambda row: row[0]):
            insert(db, module, {id: searchable(*parts) for _, id, *parts in own})
        last = rows[-1][1]


def set_multilingual(db: Database, wanted: bool) -> None:
    """Makes the store multilingual or English, and indexes all its passages accordingly. Use it in a transaction."""
    if wanted == is_multilingual(db):
        return
    if wanted:
        db.set_meta(MULTILINGUAL, "1")
    else:
        db.delete_meta(MULTILINGUAL)
    for table in ("postings", "keywords", "sizes"):
        db.execute(f"DELETE FROM {table}")
    index_all(db)
    db.execute("UPDATE modules SET revision = revision + 1")


@dataclass
class _Known:
    """What has been read of one revision of a module's index."""

    revision: int
    passages: int
    terms: int
    counts: dict[str, int] = field(default_factory=dict)
    postings: dict[str, _Postings] = field(default_factory=dict)
    weight: int = 0


def _as_postings(rows: Sequence[Any]) -> _Postings:
    return np.array(rows, np.int64).reshape(-1, 3)


class Keywords:
    """Searches the keyword index, and says how common terms and phrases are."""

    def __init__(self, database: Database) -> None:
        self._db = database
        self._known: dict[int, _Known] = {}

    def _of(self, module: Module) -> _Known:
        known = self._known.get(module.id)
        if not known or known.revision != module.revision or known.weight > _MAX_CACHED:
            sizes = self._db.rows("SELECT passages, terms FROM sizes WHERE module = ?", module.id) or [(0, 0)]
            known = self._known[module.id] = _Known(module.revision, *sizes[0])
            known.counts[""] = known.passages
        return known

    def counts(self, module: Module, phrases: Iterable[str]) -> dict[str, int]:
        """Counts the module's passages that have each term, or each phrase's terms in a row, in at most two queries."""
        known, wanted = self._of(module), list(phrases)
        new = [phrase for phrase in dict.fromkeys(wanted) if phrase not in known.counts]
        terms = {_hash(term): term for phrase in new for term in phrase.split() if term not in known.counts}
        if terms:
            sql = f"SELECT term, count(*) FROM postings WHERE module = ? AND term {IN} GROUP BY term"
            found = dict(self._db.rows(sql, module.id, many(terms)))
            known.counts |= {term: found.get(hash, 0) for hash, term in terms.items()}
            known.weight += len(terms)
        self._read_phrases(module, known, [phrase for phrase in new if " " in phrase])
        return {phrase: known.counts[phrase] for phrase in wanted}

    def counts_of_many(self, module: Module, phrases: set[str]) -> dict[str, int]:
        """As `counts`, but if there are many phrases for the module's size, it reads all its passages once instead."""
        if len(phrases) * _PASSAGES_FOR_A_PHRASE < self.count(module, ""):
            return self.counts(module, phrases)
        counts, lengths = dict.fromkeys(phrases, 0), {len(phrase.split()) for phrase in phrases}
        sql = "SELECT terms FROM keywords k JOIN passages p ON p.id = k.passage WHERE module = ?"
        for row in self._db.column(sql, module.id):
            terms = row.split()
            runs = {" ".join(terms[start : start + length]) for length in lengths for start in range(len(terms))}
            for phrase in runs & phrases:
                counts[phrase] += 1
        return counts

    def _read_phrases(self, module: Module, known: _Known, phrases: list[str]) -> None:
        found: dict[str, list[Any]] = {phrase: [] for phrase in phrases}
        possible = [phrase for phrase in phrases if all(known.counts[term] for term in phrase.split())]
        for start in range(0, len(possible), _PHRASES_PER_QUERY):
            selects, args = [], []
            for number, phrase in enumerate(possible[start : start + _PHRASES_PER_QUERY]):
                sql, own_args = _having(module, known, phrase)
                selects.append(f"SELECT {number}, a.passage, a.length FROM {sql}")
                args += own_args
            for number, passage, length in self._db.rows(" UNION ALL ".join(selects), *args):
                found[possible[start + number]].append((passage, 1, length))
        for phrase, rows in found.items():
            known.postings[phrase], known.counts[phrase] = _as_postings(rows), len(rows)
            known.weight += 1 + len(rows)

    def _postings(self, module: Module, phrases: Sequence[str]) -> dict[str, _Postings]:
        known = self._of(module)
        self.counts(module, phrases)
        if terms := {_hash(term): term for term in phrases if term not in known.postings and " " not in term}:
            sql = f"SELECT term, passage, count, length FROM postings WHERE module = ? AND term {IN}"
            rows = np.array(self._db.rows(sql, module.id, many(terms)), np.int64).reshape(-1, 4)
            known.postings |= {term: rows[rows[:, 0] == hash, 1:] for hash, term in terms.items()}
            known.weight += len(rows)
        return {phrase: known.postings[phrase] for phrase in phrases if phrase in known.postings}

    def count(self, module: Module, phrase: str) -> int:
        """Counts the module's passages that have these terms in a row. The empty phrase counts all passages."""
        count = self._of(module).counts.get(phrase)
        return self.counts(module, [phrase])[phrase] if count is None else count

    def with_phrase(self, module: Module, terms: Sequence[str]) -> Condition:
        """A query for the ids of the module's passages that have these terms in a row."""
        sql, args = _having(module, _Known(0, 0, 0, self.counts(module, terms)), " ".join(terms))
        return f"SELECT a.passage FROM {sql}", args

    def has(self, module: Module, phrase: str) -> bool:
        """Tells whether any passage of the module has these terms in a row."""
        sql, args = self.with_phrase(module, phrase.split())
        return bool(self._db.value(f"{sql} LIMIT 1", *args))

    def rarity(self, module: Module, phrase: str) -> float:
        """Scores how rare a phrase is in a module, from about 0 if every passage has it to 1 if at most one does."""
        total = self.count(module, "") + 1
        return math.log((total + 1) / max(1, self.count(module, phrase))) / math.log(total + 1)

    def languages(self, module: Module) -> list[str]:
        """The languages besides English in which passages of the module are stemmed."""
        counts = self.counts(module, map(language_mark, languages.STEMMED))
        return [language for language in languages.STEMMED if counts[language_mark(language)]]

    def search(self, view: View, module: Module, terms: Iterable[str], k: int) -> list[int]:
        """Finds a module's `k` best passages in the view by BM25. A term may be a phrase."""
        usable, fitting = self._rarest_first(module, terms, _MAX_POSTINGS)
        [hits] = self._first_in_view(view, [self._ranked(module, usable[:fitting])], k)
        if len(hits) < k and fitting < len(usable):
            # What the view leaves may have only the commoner terms.
            [hits] = self._first_in_view(view, [self._ranked(module, usable)], k)
        return hits

    def search_each(
        self, view: View, module: Module, terms: Iterable[str], k: int, names: Sequence[str]
    ) -> list[list[int]]:
        """For each of some phrases, the `k` best of the passages that have it. It takes one query for them all."""
        usable, fitting = self._rarest_first(module, terms, _MAX_POSTINGS_WITH_NAMES)
        self._postings(module, [*usable[:fitting], *names])
        return self._first_in_view(view, [self._ranked(module, usable[:fitting], name) for name in names], k)

    def _rarest_first(self, module: Module, terms: Iterable[str], postings: int) -> tuple[list[str], int]:
        """The terms that the module has, and how many of the first have no more than so many postings together."""
        counts = self.counts(module, set(terms))
        usable = sorted(filter(counts.get, counts), key=lambda term: (counts[term], term))[:_MAX_TERMS]
        totals = itertools.accumulate(counts[term] for term in usable)
        return usable, max(1, sum(total <= postings for total in totals))

    def _ranked(self, module: Module, terms: list[str], name: str = "") -> list[int]:
        """All passages that have a term, or else the name, the best first. The name counts twice."""
        phrases = [*terms, name, name] if name else terms
        known, postings = self._of(module), self._postings(module, phrases)
        scored = [postings[phrase] for phrase in phrases if len(postings.get(phrase, ()))]
        if not scored or (name and name not in postings):
            return []
        rows, sizes = np.concatenate(scored), np.array(list(map(len, scored)))
        idf = np.log(np.maximum(0.5, known.passages - sizes + 0.5) / (sizes + 0.5)).clip(1e-6)
        scores = np.repeat(idf, sizes) * saturation(rows[:, 1], rows[:, 2] * known.passages / max(1, known.terms))
        ids, places = np.unique(rows[:, 0], return_inverse=True)
        ids = ids[np.argsort(-np.bincount(places, scores), kind="stable")]
        return list((ids[np.isin(ids, postings[name][:, 0])] if name else ids).tolist())

    def _first_in_view(self, view: View, lists: list[list[int]], k: int) -> list[list[int]]:
        """Reads down each list until `k` of it are in view. Of copies only the first counts, so they cannot fill it."""
        in_view, args = visible(view)
        by_content: list[dict[int, int]] = [{} for _ in lists]
        start, size = 0, _CANDIDATES_PER_HIT * k
        while True:
            parts = [ids[start : start + size] * (len(hits) < k) for ids, hits in zip(lists, by_content, strict=True)]
            if not any(parts):
                return [list(hits.values())[:k] for hits in by_content]
            sql = f"SELECT id, twin FROM passages p WHERE id {IN} AND {in_view}"
            hashes = dict(self._db.rows(sql, many({*itertools.chain(*parts)}), *args))
            for ids, hits in zip(parts, by_content, strict=True):
                for id in filter(hashes.__contains__, ids):
                    hits.setdefault(hashes[id], id)
            start, size = start + size, 8 * size


def saturation(counts: NDArray[Any], length_ratios: NDArray[Any]) -> NDArray[np.float64]:
    """BM25's weight for a term that a passage has so often, by the passage's length against the mean."""
    return np.asarray(counts * (_K1 + 1) / (counts + _K1 * (1 - _B + _B * length_ratios)), np.float64)


def _having(module: Module, known: _Known, phrase: str) -> Condition:
    """What follows FROM to select the postings `a` of the passages with a phrase, by way of its two rarest terms."""
    rarest = sorted(phrase.split(), key=known.counts.__getitem__)[:2]
    sql = (
        "postings a CROSS JOIN keywords k ON k.passage = a.passage WHERE a.module = ? AND a.term = ? "
        "AND EXISTS (SELECT 1 FROM postings b WHERE b.module = a.module AND b.term = ? AND b.passage = a.passage) "
        "AND instr(k.terms, ?) > 0"
    )
    return sql, [module.id, _hash(rarest[0]), _hash(rarest[-1]), f" {phrase} "]
