"""Summarises with no chat model: picks the best sentence of a passage, and the passages that stand for a group."""

import numpy as np

from traversal.documents import Passage
from traversal.models.centring import unit
from traversal.store import Store
from traversal.store.indexes.vectors import Vector
from traversal.text import periods, words

_SHORT_PASSAGE_WORDS = 25
"""A passage up to this size is quoted whole."""
_LINE_CHARACTERS = 220
_QUESTION_PENALTY = 5
"""In terms. A question seldom states a fact."""
_ENOUGH_TERMS = 15
"""More distinct terms than this make a passage no better as an extract."""
_SAME_TOPIC = 0.45
"""Cosine similarity, once the common ground is taken out."""
_NEAR_COPY = 0.85
"""Cosine similarity of the vectors as they are."""


def line(passage: Passage) -> str:
    """Shortens a passage to one line: its most informative sentence, with who said it."""
    text = passage.body
    if words.size(text) > _SHORT_PASSAGE_WORDS:
        sentences = [text[start:end] for start, end in words.sentences(text)]
        text = max(sentences, key=_sentence_score, default=passage.label)
    if passage.written:
        # A summary is read long after, and without the episode's date.
        for phrase, meaning in dict(periods.resolved(text, passage.written)).items():
            text = text.replace(phrase, f"{phrase} ({meaning})")
    if passage.speaker:
        text = f"{passage.speaker}: {text}"
    return words.shorten(text, _LINE_CHARACTERS)


def _sentence_score(sentence: str) -> int:
    terms = len(set(words.terms(sentence)))
    return terms - _QUESTION_PENALTY if sentence.endswith("?") else terms


def central(store: Store, passages: list[Passage], count: int) -> list[Passage]:
    """Picks up to `count` passages that are near the middle of the group and unlike each other.

    This is maximal marginal relevance. They come back in the order given.
    """
    vectors = store.vectors.of(passage.id for passage in passages)
    passages = [passage for passage in passages if passage.id in vectors]
    if len(passages) <= count:
        return passages
    matrix = np.array([vectors[passage.id] for passage in passages])
    relevance = matrix @ matrix.mean(0) + np.array([_content_bonus(passage) for passage in passages])
    redundancy = np.zeros(len(passages))
    chosen = []
    for _ in range(count):
        best = int(np.argmax(relevance - redundancy))
        chosen.append(best)
        relevance[best] = -np.inf
        redundancy = np.maximum(redundancy, matrix @ matrix[best])
    return [passages[row] for row in sorted(chosen)]


def _content_bonus(passage: Passage) -> float:
    """Gives up to 0.5 for distinct terms. What an assistant said comes last, since it shows only that it was said."""
    terms = len(set(words.terms(passage.body)))
    bonus = min(terms, _ENOUGH_TERMS) / _ENOUGH_TERMS / 2
    return bonus - 1 if passage.speaker == "assistant" else bonus


def clusters(matrix: Vector, min_size: int) -> list[list[int]]:
    """Groups the rows of a matrix by topic, the largest cluster first.

    A cluster is one row and the rows close to it. A row belongs to one cluster at most.
    """
    # Without the common ground, such as the date and the speakers, what is left is the topic.
    topics = unit(matrix - 0.5 * matrix.mean(0))
    is_close = (topics @ topics.T >= _SAME_TOPIC) | (matrix @ matrix.T >= _NEAR_COPY)
    groups = []
    while len(is_close):
        sizes = is_close.sum(1)
        if sizes.max() < min_size:
            break
        members = np.flatnonzero(is_close[sizes.argmax()]).tolist()
        groups.append(members)
        is_close[members, :] = False
        is_close[:, members] = False
    return groups
