"""How far two short answers overlap, as SQuAD measures it."""

import re
import string
from collections import Counter
from collections.abc import Sequence

_PUNCTUATION = str.maketrans("", "", string.punctuation)


def _tokens(text: str) -> list[str]:
    """As SQuAD normalises, so that figures can be compared with published ones."""
    return re.sub(r"\b(a|an|the)\b", " ", text.lower().translate(_PUNCTUATION)).split()


def exact_match(answer: str | None, accepted: Sequence[str]) -> float:
    return float(answer is not None and any(_tokens(answer) == _tokens(other) for other in accepted))


def f1(answer: str | None, accepted: Sequence[str]) -> float:
    given = Counter(_tokens(answer or ""))
    scores = [
        2 * (given & wanted).total() / (given.total() + wanted.total())
        for wanted in (Counter(_tokens(other)) for other in accepted)
        if given
    ]
    return max(scores, default=0.0)
