"""An application's function or LangChain tool, as something that an agent's `query` can call."""

import inspect
import json
from collections.abc import Awaitable, Callable
from typing import Any

from traversal.background import in_thread
from traversal.errors import UsageError


def is_langchain_tool(value: object) -> bool:
    """Whether it is a LangChain `BaseTool`. Telling by its attributes spares an import."""
    return all(hasattr(value, name) for name in ("invoke", "args", "name", "description"))


def argument_hint(tool: object) -> str:
    """For the description of a tool with several arguments: how a model must write them."""
    names = list(getattr(tool, "args", ())) if is_langchain_tool(tool) else []
    return f" Pass it a JSON object with {', '.join(names)}." if len(names) > 1 else ""


def as_callable(tool: Any) -> Callable[[str], Awaitable[object]]:
    """A function from a query's text to the tool's output, which never blocks the event loop."""
    if is_langchain_tool(tool):
        return lambda text: _call_langchain(tool, text)
    if not callable(tool):
        raise UsageError(f"The tool is a {type(tool).__name__}; give a function of one string, or a LangChain tool.")

    async def call(text: str) -> object:
        result = await in_thread(lambda: tool(text))
        return await result if inspect.isawaitable(result) else result

    return call


async def _call_langchain(tool: Any, text: str) -> object:
    import langsmith

    arguments = _arguments(list(tool.args), text)

    def invoke() -> object:
        # A tracing switch in the environment would otherwise send the query to LangSmith.
        with langsmith.tracing_context(enabled=False):
            return tool.invoke(arguments)

    is_async_only = getattr(tool, "coroutine", None) and not getattr(tool, "func", None)
    return await (tool.ainvoke(arguments) if is_async_only else in_thread(invoke))


def _arguments(names: list[str], text: str) -> dict[str, Any]:
    """A JSON object of the tool's own arguments as it is, and any other text as the first argument."""
    try:
        parsed = json.loads(text)
    except ValueError:
        parsed = None
    if isinstance(parsed, dict) and parsed and parsed.keys() <= set(names):
        return parsed
    return dict.fromkeys(names[:1], text)
