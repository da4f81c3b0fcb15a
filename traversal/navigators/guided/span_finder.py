"""Asks the small local model for a span of some passages, and ties what it says to a sentence of the source."""

import re
from collections import defaultdict
from collections.abc import Sequence

from traversal.agent.roles import Prompts
from traversal.answers import Finding, Quote
from traversal.answers.excerpts import Excerpter
from traversal.answers.segments import best_sentence
from traversal.documents import Passage
from traversal.models import Reading
from traversal.models.local import LocalReader
from traversal.retrieval.corpus import Corpus
from traversal.retrieval.walk.candidates import Candidates
from traversal.text import words
from traversal.text.dates import MONTHS

_SILENT = "unanswerable"
_CELL = re.compile(r"([^:;\n]+): ([^;\n]+)[;\n]? ?")
_NEXT_FIELD = re.compile(r"\n[^\n:]{1,40}:(?: |$)")
_MONTH = "|".join(name.capitalize() for name in MONTHS)
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_WHOLE_VALUE = re.compile(rf"\b(?:\d{{4}}-\d\d-\d\d|{_DAY} (?:{_MONTH})|(?:{_MONTH}) {_DAY}|\w*\d(?:[.,:/]?\w)*)\b")
"""A date, a day with its month, or a number with all its parts."""


class SpanFinder:
    """Looks for the answer to one question."""

    def __init__(
        self, model: LocalReader, prompts: Prompts, corpus: Corpus, candidates: Candidates, excerpter: Excerpter
    ) -> None:
        self._model, self._prompts, self._ranker, self.covers = model, prompts, corpus.ranker, excerpter.covers
        self._question = candidates.searched.for_reading
        self._scores = {id: one.rerank_score for id, one in candidates.by_id.items() if one.rerank_score is not None}

    def rerank_score(self, passage: Passage) -> float:
        """The ranker's score of a passage for the question."""
        if passage.id not in self._scores:
            [self._scores[passage.id]] = self._ranker.score([(self._question, passage.searchable)])
        return self._scores[passage.id]

    def readings(self, texts: list[str]) -> list[Reading]:
        """The model's best few answers from some texts, likeliest first."""
        return self._model.read(self._prompts.render("read", question=self._question, passages=texts))

    def find(self, passages: Sequence[Passage]) -> Finding:
        """The likeliest answer that stands in a passage, as it is spelled there. If none does, it has no evidence.

        Its signals are the model's probability of it, and that the passages do not tell.
        """
        wordings, probabilities = [], defaultdict[str, float](float)
        readings, speakers = self.readings(list(map(_shown, passages))), {passage.speaker for passage in passages}
        for reading in readings:
            # It may copy the title that is shown before a passage, and then the passage's first words.
            wordings.append(re.sub(r"^(.+): (?=\1)", "", reading.text))
            if speakers == {wordings[-1]} and any(_gist(one.text) == "i" for one in readings):
                # The speaker's name and their "I" are one answer.
                wordings[-1] = "I"
            probabilities[_gist(wordings[-1])] += reading.probability
        silence = probabilities.pop(_SILENT, 0)
        answers = [text for text in wordings if _gist(text) != _SILENT] or [""]
        answers.sort(key=lambda text: -probabilities[_gist(text)])
        located = ((text, *self._locate(text, passages)) for text in answers)
        text, written, evidence = next((one for one in located if one[2]), (answers[0], answers[0], []))
        signals = {"read": probabilities[_gist(text)], "read silence": silence}
        return Finding(answer=written, evidence=evidence, signals=signals)

    def _locate(self, answer: str, passages: Sequence[Passage]) -> tuple[str, list[Quote]]:
        """The answer as the passage that is most like the question has it, and its sentence there."""
        pattern, asked = loosely(answer), words.term_set(self._question)
        for passage in sorted(passages, key=lambda one: -len(asked.intersection(words.terms(one.searchable)))):
            if pattern and (match := pattern.search(passage.body) or pattern.search(passage.searchable)):
                return _as_written(match), [best_sentence(passage, self._question, pattern)]
        return answer, []


def loosely(answer: str) -> re.Pattern[str] | None:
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
        is_year_alone = re.fullmatch(r"\d{4}", match[0]) and "-" not in whole[0]
        if whole.start() < match.end() and match.start() < whole.end() and not is_year_alone:
            start, end = min(start, whole.start()), max(end, whole.end())
    if field := _NEXT_FIELD.search(match.string, start, end):
        end = field.start()
    before = re.search(r"(?<![\w.-])(?:--?|[.$€£#@/+])$", match.string[max(0, start - 3) : start])
    text = (before[0] if before else "") + re.sub(r"(?<=\w)\n", "; ", match.string[start:end])
    after = match.string[end:]
    for opening, closing in ("()", "[]", "<>", "“”"):
        text += closing if text.count(opening) > text.count(closing) and after.startswith(closing) else ""
    return words.squeeze(text + "".join(re.findall(r"^(?:%|\+\+|\(\))", after)))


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
