"""The actions as a model's tools, and its tool calls as actions."""

import functools
import json
import re
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, ValidationError

from traversal.agent.moves import Invalid
from traversal.agent.roles import Prompts
from traversal.agent.tools import TOOLS
from traversal.agent.turn import Action
from traversal.models import Message
from traversal.text import words

MAX_CALLS = 16
"""In one turn."""


def schemas(prompts: Prompts, names: Sequence[str], data: type[BaseModel] | None = None) -> list[Message]:
    """The tools of these names as a model is given them. With `data`, `answer` also takes an argument of that form.

    A user's own `prompts/tools.md` may describe any of them anew.
    """
    own = prompts.render("tools") if prompts.has("tools") else ""
    described = dict(re.findall(r"^## (\w+)\n((?:(?!## ).*\n?)+)", own, re.M))
    tools = []
    for name in names:
        parameters = parameters_of(TOOLS[name])
        if name == "answer" and data:
            from langchain_core.utils.function_calling import convert_to_openai_tool

            parameters["properties"]["data"] = convert_to_openai_tool(data)["function"]["parameters"]
            parameters["required"] = [*parameters["required"], "data"]
        description = words.squeeze(described.get(name, TOOLS[name].description))
        function = {"name": name, "description": description, "parameters": parameters}
        tools.append({"type": "function", "function": function})
    return tools


def parameters_of(tool: type[BaseModel]) -> Message:
    """The schema of a tool's arguments."""
    generated = _generated(tool)
    return _plain(generated, generated.get("$defs", {}))


@functools.cache
def _generated(tool: type[BaseModel]) -> Message:
    return tool.model_json_schema()


def _plain(form: Message, definitions: Message) -> Message:
    """A generated schema without its `anyOf`, limits and titles, which cost tokens and which Gemini rejects."""
    form = form.get("anyOf", [form])[0]
    form = definitions.get(form.get("$ref", "").rpartition("/")[2], form)
    plain = {key: form[key] for key in ("type", "enum") if key in form}
    if "items" in form:
        plain["items"] = _plain(form["items"], definitions)
    if "properties" in form:
        plain["properties"] = {name: _plain(one, definitions) for name, one in form["properties"].items()}
    return plain | ({"required": form["required"]} if "required" in form else {})


def actions(message: Message, offered: list[Message]) -> list[Action]:
    """An action for each tool call of a reply, in order, since each call must get a result."""
    calls = message.get("tool_calls") or []
    parameters = {tool["function"]["name"]: tool["function"]["parameters"] for tool in offered}
    surplus = Invalid(name="call", cause=f"only {MAX_CALLS} calls are run in one turn")
    return [_action(call, parameters) for call in calls[:MAX_CALLS]] + [surplus for _ in calls[MAX_CALLS:]]


def is_usable(message: Message) -> bool:
    """Whether a reply has tool calls, and the arguments of all are whole."""
    calls = message.get("tool_calls") or []
    return bool(calls) and all(_arguments(call.get("function") or {}) is not None for call in calls)


def _action(call: Message, parameters: dict[str, Message]) -> Action:
    function = call.get("function") or {}
    name = words.shorten(str(function.get("name")), 40)
    if name not in parameters:
        return Invalid(name=name, cause="there is no such tool; use one that you were given")
    arguments = _arguments(function)
    if arguments is None:
        return Invalid(name=name, cause="its arguments are not a whole JSON object; if they were cut off, be briefer")
    if unknown := arguments.keys() - parameters[name]["properties"].keys():
        known = ", ".join(parameters[name]["properties"])
        return Invalid(name=name, cause=f"it has no argument {min(unknown)[:40]!r}; it takes {known}")
    # A server that makes every argument required has the model write null or "" for those that it would leave out.
    required = parameters[name].get("required", ())
    arguments = {
        key: value for key, value in arguments.items() if value is not None and (value != "" or key in required)
    }
    try:
        return TOOLS[name].model_validate(arguments)
    except ValidationError as error:
        first = error.errors()[0]
        return Invalid(name=name, cause=words.shorten(f"{'.'.join(map(str, first['loc']))}: {first['msg']}", 200))


def _arguments(function: Message) -> dict[str, Any] | None:
    try:
        # NaN cannot be saved in a checkpoint, and half a surrogate pair cannot be stored at all.
        parsed = json.loads(function.get("arguments") or "{}", strict=False, parse_constant=lambda _: None)
        parsed = json.loads(json.dumps(parsed, ensure_ascii=False).encode(errors="replace"))
    except (ValueError, TypeError, RecursionError):
        return None
    return parsed if isinstance(parsed, dict) else None


def replayable(message: Message) -> Message:
    """A reply as it can be sent back. Providers reject a history that holds broken arguments or an empty turn."""
    for call in message.get("tool_calls") or ():
        if "function" in call and _arguments(call["function"]) is None:
            call["function"]["arguments"] = "{}"
    if not message.get("tool_calls") and not message.get("content"):
        message["content"] = "(no reply)"
    return message
