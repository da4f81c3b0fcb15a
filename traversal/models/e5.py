"""What the E5 family of embedders needs: a mark on each text, and its vectors moved to the centre.

As they come, any two of its vectors are about 0.8 alike. Taking away what all texts share puts unrelated ones near
zero, as the walk's signals and thresholds expect, and ranks better too.
"""

import re
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

# Stored vectors rest on these, so they can never change.
_ORDINARY = """The council met on Tuesday and voted to repair the bridge.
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


def is_one(name: str) -> bool:
    return bool(re.search(r"\be5\b", Path(name).name, re.I))


def marked(text: str, asked: bool) -> str:
    return f"{'query' if asked else 'passage'}: {text}"


def centre(folder: Path, embed: Callable[[Sequence[str]], NDArray[np.float32]]) -> NDArray[np.float32]:
    """The mean of some ordinary texts, kept beside the model to spare every cold start the work."""
    if not (path := folder / "centre.npy").exists():
        mean = embed([marked(text, text.endswith("?")) for text in _ORDINARY]).mean(0)
        try:
            np.save(draft := folder / f"{uuid.uuid4().hex}.npy", mean)
            draft.replace(path)
        except OSError:
            return np.asarray(mean)
    return np.asarray(np.load(path))
