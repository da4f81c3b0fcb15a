"""What a question's focus, time and frame do to the probability of a candidate.

These are rules and not fitted weights. In the questions that the scorer learns from, a named source always has the
answer, so it would learn never to look elsewhere.
"""

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import NamedTuple

from traversal.documents import Passage
from traversal.models.calibration import EVIDENCE, NARROW_GAP, WIDE_GAP
from traversal.retrieval.corpus import Corpus
from traversal.retrieval.question.query import Focus
from traversal.retrieval.speakers import OWN, is_aside
from traversal.retrieval.walk.candidates import Candidates, Edge, Route
from traversal.text import dates, words

_WAY_OUT = 0.25
"""The prior of a passage elsewhere that fits far better than any in the focus."""
_MOST_DAYS_LIFTED = 7

_COMPARED = 6
_OUT_OF_TIME = 0.3
_LATEST = re.compile(r"\b(latest|most recent(ly)?|(the|my|our) last|(I|we) last)\b", re.I)


def is_pointed_to(edges: Iterable[Edge]) -> bool:
    """Whether a loaded passage links to it or names it."""
    return any(edge.way == "link" or (edge.way == "mention" and edge.marked) for edge in edges)


def adjusted(focus: Focus, passage: Passage, edges: Iterable[Edge], probability: float) -> float:
    """The probability of a passage that is reached by these edges, given the focus."""
    if passage.id in focus.passages:
        return float(1 - (1 - probability) ** focus.lift)
    return probability * (1 - focus.strength) if focus.leaves_out(passage) and not is_pointed_to(edges) else probability


def settle(corpus: Corpus, candidates: Candidates, probabilities: Mapping[int, float]) -> None:
    """Once the ranker has read the seeds, lifts those in the focus, and opens the way out if they all fit badly.

    "What did we decide on 3 May?" shares no word with that day's minutes, and they are the answer all the same.
    """
    query = candidates.searched
    if not query.focus:
        return
    focus, passages = query.focus, corpus.passages(probabilities)
    inside = [passage for passage in passages if passage.id in focus.passages]
    # "In April" may as well say when a rule holds, and not when it was written.
    days = {passage.written for passage in inside}
    if inside and not (focus.is_a_time and len(days) > _MOST_DAYS_LIFTED):
        focus.lift = max(1, focus.strength**2 / max(1e-9, sum(probabilities[passage.id] for passage in inside)))
    better = _far_better(candidates, passages)
    if better and query.text != query.whole:
        candidates.raise_prior(better[0], _WAY_OUT, Route("outside", focus.name))


def _far_better(candidates: Candidates, passages: Sequence[Passage]) -> list[int]:
    """Those outside the focus that fit the question far better than any within it, the best first."""
    query = candidates.searched
    scores = {one.id: score for one in passages if (score := candidates.by_id[one.id].rerank_score) is not None}
    outside = {passage.id for passage in passages if query.is_outside(passage)}
    bar = max([EVIDENCE, *(score + WIDE_GAP for id, score in scores.items() if id not in outside)])
    return sorted((id for id in outside if scores.get(id, bar) > bar), key=lambda id: (-scores[id], id))


def worth_reading(candidates: Candidates, passages: Sequence[Passage]) -> list[Passage]:
    """Those to read an answer from. One outside the focus must be pointed to, or fit far better."""
    query, better = candidates.searched, _far_better(candidates, passages)

    def is_wanted(passage: Passage) -> bool:
        return (
            not query.is_outside(passage) or passage.id in better or is_pointed_to(candidates.by_id[passage.id].edges)
        )

    return list(filter(is_wanted, passages))


class _Standing(NamedTuple):
    """What decides between two passages, in order of weight."""

    holds: bool
    frame_depth: int
    chapter: float
    recency: int
    """Higher for a later date up to the time asked about; 0 if undated."""
    moment: str
    """Orders what the owner said on one day."""


class Precedence:
    """Compares passages by the time and frame of one question."""

    def __init__(self, corpus: Corpus, question: str) -> None:
        self._corpus, self._view, self._question = corpus, corpus.view, question
        asked = [] if self._view.as_of else dates.years(words.term_set(question))
        self._wants_latest = bool(_LATEST.search(question))
        self._is_about_a_time = bool(asked or self._view.as_of)
        if asked:
            self._first, self._last = date(asked[0], 1, 1), date(asked[-1], 12, 31)
            self._when = "–".join(dict.fromkeys([str(asked[0]), str(asked[-1])]))
        else:
            self._first = self._last = self._view.as_of or corpus.today
            self._when = str(self._first)

    def holds(self, passage: Passage) -> bool:
        """Whether the passage is valid at the time that the question is about."""
        return (passage.valid_from or date.min) <= self._last and self._first < (passage.valid_to or date.max)

    def is_later(self, passage: Passage) -> bool:
        """Whether the question asks about a time, and the passage is from after it."""
        return self._is_about_a_time and passage.recency[0] > self._last

    def _standing(self, passage: Passage) -> _Standing:
        in_story = self._view.frame or self._view.chapter is not None
        day, moment = passage.recency
        recency = (day - date.min).days
        return _Standing(
            holds=self.holds(passage),
            frame_depth=len(passage.frame or ""),
            chapter=(passage.chapter or 0) if in_story else 0,
            recency=-recency if self.is_later(passage) else recency,
            moment=moment if passage.speaker in OWN else "",
        )

    def overrules(self, one: Passage, other: Passage) -> bool:
        """Whether `one` wins if the two disagree. An undated passage is neither older nor newer than a dated one."""
        first, second = self._standing(one), self._standing(other)
        if first <= second or is_aside(self._question, one, other):
            return False
        if first._replace(moment="") == second._replace(moment="") and not (first.moment and second.moment):
            return False
        return not self.only_newer(one, other) or bool(first.recency and second.recency)

    def only_newer(self, one: Passage, other: Passage) -> bool:
        """Whether they differ in date alone. Both then claim to hold; others are about another time or world."""
        timeless = [self._standing(passage)._replace(recency=0, moment="") for passage in (one, other)]
        return timeless[0] == timeless[1]

    def remark(self, passage: Passage) -> str:
        """For a trace: whether a passage with a span of validity holds."""
        if not (passage.valid_from or passage.valid_to):
            return ""
        return f"{'holds' if self.holds(passage) else 'does not hold'} in {self._when}"

    def factor(self, passage: Passage) -> float:
        """What a passage's probability is multiplied by."""
        return 1 if self.holds(passage) else _OUT_OF_TIME

    def adjust(self, candidates: Candidates, likeliest: list[int]) -> None:
        """A candidate that overrules a like one takes at least its probability, and the other falls behind it."""
        compared = self._corpus.know([*candidates.loaded, *likeliest[:_COMPARED]]).values()
        is_outside = candidates.searched.is_outside
        for old, new in itertools.product(compared, compared):
            if is_outside(new.passage) and not is_outside(old.passage):
                # The question asks what the earlier one says.
                continue
            loser, winner = candidates.by_id[old.passage.id], candidates.by_id[new.passage.id]
            if (
                loser.rerank_score is None
                or winner.rerank_score is None
                or not self.overrules(new.passage, old.passage)
            ):
                continue
            is_decisive = self._wants_latest or not self.only_newer(new.passage, old.passage)
            similarity, gap = (0.45, WIDE_GAP) if is_decisive else (0.62, NARROW_GAP)
            if float(new.vector @ old.vector) < similarity or winner.rerank_score < loser.rerank_score - gap:
                continue
            loser.overruled_by = new.passage.id
            if new.passage.id not in candidates.loaded:
                winner.probability = max(winner.probability, loser.probability)
            if old.passage.id not in candidates.loaded:
                loser.probability = min(loser.probability, 0.99 * winner.probability)
