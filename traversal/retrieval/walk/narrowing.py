"""What a question's focus does to the probability of a candidate, and the way back out of it.

These are rules and not fitted weights. In the questions that the scorer learns from, a named source always has the
answer, so it would learn never to look elsewhere.
"""

from collections.abc import Iterable, Mapping, Sequence

from traversal.documents import Passage
from traversal.models.calibration import EVIDENCE, WIDE_GAP
from traversal.retrieval.corpus import Corpus
from traversal.retrieval.question.query import Focus
from traversal.retrieval.walk.candidates import Candidates, Edge, Route

_WAY_OUT = 0.25
"""The prior of a passage elsewhere that fits far better than any in the focus."""
_MOST_DAYS_LIFTED = 7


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
