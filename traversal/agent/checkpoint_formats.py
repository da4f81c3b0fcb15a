"""Reads an agent from a checkpoint, also one that an earlier format wrote."""

import json
from typing import Any

from traversal.agent.state import Agent

_FORMAT_1_NAMES = {
    "above": "ancestors",
    "leads": "candidates",
    "all": "by_id",
    "fit": "rerank_score",
    "fits": "hop_scores",
    "chance": "probability",
    "hint": "prior",
    "told": "new_words",
    "near": "similarity",
    "close": "reusable",
    "fresh": "new_conversation",
    "idle": "idle_turns",
}


def parse_agent(saved: str) -> Agent:
    """The agent that this JSON holds."""
    fields = json.loads(saved)
    if "leads" in fields:
        fields = _renamed(fields)
        for candidate in fields["candidates"]["by_id"].values():
            candidate["route"] = _route(candidate["via"], candidate["source"])
            candidate["prior_route"] = _route(candidate["hinted_by"], candidate["hinted_from"])
        for id in fields["queue"]["ids"]:
            fields["candidates"]["by_id"].setdefault(str(id), {})
    return Agent.model_validate(fields)


def _renamed(value: Any) -> Any:
    if isinstance(value, list):
        return [_renamed(item) for item in value]
    if not isinstance(value, dict):
        return value
    # The names of signals are data, and not fields.
    return {_FORMAT_1_NAMES.get(key, key): item if key == "signals" else _renamed(item) for key, item in value.items()}


def _route(via: str, source: int | None) -> tuple[str, str, int | None]:
    way, _, name = via.partition(": ")
    return way, name, source
