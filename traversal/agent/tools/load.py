"""The `load` tool."""

from traversal.agent.state import ActionResult
from traversal.agent.turn import Ids, Tool, Turn
from traversal.agent.workspace import load_each, loaded_result
from traversal.errors import Denied


class Load(Tool):
    """Brings passages into the workspace, and their neighbours into the queue."""

    kind = "load"
    description = "Read passages."

    ids: Ids = []
    """The head of the queue when empty."""

    def run(self, turn: Turn) -> ActionResult:
        """Loads the passages named, or else the head of the queue. The order of the rest stays as it is."""
        queue = turn.agent.queue
        ids = list(dict.fromkeys(self.ids)) or queue.ids[:1]
        if not ids:
            raise Denied("the queue is empty; search or answer")
        # The navigator has now seen its last search's hits, so those that it leaves go back among the rest.
        queue.hits = [id for id in queue.hits if id in ids]
        loaded, problems = load_each(turn, ids)
        if not loaded:
            raise Denied("; ".join(problems))
        return loaded_result(loaded, problems)
