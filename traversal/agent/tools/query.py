"""The `query` tool."""

from pathlib import Path

from pydantic import Field

from traversal.agent.run import Run
from traversal.agent.state import ActionResult, Agent
from traversal.agent.turn import Id, Tool, Turn
from traversal.background import call_application
from traversal.documents import Passage
from traversal.errors import Denied, brief
from traversal.models.retry import redact
from traversal.store import user_tables
from traversal.text import secrets, words
from traversal.trace import events


class Query(Tool):
    """Runs a SELECT on a table, or passes text to an application's tool."""

    kind = "query"
    description = "Query a loaded table with one SQLite SELECT, or pass text to a loaded tool. `id`: its passage."

    id: Id
    """The loaded memory of the table or tool."""
    query: str = Field(min_length=1, max_length=20_000)

    @classmethod
    def is_offered(cls, run: Run, agent: Agent) -> bool:
        """Only once a table or a tool has been loaded."""
        return bool(run.queryable(agent))

    async def arun(self, turn: Turn) -> ActionResult:
        """Reads rows, which the agent can then quote."""
        run, agent = turn.run, turn.agent
        unlocked = {passage.id: passage for passage in await run.workers.run(run.queryable, agent)}
        if self.id not in unlocked:
            raise Denied(f"p{self.id} is no table or tool that you loaded")
        turn.charge_step()
        earlier = agent.queried.setdefault(self.id, [])
        rows, has_more = await _rows(run, unlocked[self.id], self.query)
        new = [row for row in dict.fromkeys(rows) if row not in earlier]
        turn.made_progress |= bool(new)
        earlier += new
        turn.emit(events.Queried(passage=self.id, query=self.query, rows=len(rows)))
        count = f"{len(rows)} rows{', and more that are not shown' if has_more else ''}"
        return ActionResult(text=f'queried p{self.id} with "{words.shorten(self.query, 200)}": {count}', rows=rows)


async def _rows(run: Run, passage: Passage, text: str) -> tuple[list[str], bool]:
    """What came back, a line each, and whether there was more."""
    keeps = await run.workers.run(run.corpus.store.sources.keeps_secrets, passage.family)
    if passage.kind == "table":
        try:
            return await run.workers.run(
                user_tables.query, Path(passage.path or ""), text, run.ledger.seconds_left, keeps
            )
        except user_tables.BadQuery as cause:
            raise Denied(cause) from None
    try:
        output = await call_application(lambda: run.tools[passage.module_id, passage.document](text), run.app_loop)
    except Exception as error:
        raise Denied(f"the tool failed ({redact(brief(error))})") from error
    text = words.normalize_text(str(output))
    lines = [words.shorten(line, 1000) for line in (text if keeps else secrets.mask(text)).split("\n") if line.strip()]
    return lines[: user_tables.MAX_ROWS], len(lines) > user_tables.MAX_ROWS
