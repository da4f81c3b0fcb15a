"""The `query` tool."""

from typing import ClassVar

from pydantic import Field

from traversal.agent.run import Run
from traversal.agent.state import ActionResult
from traversal.agent.turn import Id, Tool, Turn
from traversal.answers import TRAIL_LINES, Quote, Trail, readings
from traversal.answers.notebook import QueryState
from traversal.answers.sweeps import SweepState
from traversal.background import call_application
from traversal.documents import Passage
from traversal.errors import Denied, brief, denying
from traversal.models.retry import redact
from traversal.retrieval import pages
from traversal.retrieval.tables import MadeTable, Tables
from traversal.store.sandbox import LONGEST_STATEMENT
from traversal.text import secrets, words
from traversal.text.words import counted
from traversal.trace import events

_MOST_ROWS = 200
_MOST_TOOL_LINES = 30


class Query(Tool):
    """Runs a SELECT on the tables of all that the agent can see, or passes text to an application's tool."""

    kind = "query"
    SQL: ClassVar = (
        "Count, group or sum (never by eye): one SQLite SELECT (10 s) on "
        "documents(document,title,date,tokens,metadata), lines(document,date,heading,line,text,passage). "
        "Has REGEXP (cased), regexp_extract(text,pattern)."
    )
    description = f"{SQL} id: of a loaded tool, to send it text."

    query: str = Field(min_length=1, max_length=LONGEST_STATEMENT)
    id: Id | None = None
    """The loaded memory of a tool, or of a SQLite table whose file is meant."""
    links: bool = False

    async def arun(self, turn: Turn) -> ActionResult:
        """Reads rows, which the agent can then cite."""
        run, agent = turn.run, turn.agent
        unlocked = {passage.id: passage for passage in await run.workers.run(run.queryable, agent)}
        if self.id is not None and self.id not in unlocked:
            raise Denied(f"p{self.id} is no table or tool that you loaded; a SELECT needs no id")
        turn.charge_step()
        state, passage = QueryState(id=f"q{len(agent.queries) + 1}"), unlocked.get(self.id or -1)
        if passage and passage.kind == "tool":
            page = await self._call_tool(run, passage, state)
        else:
            page = await run.workers.run(self._select, turn, passage, state)
        turn.made_progress |= all(earlier.rows != state.rows for earlier in agent.queries)
        agent.queries.append(state)
        turn.emit(events.Queried(passage=self.id, query=self.query, rows=page.shown))
        return ActionResult(
            text=f"query: {page.totals[0]} [{state.id}]",
            logged=f"query {words.shorten(self.query, 600)}: {page.totals[0]} [{state.id}]",
            details=[*page.totals[1:], *page.body],
            rows=[row.row or "" for row in state.rows],
        )

    def _select(self, turn: Turn, table: Passage | None, state: QueryState) -> pages.Page:
        run, corpus = turn.run, turn.run.corpus_of(turn.agent)
        tables = Tables.of(corpus.store, corpus.scope)
        # An error names their columns.
        run.record.saw(source.first_passage for source in tables.sources.values())
        swept = {sweep.id: _table_of(run, sweep) for sweep in turn.agent.sweeps}
        with denying():
            found = tables.select(
                corpus.store,
                self.query,
                swept,
                _MOST_ROWS,
                TRAIL_LINES,
                run.ledger.seconds_left,
                table.path if table else None,
            )
        run.record.saw(found.passages)
        page = pages.of_rows(found.columns, found.rows, found.has_more, self.links)
        if found.anchor is None:
            return page._replace(totals=[*page.totals, "It read no table, so it cannot be cited."])
        trail, shown = Trail(self.query, found.behind, tuple(found.origins)), found.rows[: page.shown]
        state.rows = [Quote.of_row(pages.labelled(found.columns, row), found.anchor, trail) for row in shown]
        if not found.has_more and len(shown) == len(found.rows) != 1:
            state.total = Quote.of_row(page.totals[0], found.anchor, trail)
        cells = {cell for row in shown for cell in row}
        state.passages = sorted(id for id in found.passages if f"p{id}" in cells)
        return page._replace(totals=[*page.totals, *found.warnings])

    async def _call_tool(self, run: Run, tool: Passage, state: QueryState) -> pages.Page:
        keeps = await run.workers.run(run.corpus.store.sources.keeps_secrets, tool.family)
        try:
            output = await call_application(lambda: run.tools[tool.module_id, tool.document](self.query), run.app_loop)
        except Exception as error:
            raise Denied(f"the tool failed ({redact(brief(error))})") from error
        text = words.normalize_text(str(output))
        lines = [
            words.shorten(line, 1000) for line in (text if keeps else secrets.mask(text)).split("\n") if line.strip()
        ]
        shown = lines[:_MOST_TOOL_LINES]
        state.rows = [Quote.of_row(line, tool.id) for line in dict.fromkeys(shown)]
        more = ", and more that are not shown" if len(shown) < len(lines) else ""
        return pages.Page([counted(len(shown), "row") + more], shown, len(shown))


def _table_of(run: Run, sweep: SweepState) -> MadeTable:
    passages = run.corpus.passages({quote.passage for quote in sweep.evidence})
    return readings.table_of(sweep.items, sweep.form, {passage.id: passage for passage in passages})
