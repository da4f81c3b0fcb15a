"""Chooses the segments of the loaded passages that best answer a question, and lays them out for reading."""

import functools
import itertools
import math
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from traversal.answers import Quote, QuotedClaim
from traversal.answers.segments import Segment, segments
from traversal.models.calibration import FEATURE_UNIT, NOTHING_FOUND
from traversal.retrieval.corpus import Corpus
from traversal.retrieval.speakers import is_aside
from traversal.retrieval.walk import rules
from traversal.retrieval.walk.candidates import Candidates
from traversal.retrieval.walk.features import Array, Scorer
from traversal.text import questions, words

WEIGHTS = Path(__file__).with_name("excerpts.json")
MOST_WORDS = 120
_SEGMENTS_RANKED = 12
"""The ranker is the cost, so it reads only the segments that their words and their passage speak for."""
_WORTH_SHOWING = 0.06
"""Of the best segment's probability."""
_ROW_BAR = 4
"""The rows of a table are so alike that one must be so many times likelier than a sentence to be shown."""
_SHORT_WORDS = 60
_MOST_ANTECEDENTS = 3
_REFERS_BACK = re.compile(r"(it|its|this|that|these|those|they|he|she|his|her|their|then|but|so|otherwise)\b", re.I)
_GIVES_CAUSE = re.compile(r"\b(because|since|so that|reason|due to|in order|therefore|otherwise|so)\b", re.I)


class Excerpter:
    """Rates the segments of the loaded passages for one question. `benchmarks/answers.py` fits its weights."""

    def __init__(self, corpus: Corpus, candidates: Candidates) -> None:
        self._corpus, self._candidates, query = corpus, candidates, candidates.searched
        self._question = query.for_reading
        loaded = corpus.passages(candidates.loaded)
        standing = [one for one in loaded if candidates.by_id[one.id].overruled_by not in candidates.loaded]
        standing = [one for one in standing if not any(is_aside(self._question, one, other) for other in standing)]
        self.passages = rules.worth_reading(candidates, standing) or loaded
        """Those loaded, less any that another overrules, that only an assistant said, or that are of another source."""
        self.segments = [segment for passage in self.passages for segment in segments(passage)]
        self._weights = corpus.weights(corpus.module(loaded[0]), words.term_set(self._question))

    def covers(self, text: str) -> float:
        """The share of the question's terms that a text holds, by their rarity."""
        terms = set(words.terms(text))
        return sum(weight for term, weight in self._weights.items() if term in terms)

    def _covers_with_place(self, segment: Segment) -> float:
        return self.covers(f"{segment.passage.label} {segment.prose}")

    @functools.cached_property
    def _features(self) -> dict[str, Array]:
        def column(values: object) -> Array:
            return np.array(values, float)

        own = [self._candidates.by_id[segment.passage.id] for segment in self.segments]
        passage_lead = column([candidate.probability for candidate in own])
        covers = column([self.covers(segment.prose) for segment in self.segments])
        placed = column(list(map(self._covers_with_place, self.segments)))
        fit = self._rerank_scores(covers + passage_lead / 2 + self._beside(covers, -1, 0) / 3) / FEATURE_UNIT
        share = np.exp(FEATURE_UNIT / 2 * (fit - fit.max()))
        share /= share.sum()
        kinds = np.array([segment.kind for segment in self.segments])
        is_why, is_how = (bool(re.search(rf"\b{word}\b", self._question, re.I)) for word in ("why", "how (do|can|to)"))
        return {
            "fit": fit,
            "share": share,
            "share before": self._beside(share, -1, 0),
            "share after": self._beside(share, 1, 0),
            "passage lead": np.log(passage_lead + 0.02) / 3,
            "covers": covers,
            "covers gap": placed - placed.max(),
            "covers before": self._beside(covers, -1, 0),
            "size": column([math.log(1 + segment.size) / 3 for segment in self.segments]),
            "row": column(kinds == "row"),
            "steps": column(np.isin(kinds, ("list", "code")) * (is_how or questions.asks_for_list(self._question))),
            "cause": column([is_why and bool(_GIVES_CAUSE.search(one.text)) for one in self.segments]),
        }

    def _beside(self, values: Array, step: int, otherwise: float) -> Array:
        """For each segment, the value of the one before or after it in its passage."""
        passages = np.array([segment.passage.id for segment in self.segments])
        places = np.arange(len(values)) + step
        inside = places.clip(0, len(values) - 1)
        return np.where((places == inside) & (passages[inside] == passages), values[inside], otherwise)

    def _rerank_scores(self, promise: Array) -> Array:
        ranked = np.argsort(-promise, kind="stable")[:_SEGMENTS_RANKED]
        pairs = [(self._question, _with_place(self.segments[index])) for index in ranked]
        known = self._corpus.memo.setdefault("segment scores", {})
        new = [pair for pair in pairs if pair not in known]
        known.update(zip(new, self._corpus.ranker.score(new) if new else (), strict=True))
        scores = np.full(len(promise), min(known[pair] for pair in pairs), float)
        scores[ranked] = [known[pair] for pair in pairs]
        return scores

    @property
    def is_unrelated(self) -> bool:
        """Whether neither a word nor the ranker speaks for any segment. In a small store, one still leads the rest."""
        best_score = self._features["fit"].max() * FEATURE_UNIT
        return bool(best_score < NOTHING_FOUND and not any(map(self._covers_with_place, self.segments)))

    def features(self, quotes: Sequence[Quote] = (), trust: float = 0) -> dict[str, Array]:
        """A column for each feature. `quotes` hold an answer that a reader gave, with `trust` from 0 to 1."""
        holds = np.array([any(map(segment.touches, quotes)) for segment in self.segments], float)
        return self._features | {"holds answer": holds, "holds trusted answer": holds * trust}

    def probabilities(self, quotes: Sequence[Quote] = (), trust: float = 0) -> Array:
        """For each segment, that it holds the answer or a part of it."""
        return Scorer.load(WEIGHTS).probabilities(self.features(quotes, trust))

    def best(self, probabilities: Array, most_words: int = MOST_WORDS, least: float = _WORTH_SHOWING) -> list[Segment]:
        """The likeliest segments that fit together. Those of the likeliest passage come first, in reading order."""
        chosen: list[int] = []
        for index in np.argsort(-probabilities, kind="stable").tolist():
            if probabilities[index] < least * probabilities.max():
                break
            if self.segments[index].cells and probabilities[index] < _ROW_BAR * least * probabilities.max():
                continue
            antecedents = self._with_antecedents(index)
            for wanted in (antecedents, antecedents[:2], [index]):
                together = list(dict.fromkeys(chosen + wanted))
                is_first = not chosen and len(wanted) == 1
                if is_first or _size([self.segments[at] for at in together]) <= most_words:
                    chosen = together
                    break
        chosen += self._sequel(chosen)
        order = list(dict.fromkeys(self.segments[index].passage.id for index in chosen))
        chosen.sort(key=lambda index: (order.index(self.segments[index].passage.id), index))
        return [self.segments[index] for index in chosen]

    def _sequel(self, chosen: list[int]) -> list[int]:
        """A short excerpt gets the sentence after its best one, where a reason or a limit often stands."""
        best, *after = self.segments[chosen[0] : chosen[0] + 2]
        if (
            not after
            or chosen[0] + 1 in chosen
            or _size([*after, *(self.segments[at] for at in chosen)]) > _SHORT_WORDS
        ):
            return []
        is_same_paragraph = "\n\n" not in best.passage.text[best.end : after[0].start]
        return [chosen[0] + 1] if after[0].kind == "sentence" and _follows(best, after[0]) and is_same_paragraph else []

    def _with_antecedents(self, index: int) -> list[int]:
        """A sentence that opens with "It" or "Then" means little without those before it."""
        wanted = [index]
        while len(wanted) <= _MOST_ANTECEDENTS and wanted[-1] > 0:
            before, segment = self.segments[wanted[-1] - 1 : wanted[-1] + 1]
            if before.passage.id != segment.passage.id or not _REFERS_BACK.match(segment.text):
                break
            wanted.append(wanted[-1] - 1)
        return wanted


def _with_place(segment: Segment) -> str:
    passage = segment.passage
    place = [passage.title, passage.heading.rpartition(" > ")[2], "" if segment.cells else passage.context]
    return f"{words.shorten(' > '.join(filter(None, place)), 120)}: {segment.prose}"


def _size(chosen: Sequence[Segment]) -> int:
    headers = {segment.header for segment in chosen}
    return sum(segment.size for segment in chosen) + sum(words.size(" ".join(header)) for header in headers)


def laid_out(chosen: Sequence[Segment]) -> list[QuotedClaim]:
    """An excerpt for each run of segments that stand together, and one for the rows of each table."""
    runs: list[list[Segment]] = []
    for before, segment in zip([None, *chosen], chosen, strict=False):
        if before and _follows(before, segment):
            runs[-1].append(segment)
        else:
            runs.append([segment])
    excerpts = []
    for run in runs:
        evidence = [one.quote for one in run] if run[0].cells else [replace(run[0].quote, end=run[-1].end)]
        excerpts.append(QuotedClaim(text=_cut(_text(run)), evidence=evidence))
    return excerpts


def _follows(before: Segment, segment: Segment) -> bool:
    if before.passage.id != segment.passage.id or before.header != segment.header or before.end > segment.start:
        return False
    return bool(segment.cells) or not words.WORD.search(segment.passage.text, before.end, segment.start)


def _text(run: list[Segment]) -> str:
    if run[0].cells:
        rows = [run[0].header, ["---"] * len(run[0].header), *(segment.cells for segment in run)]
        return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in rows)
    text = run[0].text
    for before, segment in itertools.pairwise(run):
        between = segment.passage.text[before.end : segment.start]
        is_prose = before.kind == segment.kind == "sentence" and between.count("\n") < 2
        text += (" " if is_prose else "\n") + segment.text
    return text


def _cut(text: str) -> str:
    """One segment alone can be longer than an answer may be."""
    if words.size(text) <= MOST_WORDS + MOST_WORDS // 4:
        return text
    kept = text[: len(text) * MOST_WORDS // words.size(text)]
    kept = kept.rpartition("\n" if "\n" in kept[len(kept) // 2 :] else " ")[0] or kept
    return f"{kept} …" + ("\n```" if kept.count("```") % 2 else "")


def around(corpus: Corpus, quotes: Sequence[Quote]) -> list[Segment]:
    """The segments that some quotes stand in, each once, as far as they fit an answer."""
    held = []
    for quote in quotes:
        for passage in corpus.passages([quote.passage]):
            held += [segment for segment in segments(passage) if segment.touches(quote)]
    held = list(dict.fromkeys(held))
    while len(held) > 1 and _size(held) > MOST_WORDS:
        # The last quote holds the answer, and the others only lead to it.
        held.pop(0)
    return held
