"""The common scale of rerank scores, and the adapter that puts any ranker's raw scores on it.

A score reads as the log-odds that a passage answers a question. The default ranker was trained to give just that,
so its scores define the scale. Every threshold on a rerank score is named here.
"""

import functools
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from traversal.errors import UsageError
from traversal.models.protocols import Ranker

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
