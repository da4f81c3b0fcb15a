"""An MCP server on one `Memory`. No tool adds a path, erases or takes a model, and a limit can only be lowered.

`tools.py` has the tools, `caller.py` what they share, and `replies.py` their text.
"""

import json
from importlib.metadata import version
from typing import Any

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, TextContent, Tool, ToolAnnotations
from pydantic import ValidationError

from traversal.errors import TraversalError
from traversal.integrations.mcp import replies
from traversal.integrations.mcp.caller import Caller
from traversal.integrations.mcp.tools import TOOLS, Call
from traversal.memory import Memory
from traversal.navigators.tools.calls import parameters_of
from traversal.runner.options import ModelOptions
from traversal.text import words


def server(memory: Memory, options: ModelOptions, read_only: bool, as_json: bool = False) -> MCPServer:
    """The server, not yet running. `options` set its model, and the highest limits of each call."""
    # The client is most likely a hosted model. Naming a module is the way to serve a local-only one.
    memory._services.store.sources.hides_local_only = not memory._services.owner
    return _Server(Caller(memory, options, read_only), as_json)


class _Server(MCPServer):
    """It lists and calls its tools itself, so that their schemas are short and an unknown argument is refused."""

    def __init__(self, caller: Caller, as_json: bool) -> None:
        instructions = replies.instructions(caller.services, caller.has_model)
        super().__init__("traversal", instructions=instructions, version=version("traversal-engine"), log_level=None)
        self._caller, self._as_json = caller, as_json
        self._tools = {tool.kind: tool for tool in TOOLS if not (tool.kind == "remember" and caller.read_only)}

    async def list_tools(self) -> list[Tool]:
        return [self._described(tool) for tool in self._tools.values()]

    def _described(self, tool: type[Call]) -> Tool:
        annotations = ToolAnnotations(
            read_only_hint=self._caller.read_only or not tool.learns, destructive_hint=False, open_world_hint=False
        )
        schema = parameters_of(tool) | {"additionalProperties": False}
        return Tool(name=tool.kind, description=tool.description, input_schema=schema, annotations=annotations)

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context[Any, Any] | None = None
    ) -> CallToolResult:
        """A client sees the text of a `ToolError` alone."""
        call = self._parsed(name, arguments)
        try:
            result, text = await call.reply(self._caller, context, self._as_json)
        except TraversalError as error:
            raise ToolError(replies.fitted(str(error))) from error
        if not self._as_json:
            return CallToolResult(content=[TextContent(type="text", text=replies.fitted(text))])
        fields = result.model_dump(mode="json")
        return CallToolResult(content=[TextContent(type="text", text=json.dumps(fields))], structured_content=fields)

    def _parsed(self, name: str, arguments: dict[str, Any]) -> Call:
        if name not in self._tools:
            raise ToolError(f"There is no tool {words.shorten(name, 40)!r}; there are {', '.join(self._tools)}.")
        tool = self._tools[name]
        try:
            return tool.model_validate({key: value for key, value in arguments.items() if value is not None})
        except ValidationError as error:
            first = error.errors()[0]
            argument = words.shorten(".".join(map(str, first["loc"])), 60)
            cause = "there is no such argument" if first["type"] == "extra_forbidden" else first["msg"]
            takes = ", ".join(parameters_of(tool)["properties"])
            raise ToolError(f"{argument}: {cause}. {name} takes {takes}.") from None
