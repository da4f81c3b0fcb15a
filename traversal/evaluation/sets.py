"""Reads a question set from disk, in Traversal's JSONL format or in LoCoMo's."""

from pathlib import Path

from pydantic import ValidationError

from traversal.errors import UsageError
from traversal.evaluation.locomo import is_locomo, read_locomo
from traversal.evaluation.questions import Question, QuestionSet
from traversal.ingest.source import Source, Unreadable

__all__ = ["Question", "QuestionSet", "read_set"]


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
