"""Puts an embedder's similarities on the scale that the walk expects, with unrelated texts near zero.

Any two vectors of some models, such as the E5 family, are about 0.8 alike as they come. Taking away what all
texts share mends that, and ranks better too.
"""

import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from traversal.models.protocols import Vectors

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
