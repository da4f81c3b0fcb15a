"""The `rank` tool."""

from pydantic import Field

from traversal.agent.state import ActionResult
from traversal.agent.turn import Ids, Tool, Turn
from traversal.agent.workspace import load_each, loaded_result, passage_ids, was_offered
from traversal.errors import Denied
from traversal.trace import events


class Rank(Tool):
    """Gives passages a place in the queue, or drops them from it. Then it reads down the queue."""

    kind = "rank"
    description = "Put ids in the queue from place at, drop dead ends, then load so many."
    is_allowed_last = True

    ids: Ids = []
    at: int = 1
    """The insert point of the first id; the others follow it."""
    drop: Ids = []
    load: int = Field(default=0, ge=0, le=20)
    """How many passages to read from the head."""

    def run(self, turn: Turn) -> ActionResult:
        """Moves passages to an insert point, drops others, and then reads down the queue."""
        agent, queue = turn.agent, turn.agent.queue
        unknown = [id for id in self.ids + self.drop if not was_offered(turn, id)]
        shown = [id for id in self.ids if id in agent.workspace]
        placed = [id for id in dict.fromkeys(self.ids) if id not in unknown + shown]
        dropped = [id for id in self.drop if id not in unknown]
        remarks = [
            f"{passage_ids(ids)}: {cause}"
            for ids, cause in ((unknown, "not in the queue"), (shown, "already loaded"))
            if ids
        ]
        if unknown and not (placed or dropped):
            raise Denied("; ".join(remarks))
        for id in placed:
            agent.candidates.add(id)
        promoted = queue.insert(placed, self.at)
        queue.drop(dropped)
        turn.run.record.saw([*placed, *queue.front])
        if placed or dropped:
            turn.emit(events.Ranked(queue=queue.front, promoted=promoted, dropped=dropped, placed=placed))
        if dropped:
            remarks.append(f"dropped {passage_ids(dropped)}")
        if not self.load:
            return ActionResult(text="; ".join([f"the queue now starts {passage_ids(queue.ids[:3])}", *remarks]))
        if turn.last_because:
            raise Denied(f"no {turn.last_because} left")
        loaded: list[int] = []
        # What could not be placed is not made up for with passages that the navigator did not choose.
        count = self.load - len(self.ids) + len(placed) if self.load <= len(self.ids) else self.load
        while len(loaded) < max(count, bool(placed)) and queue.ids:
            one, problems = load_each(turn, queue.ids[:1])
            loaded += one
            if problems:
                remarks.append(f"{problems[0]}; it and those behind it stay in the queue")
                break
        return loaded_result(loaded, remarks if queue.ids else [*remarks, "the queue is empty"])
