"""The parts of a question: its two clauses, and what a passage leaves open of it."""

import re

from traversal.text import words

_ASKS = r"(?:who|whom|whose|what|which|where|when|how|why|is|are|does|do|did|can)\b"
_HEAD = r"\b(?:the|an?|this|that|my|its|his|her)(?: [\w'’-]+){1,3}?"
# In order of trust. The first half ends with the group `end`; the second starts with the group `start`.
_JOINTS = [
    re.compile(pattern, re.I)
    for pattern in (
        r"(?P<end>(?<!\b\w)(?<!\bmr)(?<!\bmrs)(?<!\bdr)(?<!\bst)[.?!;]) (?P<start>)",
        rf"(?P<end>),? and (?P<start>)(?={_ASKS})",
        r"(?P<end>),? or (?P<start>)",
        rf"(?P<end>), (?P<start>)(?={_ASKS})",
        rf"(?P<start>)(?P<end>{_HEAD})(?= (?:that|which|who|whose|whom|where) )",
        r"(?P<end>),? and (?P<start>)",
    )
]


def clauses(question: str) -> list[str]:
    """The question's two clauses, of about equal length, or none.

    A noun that a relative clause describes belongs to both.
    """
    for joint in _JOINTS:
        splits = []
        for match in joint.finditer(question):
            halves = [question[: match.end("end")].strip(), question[match.start("start") :].strip()]
            shorter = min(len(words.terms(half)) for half in halves)
            if shorter >= 2:
                splits.append((shorter, halves))
        if splits:
            return max(splits)[1]
    return []


def open_part(question: str, covered: frozenset[str]) -> str:
    """The question without the words that are covered. Its small words stay, since the ranker reads them."""

    def keep(word: re.Match[str]) -> str:
        terms = words.terms(word[0])
        return "" if terms and covered.issuperset(terms) else word[0]

    return words.squeeze(words.WORD.sub(keep, question))


def step_asked(question: str) -> str | None:
    """`after` or `before`, if the question asks for the episode next to one that it describes."""
    match = re.match(r"\W*what (?:happened|came|did \w+ do) (?:\w+ )?(after|next|before)\b", question, re.I)
    return match[1].lower().replace("next", "after") if match else None
