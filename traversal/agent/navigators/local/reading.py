"""Asks the reader, and ties what it says to a sentence of the source."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from traversal.agent.navigators.local.segments import Segment
from traversal.agent.roles import Prompts
from traversal.documents import Passage
from traversal.protocols import Reader, Reading
from traversal.text import words
from traversal.text.dates import MONTHS

_SILENT = "unanswerable"
_WHEN = re.compile(r"\W*(when|(in )?(what|which) year)\b", re.I)
_CELL = re.compile(r"([^:;\n]+): ([^;\n]+)[;\n]? ?")
_MONTH = "|".join(name.capitalize() for name in MONTHS)
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_WHOLE_VALUE = re.compile(rf"\b(?:{_DAY} (?:{_MONTH})|(?:{_MONTH}) {_DAY}|\w*\d(?:[.,:/]?\w)*)\b")
"""A day with its month, or a number with all its parts."""
_COMMENT = re.compile(r"<!--.*?-->|%%.*?%%")


@dataclass(frozen=True)
class Quote:
    """A span of a passage, before the engine has checked it."""

    passage: Passage
    text: str

    def overlaps(self, segment: Segment) -> bool:
        """Whether it has text in common with a segment."""
        start = self.passage.text.find(self.text)
        return segment.passage.id == self.passage.id and start < segment.end and segment.start < start + len(self.text)


@dataclass(frozen=True)
class Found:
    """The reader's best answer, in the source's own spelling."""

    answer: str
    probability: float
    quote: Quote | None
    """None when the answer stands in none of the passages."""
    silence: float
    """The reader's probability that the passages do not tell."""


def _loosely(answer: str) -> re.Pattern[str] | None:
    """The reader drops characters that its vocabulary lacks, and moves spaces and punctuation."""
    parts = re.findall(r"[^\W_]+", answer)
    unknown = r"[^\x00-\x7f]"
    letters = (f"{unknown}{{0,2}}".join(map(re.escape, part)) for part in parts)
    body = rf"(?:[\W_]|{unknown}){{0,6}}".join(letters)
    edge = r"[^\W\x00-\x7f]{0,2}"
    return re.compile(rf"(?<![A-Za-z0-9]){edge}{body}{edge}(?![A-Za-z0-9])", re.I) if parts else None


def _as_written(match: re.Match[str]) -> str:
    """With what belongs to a flag, path, amount or date: `-Z dump-mir`, `.gitignore`, `$5`, `50%`, `16 July`."""
    start, end = match.span()
    for whole in _WHOLE_VALUE.finditer(match.string, max(0, start - 40), end + 40):
        if whole.start() < match.end() and match.start() < whole.end() and not re.fullmatch(r"\d{4}", match[0]):
            start, end = min(start, whole.start()), max(end, whole.end())
    before = re.search(r"(?<![\w.-])(?:--?|[.$€£#@/+])$", match.string[max(0, start - 3) : start])
    text = (before[0] if before else "") + re.sub(r"(?<=\w)\n", "; ", match.string[start:end])
    after = match.string[end:]
    for opening, closing in ("()", "[]", "<>", "“”"):
        text += closing if text.count(opening) > text.count(closing) and after.startswith(closing) else ""
    return words.squeeze(text + "".join(re.findall(r"^(?:%|\+\+|\(\))", after)))


def best_sentence(passage: Passage, question: str, holding: re.Pattern[str] | None = None) -> Quote:
    """The sentence of a passage that best fits the question, and that matches `holding` if any does.

    It is more than one if the match runs over several, or only the next is about the question.
    """
    asked, text = set(words.terms(question)), passage.text
    spans = list(words.sentences_or_lines(text))
    if holding and (match := holding.search(text)) and not any(holding.search(text[a:b]) for a, b in spans):
        over = [(start, end) for start, end in spans if start < match.end() and match.start() < end]
        return Quote(passage, text[over[0][0] : over[-1][1]].strip())

    sentences = [_COMMENT.sub("", text[start:end]) for start, end in spans] or [text]
    # A heading is the last resort, since a citation shows it anyway.
    prose = [at for at, sentence in enumerate(sentences) if not sentence.startswith("#")] or [0]
    shared = [len(asked & set(words.terms(sentence))) for sentence in sentences]
    best = max(prose, key=lambda at: (bool(holding and holding.search(sentences[at])), shared[at]))
    last = best + (not shared[best] and best + 1 in prose and shared[best + 1] > 0)
    return Quote(passage, text[spans[best][0] : spans[last][1]].strip() if spans else text)


def _shown(passage: Passage) -> str:
    """The reader would take a long trail of headings for the answer."""
    place = ", ".join(dict.fromkeys(filter(None, (passage.title, passage.heading.rpartition(" > ")[2]))))
    body, context = passage.body, passage.context
    if " | " in context or passage.kind == "table":
        # It reads sentences far better than rows.
        body, context = _CELL.sub(lambda cell: f"The {cell[1].replace('_', ' ')} is {cell[2]}. ", body), ""
    return words.squeeze(f"{place}{f' ({context})' if context else ''}: {body}").lstrip(": ")


def _gist(text: str) -> str:
    return words.key(text).removeprefix("the ").removeprefix("a ")


def _suits(question: str, answer: str) -> float:
    """Low for the wrong kind of thing: a date for "where", no number for "when", or the question's own words."""
    has_number = bool(re.search(r"\d", answer))
    wrong = has_number if re.match(r"\W*(where|who)\b", question, re.I) else _WHEN.match(question) and not has_number
    repeats = words.term_set(answer) <= words.term_set(question) and not re.search(r"\bor\b", question)
    return 0.1 if wrong or repeats else 1


def read(reader: Reader, prompts: Prompts, question: str, passages: Sequence[Passage]) -> Found:
    """The likeliest of the reader's answers that stands in a passage."""
    texts = [_shown(passage) for passage in passages]
    # It may copy the title that is shown before a passage, and then the passage's first words.
    readings = [
        Reading(re.sub(r"^(.+): (?=\1)", "", reading.text), reading.probability)
        for reading in reader.read(prompts.render("read", question=question, passages=texts))
    ]
    probabilities: dict[str, float] = {}
    for reading in readings:
        probabilities[_gist(reading.text)] = probabilities.get(_gist(reading.text), 0) + reading.probability
    silence = probabilities.pop(_SILENT, 0)
    merged = (Reading(r.text, probabilities[_gist(r.text)]) for r in readings if _gist(r.text) in probabilities)
    answers = sorted(merged, key=lambda r: -r.probability * _suits(question, r.text)) or [Reading("", 0)]
    asked = set(words.terms(question))
    for reading in answers:
        pattern = _loosely(reading.text)
        places = [(p, m) for p in passages if pattern and (m := pattern.search(p.body) or pattern.search(p.searchable))]
        if places:
            passage, match = max(places, key=lambda place: len(asked & set(words.terms(place[0].searchable))))
            return Found(_as_written(match), reading.probability, best_sentence(passage, question, pattern), silence)
    return Found(answers[0].text, answers[0].probability, None, silence)


def is_reversed(question: str, answer: str, quote: str) -> bool:
    """Whether the quote has the two sides of a phrase like "reports to" the other way round from the question."""
    asked, said, given = words.words(question), words.words(quote), words.words(answer)
    for at, (verb, link) in enumerate(itertools.pairwise(asked)):
        if verb in words.STOP or link not in ("to", "by", "for", "under", "from"):
            continue
        for start, pair in enumerate(itertools.pairwise(said)):
            if (words.stem(pair[0]), pair[1]) == (words.stem(verb), link) and (
                following := said[start + 2 : start + 3]
            ):
                if not asked[at + 2 :]:
                    return following[0] in set(asked) - words.STOP - set(given)
                return asked[0] == "who" and at == 1 and following == given[:1] != asked[at + 2 : at + 3]
    return False


def bridge(source: Passage, name: str, question: str) -> Quote:
    """The sentence in which a passage names the next one."""
    return best_sentence(source, question, _loosely(name))
