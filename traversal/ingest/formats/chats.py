"""Chat logs in JSON: messages with a role and content, and LoCoMo's conversations."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from traversal.documents import Document
from traversal.errors import UsageError
from traversal.ingest.episodes import Turn, episode, grouped
from traversal.ingest.source import Source
from traversal.text.dates import moment
from traversal.text.words import normalize_text

_TIMES = ("timestamp", "at", "time", "date", "created_at", "create_time")
_ASSISTANTS = ("assistant", "ai", "model", "bot")
_NOT_SAID = ("system", "developer", "tool", "function")


def is_chat(value: Any) -> bool:
    if isinstance(value, list):
        return bool(value) and all(isinstance(item, dict) and is_chat(item) for item in value)
    if not isinstance(value, dict):
        return False
    if isinstance(sessions := value.get("conversation", value), dict) and isinstance(sessions.get("session_1"), list):
        return True
    # A record about a person may have a role too, but a message has no title.
    said = value.keys() & {"content", "tool_calls", "function_call"} and "title" not in value
    return bool(said and isinstance(value.get("role"), str)) or is_chat(value.get("messages"))


def documents(source: Source, values: Iterable[tuple[int, Any]]) -> Iterator[Document]:
    turns = (turn for line, value in values for turn in _turns(source, line, value))
    for number, group in enumerate(grouped(turns, source.zone), 1):
        yield episode(f"{source.name}#{number}", group, source.zone)


def _time(source: Source, line: int, value: object) -> datetime | None:
    try:
        if isinstance(value, int | float) and value > 10**8:
            return datetime.fromtimestamp(value / 1000 if value > 10**11 else value, UTC)
        return moment(str(value), source.zone) if value else None
    except (UsageError, ValueError, OverflowError, OSError):
        source.problems.append((line, f"the time {str(value)[:40]!r} is not like 2024-03-02T18:30 and was left out"))
        return None


def _text(content: object) -> str:
    if isinstance(content, list):
        return "\n\n".join(filter(None, (_text(p.get("text") if isinstance(p, dict) else p) for p in content)))
    return content if isinstance(content, str) else ""


def _turns(source: Source, line: int, value: Any, at: datetime | None = None) -> Iterator[Turn]:
    if isinstance(value, list):
        yield Turn("", opens=True)
        for item in value:
            yield from _turns(source, line, item, at)
        return
    at = _time(source, line, next((value[key] for key in _TIMES if value.get(key)), None)) or at
    if "messages" in value:
        yield from _turns(source, line, value["messages"], at)
    elif "role" not in value:
        yield from _sessions(source, line, value.get("conversation", value))
    elif (role := value["role"].strip().lower()) not in _NOT_SAID:
        speaker = "assistant" if role in _ASSISTANTS else normalize_text(str(value.get("name") or role))
        yield Turn(_text(value.get("content")), speaker, at, line)


def session_turns(conversation: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any], str]]:
    """LoCoMo's turns in order: the session's key, the turn, and its text with what its picture shows."""
    keys = sorted((key for key in conversation if re.fullmatch(r"session_\d+", key)), key=lambda key: int(key[8:]))
    for key in keys:
        for turn in conversation[key]:
            picture = f" [shares {turn['blip_caption']}]" if turn.get("blip_caption") else ""
            yield key, turn, f"{str(turn.get('text', '')).strip()}{picture}"


def _sessions(source: Source, line: int, conversation: dict[str, Any]) -> Iterator[Turn]:
    session, opening = "", Turn("")
    for key, turn, text in session_turns(conversation):
        if key != session:
            session = key
            yield (opening := Turn("", at=_time(source, line, conversation.get(f"{key}_date_time")), opens=True))
        yield replace(opening, text=text, speaker=normalize_text(str(turn.get("speaker", ""))), line=line, opens=False)
