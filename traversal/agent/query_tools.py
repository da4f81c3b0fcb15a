"""The `query` action, which an agent gains by loading the memory of a table or of an application's tool."""

from pathlib import Path

from traversal import actions
from traversal.actions import Denied
from traversal.agent.run import Run
from traversal.agent.state import ActionResult, Agent
from traversal.agent.turn import Turn
from traversal.background import call_application
from traversal.documents import Passage
from traversal.errors import brief
from traversal.models.failures import redact
from traversal.store import tables
from traversal.text import secrets, words
from traversal.trace import events


def queryable(run: Run, agent: Agent) -> list[Passage]:
    """The memories of tables and tools that the agent has loaded."""

    def can_query(passage: Passage) -> bool:
        return passage.kind == "table" or (
            passage.kind == "tool" and (passage.module_id, passage.document) in run.tools
        )

    return list(filter(can_query, run.corpus.passages(agent.candidates.loaded)))


async def query(turn: Turn, action: actions.Query) -> ActionResult:
    """Reads rows, which the agent can then quote."""
    run, agent = turn.run, turn.agent
    unlocked = {passage.id: passage for passage in await run.workers.run(queryable, run, agent)}
    if action.id not in unlocked:
        raise Denied(f"p{action.id} is no table or tool that you loaded")
    turn.charge_step()
    earlier = agent.queried.setdefault(action.id, [])
    rows, has_more = await _rows(run, unlocked[action.id], action.query)
    new = [row for row in dict.fromkeys(rows) if row not in earlier]
    turn.made_progress |= bool(new)
    earlier += new
    turn.emit(events.Queried(passage=action.id, query=action.query, rows=len(rows)))
    count = f"{len(rows)} rows{', and more that are not shown' if has_more else ''}"
    return ActionResult(text=f'queried p{action.id} with "{words.shorten(action.query, 200)}": {count}', rows=rows)


async def _rows(run: Run, passage: Passage, text: str) -> tuple[list[str], bool]:
    """What came back, a line each, and whether there was more."""
    keeps = await run.workers.run(run.corpus.store.sources.keeps_secrets, passage.family)
    if passage.kind == "table":
        try:
            return await run.workers.run(tables.query, Path(passage.path or ""), text, run.ledger.seconds_left, keeps)
        except tables.BadQuery as cause:
            raise Denied(cause) from None
    try:
        output = await call_application(lambda: run.tools[passage.module_id, passage.document](text), run.app_loop)
    except Exception as error:
        raise Denied(f"the tool failed ({redact(brief(error))})") from error
    text = words.normalize_text(str(output))
    lines = [words.shorten(line, 1000) for line in (text if keeps else secrets.mask(text)).split("\n") if line.strip()]
    return lines[: tables.MAX_ROWS], len(lines) > tables.MAX_ROWS
