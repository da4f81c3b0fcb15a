"""What a navigator is shown of a passage in the queue, in order to place it."""

from traversal.agent.run import Run
from traversal.agent.state import Agent
from traversal.documents import Passage
from traversal.retrieval.walk.candidates import Candidate
from traversal.text import words

_PREVIEW_WORDS = 22
_LABEL_CHARACTERS = 70


def preview(run: Run, agent: Agent, passage: Passage) -> str:
    """Its place, how it was reached, and the stretch of it that best fits the question or the latest search."""
    route = (agent.candidates.by_id.get(passage.id) or Candidate()).route
    via = f" (p{route.source} {words.shorten(str(route), 40)})" if route.source and route.way != "follow-up" else ""
    wanted = words.term_set(" ".join([agent.candidates.searched.text, *agent.searches[-1:], route.name]))
    # The label is shown anyway, so its words count for little, and a line that only repeats it for nothing.
    in_label = words.term_set(passage.label)
    weights = run.corpus.weights(run.corpus.module(passage), wanted)
    weights |= {term: weights[term] / 4 for term in wanted & in_label}
    lines = [line for line in passage.body.split("\n") if not in_label.issuperset(words.terms(line))]
    label = (
        passage.label
        if len(passage.label) <= _LABEL_CHARACTERS
        else f"{passage.title} > {passage.heading.rpartition(' > ')[2]}"
    )
    return f"{words.shorten(label, _LABEL_CHARACTERS)}{via}: {_best_stretch(' '.join(lines) or passage.body, weights)}"


def _best_stretch(text: str, weights: dict[str, float]) -> str:
    """It starts where a sentence does, if that loses nothing."""
    parts = text.split()
    terms = [words.term_set(part) for part in parts]

    def merit(start: int) -> tuple[float, bool, int]:
        held = set[str]().union(*terms[start : start + _PREVIEW_WORDS])
        opens = not start or parts[start - 1][-1] in '.!?:”"'
        is_centred = any(term in weights for term in set[str]().union(*terms[start + 3 : start + 6]))
        return round(sum(weights.get(term, 0) for term in sorted(held)), 6), opens, is_centred

    start = max(range(max(1, len(parts) - _PREVIEW_WORDS // 2)), key=merit)
    stretch = " ".join(parts[start : start + _PREVIEW_WORDS])
    ending = "…" if start + _PREVIEW_WORDS < len(parts) else ""
    return words.shorten(f"{'' if merit(start)[1] else '…'}{stretch}{ending}", 8 * _PREVIEW_WORDS)
