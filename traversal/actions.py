"""What a navigator of your own can ask the engine to do. docs/extending.md describes each action."""

from traversal.agent.tools import *  # noqa: F403
