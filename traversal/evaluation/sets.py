"""Reads a question set from disk, in Traversal's JSONL format or in LoCoMo's."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from traversal.errors import UsageError, brief
from traversal.evaluation.questions import ANY_DOCUMENT, Evidence, Question, QuestionSet
from traversal.formats.messages.chats import session_turns
from traversal.formats.source import Source, Unreadable

_UNANSWERABLE = 5
_CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop", _UNANSWERABLE: "unanswerable"}
_TURN_ID = re.compile(r"D:?(\d+):(\d+)")
_QUOTE_CHARACTERS = 200

__all__ = ["Question", "QuestionSet", "read_set"]


def is_locomo(file: Path) -> bool:
    """Say whether a file looks like LoCoMo's JSON, in which a conversation is a series of numbered sessions."""
    return file.suffix.lower() == ".json" and b'"session_1"' in file.read_bytes()


def read_locomo(file: Path) -> QuestionSet:
    """Read a file of LoCoMo samples, each of which is one conversation and the questions about it."""
    try:
        samples = _samples_by_name(json.loads(file.read_bytes()))
        questions: list[Question] = []
        for name, sample in samples.items():
            questions.extend(_questions(name, sample))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UsageError(f"{file} is not in LoCoMo's format ({type(error).__name__}: {brief(error)}).") from error
    if not questions:
        raise UsageError(f"{file} holds no questions.")
    conversations = {name: json.dumps(sample["conversation"]) for name, sample in samples.items()}
    return QuestionSet(file, questions, conversations)


def _samples_by_name(content: Any) -> dict[str, dict[str, Any]]:
    """Name each sample by its id, or else by its position. A file may hold a list of samples or a single one."""
    samples = content if isinstance(content, list) else [content]
    return {str(sample.get("sample_id", number)): sample for number, sample in enumerate(samples, 1)}


def _questions(name: str, sample: dict[str, Any]) -> Iterator[Question]:
    """Yield a sample's questions, each confined to the module `name` that will hold its conversation."""
    turn_texts = {turn["dia_id"]: text for _, turn, text in session_turns(sample["conversation"])}
    for number, entry in enumerate(sample["qa"], 1):
        answerable = entry["category"] != _UNANSWERABLE
        evidence = _evidence(entry["evidence"], turn_texts)
        yield Question(
            id=f"{name}-{number}",
            question=entry["question"],
            answers=[str(entry["answer"])] if answerable else [],
            evidence=evidence if answerable else [],
            type=_CATEGORIES[entry["category"]],
            module=name,
            turns=True,
        )


def _evidence(references: list[str], turn_texts: dict[str, str]) -> list[Evidence]:
    """Turn references such as `D3:12` into quotes of the turns. Those that name no turn are left out."""
    # In the published data, some ids are joined in one string, or have a stray colon or zero.
    numbers = _TURN_ID.findall(" ".join(references))
    turn_ids = dict.fromkeys(f"D{int(session)}:{int(turn)}" for session, turn in numbers)
    texts = [turn_texts[turn_id] for turn_id in turn_ids if turn_texts.get(turn_id)]
    return [Evidence(path=ANY_DOCUMENT, quote=text[:_QUOTE_CHARACTERS]) for text in texts]


def read_set(path: Path, documents: Path | None = None) -> QuestionSet:
    """Read the question set at `path`, which is a file of questions or a folder with a `questions.jsonl`.

    Unless `documents` names them, the documents are the `corpus.jsonl` or `documents/` beside the questions.
    """
    file = path / "questions.jsonl" if path.is_dir() else path
    if not file.is_file():
        raise UsageError(f"{file} does not exist; see docs/benchmarks.md for the layout of a set.")
    if is_locomo(file):
        return read_locomo(file)
    return QuestionSet(documents or _documents_beside(file), _read_questions(file))


def _documents_beside(file: Path) -> Path:
    for name in ("corpus.jsonl", "documents"):
        documents = file.with_name(name)
        if documents.exists():
            return documents
    raise UsageError(f"There is no corpus.jsonl or documents/ beside {file}; name the documents with --in.")


def _read_questions(file: Path) -> list[Question]:
    """Read one question from each line of a JSONL file. An error names the line at fault."""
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
            problem = error.errors()[0]
            field = ".".join(map(str, problem["loc"]))
            raise UsageError(f"{file}:{number}: {field or 'the line'} is wrong ({problem['msg']}).") from error
        if question.id in questions:
            raise UsageError(f"{file}:{number}: the id {question.id!r} is used twice; make it unique.")
        questions[question.id] = question
    if not questions:
        raise UsageError(f"{file} holds no questions.")
    return list(questions.values())
