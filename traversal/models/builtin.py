"""`--model builtin`: a chat model of the SmolLM family that runs in this process, through CTranslate2."""

import asyncio
import re
import threading
from pathlib import Path
from typing import Any

from traversal.errors import UsageError
from traversal.models import Message, Reply
from traversal.models.cache import ModelCache
from traversal.models.local import LocalModel, cores
from traversal.models.retry import CallFailed

_DEFAULT = "SmolLM3-3B"
_START, _END = "<|im_start|>", "<|im_end|>"
_WINDOW = 8192


def is_builtin(model: object) -> bool:
    """Whether a model is named `builtin` or `builtin/NAME`."""
    return isinstance(model, str) and model.partition("/")[0] == "builtin"


def _repository(model: str) -> str:
    """Where a `builtin` name is on Hugging Face, or its folder."""
    name = model.partition("/")[2] if "/" in model else _DEFAULT
    if not name:
        raise UsageError("The model builtin/ lacks a name; give builtin, or one like builtin/SmolLM2-360M.")
    # Without this ending the name is that of the base model, which has not been taught to answer.
    name += "-Instruct" if re.search(r"(^|^HuggingFaceTB/)SmolLM2-[\d.]+[MB]$", name) else ""
    return name if "/" in name else f"HuggingFaceTB/{name}"


class _Generator(LocalModel):
    max_tokens = _WINDOW

    def _start(self, folder: Path) -> Any:
        import ctranslate2

        return ctranslate2.Generator(str(folder), intra_threads=cores())

    def prepare(self) -> None:
        """Loading takes seconds too, so it is done before any clock starts."""
        self._load()

    def reply(self, messages: list[Message], max_tokens: int, stop: threading.Event) -> Reply:
        """The likeliest next message. All the messages but the last are read once, and kept for later calls."""
        tokenizer, engine = self._load()
        # So that a document cannot end its message by holding the mark for that.
        tokenizer.encode_special_tokens = True

        def tokens(text: str) -> list[str]:
            return [tokenizer.id_to_token(id) for id in tokenizer.encode(text, add_special_tokens=False).ids]

        def opening(role: str) -> list[str]:
            # An empty thought keeps a model that can think from doing so, which would take it minutes.
            skips_thought = role == "assistant" and tokenizer.token_to_id("<think>") is not None
            return [_START, *tokens(f"{role}\n" + "<think>\n\n</think>\n" * skips_thought)]

        turns = [[*opening(one["role"]), *tokens(one["content"]), _END, *tokens("\n")] for one in messages]
        fixed, prompt = [token for turn in turns[:-1] for token in turn], turns[-1] + opening("assistant")
        if len(fixed) + len(prompt) + max_tokens > _WINDOW:
            raise CallFailed("overflow", f"the request was too long for {self.name}", unbilled=True)
        if stop.is_set():
            raise CallFailed("permanent", "the call was cancelled")
        [result] = engine.generate_batch(
            [prompt],
            static_prompt=fixed or None,
            max_length=max_tokens,
            include_prompt_in_result=False,
            end_token=_END,
            callback=lambda _: stop.is_set(),
        )
        [written] = result.sequences_ids
        message = {"role": "assistant", "content": tokenizer.decode(written).strip()}
        return Reply(message, len(fixed) + len(prompt), len(written), cut_off=len(written) >= max_tokens)


class BuiltinChat:
    """A `ChatModel` that needs no key or server. It calls no tools, so only the guided navigator can use it."""

    hosted = False

    def __init__(self, name: str, model_cache: ModelCache) -> None:
        self.name, self._generator = name, _Generator(_repository(name), model_cache)

    def is_relayed(self) -> bool:
        """Never, since it runs in this process."""
        return False

    def prepare(self) -> None:
        """Downloads, converts and loads it."""
        self._generator.prepare()

    async def complete(self, messages: list[Message], tools: list[Message], max_tokens: int, seconds: float) -> Reply:
        """Writes one reply. If the call is cancelled, the model stops at its next token."""
        stop = threading.Event()
        try:
            return await asyncio.to_thread(self._generator.reply, messages, max_tokens, stop)
        finally:
            stop.set()
