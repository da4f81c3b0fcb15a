"""The standing facts that a question may see: which have ended, and which bear on it.

A fact is a quote from an episode, or a chat model's wording of one. Only a chat model or the user ends a fact, and that
verdict is kept with the later fact, so it falls with it. Without one, `succession.py` says what may overtake it.
"""

import bisect
import functools

import numpy as np
from numpy.typing import NDArray

from traversal.models.subjects import SUBJECTS, SubjectClassifier
from traversal.retrieval.corpus import Corpus
from traversal.retrieval.fact_table import Fact, classifier, fact_table
from traversal.retrieval.query import Query
from traversal.retrieval.speakers import FIRST_PERSON, OWN
from traversal.store.vectors import Vector
from traversal.text import questions, words

Rows = NDArray[np.intp]
_NAMES = list(SUBJECTS)
SAME_SUBJECT = 0.3
"""The probability that two statements are on the same narrow subject."""
_ALIKE, _ALIKE_IN_A_SUBJECT = 0.62, 0.5
"""Similarities."""
AS_GOOD = 0.8
"""The share of one fact's bearing on a question from which another answers it as well."""
_ANSWERING = 3
NARROW = np.array([subject.is_narrow for subject in SUBJECTS.values()], np.float32)
_WEIGHTS = np.array([subject.weight for subject in SUBJECTS.values()], np.float32)


def is_about_a_state(corpus: Corpus, query: Query) -> bool:
    """Whether a question asks how things stand, today or on the day of `as_of`."""
    return bool(corpus.view.as_of) or questions.is_about_now(query.whole, corpus.today)


def is_about_oneself(corpus: Corpus, query: Query) -> bool:
    """Whether it asks that of the one who asks, and within no document."""
    return bool(FIRST_PERSON.search(query.text)) and not query.is_confined and is_about_a_state(corpus, query)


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

    def closeness(self, vector: Vector, subjects: Vector, rows: Rows | slice) -> Vector:
        """For the facts of some rows, how near each is to a statement's subject. From 1 up, it is on it."""
        is_same = self.table.top_subjects[rows] == subjects.argmax()
        alike = self.vectors[rows] @ vector / np.where(is_same, _ALIKE_IN_A_SUBJECT, _ALIKE)
        return np.asarray(np.maximum(alike, self.subjects[rows] @ (subjects * NARROW) / SAME_SUBJECT))

    def needed(self) -> Vector:
        """For each fact, how much an assistant needs it when nobody has asked about it, from 0 to about 1."""
        return self.subjects @ _WEIGHTS if self.facts else np.zeros(0, np.float32)

    def bearing(self, question: str) -> Vector:
        """For each fact, how much a question or a request turns on it, from 0 to about 2."""
        if not self.facts:
            return np.zeros(0, np.float32)
        return self.bearing_of(self.vectors, self.subjects, question)

    def bearing_of(self, vectors: Vector, subjects: Vector, question: str) -> Vector:
        """As `bearing`, for any statements."""
        asked = self._corpus.embed(question)
        on_subject = subjects @ np.sqrt(self.classifier.subjects_asked(asked))
        return np.asarray(on_subject + 1.5 * (vectors @ asked).clip(0))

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
