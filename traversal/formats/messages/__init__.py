"""Episodes: what happened or was said, with when and by whom."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta, tzinfo

from traversal.documents import Chunk, Document
from traversal.formats import names
from traversal.formats.prose import chunk_plain_text
from traversal.formats.source import STRUCK_TEXT, Source
from traversal.text import periods, words
from traversal.text.dates import moment, parse_date, spelled
from traversal.text.words import normalize_text

OPENS, CLOSES = "<recalled-memory>", "</recalled-memory>"
"""The tags around what `Memory.context` returns, so that it can be told from new text when it comes back."""
_RECALLED = re.compile(f"{OPENS}.*?(?:{CLOSES}|\\Z)", re.S)
_STRUCK = re.compile(r"(?<!\S)~[^\s~][^~\n]*(?<=\S)~(?!\w) ?")
_MAX_PAUSE = timedelta(minutes=30)
_MAX_UNTIMED_TURNS = 24
"""With no times to go by, an episode ends at the user's first turn after so many."""
_CONTEXT_QUESTIONS = 2
_CONTEXT_QUESTION_CHARACTERS = 140


@dataclass(frozen=True)
class Turn:
    """One message of a conversation."""

    text: str
    speaker: str = ""
    at: datetime | None = None
    line: int | None = None
    starts_conversation: bool = False
    """The log itself says that a new conversation starts here."""


def without_recalled(text: str) -> str:
    """Removes recalled memories that were pasted into a text, so that they are not stored a second time."""
    return _RECALLED.sub("", normalize_text(text)).strip()


def episode(id: str, turns: list[Turn], zone: tzinfo | None) -> Document:
    """Builds the document for one stretch of conversation, titled with the day of its first turn."""
    chunks = []
    context = ""
    for turn in turns:
        day = _local_day(turn.at, zone)
        for chunk in chunk_plain_text(turn.text, turn.line):
            spoken = replace(chunk, heading=turn.speaker, speaker=turn.speaker, context=context)
            chunks.append(with_time(spoken, day, turn.at))
        context = question_context(turn.text)
    first_day = _local_day(turns[0].at, zone)
    title = spelled(first_day) if first_day else ""
    return Document(id, title, chunks, names=[("path", id)], kind="episode")


def _local_day(at: datetime | None, zone: tzinfo | None) -> date | None:
    return at.astimezone(zone).date() if at else None


def question_context(text: str) -> str:
    """The last questions of a turn, as context for the next one. A reply often makes sense only with them."""
    sentences = [text[start:end] for start, end in words.sentences(text)]
    questions = [sentence for sentence in sentences if sentence.endswith("?")]
    if not questions:
        return ""
    latest = " ".join(questions[-_CONTEXT_QUESTIONS:])
    return f"asked: {words.shorten(latest, _CONTEXT_QUESTION_CHARACTERS)}"


def with_time(chunk: Chunk, day: date | None, at: datetime | None) -> Chunk:
    """Places a chunk on the timeline, and adds what its relative dates mean to its searchable context."""
    context = [chunk.context] if chunk.context else []
    if day:
        meanings = [f"{said}: {meant}" for said, meant in periods.resolved(chunk.body, day)]
        context += dict.fromkeys(meanings)
    timestamp = at.isoformat(timespec="seconds") if at else ""
    return replace(chunk, context="; ".join(context), written=day, moment=timestamp)


def log_documents(
    source: Source, turns: Iterable[Turn], *, about: str = "", part: str = "", location: str = ""
) -> Iterator[Document]:
    """Makes episodes of a chat log. `about` is its channel or subject, and `part` tells it from its file's others."""
    for number, group in enumerate(split_conversation(turns, source.zone), 1):
        document = episode(f"{source.name}#{part}{number}", group, source.zone)
        document.byline = names.byline(document.title, [about])
        if location:
            document.chunks = [replace(chunk, location=f"conversation “{location}”") for chunk in document.chunks]
        yield document


def without_struck(source: Source, text: str) -> str:
    """Removes what a message strikes out, as chat programs write that: `~old~`."""
    text, count = _STRUCK.subn("", text)
    if count:
        source.omissions.add(STRUCK_TEXT)
    return text


def split_conversation(turns: Iterable[Turn], zone: tzinfo | None) -> Iterator[list[Turn]]:
    """Groups a log's turns into episodes, leaving out the turns that say nothing new."""
    group: list[Turn] = []
    # An empty turn may carry the mark, which then holds for the next turn with text.
    marked_as_new = False
    for turn in turns:
        marked_as_new |= turn.starts_conversation
        text = without_recalled(turn.text)
        if not text:
            continue
        if group and (_follows_a_break(turn, group, zone) or marked_as_new):
            yield group
            group = []
        group.append(replace(turn, text=text))
        marked_as_new = False
    if group:
        yield group


def _follows_a_break(turn: Turn, group: list[Turn], zone: tzinfo | None) -> bool:
    """Whether a turn comes after a pause, on a new day, or, lacking times, after a long episode."""
    previous = group[-1].at
    if turn.at and previous:
        return abs(turn.at - previous) > _MAX_PAUSE or _local_day(turn.at, zone) != _local_day(previous, zone)
    return len(group) >= _MAX_UNTIMED_TURNS and turn.speaker != "assistant"


def date_journal_entries(document: Document, stem: str, zone: tzinfo | None) -> None:
    """Makes episodes of a page that is named for a day, and of sections whose heading is one.

    `stem` is empty for a document that is one record of a file. Its title is then not taken for a day either.
    """
    page_day = None
    if stem:
        page_day = parse_date(stem, whole=True) or parse_date(document.title, whole=True)
    for index, chunk in enumerate(document.chunks):
        day = _heading_day(chunk) or page_day
        if day:
            document.chunks[index] = with_time(chunk, day, moment(day, zone))
            document.kind = "episode"


def _heading_day(chunk: Chunk) -> date | None:
    """The innermost of a chunk's headings that is a day."""
    for heading in reversed(chunk.heading.split(" > ")):
        if day := parse_date(heading, whole=True):
            return day
    return None
