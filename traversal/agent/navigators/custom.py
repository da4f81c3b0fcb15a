"""The adapter for an application's own navigator."""

from typing import Any

from traversal.actions import Action, AnyAction, Conclude, Guide, Invalid, LastTurn
from traversal.agent.view import AgentView
from traversal.background import call_application
from traversal.errors import TraversalError, UsageError, brief


class CustomNavigator:
    """Keeps a navigator's blocking code off the event loop, and checks what it returns."""

    def __init__(self, navigator: Any) -> None:
        self._name = type(navigator).__name__
        if isinstance(navigator, type) or not callable(getattr(navigator, "decide", None)):
            raise UsageError(
                f"The navigator {navigator!r} is no object with a `decide(state)` method; see docs/extending.md."
            )
        self._decide = navigator.decide

    async def decide(self, state: AgentView) -> list[Action]:
        """The navigator's actions. If it has none, the turn counts as one that got no further."""
        try:
            decided = await call_application(lambda: self._decide(state), state.run.app_loop)
        except Exception as error:
            cause = f"{type(error).__name__}: {brief(error)}"
            raise TraversalError(f"The navigator {self._name} failed ({cause}).") from error
        actions = list(decided) if isinstance(decided, list | tuple) else [decided]
        for action in actions:
            if not isinstance(action, AnyAction) or isinstance(action, LastTurn | Conclude | Guide):
                raise UsageError(
                    f"The navigator {self._name} returned a {type(action).__name__}; "
                    "return a list of the actions in traversal.actions."
                )
        return actions or [Invalid(name="turn", cause="it holds no action")]
