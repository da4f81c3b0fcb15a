"""The tools, one to a file, each with its arguments, its words for a model and its code.

To add one, write its file, list it here, and name it in the roles in `agents/` that should have it.
"""

from traversal.agent.tools.answer import Answer
from traversal.agent.tools.delegate import Delegate
from traversal.agent.tools.find import Find
from traversal.agent.tools.load import Load
from traversal.agent.tools.note import Note
from traversal.agent.tools.outline import Outline
from traversal.agent.tools.query import Query
from traversal.agent.tools.rank import Rank
from traversal.agent.tools.read import Read
from traversal.agent.tools.search import Search
from traversal.agent.tools.sweep import Sweep
from traversal.agent.tools.unload import Unload
from traversal.agent.turn import Tool

__all__ = [
    "Answer",
    "Delegate",
    "Find",
    "Load",
    "Note",
    "Outline",
    "Query",
    "Rank",
    "Read",
    "Search",
    "Sweep",
    "Unload",
]

TOOLS = {tool.kind: tool for tool in Tool.__subclasses__()}
