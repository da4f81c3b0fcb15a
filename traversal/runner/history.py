"""The earlier messages of a conversation, as a request keeps them."""

from collections.abc import Sequence
from typing import Any

from traversal.errors import UsageError, brief
from traversal.text import words

_MOST_CHARACTERS = 6000
_ROLES = {"human": "user", "ai": "assistant", "system": "system"}


def recent(history: Sequence[Any] | None) -> tuple[list[dict[str, str]], list[str]]:
    """The latest messages that fit, and a warning if some did not. It takes dicts, pairs and LangChain's messages."""
    if not history:
        return [], []
    from langchain_core.messages import convert_to_messages

    try:
        if isinstance(history, str | dict):
            raise ValueError("it is no list")
        messages = convert_to_messages(history)
    except (ValueError, TypeError, NotImplementedError) as error:
        remedy = 'give a list like [{"role": "user", "content": "…"}]'
        raise UsageError(f"The history is wrong ({brief(error, 100)}); {remedy}.") from None
    said = [(_ROLES[one.type], words.normalize_text(one.text).strip()) for one in messages if one.type in _ROLES]
    kept: list[dict[str, str]] = []
    room = _MOST_CHARACTERS
    for role, content in reversed(said):
        if room > 0 and content:
            kept.insert(0, {"role": role, "content": content[: min(room, _MOST_CHARACTERS // 2)]})
            room -= len(kept[0]["content"])
    is_whole = _MOST_CHARACTERS - room == sum(len(content) for _, content in said)
    return kept, [] if is_whole else [
        f"Only the latest {_MOST_CHARACTERS - room:,} characters of the history were used."
    ]
