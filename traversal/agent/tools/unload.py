"""The `unload` tool."""

from pydantic import Field

from traversal.agent import workspace
from traversal.agent.state import ActionResult
from traversal.agent.turn import Ids, Tool, Turn


class Unload(Tool):
    """Takes passages out of the workspace. Notes from them stay."""

    kind = "unload"
    description = "Free context."
    is_allowed_last = True

    ids: Ids = Field(min_length=1)

    def run(self, turn: Turn) -> ActionResult:
        """Says what went."""
        return workspace.unload(turn, self.ids)
