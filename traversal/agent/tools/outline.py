"""The `outline` tool."""

from pydantic import Field

from traversal.agent.run import places_of
from traversal.agent.state import ActionResult
from traversal.agent.turn import Tool, Turn
from traversal.errors import denying
from traversal.retrieval import pages
from traversal.retrieval.places import outline_of, passages_named
from traversal.trace import events


class Outline(Tool):
    """Lists the folders and documents of a place, or the headings of a document."""

    kind = "outline"
    description = "Layout of a place."

    place: str = Field(default="", max_length=1000)

    def run(self, turn: Turn) -> ActionResult:
        """Shows what a place holds."""
        with denying():
            found = outline_of(places_of(turn.run, turn.agent), self.place, pages.MOST_ENTRIES)
        turn.charge_step()
        page = pages.of_outline(found)
        text = f"outlined {self.place or 'everything'}: {page.totals[0]}"
        turn.made_progress |= text not in turn.agent.log
        turn.run.record.saw(passages_named(found))
        turn.emit(events.Outlined(place=self.place, entries=len(found.entries)))
        return ActionResult(text=text, details=[*page.totals[1:], *page.body, *found.warnings])
