"""The actions as a model's tools, and its tool calls as actions."""

import json
import re
from collections.abc import Sequence
from typing import Any

from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import BaseModel, ValidationError

from traversal.actions import TOOLS, Action, Invalid
from traversal.agent.roles import Prompts
from traversal.bundled import Bundle
from traversal.protocols import Message
from traversal.text import words

MAX_CALLS = 16
"""In one turn."""

_TEXT, _WHOLE, _FLAG = {"type": "string"}, {"type": "integer"}, {"type": "boolean"}
_TEXTS = {"type": "array", "items": _TEXT}
# Written out, because generated schemas hold `anyOf` and titles, which cost tokens and which Gemini rejects.
_PARAMETERS: dict[str, tuple[dict[str, Any], list[str]]] = {
    "search": ({"query": _TEXT, "load": _WHOLE, "scope": _TEXTS}, ["query"]),
    "find": ({"pattern": _TEXT, "regex": _FLAG, "scope": _TEXTS}, ["pattern"]),
    "outline": ({"place": _TEXT}, []),
    "read": ({"place": _TEXT}, ["place"]),
    "load": ({"ids": _TEXTS}, []),
    "rank": ({"ids": _TEXTS, "load": _WHOLE, "at": _WHOLE, "drop": _TEXTS}, []),
    "note": ({"text": _TEXT, "id": _TEXT, "quote": _TEXT}, []),
    "unload": ({"ids": _TEXTS}, ["ids"]),
    "delegate": ({"questions": _TEXTS, "scopes": _TEXTS}, ["questions"]),
    "sweep": ({"question": _TEXT, "scope": _TEXTS}, ["question"]),
    "query": ({"id": _TEXT, "query": _TEXT}, ["id", "query"]),
    "answer": ({"answer": _TEXT, "quotes": _TEXTS, "inferred": _FLAG, "sure": _FLAG}, ["answer"]),
}
# Accepted too, but not worth the tokens of offering them.
_UNLISTED = {"note": {"why"}, "delegate": {"shares", "scope"}, "answer": {"data"}}


def schemas(prompts: Prompts, names: Sequence[str], schema: type[BaseModel] | None = None) -> list[Message]:
    """The tools of these names as a model is given them. With a `schema`, `answer` also takes `data` of that form.

    Their descriptions are from `prompts/tools.md`. One that a user's own file lacks is the project's.
    """
    described: dict[str, str] = {}
    for source in (Prompts(Bundle()), prompts):
        described |= re.findall(r"^## (\w+)\n((?:(?!## ).*\n?)+)", source.render("tools"), re.M)
    tools = []
    for name in names:
        properties, required = _PARAMETERS[name]
        if name == "answer" and schema:
            form = convert_to_openai_tool(schema)["function"]["parameters"]
            properties, required = properties | {"data": form}, [*required, "data"]
        parameters = {"type": "object", "properties": properties} | ({"required": required} if required else {})
        function = {"name": name, "description": words.squeeze(described[name]), "parameters": parameters}
        tools.append({"type": "function", "function": function})
    return tools


def actions(message: Message) -> list[Action]:
    """An action for each tool call of a reply, in order, since each call must get a result."""
    calls = message.get("tool_calls") or []
    surplus = Invalid(name="call", cause=f"only {MAX_CALLS} calls are run in one turn")
    return [_action(call) for call in calls[:MAX_CALLS]] + [surplus for _ in calls[MAX_CALLS:]]


def is_usable(message: Message) -> bool:
    """Whether a reply has tool calls, and the arguments of all are whole."""
    calls = message.get("tool_calls") or []
    return bool(calls) and all(_arguments(call.get("function") or {}) is not None for call in calls)


def _action(call: Message) -> Action:
    function = call.get("function") or {}
    name = words.shorten(str(function.get("name")), 40)
    if name not in TOOLS:
        return Invalid(name=name, cause="there is no such tool; use one that you were given")
    arguments = _arguments(function)
    if arguments is None:
        return Invalid(name=name, cause="its arguments are not a whole JSON object; if they were cut off, be briefer")
    if unknown := arguments.keys() - _PARAMETERS[name][0].keys() - _UNLISTED.get(name, set()):
        known = ", ".join(_PARAMETERS[name][0])
        return Invalid(name=name, cause=f"it has no argument {min(unknown)[:40]!r}; it takes {known}")
    # A server that makes every argument required has the model write null or "" for those that it would leave out.
    required = _PARAMETERS[name][1]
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
