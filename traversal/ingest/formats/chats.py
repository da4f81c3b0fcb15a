"""Chat logs in JSON: messages with a role and content, and LoCoMo's conversations."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import chain
from typing import Any

from traversal.documents import Document
from traversal.errors import UsageError
from traversal.ingest.episodes import Turn, log_documents
from traversal.ingest.source import Source
from traversal.text.dates import moment
from traversal.text.words import normalize_text

_TIME_KEYS = ("timestamp", "at", "time", "date", "created_at", "create_time")
_MESSAGE_KEYS = {"content", "tool_calls", "function_call"}
_ASSISTANT_ROLES = ("assistant", "ai", "model", "bot")
_IGNORED_ROLES = ("system", "developer", "tool", "function")
# A number above these is a Unix time, in seconds or in milliseconds. Both stand for March 1973.
_MIN_UNIX_SECONDS = 10**8
_MIN_UNIX_MILLISECONDS = 10**11
_SESSION_KEY = re.compile(r"session_\d+")


def is_chat(value: Any) -> bool:
    """Whether a JSON value is a message, a list of them, an object with `messages`, or a LoCoMo conversation."""
    if isinstance(value, list):
        return bool(value) and all(isinstance(item, dict) and is_chat(item) for item in value)
    if not isinstance(value, dict):
        return False
    return _is_locomo(value) or _is_message(value) or is_chat(value.get("messages"))


def _is_locomo(value: dict[str, Any]) -> bool:
    conversation = value.get("conversation", value)
    return isinstance(conversation, dict) and isinstance(conversation.get("session_1"), list)


def _is_message(value: dict[str, Any]) -> bool:
    # A record about a person may have a role too, but a message has no title.
    if "title" in value or not isinstance(value.get("role"), str):
        return False
    return any(key in value for key in _MESSAGE_KEYS)


def documents(source: Source, values: Iterable[tuple[int, Any]]) -> Iterator[Document]:
    """Makes episodes of a file's chat values, each of which is given with the line that it starts on."""
    turns = chain.from_iterable(_turns(source, line, value) for line, value in values)
    return log_documents(source, turns)


def _turns(source: Source, line: int, value: Any, at: datetime | None = None) -> Iterator[Turn]:
    """The turns in any value that `is_chat` accepts. `at` is the time for those that give none."""
    if isinstance(value, list):
        yield Turn("", starts_conversation=True)
        for item in value:
            yield from _turns(source, line, item, at)
        return
    written_time = next((value[key] for key in _TIME_KEYS if value.get(key)), None)
    at = parse_time(source, line, written_time) or at
    if isinstance(value.get("messages"), list):
        yield from _turns(source, line, value["messages"], at)
    elif "role" not in value:
        yield from _locomo_turns(source, line, value.get("conversation", value))
    else:
        role = value["role"].strip().lower()
        if role not in _IGNORED_ROLES:
            speaker = "assistant" if role in _ASSISTANT_ROLES else normalize_text(str(value.get("name") or role))
            yield Turn(content_text(value.get("content")), speaker, at, line)


def parse_time(source: Source, line: int, value: object) -> datetime | None:
    """Reads a written or a Unix time. One that makes no sense is reported as a problem, and gives None."""
    if not value:
        return None
    try:
        if isinstance(value, int | float) and value > _MIN_UNIX_SECONDS:
            seconds = value / 1000 if value > _MIN_UNIX_MILLISECONDS else value
            return datetime.fromtimestamp(seconds, UTC)
        return moment(str(value), source.zone)
    except (UsageError, ValueError, OverflowError, OSError):
        source.problems.append((line, f"the time {str(value)[:40]!r} is not like 2024-03-02T18:30 and was left out"))
        return None


def content_text(content: object) -> str:
    """The text of a message's content, which is a string or a list of parts such as `{"text": "Hello"}`."""
    if not isinstance(content, list):
        return content if isinstance(content, str) else ""
    texts = []
    for part in content:
        text = content_text(part.get("text") if isinstance(part, dict) else part)
        if text:
            texts.append(text)
    return "\n\n".join(texts)


def session_turns(conversation: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any], str]]:
    """LoCoMo's turns in order: the session's key, the turn, and its text with what its picture shows."""
    sessions = [key for key in conversation if _SESSION_KEY.fullmatch(key)]
    sessions.sort(key=lambda key: int(key.removeprefix("session_")))
    for session in sessions:
        for turn in conversation[session]:
            picture = f" [shares {turn['blip_caption']}]" if turn.get("blip_caption") else ""
            text = str(turn.get("text", "")).strip()
            yield session, turn, text + picture


def _locomo_turns(source: Source, line: int, conversation: dict[str, Any]) -> Iterator[Turn]:
    """The turns of a LoCoMo conversation, each at the time of its session."""
    current_session, at = "", None
    for session, turn, text in session_turns(conversation):
        if session != current_session:
            current_session = session
            at = parse_time(source, line, conversation.get(f"{session}_date_time"))
            yield Turn("", at=at, starts_conversation=True)
        speaker = normalize_text(str(turn.get("speaker", "")))
        yield Turn(text, speaker, at, line)
