"""A Slack export, which has a folder for each channel and a JSON file for each day."""

import functools
import html
import json
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from traversal.documents import Document
from traversal.ingest import scan
from traversal.ingest.episodes import Turn, log_documents, without_struck
from traversal.ingest.formats.chats import parse_time
from traversal.ingest.source import MAX_FILE, MEDIA, Source, Unreadable
from traversal.text.words import normalize_text

# "<@U01AA>", "<#C02|ops>", "<!here>" or "<https://example.org|label>"
_REFERENCE = re.compile(r"<(?P<kind>[@#!]?)(?P<target>[^<>|]+)(?:\|(?P<label>[^<>]*))?>")
_TIMESTAMP = re.compile(r"\d{10}\.\d+")
_NOTICES = ("channel_join", "channel_leave", "group_join", "group_leave", "tombstone", "message_deleted")


def is_message(value: object) -> bool:
    """Whether a JSON value is a Slack message."""
    if not isinstance(value, dict) or "type" not in value or "title" in value:
        return False
    has_sender = any(key in value for key in ("user", "bot_id", "username", "subtype"))
    return has_sender and bool(_TIMESTAMP.fullmatch(str(value.get("ts"))))


def documents(source: Source, messages: Sequence[tuple[int, dict[str, Any]]]) -> Iterator[Document]:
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
    return _read_directory(users, scan.stamp(users.stat()))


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
