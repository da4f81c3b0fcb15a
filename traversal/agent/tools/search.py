"""The `search` tool."""

from pydantic import Field

from traversal.agent import run
from traversal.agent.state import ActionResult
from traversal.agent.turn import PlaceNames, Tool, Turn
from traversal.agent.workspace import load_each, loaded_result, passage_ids, report_modules
from traversal.errors import Denied
from traversal.retrieval.search import absent_words, flat
from traversal.text import words
from traversal.trace import events

_SEARCH_HITS = 6
_SEARCH_PAIRS = 20


class Search(Tool):
    """Searches by vector and keyword. The hits join the queue, and the best `load` of them are loaded."""

    kind = "search"
    description = "By meaning. load: hits to show (2)."

    query: str = Field(min_length=1, max_length=1000)
    load: int = Field(default=2, ge=0, le=8)
    scope: PlaceNames = []

    def run(self, turn: Turn) -> ActionResult:
        """Puts the best hits that have not been read into the queue, and loads the first few."""
        agent, query = turn.agent, words.key(" ".join([self.query, *self.scope]))
        if query in agent.searches:
            raise Denied(f'you already searched for "{words.shorten(self.query, 80)}"; use other words')
        corpus = run.corpus_within(turn.run, agent, self.scope)
        turn.charge_step()
        agent.searches.append(query)
        turn.made_progress = True
        read = agent.has_read
        hits = [id for id, _ in flat(corpus, self.query, _SEARCH_HITS + min(len(read), _SEARCH_PAIRS), _SEARCH_PAIRS)]
        found = [id for id in hits if id not in read][:_SEARCH_HITS]
        read_before = [id for id in hits[:2] if id not in found]
        turn.run.record.saw(found)
        for id in found:
            agent.candidates.add(id)
        agent.queue.show_hits(found)
        report_modules(turn, "search")
        turn.emit(events.Searched(query=self.query, found=found, queue=agent.queue.front))
        result = loaded_result(*load_each(turn, found[: self.load]))
        again = f"its best hits include {passage_ids(read_before)}, read before; " if read_before else ""
        result.text = f'searched for "{words.shorten(self.query, 200)}": {again}{result.text}'
        if absent := absent_words(corpus, self.query):
            result.text += f"; no passage has {', '.join(absent)}"
        return result
