"""Tables and tools without a chat model: rows are looked up by the values that the question holds."""

import re
from pathlib import Path

from traversal.actions import Action, Query
from traversal.agent import query_tools
from traversal.agent.run import Run
from traversal.agent.state import Agent
from traversal.store import tables
from traversal.text import words


def _values(question: str) -> list[str]:
    """Every run of up to five words. SQLite's `lower` knows only ASCII, so each is lowered in that way too."""
    parts = [part.strip('.,;:?!"“”()') for part in re.sub(r"['’]s\b", "", question).split()[:60]]
    forms = []
    for length in range(1, 6):
        for start in range(len(parts) - length + 1):
            text = " ".join(parts[start : start + length])
            forms += [text, text.title()] if words.terms(text) else []
    return sorted({form.encode().lower().decode() for form in forms})


def queries(run: Run, agent: Agent) -> list[Action]:
    """A query for each table or tool that is loaded, once."""
    unlocked = query_tools.queryable(run, agent)[:3]
    values = _values(agent.question) if unlocked else []
    if agent.queried or agent.short_of or agent.idle_turns or not values:
        return []
    actions: list[Action] = []
    for passage in unlocked:
        try:
            is_table = passage.kind == "table"
            query = tables.lookup(Path(passage.path or ""), passage.heading, values) if is_table else agent.question
        except tables.BadQuery:
            continue
        actions.append(Query(id=passage.id, query=query))
    return actions
