"""The standing facts of a view as arrays, which a process keeps, so that years of them do not slow each question."""

import base64
import contextlib
import copy
import json
from dataclasses import dataclass, field
from datetime import date
from typing import cast

import numpy as np

from traversal.documents import View
from traversal.models.subjects import SUBJECTS, SubjectClassifier
from traversal.protocols import Embedder
from traversal.retrieval.corpus import Corpus
from traversal.store import Store
from traversal.store.dialect import Busy
from traversal.store.facts import CLASSIFIER, FactRow, State

CLEAR, FAINT = 0.6, 0.15
"""Probabilities that a statement lasts. A faint one is not listed, but it can keep an earlier one from `answered`."""
_TABLES_KEPT = 16


def classifier(store: Store, embedder: Embedder) -> SubjectClassifier:
    """The one for the store's embedder. Unless the project ships it, it is learned once and kept in the store."""
    if not store.writer.has_format_1_vectors(embedder.name) and (shipped := SubjectClassifier.shipped(embedder.name)):
        return shipped
    name, _, saved = (store.database.meta(CLASSIFIER) or "").rpartition(" ")
    if name == embedder.name and (known := SubjectClassifier.from_bytes(base64.b64decode(saved))):
        return known
    learned = SubjectClassifier.learned(embedder)
    if not store.is_read_only:
        with contextlib.suppress(Busy):
            store.database.set_meta(CLASSIFIER, f"{embedder.name} {base64.b64encode(learned.to_bytes()).decode()}")
    return learned


@dataclass(frozen=True)
class Fact:
    """One lasting statement. The fields from `start` on are its body in the store."""

    id: int
    key: str
    text: str
    passage: int
    module: int
    speaker: str
    written: date | None
    frame: str | None
    row: int
    """Its place in the order in which the facts in view were said."""
    start: int
    end: int
    """Of its quote, in the passage's text."""
    lasts: float
    amends: int = 0
    """The passage that it puts right, such as what was said a moment before."""
    verdicts: dict[str, bool | None] = field(default_factory=dict)
    """By the key of an earlier fact, whether this one ends it. None if a model was asked, and was not trusted."""
    author: str = ""
    """The chat model that worded it, or `user` for a correction."""

    @property
    def is_clear(self) -> bool:
        """Whether it is sure enough to be shown as a fact."""
        return self.lasts >= CLEAR


class FactTable:
    """Facts in the order in which they were said, with a row of each array for every one. It is never changed."""

    def __init__(self) -> None:
        self.facts: list[Fact] = []
        self.said: list[tuple[str, int]] = []
        """The moment and the passage of each."""
        self.vectors = np.zeros((0, 0), np.float32)
        self.subjects = np.zeros((0, len(SUBJECTS)), np.float32)
        """The probability of each subject. A correction has those of what it puts right."""
        self.top_subjects = np.zeros(0, int)
        self.lasts = np.zeros(0)
        self.by_passage: dict[int, list[Fact]] = {}
        self.by_speaker: dict[str, list[int]] = {}
        self.amendments: dict[int, list[int]] = {}
        """The rows that put a passage right."""
        self.endings: dict[str, Fact] = {}
        """By a fact's key, the first later one that is known to end it."""

    def extended(self, rows: list[FactRow], sorter: SubjectClassifier) -> "FactTable":
        """A table that also has these facts, which were said after all of this one's."""
        table = copy.copy(self)
        table.facts, table.said, table.endings = list(self.facts), list(self.said), dict(self.endings)
        table.by_passage, table.amendments = dict(self.by_passage), dict(self.amendments)
        table.by_speaker = {speaker: list(own) for speaker, own in self.by_speaker.items()}
        vectors = np.frombuffer(b"".join(row.vector for row in rows), np.float32).reshape(len(rows), -1)
        table.vectors = np.vstack([self.vectors, vectors]) if self.facts else vectors
        table.subjects = np.vstack([self.subjects, sorter.subjects(vectors)])
        for row in rows:
            table._append(row)
        table.top_subjects = table.subjects.argmax(1)
        table.lasts = np.append(self.lasts, [fact.lasts for fact in table.facts[len(self.facts) :]])
        return table

    def _append(self, row: FactRow) -> None:
        written = date.fromisoformat(row.written) if row.written else None
        place = row.passage, row.module, row.speaker, written, row.frame, len(self.facts)
        fact = Fact(row.id, row.key, row.text, *place, **json.loads(row.body))
        self.facts.append(fact)
        self.said.append((row.moment, row.passage))
        self.by_passage[fact.passage] = [*self.by_passage.get(fact.passage, ()), fact]
        self.by_speaker.setdefault(fact.speaker, []).append(fact.row)
        for key in (key for key, ends in fact.verdicts.items() if ends):
            self.endings.setdefault(key, fact)
        if fact.amends:
            self.amendments[fact.amends] = [*self.amendments.get(fact.amends, ()), fact.row]
        if amended := self.by_passage.get(fact.amends):
            self.subjects[fact.row] = self.subjects[max(amended, key=lambda one: one.lasts).row]


def fact_table(corpus: Corpus) -> FactTable:
    """The facts that a run may see. None is from after today, or after `as_of`."""
    store, view = corpus.store, corpus.scope
    until = None if view.any_frame else view.as_of or corpus.today
    state = store.facts.state(view)
    if not state.total:
        return FactTable()
    if view.is_filtered or view.is_narrowed:
        # What these let through can change with no fact changing.
        return _with(corpus, FactTable(), store.facts.in_view(view, until))
    kept = cast(dict[object, tuple[State, FactTable]], store.memo.setdefault("fact tables", {}))
    key = tuple(module.id for module in view.modules), view.owner, view.scope, until
    table = _brought_up_to_date(corpus, view, until, state, kept.pop(key, None))
    # If another process wrote meanwhile, the table may be newer than its state says.
    if store.facts.state(view) == state:
        kept[key] = state, table
    for oldest in list(kept)[:-_TABLES_KEPT]:
        kept.pop(oldest, None)
    return table


def _brought_up_to_date(
    corpus: Corpus, view: View, until: date | None, state: State, known: tuple[State, FactTable] | None
) -> FactTable:
    facts = corpus.store.facts
    if known:
        before, table = known
        if before == state:
            return table
        if facts.state(view, up_to=before.newest) == before:
            new = facts.in_view(view, until, after=before.newest)
            if not (new and table.said) or table.said[-1] <= (new[0].moment, new[0].passage):
                return _with(corpus, table, new)
    return _with(corpus, FactTable(), facts.in_view(view, until))


def _with(corpus: Corpus, table: FactTable, rows: list[FactRow]) -> FactTable:
    return table.extended(rows, classifier(corpus.store, corpus.embedder)) if rows else table
