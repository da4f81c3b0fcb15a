"""Questions with known answers and evidence, and how much of that evidence a list of hits recalls."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from pydantic import BaseModel, ConfigDict

from traversal.text import words

ANY_DOCUMENT = "*"

# Recall looks at so many hits and words. The cap on words keeps long passages from scoring by their size alone.
_TOP_HITS = 5
_TOP_TURNS = 10
_MAX_WORDS = 800
_REPLY_WORDS = 120
_UNLIMITED_WORDS = 10**6


class RetrievedText(Protocol):
    """What recall needs to know of a search result. Both `Hit` and `Passage` provide it."""

    @property
    def document(self) -> str:
        """The id of the document that the text comes from."""

    @property
    def text(self) -> str:
        """The text of the passage."""

    @property
    def line(self) -> int | None:
        """The line of the document on which the text starts, if the format has lines."""


class Evidence(BaseModel):
    """A place that an answer depends on: a quote, a line number, or else a whole document."""

    path: str
    """The id of the document, or `*` for any document."""
    quote: str | None = None
    line: int | None = None

    def is_in(self, hit: RetrievedText, text: str) -> bool:
        """Say whether a hit contains this evidence. Only `text`, the start of the hit's text or all of it, counts."""
        if self.path not in (hit.document, ANY_DOCUMENT):
            return False
        if self.quote:
            return words.squeeze(self.quote) in words.squeeze(text)
        if not self.line:
            return True
        if not hit.line:
            return False
        last_line = hit.line + text.count("\n")
        return hit.line <= self.line <= last_line


class Question(BaseModel):
    """A question of an evaluation set, with its accepted answers and the evidence that retrieval should find."""

    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    id: str
    question: str
    answers: list[str] = []
    """The accepted answers. Empty means that the documents do not answer the question."""
    truth: list[str] = []
    """Phrases that a reply must all hold, such as the items of a list. If there are none, any accepted answer does."""
    support: list[str] = []
    """The ids of the documents that the answer needs. If there are any, recall ignores `evidence`."""
    evidence: list[Evidence] = []
    type: str = "untyped"
    """The group under which the report lists its figures, such as `multi-hop`."""
    module: str | None = None
    """If set, the question is asked within this module alone."""
    turns: bool = False
    """True if its evidence is turns of a conversation, which are looked for among the first ten hits."""

    @property
    def top(self) -> int:
        """The number of hits to retrieve for this question: the k of recall@k."""
        return _TOP_TURNS if self.turns else _TOP_HITS

    def is_held_by(self, reply: str | None) -> bool:
        """Say whether the truth stands within the first 120 words of a reply, whatever its case and punctuation."""
        said = words.key(" ".join(_first_words(reply or "")))
        if self.truth:
            return all(f" {words.key(phrase)} " in f" {said} " for phrase in self.truth)
        return any(f" {words.key(answer)} " in f" {said} " for answer in self.answers)

    def recall(self, hits: Sequence[RetrievedText]) -> float | None:
        """Return the share of the question's evidence that the hits contain, or None if it names no evidence.

        `support` is looked for in the first five documents, and `evidence` in the first five passages and 800 words.
        """
        if self.support:
            return self._support_recall(hits)
        if self.evidence:
            return self._evidence_recall(hits)
        return None

    def _support_recall(self, hits: Sequence[RetrievedText]) -> float:
        documents = list(dict.fromkeys(hit.document for hit in hits))
        needed = set(self.support)
        return len(needed.intersection(documents[:_TOP_HITS])) / len(needed)

    def _evidence_recall(self, hits: Sequence[RetrievedText]) -> float:
        max_words = _UNLIMITED_WORDS if self.turns else _MAX_WORDS
        excerpts = _cut_to_words(hits[: self.top], max_words)
        recalled = 0
        for evidence in self.evidence:
            if any(evidence.is_in(hit, text) for hit, text in excerpts):
                recalled += 1
        return recalled / len(self.evidence)


def _first_words(reply: str) -> list[str]:
    """Bullets and the rules of a table are no words."""
    return [word for word in reply.split() if words.WORD.search(word)][:_REPLY_WORDS]


def _cut_to_words(hits: Sequence[RetrievedText], max_words: int) -> list[tuple[RetrievedText, str]]:
    """Pair each hit with the part of its text that lies within the first `max_words` words of all the hits."""
    excerpts = []
    words_left = max_words
    for hit in hits:
        text = hit.text
        # The overflow is cut off the original text, which keeps the line breaks that `Evidence.is_in` counts.
        parts = text.split(maxsplit=words_left)
        if len(parts) > words_left:
            overflow = parts[-1]
            text = text.removesuffix(overflow)
        if text:
            excerpts.append((hit, text))
        words_left = max(0, words_left - len(parts))
    return excerpts


@dataclass(frozen=True)
class QuestionSet:
    """The questions of an evaluation, and the documents that they are asked about."""

    documents: Path
    questions: list[Question]
    conversations: dict[str, str] = field(default_factory=dict)
    """For LoCoMo: each conversation as JSON, under the name of the module that will hold it."""
