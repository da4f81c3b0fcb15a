"""An outcome as the body of a saved answer, and back. The keys are part of the store's format."""

from typing import Any

from traversal.agent.state import Outcome
from traversal.store.derived import Derived


def body_of(outcome: Outcome) -> dict[str, Any]:
    """What a saved answer keeps of an outcome."""
    body = outcome.model_dump(include={"answer", "inferred", "evidence", "signals"})
    return body | {"chance": outcome.probability}


def outcome_of(saved: Derived) -> Outcome:
    """The outcome that a saved answer was made from."""
    return Outcome.model_validate(saved.body | {"status": "answered", "probability": saved.body["chance"]})
