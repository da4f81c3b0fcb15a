"""The root of a run whose whole task is one sweep. No model takes its part: it only lists what the slices found."""

from traversal.agent.moves import Tabulate
from traversal.agent.run import Run
from traversal.agent.state import Agent
from traversal.agent.turn import Action, BuiltInNavigator


class Tabulator:
    """Leaves the slices to another navigator."""

    def __init__(self, of_slices: BuiltInNavigator) -> None:
        self._of_slices = of_slices

    async def decide(self, run: Run, agent: Agent) -> list[Action]:
        """The root's sweep has been read before its first turn."""
        return await self._of_slices.decide(run, agent) if agent.sweep else [Tabulate()]
