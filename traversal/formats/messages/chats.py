"""Chats in JSON: logs of messages with a role, and the exports of assistants and messengers.

They differ mostly in where a message keeps its speaker, its time and its text, which `_LAYOUTS` says.
"""

import html
import json
import posixpath
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

from traversal.documents import Document
from traversal.errors import UsageError
from traversal.formats.messages import Turn, log_documents, without_struck
from traversal.formats.source import MEDIA, STRUCK_TEXT, Source
from traversal.text.dates import moment
from traversal.text.words import normalize_text


class _Layout(NamedTuple):
    """Where one program keeps the parts of a message. Each field lists paths, and the first with a value counts."""

    marks: str
    """A message has all of these, or of those joined by `|` one."""
    speaker: str
    time: str
    text: str


_SLACK = _Layout(
    "type ts user|bot_id|username|subtype", "user_profile.real_name username bot_profile.name user", "ts", "text blocks"
)
_TELEGRAM = _Layout("type date text from|actor", "forwarded_from from actor", "date_unixtime date", "text")
_LAYOUTS = (
    # Logs of an API, and ChatGPT's groups
    _Layout(
        "role content|text|tool_calls|function_call",
        "name role",
        "timestamp at time date created_at create_time",
        "content text",
    ),
    _Layout("author.role content", "author.role", "create_time", "content.parts"),  # ChatGPT
    _Layout("sender created_at text|content", "sender", "created_at", "content text"),  # Claude
    # Discord
    _Layout(
        "author.name|author.username timestamp content",
        "author.nickname author.global_name author.name author.username",
        "timestamp",
        "content",
    ),
    _SLACK,
    _TELEGRAM,
)
_ROLES = dict.fromkeys(("assistant", "ai", "model", "bot"), "assistant") | {"human": "user", "user": "user"}
_IGNORED_ROLES = ("system", "developer", "tool", "function")
_NOTICES = ("channel_join", "channel_leave", "group_join", "group_leave", "tombstone", "message_deleted")
_SAID = ("pretext", "title", "text", "description", "value", "elements", "blocks", "fields")
"""The keys under which the parts of a rich message have their words."""
_UNSAID = ("thinking", "tool_use", "tool_result", "button")
_NAMES = "profile.real_name profile.display_name real_name display_name name"
_CARDS = ("poll", "contact_information", "location_information")
_FILES = ("files", "photo", "file", "attached_files")
# A number above these is a Unix time, in seconds or in milliseconds. Both stand for March 1973.
_MIN_UNIX_SECONDS = 10**8
_MIN_UNIX_MILLISECONDS = 10**11
_SAMPLE = 20
_BARE_MESSAGE = {"role", "content", *_LAYOUTS[0].time.split()}
_SESSION_KEY = re.compile(r"session_\d+")

_EDITED_AWAY = "turns that were edited or regenerated"
_WORKINGS = "tool calls and reasoning"

# Slack's "<@U01AA>", "<#C02|ops>", "<!here>" or "<https://example.org|label>"
_REFERENCE = re.compile(r"<(?P<kind>[@#!]?)(?P<target>[^<>|]+)(?:\|(?P<label>[^<>]*))?>")
# ChatGPT puts private characters around a citation, and around an entity, whose name is its second string.
_MARKER = re.compile(
    r'\ue200entity\ue202\["[^"]*", ?"([^"]*)[^\ue200\ue201]*\ue201| ?\ue200(?!entity)[^\ue200\ue201]*\ue201'
    r"|[\ue200-\ue206]"
)


def _at(value: Any, path: str) -> Any:
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _first(value: Any, paths: str) -> Any:
    return next(filter(None, (_at(value, path) for path in paths.split())), None)


def _layout(value: Any) -> _Layout | None:
    if not isinstance(value, dict):
        return None
    for layout in _LAYOUTS:
        if all(any(path in value or _at(value, path) for path in mark.split("|")) for mark in layout.marks.split()):
            return layout
    return None


def _is_a_role(message: dict[str, Any]) -> bool:
    """A record about a person may have a role too, such as "Developer", and more fields beside it."""
    role = str(message["role"]).strip()
    return role.lower() in _ROLES or role in _IGNORED_ROLES or not message.keys() - _BARE_MESSAGE


def is_chat(value: Any) -> bool:
    """Whether a JSON value is a message, a conversation, or a list of either."""
    if isinstance(value, list):
        return any(isinstance(item, dict) and is_chat(item) for item in value[:_SAMPLE])
    if not isinstance(value, dict):
        return False
    if layout := _layout(value):
        # By itself, any other could as well be a record that has a sender.
        is_of_a_log = "role" in value and "text" not in value and _is_a_role(value)
        return "title" not in value and (layout is _SLACK or is_of_a_log)
    is_locomo = isinstance(_first(value, "conversation.session_1 session_1"), list)
    is_tree = isinstance(value.get("mapping"), dict) and any(_at(node, "message") for node in value["mapping"].values())
    inner = _first(value, "messages chat_messages chats.list chats")
    has_messages = isinstance(inner, list) and (any(map(_layout, inner[:_SAMPLE])) or is_chat(inner))
    return is_locomo or is_tree or has_messages


class ChatReader:
    """Makes episodes of the chat values of one file."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._loose: dict[str, list[Turn]] = {"": []}
        """The turns that belong to no named conversation, by their thread."""
        self._people: dict[str, str] | None = None
        """Slack's names by id, once one of its messages has been met."""

    def add(self, line: int, value: Any) -> Iterator[Document]:
        """Takes a value that `is_chat` accepts, and yields its conversations that have a name."""
        source = self._source
        for chat in _first(value, "chats.list chats") or [value]:
            title = normalize_text(str(_first(chat, "title name channel.name") or ""))
            id = _first(chat, "conversation_id id uuid channel.id")
            if _layout(chat) or not ((id and title) or _first(chat, "mapping chat_messages")):
                thread = self._loose.setdefault(_at(chat, "thread_ts") or "", [Turn("", starts_conversation=True)])
                thread += self._turns(line, chat, None)
                if _at(chat, "messages") and chat.keys() - _BARE_MESSAGE - {"messages", "id"}:
                    source.omissions.add("the fields beside a chat's messages")
            else:
                # They are named by their own ids, since a later export has another order.
                part = normalize_text(f"{id or line}-")
                yield from log_documents(source, self._turns(line, chat, None), about=title, part=part, location=title)

    def rest(self) -> Iterator[Document]:
        """The episodes of all other turns. A thread's replies follow its first message."""
        source = self._source
        channel = source.path.parent.name if source.path else posixpath.basename(posixpath.dirname(source.name))
        turns = [turn for thread in self._loose.values() for turn in thread]
        return log_documents(source, turns, about="" if self._people is None else channel)

    def _turns(self, line: int, value: Any, at: datetime | None) -> Iterator[Turn]:
        """`at` is the time for those that give none."""
        if layout := _layout(value):
            yield from self._message(line, value, layout, at)
        elif isinstance(value, list):
            yield Turn("", starts_conversation=True)
            for item in value:
                yield from self._turns(line, item, at)
        elif isinstance(_first(value, "conversation.session_1 session_1"), list):
            yield from _locomo_turns(self._source, line, value.get("conversation", value))
        elif _first(value, "messages chat_messages mapping"):
            at = parse_time(self._source, line, _first(value, _LAYOUTS[0].time)) or at
            yield from self._turns(line, self._standing(value), at)
        elif value and "messages" not in value:
            self._source.lose(line, "a message has no speaker or no text, and was left out")

    def _standing(self, chat: dict[str, Any]) -> list[Any]:
        """A conversation's messages. Where editing has made a tree of them, those that lead to the last."""
        messages = _first(chat, "messages chat_messages") or []
        nodes = chat.get("mapping") or {one["uuid"]: one for one in messages if _at(one, "parent_message_uuid")}
        if not nodes or len(nodes) < len(messages):
            return list(messages)
        last, branch = _first(chat, "current_node current_leaf_message_uuid"), {}
        if last not in nodes:
            last = max(reversed(nodes), key=lambda id: _at(nodes[id], "message.create_time") or 0)
        while last in nodes and last not in branch:
            branch[last] = nodes[last].get("message", nodes[last])
            last = _first(nodes[last], "parent parent_message_uuid")
        if len(branch) < len(nodes):
            self._source.omissions.add(_EDITED_AWAY)
        return list(branch.values())[::-1]

    def _message(self, line: int, message: dict[str, Any], layout: _Layout, at: datetime | None) -> Iterator[Turn]:
        source, role = self._source, str(_first(message, "role author.role sender") or "").strip().lower()
        is_hidden = message.get("subtype") in _NOTICES or _at(message, "metadata.is_visually_hidden_from_conversation")
        is_working = message.get("recipient", "all") != "all" or _at(message, "content.content_type") == "thoughts"
        if role in _IGNORED_ROLES or is_hidden or is_working:
            source.omissions.update([_WORKINGS] if is_working or role == "tool" else [])
            return
        speaker = str(_first(message, layout.speaker) or "unknown")
        speaker = "assistant" if _ROLES.get(role) == "assistant" else _ROLES.get(speaker.strip().lower(), speaker)
        texts = [self._words(_first(message, layout.text), "" if layout is _TELEGRAM else "\n\n")]
        if layout is _SLACK and message.get("text"):
            # A person's blocks repeat the text, and a program's say more.
            texts += [self._words(block) for block in message.get("blocks", []) if block.get("type") != "rich_text"]
        attached = [one for key in ("attachments", "embeds") for one in message.get(key) or [] if isinstance(one, dict)]
        shared = [one for one in attached if one.get("author_name") and (one.get("is_share") or one.get("ts"))]
        texts += [self._words(one) or one.get("fallback", "") for one in attached if one not in shared]
        texts += [json.dumps(message[key], ensure_ascii=False) for key in _CARDS if message.get(key)]
        for file in message.get("files") or []:
            texts.append(f"[shares {_first(file, 'title name file_name') or 'a file'}]")
        if any(map(message.get, _FILES)) or any(_first(one, "fileName filename") for one in attached):
            source.omissions.add(MEDIA)
        text = _MARKER.sub(lambda marker: marker[1] or "", "\n\n".join(dict.fromkeys(filter(None, texts))))
        if layout is _SLACK:
            speaker, text = self._as_in_slack(message, speaker, text)
        at = parse_time(source, line, _first(message, layout.time)) or at
        yield Turn(text, normalize_text(speaker), at, line)
        for one in shared:
            yield Turn(self._words(one), normalize_text(str(one["author_name"])), at, line)
        for one in attached:
            name = normalize_text(f"attachment {one.get('file_name') or ''}").strip()
            yield Turn(content_text(one.get("extracted_content")), name, at, line)

    def _words(self, part: Any, between: str = "\n\n") -> str:
        """The text of a message's content, or of any part of it."""
        if isinstance(part, list):
            return between.join(filter(None, (self._words(item, between) for item in part)))
        if not isinstance(part, dict):
            return part if isinstance(part, str) else ""
        if part.get("type") in _UNSAID:
            self._source.omissions.add(_WORKINGS)
        elif part.get("type") == "strikethrough" or _at(part, "style.strike"):
            self._source.omissions.add(STRUCK_TEXT)
        elif "value" in part and (name := _first(part, "title name")):
            return f"{name}: {self._words(part['value'])}"
        elif any(key in part for key in _SAID):
            within = "" if part.get("type") == "rich_text_section" else between
            return self._words([part.get(key) for key in _SAID], within)
        elif "asset_pointer" in part:
            self._source.omissions.add(MEDIA)
        return ""

    def _as_in_slack(self, message: dict[str, Any], speaker: str, text: str) -> tuple[str, str]:
        """The speaker and the text with names in the place of ids."""
        people = self._people = _directory(self._source) if self._people is None else self._people
        if name := _first(message.get("user_profile"), _NAMES):
            people[message.get("user", "")] = name

        def named(reference: re.Match[str]) -> str:
            return reference["label"] or people.get(reference["target"], reference["target"])

        said = html.unescape(_REFERENCE.sub(named, without_struck(self._source, text)))
        return people.get(message.get("user", ""), speaker), said


def _directory(source: Source) -> dict[str, str]:
    """The names of a Slack export's people by id, from the `users.json` above the channel's folder."""
    try:
        users = source.beside("../users.json")
        return {one["id"]: _first(one, _NAMES) or one["id"] for one in json.loads(users.data)} if users else {}
    except (OSError, ValueError, LookupError, TypeError):
        # Its own reading reports what is wrong with it.
        return {}


def parse_time(source: Source, line: int, value: object) -> datetime | None:
    """Reads a written or a Unix time. One that makes no sense is reported as a problem, and gives None."""
    if not value:
        return None
    try:
        value = float(value) if isinstance(value, str) and re.fullmatch(r"\d{9,13}(\.\d+)?", value) else value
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
