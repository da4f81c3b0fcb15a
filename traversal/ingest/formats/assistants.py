"""The `conversations.json` that ChatGPT and Claude export. Both keep edited-away turns, which were never said."""

from collections.abc import Iterator, Mapping
from typing import Any

from traversal.documents import Document
from traversal.ingest.episodes import Turn, log_documents
from traversal.ingest.formats.chats import content_text, parse_time
from traversal.ingest.source import MEDIA, Source
from traversal.text.words import normalize_text

_EDITED_AWAY = "turns that were edited or regenerated"
_WORKINGS = "tool calls and reasoning"


def is_conversation(value: object) -> bool:
    """Whether a JSON value is one conversation of either export."""
    if not isinstance(value, dict):
        return False
    nodes = value.get("mapping")
    is_chatgpt = isinstance(nodes, dict) and any(
        isinstance(node, dict) and "message" in node for node in nodes.values()
    )
    return is_chatgpt or isinstance(value.get("chat_messages"), list)


def documents(source: Source, number: int, line: int, conversation: dict[str, Any]) -> Iterator[Document]:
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
