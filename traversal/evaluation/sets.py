"""A set of questions, and how much of a question's evidence a list of hits holds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from traversal.errors import UsageError
from traversal.ingest.source import Source, Unreadable
from traversal.text import words

TOP = 5
_MAX_WORDS = 800


class Found(Protocol):
    """What a hit and a passage have in common."""

    @property
    def document(self) -> str: ...
    @property
    def text(self) -> str: ...
    @property
    def line(self) -> int | None: ...


class Evidence(BaseModel):
    path: str
    """Or `*` for any."""
    quote: str | None = None
    line: int | None = None

    @model_validator(mode="after")
    def _has_place(self) -> "Evidence":
        if not self.quote and not self.line:
            raise ValueError("evidence needs a quote or a line")
        return self

    def is_in(self, hit: Found, text: str) -> bool:
        """`text` is as much of the hit's text as counts."""
        if self.path not in (hit.document, "*"):
            return False
        if self.quote:
            return words.squeeze(self.quote) in words.squeeze(text)
        return bool(self.line and hit.line and hit.line <= self.line <= hit.line + text.count("\n"))


class Question(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    id: str
    question: str
    answers: list[str] = []
    """Empty means that the documents do not tell."""
    support: list[str] = []
    evidence: list[Evidence] = []
    type: str = "untyped"
    module: str | None = None
    """Asked within this module alone."""
    turns: bool = False
    """Its evidence is turns of a conversation, looked for among the first ten."""

    @property
    def top(self) -> int:
        return 2 * TOP if self.turns else TOP

    def recall(self, hits: Sequence[Found]) -> float | None:
        """Of `support`, in the first five documents; of `evidence`, in five passages and 800 words."""
        if self.support:
            first = list(dict.fromkeys(hit.document for hit in hits))[:TOP]
            return len(set(self.support) & set(first)) / len(set(self.support))
        read, left = [], 10**6 if self.turns else _MAX_WORDS
        for hit in hits[: self.top]:
            parts = hit.text.split(None, left)
            read.append((hit, hit.text.removesuffix(parts[left]) if len(parts) > left else hit.text))
            left = max(0, left - len(parts))
        found = [any(place.is_in(hit, text) for hit, text in read if text) for place in self.evidence]
        return sum(found) / len(found) if found else None


@dataclass(frozen=True)
class QuestionSet:
    documents: Path
    questions: list[Question]
    conversations: dict[str, str] = field(default_factory=dict)
    """For LoCoMo: each as JSON, by the name of the module that it is to be."""


def read_set(path: Path, documents: Path | None = None) -> QuestionSet:
    """`path` is a file of questions, or a folder that has one named `questions.jsonl`."""
    file = path / "questions.jsonl" if path.is_dir() else path
    if not file.is_file():
        raise UsageError(f"{file} does not exist; see docs/benchmarks.md for the layout of a set.")
    if file.suffix.lower() == ".json" and b'"session_1"' in file.read_bytes():
        from traversal.evaluation.locomo import read_locomo

        return read_locomo(file)
    beside = (file.with_name(name) for name in ("corpus.jsonl", "documents"))
    if not (documents := documents or next(filter(Path.exists, beside), None)):
        raise UsageError(f"There is no corpus.jsonl or documents/ beside {file}; name the documents with --in.")
    return QuestionSet(documents, _questions(file))


def _questions(file: Path) -> list[Question]:
    try:
        text = Source(file.name, file.read_bytes()).text()
    except Unreadable as error:
        raise UsageError(f"{file} cannot be read: {error}.") from error
    questions: dict[str, Question] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            question = Question.model_validate_json(line)
        except ValidationError as error:
            first = error.errors()[0]
            name = ".".join(map(str, first["loc"]))
            raise UsageError(f"{file}:{number}: {name or 'the line'} is wrong ({first['msg']}).") from error
        if questions.setdefault(question.id, question) is not question:
            raise UsageError(f"{file}:{number}: the id {question.id!r} is used twice; make it unique.")
    if not questions:
        raise UsageError(f"{file} holds no questions.")
    return list(questions.values())
