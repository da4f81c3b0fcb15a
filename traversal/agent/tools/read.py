"""The `read` tool."""

from pydantic import Field

from traversal.agent import workspace
from traversal.agent.run import resolve
from traversal.agent.state import ActionResult, Agent
from traversal.agent.turn import Tool, Turn
from traversal.errors import Denied
from traversal.models.limits import typical
from traversal.text import words
from traversal.text.words import counted
from traversal.trace import events

_SHARE_OF_TOKENS = 4
"""A read may take a quarter of the tokens that are left, since each later turn pays for it again."""


class Read(Tool):
    """Brings a section, a document or a range into the workspace, as far as it fits, for one step."""

    kind = "read"
    description = "A place: document, doc > heading, doc:10-40, p12 (its section), p12-p20."

    place: str = Field(min_length=1, max_length=1000)
    links: bool = False

    def run(self, turn: Turn) -> ActionResult:
        """Brings a place into the workspace in reading order, as far as there is room, and says what is left."""
        run, agent = turn.run, turn.agent
        sizes = resolve(run, agent, [self.place])
        wanted = [size for size in sizes if size.id not in agent.workspace or self._adds_links(agent, size.id)]
        if not wanted:
            raise Denied("all of it is loaded already")
        room = turn.role.workspace_words - workspace.size_of(turn, agent.workspace)
        tokens = run.ledger.left(agent.id).tokens // _SHARE_OF_TOKENS if run.costs else None
        taken: list[int] = []
        for size in wanted:
            room -= workspace.size_of(turn, [size.id])
            tokens = None if tokens is None else tokens - typical(size.characters)
            if room < 0 or (taken and tokens is not None and tokens < 0):
                break
            taken.append(size.id)
        if not taken:
            raise Denied(workspace.FULL)
        turn.charge_step()
        turn.made_progress |= self.links or not set(taken) <= set(agent.has_read)
        agent.workspace += [id for id in taken if id not in agent.workspace]
        agent.with_links += taken if self.links else []
        agent.read += [id for id in taken if id not in agent.read]
        agent.queue.drop(taken)
        run.record.saw(taken)
        rest = wanted[len(taken) :]
        turn.emit(events.Read(label=self.place, passages=taken, unread=len(rest)))
        text = f"read {words.shorten(self.place, 200)}: {counted(len(taken), 'passage')}"
        if len(wanted) < len(sizes):
            text += f", besides {len(sizes) - len(wanted)} shown before"
        if rest:
            left = f"{len(rest)} more, of {typical(sum(size.characters for size in rest)):,} tokens"
            on = f"p{rest[0].id}-p{rest[-1].id}" if rest[0].document == rest[-1].document else "a smaller part"
            text += f"; {left}, did not fit: sweep it, or note what you need and read {on}"
        return ActionResult(text=text, loaded=taken)

    def _adds_links(self, agent: Agent, id: int) -> bool:
        return self.links and id not in agent.with_links
