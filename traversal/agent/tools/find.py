"""The `find` tool."""

from pydantic import Field

from traversal.agent.run import corpus_within, empty_among
from traversal.agent.state import ActionResult
from traversal.agent.turn import PlaceNames, Tool, Turn
from traversal.answers import TRAIL_LINES, Quote, Trail
from traversal.answers.notebook import FindState
from traversal.errors import Denied, denying
from traversal.retrieval import finding, pages
from traversal.text import words
from traversal.trace import events


class Find(Tool):
    """Counts the lines that hold exact words or match a regular expression, and shows a page of them."""

    kind = "find"
    description = (
        "Lines with these words or regex, in any case, with totals. whole: with their bullets. "
        "links: with addresses. A scope is places or globs."
    )

    pattern: str = Field(min_length=1, max_length=1000)
    regex: bool = False
    scope: PlaceNames = []
    whole: bool = False
    links: bool = False
    start: int = Field(default=1, ge=1)
    """The first line to show, of those that differ."""

    def run(self, turn: Turn) -> ActionResult:
        """The lines that it shows can then be cited, and so can its totals."""
        run, agent = turn.run, turn.agent
        corpus = corpus_within(run, agent, self.scope)
        with denying():
            pattern = finding.Pattern(self.pattern, self.regex)
            turn.charge_step()
            matched = pattern.find(corpus.store, corpus.scope, min(finding.MOST_SECONDS, run.ledger.seconds_left))
        distinct = matched.distinct(self.whole)
        if distinct and self.start > len(distinct):
            raise Denied(f"only {len(distinct)} lines differ; give a lower start")
        following = distinct[self.start - 1 :]
        found = matched.result(corpus.store, corpus.scope, following[: pages.MOST_LINES], 0)
        page = pages.of_matches(found, self.start, len(following) > pages.MOST_LINES, self.links)
        shown = [Quote(*match.near, passage=match.passage.id) for places in following[: page.shown] for match in places]
        state = FindState(
            id=f"f{len(agent.finds) + 1}",
            pattern=self.pattern,
            passages=matched.passages,
            documents=len(found.documents),
            shown=[*self._totals(matched, page), *shown],
            is_scoped=any(self.scope),
        )
        run.record.saw(state.passages)
        turn.made_progress |= all((one.pattern, one.shown) != (state.pattern, state.shown) for one in agent.finds)
        agent.finds.append(state)
        firsts = list(dict.fromkeys(places[0].passage.id for places in following[: page.shown]))
        turn.emit(events.Found(pattern=self.pattern, total=found.total, documents=state.documents, shown=firsts))
        empty = "".join(f"; {name} holds nothing" for name in empty_among(run, agent, self.scope))
        if not found.total:
            return ActionResult(text=f"{self._call}: no match{'' if self.regex else ' for these whole words'}{empty}")
        return ActionResult(
            text=f"{self._call}: {page.totals[0]} [{state.id}]{empty}", details=[*page.totals[1:], *page.body]
        )

    @property
    def _call(self) -> str:
        """With its scope, since a conversation that is rebuilt has only this."""
        within = f" in {words.shorten(', '.join(self.scope), 200)}" if any(self.scope) else ""
        return (
            f"find /{words.shorten(self.pattern, 200)}/{within}"
            if self.regex
            else f'find "{words.shorten(self.pattern, 200)}"{within}'
        )

    def _totals(self, matched: finding.Matched, page: pages.Page) -> list[Quote]:
        if not matched.lines:
            return []
        first = tuple((match.passage.id, match.near.start, match.near.end) for match in matched.lines[:TRAIL_LINES])
        trail = Trail(self._call, len(matched.lines), first)
        return [Quote.of_row(row, matched.lines[0].passage.id, trail) for row in page.totals]
