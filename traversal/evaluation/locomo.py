"""Reads LoCoMo, a benchmark of questions about long conversations, as a question set."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from traversal.errors import UsageError, brief
from traversal.evaluation.questions import ANY_DOCUMENT, Evidence, Question, QuestionSet
from traversal.ingest.formats.chats import session_turns

_UNANSWERABLE = 5
_CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop", _UNANSWERABLE: "unanswerable"}
_TURN_ID = re.compile(r"D:?(\d+):(\d+)")
_QUOTE_CHARACTERS = 200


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
