"""Scores the anchor pairs of traversal/models/anchors.json with the default ranker: `python benchmarks/anchors.py`."""

import json

from traversal import settings
from traversal.models import local
from traversal.models.cache import ModelCache
from traversal.models.calibration import ANCHORS

if __name__ == "__main__":
    anchors = json.loads(ANCHORS.read_text(encoding="utf-8"))
    ranker = local.CrossEncoder(local.RANKER, ModelCache(settings.load().models, print))
    scores = ranker.score([(anchor["question"], anchor["passage"]) for anchor in anchors])
    lines = [json.dumps(anchor | {"score": round(score, 2)}) for anchor, score in zip(anchors, scores, strict=True)]
    ANCHORS.write_text("[\n" + ",\n".join(lines) + "\n]\n", encoding="utf-8")
