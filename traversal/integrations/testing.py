"""A scripted chat model, for testing code that uses Traversal with no key and no network."""

import json
import threading
from collections.abc import Callable, Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from traversal.agent.tools.answer import SENT_BACK
from traversal.models import Message
from traversal.runner.options import ModelOptions

Reply = str | Message | Sequence[Message]
"""Prose, one tool call or several."""


def call(name: str, /, **arguments: object) -> Message:
    """A call of one of the model's tools."""
    return {"name": name, "arguments": json.dumps(arguments)}


def answer(text: str, *quotes: str) -> Message:
    """A call of the `answer` tool."""
    return call("answer", answer=text, quotes=quotes)


def unoffered(calls: Sequence[Message], tools: Sequence[Message]) -> list[str]:
    """The tools and arguments in some calls that a model with these tools has not been told of."""
    offered = {tool["function"]["name"]: tool["function"]["parameters"]["properties"] for tool in tools}
    found = [one["name"] for one in calls if one["name"] not in offered]
    for one in calls:
        if one["name"] in offered:
            found += [f"{one['name']}({name})" for name in json.loads(one["arguments"]).keys() - offered[one["name"]]]
    return found


class ScriptedModel:
    """Serves replies on loopback, in order or from a function of the messages. Pass `**model.options` to a call.

    A script may be `[call("search", query="heron"), answer("Pike", "a tame heron called Pike")]`.
    Leaving its `with` block fails if a request got no reply, or a reply was never asked for. If it is `strict`, it also
    fails if a reply calls a tool, or gives an argument, that its request did not offer.

    It answers the judge's request itself, and passes every rewording. That takes no reply, and is not in `requests`.
    """

    def __init__(self, replies: Sequence[Reply] | Callable[[list[Message]], Reply], strict: bool = False) -> None:
        self._is_strict, self._unoffered = strict, list[str]()
        self._left = [] if callable(replies) else list(replies)
        self._script = replies if callable(replies) else self._next_in_order
        self._last: Reply = ""
        self._errors: list[Exception] = []
        self.requests: list[list[Message]] = []
        respond = self._respond

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                request = self.rfile.read(int(self.headers["Content-Length"]))
                status, body = respond(request) if self.path.endswith("/chat/completions") else (404, {})
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

            def log_message(self, *_: Any) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        address = f"http://127.0.0.1:{self._server.server_port}/v1"
        self.options: ModelOptions = {"model": "openai/scripted", "api_base": address, "price": (0, 0)}

    def _next_in_order(self, messages: list[Message]) -> Reply:
        """A script that ends with an answer need not foresee that it is sent back for repair: it stands by it."""
        if self._left or SENT_BACK not in str(messages[-1].get("content")):
            self._last = self._left.pop(0)
        return self._last

    def _respond(self, request: bytes) -> tuple[int, Message]:
        body = json.loads(request)
        messages = body["messages"]
        is_verdict = [tool["function"]["name"] for tool in body.get("tools", [])] == ["verdict"]
        self.requests += [] if is_verdict else [messages]
        try:
            reply = call("verdict", unsupported=[]) if is_verdict else self._script(messages)
        except Exception as error:
            self._errors.append(error)
            return 400, {"error": {"message": f"the script has no reply to request {len(self.requests)}"}}
        calls = [] if isinstance(reply, str) else reply
        calls = [calls] if isinstance(calls, dict) else calls
        self._unoffered += unoffered(calls, body.get("tools", [])) if self._is_strict else []
        tools = [
            {"id": f"call-{len(messages)}-{n}", "type": "function", "function": one} for n, one in enumerate(calls)
        ]
        message = {"role": "assistant"} | ({"tool_calls": tools} if tools else {"content": reply})
        usage = {"prompt_tokens": len(request) // 4, "completion_tokens": min(len(str(reply)) // 4, 500)}
        return 200, {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}], "usage": usage}

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()
        if self._errors:
            told = str(self.requests[-1][-1].get("content"))[:300]
            cause = self._errors[0]
            raise AssertionError(f"The script had no reply to a request. The last one said: {told}") from cause
        if self._unoffered:
            raise AssertionError(f"The script used what was not offered: {', '.join(self._unoffered)}.")
        if self._left and not kind:
            raise AssertionError(f"{len(self._left)} scripted replies were never asked for.")
