"""The `query` action, which an agent gains by loading the memory of a table or of a user's tool."""

import asyncio
from pathlib import Path

from traversal.agent.run import Run
from traversal.agent.state import Agent
from traversal.documents import Passage
from traversal.errors import brief
from traversal.models.provider import redact
from traversal.store import tables
from traversal.text import words
from traversal.text.words import normalize_text


def queryable(run: Run, agent: Agent) -> list[Passage]:
    loaded = run.corpus.passages(agent.leads.loaded)
    return [p for p in loaded if p.kind == "table" or (p.kind == "tool" and (p.module_id, p.document) in run.tools)]


async def rows(run: Run, passage: Passage, query: str) -> tuple[list[str], bool]:
    """What came back, a line each, and whether there was more. Raises `BadQuery`."""
    if passage.kind == "table":
        return await asyncio.to_thread(tables.query, Path(passage.path or ""), query, run.ledger.seconds_left)
    try:
        output = await run.tools[passage.module_id, passage.document](query)
    except Exception as error:
        raise tables.BadQuery(f"the tool failed ({redact(brief(error))})") from error
    lines = [words.shorten(line, 1000) for line in normalize_text(str(output)).split("\n") if line.strip()]
    return lines[: tables.MAX_ROWS], len(lines) > tables.MAX_ROWS
