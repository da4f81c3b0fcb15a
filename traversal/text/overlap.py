"""How far two short answers overlap, as SQuAD measures it."""

import re
import string
from collections import Counter
from collections.abc import Sequence

_PUNCTUATION = str.maketrans("", "", string.punctuation)


def _tokens(text: str) -> list[str]:
    """Splits an answer into words as SQuAD does, so that figures can be compared with published ones."""
    return re.sub(r"\b(a|an|the)\b", " ", text.lower().translate(_PUNCTUATION)).split()


def exact_match(answer: str | None, accepted: Sequence[str]) -> float:
    """Scores 1 if the answer equals an accepted one apart from case, punctuation and articles, and otherwise 0."""
    return float(answer is not None and any(_tokens(answer) == _tokens(other) for other in accepted))


def f1(answer: str | None, accepted: Sequence[str]) -> float:
    """Scores from 0 to 1 how many words the answer shares with the closest accepted one."""
    given = Counter(_tokens(answer or ""))
    if not given:
        return 0.0
    best = 0.0
    for other in accepted:
        wanted = Counter(_tokens(other))
        shared = (given & wanted).total()
        best = max(best, 2 * shared / (given.total() + wanted.total()))
    return best
