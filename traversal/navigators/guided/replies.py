"""Makes sense of a small model's plain-text replies. What does not fit its task is dropped, not mended."""

import re
from collections.abc import Sequence

from traversal.answers import checks
from traversal.navigators.guided.parts import GAP, Chain, Comparison
from traversal.text import words

_BULLET = re.compile(r"^\s*(?:[-*+•]|\(?\d{1,3}[.)]) +")
_PLACEHOLDER = re.compile(r"\bX\b")
_NOTHING = re.compile(r"\W*(unknown|none|n/a)\W*$|\W*(unknown|none)\s*[.:(\n]", re.I)
_MARK = re.compile(r" ?\[p?\d{1,6}(?:, ?p?\d{1,6})*\]")
_MOST_NEW_TERMS = 2


def lines(reply: str) -> list[str]:
    """Its lines, without bullets or numbers."""
    return [line for raw in reply.split("\n") if (line := _BULLET.sub("", raw).strip())]


def says_nothing(reply: str) -> bool:
    """Whether it says that the text does not tell."""
    first = next((reply[start:end] for start, end in words.sentences(reply)), "")
    return not words.WORD.search(reply) or bool(_NOTHING.match(reply)) or checks.is_about_absence(first)


def answer(reply: str) -> str:
    """An answer without a label before it, and without marks: a small model cites what its examples did."""
    return _MARK.sub("", re.sub(r"^\W*answer\W*:\W*", "", reply, flags=re.I)).strip()


def sub_questions(reply: str, question: str) -> Chain | Comparison | None:
    """Two that follow each other, or two that stand side by side. Both must be parts of the question."""
    asked = [line for line in lines(reply) if line.endswith("?")]
    if len(asked) != 2 or _PLACEHOLDER.search(question):
        return None
    wanted = words.term_set(question)
    first, second = (words.term_set(_PLACEHOLDER.sub("", line)) for line in asked)
    are_smaller = first and not (first >= wanted or second >= wanted)
    if not are_smaller or len((first | second) - wanted) > _MOST_NEW_TERMS or len(wanted - first - second) > 1:
        return None
    if _PLACEHOLDER.search(asked[0]):
        return None
    if _PLACEHOLDER.search(asked[1]):
        return Chain(asked[0], _PLACEHOLDER.sub(GAP, asked[1]))
    both = asked[0], asked[1]
    return Comparison(both, both, "read") if first - second and second - first else None


def fused_order(reply: str, ids: Sequence[int]) -> list[int]:
    """The passages that it numbers, merged with their present order by reciprocal rank. Neither is better alone."""
    chosen = dict.fromkeys(int(number) - 1 for number in re.findall(r"\d{1,3}", reply))
    votes = {ids[index]: 1.5 / (rank + 2) for rank, index in enumerate(chosen) if 0 <= index < len(ids)}
    return sorted(ids, key=lambda id: -votes.get(id, 0) - 1 / (ids.index(id) + 2)) if votes else []
