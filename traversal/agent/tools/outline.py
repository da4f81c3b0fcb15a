"""The `outline` tool."""

from pydantic import Field

from traversal.agent.run import places_of
from traversal.agent.state import ActionResult
from traversal.agent.turn import Tool, Turn
from traversal.errors import denying
from traversal.results import OutlineEntry
from traversal.retrieval.places import outline_of
from traversal.text import words
from traversal.text.words import counted
from traversal.trace import events

_OUTLINE_ENTRIES = 80


class Outline(Tool):
    """Lists the folders and documents of a place, or the headings of a document."""

    kind = "outline"
    description = "List the folders and documents of a place (default: all), or a document's headings, with sizes."

    place: str = Field(default="", max_length=1000)

    def run(self, turn: Turn) -> ActionResult:
        """Shows what a place holds."""
        with denying():
            found = outline_of(places_of(turn.run, turn.agent), self.place, _OUTLINE_ENTRIES)
        turn.charge_step()
        text = f"outlined {self.place or 'everything'}: {counted(found.documents, 'document')}, {found.tokens:,} tokens"
        turn.made_progress |= text not in turn.agent.log
        turn.run.record.saw(int(entry.first_passage.removeprefix("p")) for entry in found.entries)
        turn.emit(events.Outlined(place=self.place, entries=len(found.entries)))
        return ActionResult(text=text, details=[*map(_entry_line, found.entries), *found.warnings])


def _entry_line(entry: OutlineEntry) -> str:
    has_other_title = words.key(entry.title) not in words.key(entry.name)
    dates = " to ".join(dict.fromkeys(str(day) for day in (entry.date, entry.last_date) if day))
    facts = [
        f'"{words.shorten(entry.title, 60)}"' if has_other_title else "",
        counted(entry.documents, "document") if entry.kind == "folder" else "",
        f"{entry.tokens} tokens",
        dates if entry.is_dated_itself else "",
        f"from {entry.first_passage}" if entry.kind == "section" else "",
        f"{entry.left_out} entries not shown" if entry.left_out else "",
    ]
    return f"{' ' * entry.depth}{words.shorten(entry.name, 100)} ({', '.join(filter(None, facts))})"
