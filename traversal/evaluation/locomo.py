"""LoCoMo's own format as a question set."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from traversal.errors import UsageError, brief
from traversal.evaluation.sets import Evidence, Question, QuestionSet
from traversal.ingest.formats.chats import session_turns

_TYPES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop", 5: "unanswerable"}


def _questions(name: str, sample: dict[str, Any]) -> Iterator[Question]:
    turns = {turn["dia_id"]: text for _, turn, text in session_turns(sample["conversation"])}
    for number, asked in enumerate(sample["qa"], 1):
        answerable = asked["category"] != 5
        # Some ids are joined in one string, or have a stray colon or zero. Those that name no turn are left out.
        ids = (f"D{int(a)}:{int(b)}" for a, b in re.findall(r"D:?(\d+):(\d+)", " ".join(asked["evidence"])))
        texts = [turns[id] for id in dict.fromkeys(ids) if turns.get(id) and answerable]
        yield Question(
            id=f"{name}-{number}",
            question=asked["question"],
            answers=[str(asked["answer"])] if answerable else [],
            evidence=[Evidence(path="*", quote=text[:200]) for text in texts],
            type=_TYPES[asked["category"]],
            module=name,
            turns=True,
        )


def read_locomo(file: Path) -> QuestionSet:
    try:
        loaded = json.loads(file.read_bytes())
        listed = loaded if isinstance(loaded, list) else [loaded]
        samples = {str(sample.get("sample_id", number)): sample for number, sample in enumerate(listed, 1)}
        questions = [question for name, sample in samples.items() for question in _questions(name, sample)]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UsageError(f"{file} is not in LoCoMo's format ({type(error).__name__}: {brief(error)}).") from error
    if not questions:
        raise UsageError(f"{file} holds no questions.")
    return QuestionSet(file, questions, {name: json.dumps(sample["conversation"]) for name, sample in samples.items()})
