"""The `unload` tool."""

from pydantic import Field

from traversal.agent import workspace
from traversal.agent.state import ActionResult
from traversal.agent.turn import Ids, Tool, Turn
from traversal.errors import Denied


class Unload(Tool):
    """Takes passages out of the workspace. Notes from them stay."""

    kind = "unload"
    description = "Drop useless passages, beside other calls, to pay less."
    is_allowed_last = True

    ids: Ids = Field(min_length=1)

    def run(self, turn: Turn) -> ActionResult:
        """Says what went. What came in during this turn stays, since the navigator has not seen it."""
        unseen = [id for id in self.ids if id in turn.agent.workspace and id not in turn.seen]
        seen = [id for id in self.ids if id not in unseen]
        stays = f"{workspace.passage_ids(unseen)} came in only now, and will be shown first"
        if not seen:
            raise Denied(stays)
        result = workspace.unload(turn, seen)
        result.text += f"; {stays}" if unseen else ""
        return result
