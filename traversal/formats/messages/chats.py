"""Chats in JSON: logs of messages with a role, and the exports of ChatGPT, Claude and Slack."""

import functools
import html
import json
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import Any

from traversal.documents import Document
from traversal.errors import UsageError
from traversal.formats.messages import Turn, log_documents, without_struck
from traversal.formats.source import MAX_FILE, MEDIA, Source, Unreadable, stamp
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

_EDITED_AWAY = "turns that were edited or regenerated"
_WORKINGS = "tool calls and reasoning"

# "<@U01AA>", "<#C02|ops>", "<!here>" or "<https://example.org|label>"
_REFERENCE = re.compile(r"<(?P<kind>[@#!]?)(?P<target>[^<>|]+)(?:\|(?P<label>[^<>]*))?>")
_TIMESTAMP = re.compile(r"\d{10}\.\d+")
_NOTICES = ("channel_join", "channel_leave", "group_join", "group_leave", "tombstone", "message_deleted")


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


def is_conversation(value: object) -> bool:
    """Whether a JSON value is one conversation of either export."""
    if not isinstance(value, dict):
        return False
    nodes = value.get("mapping")
    is_chatgpt = isinstance(nodes, dict) and any(
        isinstance(node, dict) and "message" in node for node in nodes.values()
    )
    return is_chatgpt or isinstance(value.get("chat_messages"), list)


def assistant_documents(source: Source, number: int, line: int, conversation: dict[str, Any]) -> Iterator[Document]:
    """Makes episodes of one conversation. They are named by its own id, since a later export has another order."""
    read_turns = _chatgpt_turns if "mapping" in conversation else _claude_turns
    id = conversation.get("conversation_id") or conversation.get("id") or conversation.get("uuid") or number
    title = normalize_text(str(conversation.get("title") or conversation.get("name") or ""))
    turns = read_turns(source, line, conversation)
    return log_documents(source, turns, about=title, part=normalize_text(f"{id}-"), location=title)


def _branch(source: Source, parents: Mapping[str, str | None], last: str | None) -> list[str]:
    """The ids of the turns that lead to the last one, in order."""
    branch: dict[str, None] = {}
    while last is not None and last in parents and last not in branch:
        branch[last] = None
        last = parents[last]
    if len(branch) < len(parents):
        source.omissions.add(_EDITED_AWAY)
    return list(reversed(branch))


def _chatgpt_turns(source: Source, line: int, conversation: dict[str, Any]) -> Iterator[Turn]:
    nodes = conversation["mapping"]
    last = conversation.get("current_node")
    if last not in nodes:
        last = max(reversed(nodes), key=lambda id: (nodes[id].get("message") or {}).get("create_time") or 0)
    at = parse_time(source, line, conversation.get("create_time"))
    for id in _branch(source, {id: node.get("parent") for id, node in nodes.items()}, last):
        message = nodes[id].get("message") or {}
        role, content = (message.get("author") or {}).get("role"), message.get("content") or {}
        if role in (None, "system") or (message.get("metadata") or {}).get("is_visually_hidden_from_conversation"):
            continue
        if role == "tool" or message.get("recipient") not in (None, "all") or "parts" not in content:
            source.omissions.add(_WORKINGS)
            continue
        if any(isinstance(part, dict) and "text" not in part for part in content["parts"]):
            source.omissions.add(MEDIA)
        at = parse_time(source, line, message.get("create_time")) or at
        yield Turn(content_text(content["parts"]), role, at, line)


def _claude_turns(source: Source, line: int, conversation: dict[str, Any]) -> Iterator[Turn]:
    messages = conversation["chat_messages"]
    if messages and all("parent_message_uuid" in message and "uuid" in message for message in messages):
        by_id = {message["uuid"]: message for message in messages}
        last = conversation.get("current_leaf_message_uuid") or messages[-1]["uuid"]
        parents = {id: message["parent_message_uuid"] for id, message in by_id.items()}
        messages = [by_id[id] for id in _branch(source, parents, last)] or messages
    for message in messages:
        speaker = "assistant" if message.get("sender") == "assistant" else "user"
        at = parse_time(source, line, message.get("created_at") or conversation.get("created_at"))
        parts = message.get("content") or []
        said = [part for part in parts if part.get("type", "text") == "text"]
        if len(said) < len(parts):
            source.omissions.add(_WORKINGS)
        if message.get("files"):
            source.omissions.add(MEDIA)
        yield Turn(content_text(said) or content_text(message.get("text")), speaker, at, line)
        for attachment in message.get("attachments") or []:
            name = normalize_text(f"attachment {attachment.get('file_name') or ''}").strip()
            yield Turn(content_text(attachment.get("extracted_content")), name, at, line)


def is_message(value: object) -> bool:
    """Whether a JSON value is a Slack message."""
    if not isinstance(value, dict) or "type" not in value or "title" in value:
        return False
    has_sender = any(key in value for key in ("user", "bot_id", "username", "subtype"))
    return has_sender and bool(_TIMESTAMP.fullmatch(str(value.get("ts"))))


def slack_documents(source: Source, messages: Sequence[tuple[int, dict[str, Any]]]) -> Iterator[Document]:
    """Makes episodes of a day's messages, each given with its line. A thread's replies follow its first message."""
    people = dict(_directory(source.path))
    for _, message in messages:
        if name := _name(message.get("user_profile")):
            people[message.get("user", "")] = name
    threads: dict[str, list[Turn]] = {"": []}
    for line, message in messages:
        if message.get("subtype") in _NOTICES:
            continue
        user = message.get("user") or ""
        speaker = people.get(user) or message.get("username") or _name(message.get("bot_profile")) or user
        at = parse_time(source, line, float(message["ts"]))
        turns = threads.setdefault(message.get("thread_ts") or "", [])
        turns.append(Turn(_said(source, message, people), normalize_text(speaker), at, line, not turns))
    channel = source.path.parent.name if source.path else posixpath.basename(posixpath.dirname(source.name))
    return log_documents(source, [turn for turns in threads.values() for turn in turns], about=channel)


def _name(profile: Any) -> str:
    names = [profile.get(key) for key in ("real_name", "display_name", "name")] if isinstance(profile, dict) else []
    return str(next(filter(None, names), ""))


def _directory(path: Path | None) -> Mapping[str, str]:
    """The names of the export's people by id, from the `users.json` above the channel's folder."""
    users = path.parent.parent / "users.json" if path else None
    if not users or users.is_symlink() or not users.is_file() or users.stat().st_size > MAX_FILE:
        return {}
    return _read_directory(users, stamp(users.stat()))


@functools.lru_cache(maxsize=1)
def _read_directory(users: Path, _stamp: str) -> Mapping[str, str]:
    try:
        people = json.loads(Source(users.name, users.read_bytes()).text())
        return {person["id"]: _name(person.get("profile")) or _name(person) for person in people}
    except (OSError, Unreadable, ValueError, LookupError, TypeError, AttributeError):
        # Its own reading reports what is wrong with it.
        return {}


def _said(source: Source, message: dict[str, Any], people: Mapping[str, str]) -> str:
    def named(reference: re.Match[str]) -> str:
        return reference["label"] or people.get(reference["target"], reference["target"])

    texts = [message.get("text") or ""]
    # Bots put what they have to say in attachments.
    for item in message.get("attachments") or []:
        parts = [item.get("pretext"), item.get("title"), item.get("text")]
        parts += [f"{field.get('title')}: {field.get('value')}" for field in item.get("fields") or []]
        texts += parts if any(parts) else [item.get("fallback")]
    for file in message.get("files") or []:
        source.omissions.add(MEDIA)
        texts.append(f"[shares {file.get('title') or file.get('name') or 'a file'}]")
    text = without_struck(source, "\n\n".join(filter(None, texts)))
    return html.unescape(_REFERENCE.sub(named, text))
