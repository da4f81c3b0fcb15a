"""Makes any embedder or ranker fit: the marks that tell a question from a passage, and the common scales of scores."""

import functools
import json
import re
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from traversal.errors import UsageError
from traversal.models import Ranker, Vectors

_E5 = r"\be5\b"
_SEARCH_INSTRUCTION = "Represent this sentence for searching relevant passages: "
# By a pattern of the model's name: the mark of a question, and that of a passage.
_MARKS = {
    _E5: ("query: ", "passage: "),
    r"\bbge-\w+-en\b|mxbai-embed|arctic-embed(?!.*2)": (_SEARCH_INSTRUCTION, ""),
    r"arctic-embed": ("query: ", ""),
    r"nomic-embed": ("search_query: ", "search_document: "),
}
# By provider: the argument, its value for a question, and its value for a passage.
_INPUT_TYPES = {
    "cohere": ("input_type", "search_query", "search_document"),
    "voyage": ("input_type", "query", "document"),
    "nvidia_nim": ("input_type", "query", "passage"),
    "jina_ai": ("task", "retrieval.query", "retrieval.passage"),
    "gemini": ("task_type", "RETRIEVAL_QUERY", "RETRIEVAL_DOCUMENT"),
    "vertex_ai": ("task_type", "RETRIEVAL_QUERY", "RETRIEVAL_DOCUMENT"),
}

_CROWDED = 0.4
"""The mean similarity of unrelated texts above which a model's vectors are centred."""
# Stored vectors rest on these, so they can never change.
ORDINARY_TEXTS = """The council met on Tuesday and voted to repair the bridge.
Who wrote the letter?
Run the installer, then restart the service.
How do I change the default setting?
She looked out of the window and said nothing for a while.
What did they talk about last week?
Sales rose by 4% in the second quarter of 2011.
When was the company founded?
I tried the new recipe yesterday, and everyone loved it!
Why does the test fail?
The river rises in the hills and flows north to the sea.
Where is the nearest station?
Each cell holds a copy of the same genes.
Which team won the final?
A tenant must give one month's notice in writing.
How many people live there?
He was a painter and teacher, known for his portraits.
Is this medicine safe for children?
The function returns an empty list if nothing matches.
What is the name of her second album?
Notes: see the table below for the full list of options.
Can a page link to another one?
The war ended in the spring, after a long siege.
What happens at the end of the story?""".splitlines()

LOWEST, HIGHEST = -12.0, 12.0
UNRELATED = -11.0
"""What a passage on another subject gets."""
NOTHING_FOUND = -8.0
"""A search whose best hit gets no more has found nothing."""
SAME_SUBJECT = -7.0
MAY_ANSWER = -3.0
EVIDENCE = -2.0
"""Enough to tell a user that a passage bears on their question."""
NARROW_GAP, CLEAR_GAP, WIDE_GAP = 2.5, 3.0, 6.0
"""Differences between two passages' scores."""
FEATURE_UNIT = 10.0
"""A score divided by this is of the size of the other features."""
ANCHORS = Path(__file__).with_name("anchors.json")
"""Invented questions and passages, each with its score on the common scale. `benchmarks/anchors.py` scores them."""


def _matches(pattern: str, model: str) -> bool:
    return bool(re.search(pattern, re.split(r"[/\\]", model)[-1], re.I))


def is_e5(model: str) -> bool:
    """Whether a model is of the E5 family, whose vectors also need centring."""
    return _matches(_E5, model)


def marked(model: str, texts: Sequence[str], asked: bool) -> list[str]:
    """The texts, each with the mark that the model expects of a question (`asked`) or a passage."""
    of_question, of_passage = next((marks for pattern, marks in _MARKS.items() if _matches(pattern, model)), ("", ""))
    return [(of_question if asked else of_passage) + text for text in texts]


def input_type(provider: str, model: str, asked: bool) -> dict[str, str]:
    """The argument by which a provider is told the same, if it takes one."""
    if provider == "bedrock" and "cohere." in model:
        provider = "cohere"
    if provider not in _INPUT_TYPES:
        return {}
    argument, of_question, of_passage = _INPUT_TYPES[provider]
    return {argument: of_question if asked else of_passage}


def unit(vectors: NDArray[Any]) -> Vectors:
    """Each row scaled to length 1."""
    lengths = np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
    return np.asarray(vectors / lengths, dtype=np.float32)


def centre_if_crowded(ordinary: Vectors) -> Vectors:
    """What to subtract from a model's vectors, given those of `ORDINARY_TEXTS`; zeros if it needs nothing."""
    mean: Vectors = ordinary.mean(0)
    return mean if mean @ mean > _CROWDED else np.zeros_like(mean)


def cached_centre(folder: Path, embed_ordinary: Callable[[], Vectors]) -> Vectors:
    """The mean vector of `ORDINARY_TEXTS`, kept beside a local model to spare every cold start the work."""
    path = folder / "centre.npy"
    if not path.exists():
        mean = embed_ordinary().mean(0)
        draft = folder / f"{uuid.uuid4().hex}.npy"
        try:
            np.save(draft, mean)
            draft.replace(path)
        except OSError:
            return np.asarray(mean)
    return np.asarray(np.load(path))


class CalibratedRanker:
    """Maps another ranker's scores to the common scale, keeping their order.

    It scores the anchor pairs once. Its best score on them then stands for their best score on the common scale,
    its second for their second, and so on.
    """

    def __init__(self, ranker: Ranker) -> None:
        self._ranker = ranker

    @property
    def name(self) -> str:
        """The name of the ranker that it wraps."""
        return self._ranker.name

    @property
    def hosted(self) -> bool:
        """Whether the ranker that it wraps is on another machine."""
        return self._ranker.hosted

    def is_relayed(self) -> bool:
        """Whether the ranker that it wraps is passed on by a local server."""
        return self._ranker.is_relayed()

    def prepare(self) -> None:
        """Calibrates now, before any clock starts."""
        self._ranker.prepare()
        _ = self._knots

    @functools.cached_property
    def _knots(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Distinct raw scores in rising order, and what each stands for."""
        anchors = json.loads(ANCHORS.read_text(encoding="utf-8"))
        raw = np.array(self._ranker.score([(anchor["question"], anchor["passage"]) for anchor in anchors]))
        common = np.array([anchor["score"] for anchor in anchors])
        answers, unrelated = raw[common > 0], raw[common < NOTHING_FOUND]
        if (answers[:, None] < unrelated).mean() > 0.9:
            raise UsageError(
                f"The ranker {self.name} scores unrelated passages above answers; make higher mean better."
            )
        raw, common = np.sort(raw), np.sort(common)
        distinct = np.unique(raw)
        return distinct, np.array([common[raw == value].mean() for value in distinct])

    def score(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """For each question and passage, a score on the common scale."""
        if not pairs:
            return []
        knots, common = self._knots
        raw = np.array(self._ranker.score(pairs))
        spread = (knots[-1] - knots[0]) or 1
        # Beyond the anchors a score nears the end of the scale but never reaches it, so no two become equal.
        above, below = np.maximum(raw - knots[-1], 0) / spread, np.maximum(knots[0] - raw, 0) / spread
        scores = np.interp(raw, knots, common)
        scores += (HIGHEST - common[-1]) * above / (1 + above)
        scores += (LOWEST - common[0]) * below / (1 + below)
        return [float(score) for score in scores]
