"""The adapter for a LangChain chat model."""

import json
import uuid
from collections.abc import Mapping
from typing import Any

import langsmith
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, convert_to_messages
from langchain_core.runnables import RunnableBinding

from traversal.background import in_thread
from traversal.errors import UsageError
from traversal.models import Message, Reply
from traversal.models.encoders import ObjectAdapter
from traversal.models.limits import reserved_among
from traversal.models.retry import CallFailed, classify
from traversal.models.served import storable

_ORIGINAL = "langchain_message"
"""The key under which a reply keeps its own form, with the thinking blocks and signatures that must be sent back."""
_CAP_FIELDS = ("max_tokens", "max_output_tokens", "num_predict", "max_new_tokens")
"""What LangChain's models call the cap on a reply."""
_CUT_OFF = ("length", "max_tokens", "max_output_tokens")
_REFUSED = ("content_filter", "refusal", "safety")


class LangChainChat(ObjectAdapter):
    """A `ChatModel` on a LangChain `BaseChatModel`."""

    def __init__(self, given: object, parameters: Mapping[str, Any]) -> None:
        """`parameters` go with every request."""
        super().__init__(given)
        self._parameters = dict(parameters)
        if isinstance(self._object, RunnableBinding):
            raise UsageError(
                "The model has been bound or configured, which hides its cap on a reply; "
                "pass the chat model itself, and its parameters as `model_kwargs`."
            )
        if not isinstance(self._object, BaseChatModel):
            kind = type(self._object).__name__
            raise UsageError(f"The model is a {kind}; give a name such as openai/gpt-5.5, or a LangChain chat model.")
        own = {
            **(getattr(self._object, "model_kwargs", None) or {}),
            **(getattr(self._object, "extra_body", None) or {}),
        }
        own |= {"n": True} if (getattr(self._object, "n", None) or 1) > 1 else {}
        if reserved := reserved_among(own):
            raise UsageError(f"The model sets {min(reserved)!r}, which would get round the budget; leave that out.")

    async def complete(self, messages: list[Message], tools: list[Message], max_tokens: int, seconds: float) -> Reply:
        """Sends one request. It takes a thread, since an async client may be tied to the application's own loop."""
        return await in_thread(lambda: self._complete(messages, tools, max_tokens), grace_seconds=0)

    def _complete(self, messages: list[Message], tools: list[Message], max_tokens: int) -> Reply:
        try:
            # A tracing switch in the environment would otherwise send the passages to LangSmith.
            with langsmith.tracing_context(enabled=False):
                reply = self._bound(tools, max_tokens).invoke([_to_langchain(message) for message in messages])
        except Exception as error:
            raise classify(error, self.name) from error
        if not isinstance(reply, AIMessage):
            raise CallFailed("permanent", f"{self.name} returned a {type(reply).__name__}, not an AIMessage")
        usage: Mapping[str, Any] = reply.usage_metadata or {}
        metadata = reply.response_metadata
        reasons = {str(metadata.get(key)).lower() for key in ("finish_reason", "stop_reason", "done_reason")}
        refusal = reply.additional_kwargs.get("refusal")
        if reasons.intersection(_REFUSED):
            refusal = refusal or "its provider's safety filter stopped the reply"
        return Reply(
            message=_from_langchain(reply),
            input_tokens=usage.get("input_tokens"),
            output_tokens=usage.get("output_tokens"),
            cut_off=bool(reasons.intersection(_CUT_OFF)),
            refusal=refusal,
        )

    def _bound(self, tools: list[Message], max_tokens: int) -> Any:
        """The model with the tools, and with its replies capped at what was reserved."""
        model, parameters = self._object, self._parameters
        cap = next((field for field in _CAP_FIELDS if field in type(model).model_fields), None)
        if cap:
            own_cap = getattr(model, cap)
            has_lower_cap = isinstance(own_cap, int) and 0 < own_cap < max_tokens
            model = model if has_lower_cap else model.model_copy(update={cap: max_tokens})
        else:
            parameters = {**parameters, "max_tokens": max_tokens}
        if tools:
            try:
                model = model.bind_tools(tools)
            except NotImplementedError:
                model = model.bind(tools=tools)
        return model.bind(**parameters) if parameters else model


def _to_langchain(message: Message) -> BaseMessage:
    if _ORIGINAL in message:
        return AIMessage(**message[_ORIGINAL])
    return convert_to_messages([message])[0]


def _from_langchain(reply: AIMessage) -> Message:
    """The reply in OpenAI's form, which the navigator reads and the trace shows."""
    original = reply.model_dump(include={"content", "additional_kwargs", "response_metadata", "tool_calls", "id"})
    arguments = [json.dumps(call["args"]) for call in reply.tool_calls]
    for broken in reply.invalid_tool_calls:
        # The navigator is told that the call is broken, but no provider takes broken arguments back.
        original["tool_calls"].append({"name": broken["name"] or "unnamed", "args": {}, "id": broken["id"]})
        arguments.append(broken["args"] or "{")
    calls = []
    for call, given in zip(original["tool_calls"], arguments, strict=True):
        call["id"] = call["id"] or f"call_{uuid.uuid4().hex[:12]}"
        calls.append({"id": call["id"], "type": "function", "function": {"name": call["name"], "arguments": given}})
    message: Message = {"role": "assistant", "content": str(reply.text)}
    if calls:
        message["tool_calls"] = calls
    if calls or reply.content:
        message[_ORIGINAL] = original
    return storable(message)
