"""An application's function or LangChain tool, as something that an agent's `query` can call."""

import functools
import json
from typing import Any

from traversal.agent.run import OwnTool
from traversal.errors import UsageError


def is_langchain_tool(value: object) -> bool:
    """Whether it is a LangChain `BaseTool`. Telling by its attributes spares an import."""
    return all(hasattr(value, name) for name in ("invoke", "args", "name", "description"))


def argument_hint(tool: object) -> str:
    """For the description of a tool with several arguments: how a model must write them."""
    names = list(getattr(tool, "args", ())) if is_langchain_tool(tool) else []
    return f" Pass it a JSON object with {', '.join(names)}." if len(names) > 1 else ""


def as_tool(given: Any) -> OwnTool:
    """A function of one string as it is, and a LangChain tool as such a function."""
    if is_langchain_tool(given):
        return functools.partial(_call_langchain, given)
    if not callable(given):
        raise UsageError(
            "A tool needs a name, a description and a function of one string, or else must be a LangChain tool."
        )
    tool: OwnTool = given
    return tool


def _call_langchain(tool: Any, text: str) -> object:
    import langsmith

    arguments = _arguments(list(tool.args), text)

    # A tracing switch in the environment would otherwise send the query to LangSmith.
    async def call_async() -> object:
        with langsmith.tracing_context(enabled=False):
            return await tool.ainvoke(arguments)

    if getattr(tool, "coroutine", None) and not getattr(tool, "func", None):
        return call_async()
    with langsmith.tracing_context(enabled=False):
        return tool.invoke(arguments)


def _arguments(names: list[str], text: str) -> dict[str, Any]:
    """A JSON object of the tool's own arguments as it is, and any other text as the first argument."""
    try:
        parsed = json.loads(text)
    except ValueError:
        parsed = None
    if isinstance(parsed, dict) and parsed and parsed.keys() <= set(names):
        return parsed
    return dict.fromkeys(names[:1], text)
