"""The standing facts that a question may see: which have ended, and which bear on it.

A fact is a quote from an episode, or a chat model's wording of one. Only a chat model or the user ends a fact, and that
verdict is kept with the later fact, so it falls with it. Without one, `history.py` says what may overtake it.
A process keeps a view's facts as arrays, so that years of them do not slow each question.
"""

import base64
import bisect
import contextlib
import copy
import functools
import json
import re
from dataclasses import dataclass, field
from datetime import date
from typing import cast

import numpy as np
from numpy.typing import NDArray

from traversal.documents import View
from traversal.models import Embedder
from traversal.models.subjects import SUBJECTS, SubjectClassifier
from traversal.retrieval.corpus import Corpus
from traversal.retrieval.question.query import SearchQuery
from traversal.retrieval.speakers import FIRST_PERSON, OWN
from traversal.store import Store
from traversal.store.database import Busy
from traversal.store.indexes.vectors import Vector
from traversal.store.records.facts import CLASSIFIER, FactRow, FactsState
from traversal.text import questions, words

CLEAR, FAINT = 0.6, 0.15
"""Probabilities that a statement lasts. A faint one is not listed, but it can keep an earlier one from `answered`."""
_TABLES_KEPT = 16

_NAMES = list(SUBJECTS)
SAME_SUBJECT = 0.3
"""The probability that two statements are on the same narrow subject."""
AS_GOOD = 0.8
"""The share of one fact's bearing on a question from which another answers it as well."""
_ANSWERING = 3
NARROW = np.array([subject.is_narrow for subject in SUBJECTS.values()], np.float32)
_WEIGHTS = np.array([subject.weight for subject in SUBJECTS.values()], np.float32)


def classifier(store: Store, embedder: Embedder) -> SubjectClassifier:
    """The one for the store's embedder. Unless the project ships it, it is learned once and kept in the store."""
    if not store.writer.has_plain_vectors(embedder.name) and (shipped := SubjectClassifier.shipped(embedder.name)):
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
    is_rejected: bool = False
    """A model has read its message, and found no fact in it."""

    @property
    def is_clear(self) -> bool:
        """Whether it is sure enough to be shown as a fact."""
        return self.lasts >= CLEAR and not self.is_rejected

    @property
    def is_reviewed(self) -> bool:
        """Whether a model or the user has taken it for a fact."""
        return bool(self.author) or any(verdict is not None for verdict in self.verdicts.values())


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
        new = table.facts[len(self.facts) :]
        table.lasts = np.append(self.lasts, [FAINT if fact.is_rejected else fact.lasts for fact in new])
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
    kept = cast(dict[object, tuple[FactsState, FactTable]], store.memo.setdefault("fact tables", {}))
    key = tuple(module.id for module in view.modules), view.owner, view.scope, until
    table = _brought_up_to_date(corpus, view, until, state, kept.pop(key, None))
    # If another process wrote meanwhile, the table may be newer than its state says.
    if store.facts.state(view) == state:
        kept[key] = state, table
    for oldest in list(kept)[:-_TABLES_KEPT]:
        kept.pop(oldest, None)
    return table


def _brought_up_to_date(
    corpus: Corpus, view: View, until: date | None, state: FactsState, known: tuple[FactsState, FactTable] | None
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


def is_about_a_state(corpus: Corpus, query: SearchQuery) -> bool:
    """Whether a question asks how things stand, today or on the day of `as_of`."""
    return bool(corpus.view.as_of) or questions.is_about_now(query.whole, corpus.today)


def is_about_a_speaker(corpus: Corpus, query: SearchQuery) -> bool:
    """Whether it asks that of the one who asks or of a speaker whom it names, and within no document."""
    if query.is_confined or not is_about_a_state(corpus, query):
        return False
    speakers = words.term_set(" ".join(StandingFacts.of(corpus).table.by_speaker)) - words.term_set("user")
    return bool(FIRST_PERSON.search(query.text) or speakers & words.term_set(query.text))


def is_about_the_owner(corpus: Corpus, query: SearchQuery) -> bool:
    """Whether that is the one who asks, or the only person who speaks in this memory."""
    if not is_about_a_speaker(corpus, query):
        return False
    return bool(FIRST_PERSON.search(query.text)) or len(StandingFacts.of(corpus).table.by_speaker) == 1


class StandingFacts:
    """The facts of one view, in the order in which they were said. None is from after today, or after `as_of`."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus, self.table = corpus, fact_table(corpus)
        self.facts, self.vectors, self.subjects = self.table.facts, self.table.vectors, self.table.subjects

    @classmethod
    def of(cls, corpus: Corpus) -> "StandingFacts":
        """Those of a run, which are read once."""
        return corpus.once("standing facts", lambda: cls(corpus))

    @functools.cached_property
    def classifier(self) -> SubjectClassifier:
        """The store's."""
        return classifier(self._corpus.store, self._corpus.embedder)

    def subject(self, fact: Fact) -> str:
        """What a fact is about."""
        return _NAMES[int(self.table.top_subjects[fact.row])]

    def ended_by(self, fact: Fact) -> Fact | None:
        """The first later fact that is known to end it."""
        return self.table.endings.get(fact.key)

    def row_before(self, moment: str, passage: int) -> int:
        """The row of the last fact that was said up to a passage, or -1."""
        return bisect.bisect(self.table.said, (moment, passage)) - 1

    def in_passage(self, passage: int) -> list[Fact]:
        """The facts that quote a passage."""
        return self.table.by_passage.get(passage, [])

    def person(self, module: int, speaker: str) -> tuple[int, str]:
        """Who speaks. In a store that is opened whole, each tenant's "I" is another person."""
        return self._tenants.get(module, 0), "" if speaker in OWN else speaker

    def who(self, fact: Fact) -> str:
        """The speaker's name, which is empty for the memory's owner."""
        tenant, speaker = self.person(fact.module, fact.speaker)
        names = [module.name for module in self._corpus.scope.modules if module.id == tenant]
        return ", ".join(filter(None, [*names, speaker]))

    @functools.cached_property
    def _tenants(self) -> dict[int, int]:
        view = self._corpus.scope
        return {} if view.owner else self._corpus.store.facts.tenants(view.modules)

    def similarity(self, fact: Fact, question: str) -> float:
        """How like a question a fact is."""
        return float(self.vectors[fact.row] @ self._corpus.embed(question))

    def needed(self) -> Vector:
        """For each fact, how much an assistant needs it when nobody has asked about it, from 0 to about 1."""
        return self.subjects @ _WEIGHTS if self.facts else np.zeros(0, np.float32)

    def in_own_words(self, question: str) -> str:
        """A question about a speaker as they would ask it, since their messages say "I" and "my"."""
        names = {
            re.escape(part) for name in self.table.by_speaker if name not in OWN for part in (name, *name.split()[:1])
        }
        if not names:
            return question
        named = re.compile(rf"\b(?:{'|'.join(sorted(names, reverse=True))})(['’]s)?\b", re.I)
        return named.sub(lambda name: "my" if name[1] else "I", question, count=1).replace("does I", "do I")

    def bearing(self, question: str) -> Vector:
        """For each fact, how much a question or a request turns on it, from 0 to about 2."""
        if not self.facts:
            return np.zeros(0, np.float32)
        asked = self._corpus.embed(self.in_own_words(question))
        on_subject = self.subjects @ np.sqrt(self.classifier.subjects_asked(asked))
        return np.asarray(on_subject + 1.5 * (self.vectors @ asked).clip(0))

    def merits(self, question: str) -> Vector:
        """For each fact, how well it would answer a question: its bearing, less if it may be small talk."""
        return np.asarray(self.bearing(question) * self.table.lasts**0.3)

    def answering(self, question: str, least: float) -> list[tuple[Fact, float]]:
        """The few facts that best answer a question about oneself, each with a merit of `least` or more."""
        merits = self.merits(question)
        best = self.best(merits, question, _ANSWERING)
        return [
            (one, float(merits[one.row]))
            for one in best
            if merits[one.row] >= max(least, AS_GOOD * merits[best[0].row])
        ]

    def best(self, worth: NDArray[np.floating], question: str, count: int) -> list[Fact]:
        """The facts that are worth most, of the speakers whom a question names and the owner, or else of everybody."""
        asked, speakers = words.term_set(question) - words.term_set("user"), self.table.by_speaker
        meant = [name for name in speakers if name in OWN or words.term_set(name) & asked] or list(speakers)
        rows = np.concatenate([speakers[name] for name in meant]) if meant else np.zeros(0, int)
        return [self.facts[row] for row in rows[np.lexsort((-rows, -worth[rows]))[:count]]]
