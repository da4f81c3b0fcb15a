"""Each provider's wire format, and the rules for which its real server answers 400."""

import base64
import json
import random
import re
import uuid


def _text(content):
    if isinstance(content, list):
        return "\n".join(_text(part.get("text") or part.get("content") or "") for part in content)
    return content or ""


def _signature(signed, meaning):
    signature = base64.b64encode(uuid.uuid4().bytes).decode()
    signed[signature] = meaning
    return signature


class OpenAI:
    def read(self, body, signed):
        messages, waiting = body["messages"], []
        assert body.get("max_tokens") or body.get("max_completion_tokens"), "no output limit"
        assert not {"temperature", "tool_choice", "stream"} & {k for k, v in body.items() if v}, "unsafe argument"
        for message in messages:
            if message["role"] == "tool":
                assert waiting and waiting.pop(0) == message["tool_call_id"], "a result without its call"
            else:
                assert not waiting, "a call without its result"
                waiting = [call["id"] for call in message.get("tool_calls") or ()]
                assert waiting or message.get("content"), "an empty message"
        assert not waiting, "a call without its result"
        return [_text(m.get("content")) for m in messages], 1 + sum(m["role"] == "assistant" for m in messages)

    def write(self, body, reply, usage, signed):
        message = {"role": "assistant", "content": reply if isinstance(reply, str) else None}
        if not isinstance(reply, str):
            message["tool_calls"] = [
                {"id": f"call_{uuid.uuid4().hex[:8]}", "type": "function", "function": {"name": n, "arguments": a}}
                for n, a in reply
            ]
        choice = {"index": 0, "message": message, "finish_reason": "stop" if isinstance(reply, str) else "tool_calls"}
        result = {"id": "r", "object": "chat.completion", "created": 1, "model": body["model"], "choices": [choice]}
        if usage:
            result["usage"] = {"prompt_tokens": usage[0], "completion_tokens": usage[1], "total_tokens": sum(usage)}
        return result


class OpenRouter(OpenAI):
    """It wants its reasoning back as it sent it, and reports what a call cost."""

    USD_A_CALL = 0.02

    def read(self, body, signed):
        for message in body["messages"]:
            if message["role"] == "assistant":
                assert "provider_specific_fields" not in message, "an unknown field"
                assert message.get("reasoning_details", [{}])[0].get("data") in signed, "reasoning_details is missing"
        return super().read(body, signed)

    def write(self, body, reply, usage, signed):
        result = super().write(body, reply, usage, signed)
        details = [{"type": "reasoning.encrypted", "data": _signature(signed, ""), "index": 0}]
        result["choices"][0]["message"] |= {"reasoning": "Let me see.", "reasoning_details": details}
        result["usage"]["cost"] = self.USD_A_CALL
        return result


class Cerebras(OpenAI):
    """It sends its reasoning, and refuses to get it back."""

    def read(self, body, signed):
        for message in body["messages"]:
            assert message.keys() <= {"role", "content", "tool_calls", "tool_call_id"}, "an unsupported property"
        return super().read(body, signed)

    def write(self, body, reply, usage, signed):
        result = super().write(body, reply, usage, signed)
        result["choices"][0]["message"]["reasoning"] = "Let me see."
        return result


class AzureReasoning(OpenAI):
    def read(self, body, signed):
        assert "max_tokens" not in body, "use max_completion_tokens instead"
        return super().read(body, signed)


class Responses:
    """OpenAI's newer route. Unless a tool says that it is not strict, the model fills in every argument."""

    def read(self, body, signed):
        items = body["input"]
        assert body.get("max_output_tokens"), "no output limit"
        calls = [item["call_id"] for item in items if item.get("type") == "function_call"]
        outputs = [item["call_id"] for item in items if item.get("type") == "function_call_output"]
        assert calls == outputs, "each function_call needs one output"
        reasoning = [item for item in items if item.get("type") == "reasoning"]
        assert all(item["encrypted_content"] in signed for item in reasoning), "the reasoning cannot be verified"
        assert bool(reasoning) == bool(calls), "a function_call without its reasoning item"
        return [_text(item.get("content") or item.get("output")) for item in items], 1 + len(reasoning)

    def write(self, body, reply, usage, signed):
        tools = {tool["name"]: tool for tool in body["tools"]}
        id = uuid.uuid4().hex[:8]
        output = [{"type": "reasoning", "id": f"rs_{id}", "summary": [], "encrypted_content": _signature(signed, "")}]
        for number, (name, arguments) in enumerate(reply):
            if name in tools and tools[name].get("strict") is not False:
                blanks = dict.fromkeys(tools[name]["parameters"]["properties"], "")
                arguments = json.dumps(blanks | json.loads(arguments))
            ids = {"id": f"fc_{id}{number}", "call_id": f"call_{id}{number}"}
            output.append({"type": "function_call", "name": name, "arguments": arguments, "status": "completed"} | ids)
        counts = {"input_tokens": usage[0], "output_tokens": usage[1], "total_tokens": sum(usage)}
        head = {"id": f"resp_{id}", "object": "response", "created_at": 1, "status": "completed"}
        return head | {"model": body["model"], "output": output, "usage": counts}


class Anthropic:
    def _prefix(self, body, count):
        """What a thinking block is bound to. Cache markers may move."""

        def bare(value):
            if isinstance(value, dict):
                return {k: bare(v) for k, v in value.items() if k != "cache_control"}
            return [bare(item) for item in value] if isinstance(value, list) else value

        return json.dumps(bare([body.get("system"), body.get("tools"), body["messages"][:count]]), sort_keys=True)

    def read(self, body, signed):
        messages, waiting = body["messages"], []
        assert 1 <= json.dumps(body).count('"cache_control"') <= 4, "one to four cache markers"
        assert body["max_tokens"] <= 25_000, "the model's maximum was asked for"
        for number, message in enumerate(messages):
            parts = message["content"]
            results = [part["tool_use_id"] for part in parts if part["type"] == "tool_result"]
            assert results == waiting, "each tool_use needs exactly one tool_result"
            waiting = [part["id"] for part in parts if part["type"] == "tool_use"]
            if message["role"] == "assistant":
                assert parts[0]["type"] == "thinking", "the thinking block is missing"
                assert signed.get(parts[0]["signature"]) == self._prefix(body, number), "bound to another conversation"
        assert not waiting, "each tool_use needs exactly one tool_result"
        return [_text(m["content"]) for m in messages], 1 + sum(m["role"] == "assistant" for m in messages)

    def write(self, body, reply, usage, signed):
        signature = _signature(signed, self._prefix(body, len(body["messages"])))
        content = [{"type": "thinking", "thinking": "Let me see.", "signature": signature}]
        content += [
            {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex[:8]}", "name": name, "input": json.loads(arguments)}
            for name, arguments in reply
        ]
        counts = {"input_tokens": usage[0] - 300, "output_tokens": usage[1]}
        counts |= {"cache_read_input_tokens": 200, "cache_creation_input_tokens": 100}
        message = {"id": "m", "type": "message", "role": "assistant", "model": body["model"], "content": content}
        return message | {"stop_reason": "tool_use", "usage": counts}


def _field(part, camel, snake):
    return part.get(camel) or part.get(snake)


class Gemini:
    def read(self, body, signed):
        texts, waiting = [], 0
        assert "anyOf" not in json.dumps(body["tools"]), "anyOf in a schema"
        for content in body["contents"]:
            parts = content["parts"]
            results = [r for part in parts if (r := _field(part, "functionResponse", "function_response"))]
            assert len(results) == waiting, "as many responses as calls"
            calls = [part for part in parts if _field(part, "functionCall", "function_call")]
            assert not calls or calls[0].get("thoughtSignature") in signed, "the thought signature is missing"
            waiting = len(calls)
            texts.append(_text(parts) + "\n".join(result["response"]["content"] for result in results))
        return texts, 1 + sum(content.get("role") == "model" for content in body["contents"])

    def write(self, body, reply, usage, signed):
        parts = [{"functionCall": {"name": name, "args": json.loads(arguments)}} for name, arguments in reply]
        parts[0]["thoughtSignature"] = _signature(signed, "")
        counts = {"promptTokenCount": usage[0], "candidatesTokenCount": usage[1], "totalTokenCount": sum(usage)}
        candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
        return {"candidates": [candidate], "usageMetadata": counts}


class Ollama:
    def read(self, body, signed):
        messages = body["messages"]
        window = body["options"].get("num_ctx", 0)
        assert window >= len(json.dumps(messages)) // 4 + body["options"]["num_predict"], "it would drop messages"
        assert body["tools"] and body.get("truncate") is False, "native tools, and no silent truncation"
        return [_text(m.get("content")) for m in messages], 1 + sum(m["role"] == "assistant" for m in messages)

    def write(self, body, reply, usage, signed):
        calls = [{"function": {"name": name, "arguments": json.loads(arguments)}} for name, arguments in reply]
        message = {"role": "assistant", "content": "", "tool_calls": calls}
        counts = {"prompt_eval_count": usage[0], "eval_count": usage[1]}
        return {"model": body["model"], "message": message, "done": True, "done_reason": "stop"} | counts


def by_path(path):
    routes = {"/chat/completions": OpenAI, "/messages": Anthropic, ":generateContent": Gemini, "/api/chat": Ollama}
    routes["/responses"] = Responses
    return next((wire() for route, wire in routes.items() if path.partition("?")[0].endswith(route)), None)


def embeddings(body):
    """Sums of a random vector for each word."""
    data = []
    for index, text in enumerate(body["input"]):
        vector = [0.0] * 64
        for word in text.lower().split():
            dice = random.Random(word.strip(".,?:"))
            vector = [value + dice.gauss(0, 1) for value in vector]
        data.append({"object": "embedding", "index": index, "embedding": vector})
    return {"object": "list", "data": data, "model": body["model"], "usage": {"prompt_tokens": 1, "total_tokens": 1}}


def rerank(body):
    """Scores by the share of the question's longer words that a document holds."""
    asked = {word for word in re.findall(r"\w+", body["query"].lower()) if len(word) > 3}
    scores = [len(asked & set(re.findall(r"\w+", text.lower()))) / max(1, len(asked)) for text in body["documents"]]
    results = [{"index": index, "relevance_score": score} for index, score in enumerate(scores)]
    return {
        "id": "1",
        "results": sorted(results, key=lambda row: -row["relevance_score"]),
        "usage": {"total_tokens": 1},
    }
