"""Choosing what matters with no chat model: passages near the middle of a group, and unlike each other."""

import numpy as np

from traversal.documents import Passage
from traversal.models.local import unit
from traversal.store import Store
from traversal.store.vectors import Vector
from traversal.text import relative_dates, words


def line(passage: Passage) -> str:
    """Its fullest sentence, with who said it."""
    sentences = [passage.body[start:end] for start, end in words.sentences(passage.body)] or [passage.label]
    best = max(sentences, key=lambda text: len(set(words.terms(text))) - 5 * text.endswith("?"))
    text = passage.body if words.size(passage.body) <= 25 else best
    # A summary is read long after, and without the episode's date.
    for said, meant in dict(relative_dates.resolved(text, passage.written) if passage.written else ()).items():
        text = text.replace(said, f"{said} ({meant})")
    return words.shorten(f"{passage.speaker}: {text}" if passage.speaker else text, 220)


def central(store: Store, passages: list[Passage], count: int) -> list[Passage]:
    """In the order given. What an assistant said comes last, since it shows only that it was said."""
    vectors = store.vectors.of(passage.id for passage in passages)
    passages = [passage for passage in passages if passage.id in vectors]
    if len(passages) <= count:
        return passages
    matrix = np.array([vectors[passage.id] for passage in passages])
    fullness = np.array([min(len(set(words.terms(p.body))), 15) / 30 - (p.speaker == "assistant") for p in passages])
    merit, covered, chosen = matrix @ matrix.mean(0) + fullness, np.zeros(len(passages)), list[int]()
    for _ in range(count):
        chosen.append(best := int(np.argmax(merit - covered)))
        covered, merit[best] = np.maximum(covered, matrix @ matrix[best]), -np.inf
    return [passages[row] for row in sorted(chosen)]


def groups(matrix: Vector, least: int) -> list[list[int]]:
    """Rows that gather round one of them, the largest group first."""
    # Without the common ground, such as the date and the speakers, what is left is the topic.
    topics = unit(matrix - 0.5 * matrix.mean(0))
    close, found = (topics @ topics.T >= 0.45) | (matrix @ matrix.T >= 0.85), []
    while len(close) and (sizes := close.sum(1)).max() >= least:
        found.append(members := np.flatnonzero(close[sizes.argmax()]).tolist())
        close[members, :] = close[:, members] = False
    return found
