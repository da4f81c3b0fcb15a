"""The `note` tool."""

from dataclasses import replace

from pydantic import Field

from traversal.agent import workspace
from traversal.agent.state import LARGE_CHARACTERS, ActionResult
from traversal.agent.turn import Id, Tool, Turn
from traversal.answers import citing
from traversal.errors import Denied
from traversal.text import words


class Note(Tool):
    """Keeps a quote from a loaded passage, if it is really there, or free text, or both."""

    kind = "note"
    description = "Keep a quote or thought. Large results that you have seen then leave."
    is_allowed_last = True

    id: Id | None = None
    quote: str = ""
    why: str = Field(default="", max_length=4000, alias="text")
    """With an `id` and no quote, it is tied to that passage's likest sentences."""

    def run(self, turn: Turn) -> ActionResult:
        """Keeps the note. A model then no longer needs the large results that it has seen."""
        result, agent = self._keep(turn), turn.agent
        if turn.run.costs:
            read = [id for id in turn.seen if id in agent.read and id in agent.workspace]
            if workspace.size_of(turn, read) * words.CHARACTERS_A_WORD > LARGE_CHARACTERS:
                workspace.unload(turn, read)
                result.text += f"; {words.counted(len(read), 'passage')} that you read left, and can still be cited"
            agent.new_conversation |= agent.has_seen_large
        return result

    def _keep(self, turn: Turn) -> ActionResult:
        """A quote with the navigator's words on it, or those words alone."""
        corpus, agent = turn.run.corpus, turn.agent
        if self.quote:
            kept = [citing.checked_quote(corpus, agent, self.quote, self.id)]
        elif self.id is not None:
            kept = citing.tied(corpus, agent, self.why, self.id)
        elif self.why:
            text = f"noted: {words.squeeze(self.why)}"
            turn.made_progress |= text not in agent.log
            return ActionResult(text=text)
        else:
            raise Denied("a note needs a quote or some text")
        for evidence in kept:
            if not turn.keep(replace(evidence, why=self.why)) and self.why:
                return ActionResult(text=f"noted of p{evidence.passage}: {words.squeeze(self.why)}")
        return ActionResult(text=f"noted a quote from p{kept[0].passage}")
