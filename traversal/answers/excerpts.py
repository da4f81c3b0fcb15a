"""What is shown in place of a short answer: up to three sources, each with its parts that fit the question best."""

import functools
import itertools
import math
import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from traversal.answers import Quote, QuotedClaim
from traversal.answers.segments import Segment, segments
from traversal.documents import Passage
from traversal.models.calibration import NOTHING_FOUND
from traversal.retrieval.corpus import Corpus
from traversal.retrieval.speakers import is_aside
from traversal.retrieval.walk import rules
from traversal.retrieval.walk.candidates import Candidates
from traversal.text import words

MOST_WORDS, MOST_SOURCES = 200, 3
HITS = 5
_SEGMENTS_RANKED = 40
"""The ranker is the cost, so of more it reads those that have most of the question's words."""
_WORTH_SHOWING = 12
"""How far below the best segment's score another source's may lie."""
_GAP = " … "
_REFERS_BACK = re.compile(r"(it|its|this|that|these|those|they|he|she|his|her|their)\b", re.I)


class Excerpter:
    """Rates the segments of an agent's hits for its question."""

    def __init__(self, corpus: Corpus, candidates: Candidates, queued: Sequence[int] = ()) -> None:
        """The hits are what the agent has loaded, and then the head of what is `queued`."""
        self._corpus, self._candidates = corpus, candidates
        self._question = candidates.searched.for_reading
        loaded = corpus.passages(candidates.loaded)
        self.passages = self._standing(loaded, older_too=False) or loaded
        """Those loaded, less any that another overrules, that only an assistant said, or that are of another source."""
        self.hits = [*loaded, *corpus.passages(queued[: max(0, HITS - len(loaded))])]
        self._weights = corpus.weights(corpus.module(loaded[0]), words.term_set(self._question))

    def _standing(self, passages: list[Passage], older_too: bool) -> list[Passage]:
        """A passage that is merely older than another on its subject may still be the one that tells."""
        candidates, precedence = self._candidates, rules.Precedence(self._corpus, self._question)

        def is_overruled(passage: Passage) -> bool:
            by = candidates.by_id[passage.id].overruled_by
            rivals = self._corpus.passages([by]) if by in candidates.loaded else []
            return any(not (older_too and precedence.only_newer(rival, passage)) for rival in rivals)

        standing = [one for one in passages if not is_overruled(one)]
        standing = [one for one in standing if not any(is_aside(self._question, one, other) for other in standing)]
        return rules.worth_reading(candidates, standing)

    @functools.cached_property
    def segments(self) -> list[Segment]:
        """Of the hits that stand. Text that recurs is there once."""
        standing = self._standing(self.hits, older_too=True) or self.passages
        distinct = {passage.body: passage for passage in reversed(standing)}
        return [segment for passage in reversed(distinct.values()) for segment in segments(passage)]

    def covers(self, text: str) -> float:
        """The share of the question's terms that a text holds, by their rarity."""
        terms = set(words.terms(text))
        return sum(weight for term, weight in self._weights.items() if term in terms)

    @functools.cached_property
    def scores(self) -> dict[Segment, float]:
        """The ranker's score of each segment with its place."""
        ranked = sorted(self.segments, key=lambda one: -self.covers(one.prose))[:_SEGMENTS_RANKED]
        pairs = [(self._question, _with_place(segment)) for segment in ranked]
        known = self._corpus.memo.setdefault("segment scores", {})
        new = [pair for pair in dict.fromkeys(pairs) if pair not in known]
        known.update(zip(new, self._corpus.ranker.score(new) if new else (), strict=True))
        scores = {segment: known[pair] for segment, pair in zip(ranked, pairs, strict=True)}
        return dict.fromkeys(self.segments, min(scores.values())) | scores

    @property
    def is_unrelated(self) -> bool:
        """Whether neither a word nor the ranker speaks for any segment. In a small store, one still leads the rest."""
        has_a_word = any(self.covers(f"{one.passage.label} {one.prose}") for one in self.segments)
        return not has_a_word and max(self.scores.values()) < NOTHING_FOUND

    def best(
        self, first: Sequence[Quote] = (), most_words: int = MOST_WORDS, among: Collection[int] = ()
    ) -> list[Segment]:
        """The best segments that fit together, by source and in reading order. Those with some quotes come `first`.

        `among` names the only passages to take them from, and then any number of those may be shown.
        """

        def merit(segment: Segment) -> float:
            return self.scores[segment] + math.log(self._candidates.by_id[segment.passage.id].probability + 0.01) / 2

        chosen = around(self._corpus, first)
        rated = sorted((one for one in self.segments if not among or one.passage.id in among), key=merit, reverse=True)
        for segment in rated:
            passages = list(dict.fromkeys(one.passage.id for one in chosen))
            is_worth_a_source = len(passages) < MOST_SOURCES and merit(segment) >= merit(rated[0]) - _WORTH_SHOWING
            together = list(dict.fromkeys([*chosen, segment, *self._antecedents(segment)]))
            may_join = among or is_worth_a_source or segment.passage.id in passages
            if not chosen or (may_join and _size(together) <= most_words):
                chosen = together
        return _by_source(chosen)

    def _antecedents(self, segment: Segment) -> list[Segment]:
        """A sentence that opens with "It" or "She" may mislead without those before it."""
        index = self.segments.index(segment)
        if not (index and _REFERS_BACK.match(segment.text) and self.segments[index - 1].passage == segment.passage):
            return []
        return [self.segments[index - 1], *self._antecedents(self.segments[index - 1])[:1]]


def _with_place(segment: Segment) -> str:
    passage = segment.passage
    place = [passage.title, passage.heading.rpartition(" > ")[2], "" if segment.cells else passage.context]
    return f"{words.shorten(' > '.join(filter(None, place)), 120)}: {segment.prose}"


def _by_source(chosen: Sequence[Segment]) -> list[Segment]:
    order = list(dict.fromkeys(segment.passage.id for segment in chosen))
    return sorted(chosen, key=lambda segment: (order.index(segment.passage.id), segment.start))


def _size(chosen: Sequence[Segment]) -> int:
    """The words that they take as they are shown, with the marks of tables and gaps."""
    texts = [_text(list(own)) for _, own in itertools.groupby(_by_source(chosen), lambda one: one.passage.id)]
    return sum(max(words.size(text), len(text.split())) for text in texts)


def laid_out(chosen: Sequence[Segment]) -> list[QuotedClaim]:
    """An excerpt for each source. Nothing is joined across passages."""
    excerpts = []
    for _, group in itertools.groupby(_by_source(chosen), lambda segment: segment.passage.id):
        own, evidence = list(group), list[Quote]()
        for before, segment in zip([None, *own], own, strict=False):
            is_joined = before and not (segment.cells or segment.row) and _follows(before, segment)
            evidence.append(replace(evidence.pop(), end=segment.end) if is_joined else segment.quote)
        excerpts.append(QuotedClaim(text=_cut(_text(own)), evidence=evidence))
    return excerpts


def _follows(before: Segment, segment: Segment) -> bool:
    return not (before.cells or words.WORD.search(segment.passage.text, before.end, segment.start))


def _text(own: list[Segment]) -> str:
    """The segments of one passage. Rows stand under their header, and a gap is marked."""
    text = ""
    for before, segment in zip([None, *own], own, strict=False):
        if segment.cells:
            opens = not before or before.header != segment.header
            rows = [*([segment.header, ["---"] * len(segment.header)] if opens else []), segment.cells]
            text += "".join("\n| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in rows)
        elif before and before.kind == segment.kind == "sentence":
            is_same_paragraph = segment.passage.text.count("\n", before.end, segment.start) < 2
            text += (_GAP if not _follows(before, segment) else " " if is_same_paragraph else "\n") + segment.text
        else:
            text += f"\n{segment.text}"
    return text.lstrip("\n")


def _cut(text: str) -> str:
    """One segment alone can be longer than a reply may be."""
    size = max(words.size(text), len(text.split()))
    if size <= MOST_WORDS:
        return text
    kept = text[: len(text) * (MOST_WORDS - 20) // size]
    kept = kept.rpartition("\n" if "\n" in kept[len(kept) // 2 :] else " ")[0] or kept
    return f"{kept} …" + ("\n```" if kept.count("```") % 2 else "")


def around(corpus: Corpus, quotes: Sequence[Quote]) -> list[Segment]:
    """The segments that some quotes stand in, each once, as far as they fit a reply."""
    held = []
    for quote in quotes:
        for passage in corpus.passages([quote.passage]):
            held += [segment for segment in segments(passage) if segment.touches(quote)]
    held = list(dict.fromkeys(held))
    while len(held) > 1 and (_size(held) > MOST_WORDS or len({one.passage.id for one in held}) > MOST_SOURCES):
        # The last quote holds the answer, and the others only lead to it.
        held.pop(0)
    return held
