"""Tells what a sentence about oneself is about, and whether it lasts.

It learns that from `subject_examples.tsv`, with whichever embedder a store has. A line there is a statement (`says`), a
question that such a statement answers (`asks`), or a request that turns on one without naming it (`serves`).
Its label is a subject, or else a kind: `lasting` with no subject given, `correction` or `passing`.
`benchmarks/lives.py fit` saves what the default embedder learns, which spares most users the wait.
"""

import functools
import hashlib
import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from traversal.models import Embedder, Vectors
from traversal.models.local import EMBEDDER
from traversal.text import words

EXAMPLES = Path(__file__).with_name("subject_examples.tsv")
SHIPPED = Path(__file__).with_name("subjects.npz")


class Subject(NamedTuple):
    """What a standing fact can be about."""

    weight: float
    """How much an assistant needs it when nobody has asked about it."""
    is_narrow: bool = False
    """Any later statement on it may overtake an earlier one. On another subject, the two must also be alike."""
    can_be_several: bool = False
    """A later statement adds to an earlier one, unless it tells of a change."""


SUBJECTS = {
    "allergy": Subject(1.2, is_narrow=True, can_be_several=True),
    "diet": Subject(1.0, is_narrow=True),
    "home": Subject(1.0, is_narrow=True),
    "health": Subject(1.0, can_be_several=True),
    "travel": Subject(0.8),
    "medication": Subject(0.8, is_narrow=True),
    "work": Subject(0.7, is_narrow=True),
    "money": Subject(0.7),
    "partner": Subject(0.6, is_narrow=True),
    "pet": Subject(0.55, is_narrow=True, can_be_several=True),
    "vehicle": Subject(0.5, is_narrow=True),
    "identity": Subject(0.5),
    "family": Subject(0.45),
    "routine": Subject(0.4),
    "study": Subject(0.4),
    "exercise": Subject(0.35, is_narrow=True),
    "tastes": Subject(0.35),
    "manager": Subject(0.3, is_narrow=True),
    "device": Subject(0.3),
    "details": Subject(0.3),
    "drink": Subject(0.25, is_narrow=True),
}
_KINDS = ("lasting", "correction", "passing")
_SIGNS = [
    re.compile(pattern)
    for pattern in (
        r"\b(i|im|ive|me|my|mine|we|our)\b",
        r"\b(my|our)\b",
        r"\b(i am|i m|im|we are|we re|my \w+( \w+)? (is|are|s))\b",
        r"\b(live[sd]?|living|works?|working|own|drive|take|keep|prefer|called|named|allergic|favou?rite)\b",
        r"\b(i|we) ?(ve|have|has)( \w+)? (\w+ed|been|got|gone|given|taken|left|sold|quit)\b",
        r"\b(no longer|any ?more|instead|moved|switched|swapped|changed|quit|stopped|started|sold|joined"
        r"|g[ia]ven? up|cancell?ed|new|no more|for good)\b",
        r"\b(now|these days|nowadays|currently|from now)\b",
        r"\b(every|always|never|usually|daily|weekly|(a|per|each) (day|week|month)|\w+days|years|since|at all)\b",
        r"\b(i|we) (do not|don t|dont|cannot|can t|cant|won t|wont)\b|^(dont|cant)\b",
        r"\b(today|tonight|tomorrow|yesterday|last night|this (morning|afternoon|evening|weekend))\b",
        r"\b(would|d|might|maybe|wish|someday|one day|thinking|if)\b",
        r"\b(will|ll|shall|want|need|going to)\b",
        r"\b(you|your|please|thanks?)\b",
        r"^(give|write|make|help|tell|find|explain|draft|suggest|how|what|whats|why|is|can|could|does)\b",
        r"\b(was|were|did|went|had)\b",
        r"\b(friend|mate|neighbou?r|colleague|coworker|someone|apparently)\b",
        r"\b(sorry|oops|wait|meant|mistake|wrong|correction|actually|typo|scratch that|in fact)\b",
        r"\d",
    )
]
"""Marks of tense, person and mood in English. An embedder keeps a sentence's topic, and loses most of these."""
_SIGN_SCALE = 0.35
"""Beside a vector of length 1."""
_STEPS, _RATE, _DECAY = 150, 4.0, 2e-4


@functools.cache
def _edition() -> str:
    """Changes with the examples, so that a classifier that was saved is not used with others."""
    return hashlib.sha256(EXAMPLES.read_text("utf-8").encode()).hexdigest()


class SubjectClassifier(NamedTuple):
    """Three softmax regressions. Each matrix has a row for every input, and a last one of biases."""

    of_statements: Vectors
    of_questions: Vectors
    """The columns of these two are `SUBJECTS`."""
    of_kinds: Vectors

    @classmethod
    def learned(cls, embedder: Embedder) -> Self:
        """Embeds the examples, which takes a local model ten seconds, and fits the regressions."""
        examples = [line.split("\t") for line in EXAMPLES.read_text("utf-8").splitlines()]
        said_labels, said = zip(*((label, text) for kind, label, text in examples if kind == "says"), strict=True)
        asked_labels, asked = zip(*((label, text) for kind, label, text in examples if kind != "says"), strict=True)
        vectors, questions = embedder.embed(said), embedder.embed(asked, asked=True)
        kinds = ["lasting" if label in SUBJECTS else label for label in said_labels]
        return cls(
            of_statements=_regression(vectors, said_labels, list(SUBJECTS)),
            of_questions=_regression(np.vstack([questions, vectors]), asked_labels + said_labels, list(SUBJECTS)),
            of_kinds=_regression(np.hstack([vectors, list(map(_signs, said))]), kinds, _KINDS, is_balanced=False),
        )

    @classmethod
    @functools.cache
    def shipped(cls, embedder: str) -> Self | None:
        """The one that comes with the project, if it is for this embedder."""
        return cls.from_bytes(SHIPPED.read_bytes()) if embedder == EMBEDDER else None

    def to_bytes(self) -> bytes:
        """For `from_bytes`."""
        file = io.BytesIO()
        np.savez(file, *self, edition=_edition())
        return file.getvalue()

    @classmethod
    def from_bytes(cls, saved: bytes) -> Self | None:
        """One that `to_bytes` has saved, unless that was from other examples."""
        with np.load(io.BytesIO(saved)) as arrays:
            return cls(arrays["arr_0"], arrays["arr_1"], arrays["arr_2"]) if arrays["edition"] == _edition() else None

    def subjects(self, vectors: Vectors) -> Vectors:
        """For each statement, the probability of each subject."""
        return _probabilities(self.of_statements, vectors)

    def subjects_asked(self, vector: Vectors) -> Vectors:
        """For each subject, the probability that a question or a request turns on it."""
        return _probabilities(self.of_questions, vector)

    def kind(self, text: str, vector: Vectors) -> dict[str, float]:
        """The probabilities that a sentence is `lasting`, a `correction` of the one before, or `passing`."""
        probabilities = _probabilities(self.of_kinds, np.hstack([vector, _signs(text)]))
        return dict(zip(_KINDS, probabilities.tolist(), strict=True))


def _signs(text: str) -> list[float]:
    plain = words.key(text)
    signs = [*(bool(sign.search(plain)) for sign in _SIGNS), text.endswith("?"), min(words.size(text), 4) / 2]
    return [_SIGN_SCALE * sign for sign in signs]


def _probabilities(matrix: Vectors, rows: Vectors) -> Vectors:
    scores = rows @ matrix[:-1] + matrix[-1]
    odds = np.exp(scores - scores.max(-1, keepdims=True))
    return np.asarray(odds / odds.sum(-1, keepdims=True), np.float32)


def _regression(rows: Vectors, labels: Sequence[str], classes: Sequence[str], is_balanced: bool = True) -> Vectors:
    """Fits by gradient descent with momentum. A row whose label is of no class is left out."""
    wanted = np.array(labels)[:, None] == np.array(classes)
    rows, wanted = rows[wanted.any(1)].astype(np.float32), wanted[wanted.any(1)].astype(np.float32)
    shares = wanted @ (1 / wanted.sum(0))[:, None] / len(classes) if is_balanced else 1 / len(rows)
    # Embedders differ in how far apart they put texts, and the step size must suit them all.
    centre = rows.mean(0)
    spread = float(np.linalg.norm(rows - centre, axis=1).mean()) or 1
    rows = (rows - centre) / spread
    matrix = np.zeros((rows.shape[1] + 1, len(classes)), np.float32)
    velocity = np.zeros_like(matrix)
    for _ in range(_STEPS):
        errors = (_probabilities(matrix, rows) - wanted) * shares
        gradient = np.vstack([rows.T @ errors + _DECAY * matrix[:-1], errors.sum(0) / _RATE])
        velocity = 0.9 * velocity - _RATE * gradient
        matrix += velocity
    weights = matrix[:-1] / spread
    return np.vstack([weights, matrix[-1] - centre @ weights]).astype(np.float32)
