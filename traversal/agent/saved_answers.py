"""An outcome as the body of a saved answer, and back. The keys are part of the store's format."""

from typing import Any

from traversal.agent.state import Outcome
from traversal.store.derived import Derived

SOURCES_DIFFER = "Sources differ: "
"""Opens the one remark that a saved answer keeps, since it is as true the next time."""


def body_of(outcome: Outcome) -> dict[str, Any]:
    """What a saved answer keeps of an outcome."""
    body = outcome.model_dump(include={"answer", "inferred", "evidence", "signals"})
    differing = outcome.reason.partition(SOURCES_DIFFER)[2]
    return body | {"chance": outcome.probability} | ({"reason": SOURCES_DIFFER + differing} if differing else {})


def outcome_of(saved: Derived) -> Outcome:
    """The outcome that a saved answer was made from."""
    return Outcome.model_validate(saved.body | {"status": "answered", "probability": saved.body["chance"]})
