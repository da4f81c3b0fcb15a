"""A scripted chat model on loopback. It speaks several providers' formats, enforces their rules, and counts."""

import contextlib
import json
import re
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import wires

from traversal.integrations.testing import unoffered

ELSEWHERE = "provider.test"
"""A name that counts as another machine, and that the `serve` fixture resolves to this one."""


@dataclass
class Seen:
    """One request, as a script sees it."""

    body: dict
    texts: list[str]
    turn: int
    """Within this conversation, from 1."""
    headers: dict

    @property
    def text(self):
        return "\n".join(self.texts)

    @property
    def question(self):
        return re.search(r"^Question: (.*)", self.text, re.M)[1]

    @property
    def passages(self):
        return dict(re.findall(r'<passage id="(p\d+)"[^\n]*\n(.*?)\n</passage>', self.text, re.S))

    @property
    def queue(self):
        return re.findall(r"^\d+\. (p\d+)", self.text.rpartition("Queue:")[2], re.M)

    @property
    def is_last(self):
        return "last turn" in self.texts[-1]


@dataclass
class Fault:
    status: int = 200
    message: str = "trouble"
    headers: dict = field(default_factory=dict)
    manner: str = ""
    """`drop`, `hang` or `trickle`."""
    details: dict = field(default_factory=dict)
    """More fields of the error."""


@dataclass
class Ended:
    """A reply in OpenAI's format that did not end as it should."""

    finish_reason: str
    reply: object = ""
    refusal: str | None = None


@dataclass
class Billed:
    """A reply with a usage figure of the script's choosing; None leaves usage out."""

    reply: object
    tokens: int | None


def call(name, **arguments):
    return name, json.dumps(arguments)


def answer(text, *quotes, **more):
    return [call("answer", answer=text, quotes=list(quotes), **more)]


class Server(ThreadingHTTPServer):
    """`script` takes a `Seen`, and returns a list of calls, prose, a `Fault`, an `Ended` or a `Billed`.

    The path of a request chooses its wire format, unless one is given.
    """

    request_queue_size = 128

    def __init__(self, script, wire=None, strict=True):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.requests, self.broken, self.embedded = script, [], [], []
        self.wire, self.reranked = wire, []
        self.judge, self.judged = lambda seen: [call("verdict", unsupported=[])], []
        """The script for the judge's requests, which are kept apart from the others."""
        self.is_strict = strict
        """A test of a model that misbehaves clears this, and may then call what was not offered."""
        self.received = []
        """The body of every request, whatever its route."""
        self.shown = None
        """What `/api/show` says, if the server is to be an Ollama."""
        self.tokens = self.running = self.most_at_once = 0
        self.lock, self.stopping, self.signed = threading.Lock(), threading.Event(), {}
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.options = {"model": "openai/scripted", "api_base": f"{self.url}/v1"}
        self.hosted = {"model": "openai/scripted", "api_base": f"http://{ELSEWHERE}:{self.server_port}/v1"}
        self.flags = ["--model", "openai/scripted", "--api-base", f"{self.url}/v1"]
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self.stopping.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        with contextlib.suppress(ConnectionError, json.JSONDecodeError):
            body = json.loads(raw)
            self.server.received.append(raw.decode())
            if self.path == "/api/show" and self.server.shown is not None:
                self._send(200, self.server.shown)
            elif self.path.endswith("/embeddings"):
                self.server.embedded += body["input"]
                self._send(200, wires.embeddings(body))
            elif self.path.endswith("/rerank"):
                self.server.reranked += body["documents"]
                self._send(200, wires.rerank(body))
            elif wire := wires.by_path(self.path):
                self._chat(self.server.wire or wire, body, len(raw) // 4)
            else:
                self._send(404, {"error": "no such route"})

    def _chat(self, wire, body, sent):
        server = self.server
        try:
            seen = Seen(body, *wire.read(body, server.signed), {k.lower(): v for k, v in self.headers.items()})
        except AssertionError as rule:
            server.broken.append(str(rule))
            return self._send(400, {"error": {"message": str(rule), "type": "invalid_request_error"}})
        is_verdict = '"verdict"' in json.dumps(body.get("tools", []))
        with server.lock:
            (server.judged if is_verdict else server.requests).append(seen)
            server.running += 1
            server.most_at_once = max(server.most_at_once, server.running)
        try:
            reply = (server.judge if is_verdict else server.script)(seen)
        except Exception as error:
            server.broken.append(f"the script failed: {error!r}")
            reply = Fault(400)
        finally:
            with server.lock:
                server.running -= 1
        if isinstance(reply, Fault):
            return self._fail(reply)
        if isinstance(reply, list) and isinstance(wire, wires.OpenAI) and server.is_strict:
            calls = [{"name": name, "arguments": arguments} for name, arguments in reply]
            server.broken += [f"{name} was not offered" for name in unoffered(calls, body.get("tools", []))]
        made = min(len(str(reply)) // 4, body.get("max_tokens", 10**6))
        if isinstance(reply, Billed):
            reply, sent = reply.reply, reply.tokens
        with server.lock:
            server.tokens += sent + made if sent else 0
        ended = reply if isinstance(reply, Ended) else None
        written = wire.write(body, ended.reply if ended else reply, sent and (sent, made), server.signed)
        if ended:
            written["choices"][0]["finish_reason"] = ended.finish_reason
            written["choices"][0]["message"]["refusal"] = ended.refusal
        return self._send(200, written)

    def _fail(self, fault):
        if fault.manner == "hang":
            self.server.stopping.wait(60)
        elif fault.manner == "trickle":
            self.send_response(200)
            self.send_header("Content-Length", "100000")
            self.end_headers()
            end = time.monotonic() + 60
            while not self.server.stopping.wait(0.1) and time.monotonic() < end:
                self.wfile.write(b" ")
        elif not fault.manner:
            self._send(
                fault.status, {"error": {"message": fault.message, "type": "error", **fault.details}}, fault.headers
            )

    def _send(self, status, value, headers=None):
        data = json.dumps(value).encode()
        self.send_response(status)
        for name, text in {"Content-Type": "application/json", "Content-Length": len(data), **(headers or {})}.items():
            self.send_header(name, str(text))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
