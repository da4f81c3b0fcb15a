"""Episodes: what happened or was said, with when and by whom."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta, tzinfo

from traversal.documents import Chunk, Document
from traversal.ingest.blocks import Headings, cut
from traversal.ingest.formats.text import paragraphs
from traversal.text import relative_dates, words
from traversal.text.dates import moment, parse_date, spelled
from traversal.text.words import normalize_text

OPENS, CLOSES = "<recalled-memory>", "</recalled-memory>"
"""Around what `context` returns, so that it can be told from new text when it comes back."""
_RECALLED = re.compile(f"{OPENS}.*?(?:{CLOSES}|\\Z)", re.S)
_PAUSE = timedelta(minutes=30)
_TURNS = 24
"""With no times to go by, an episode ends at the user's first turn after so many."""


@dataclass(frozen=True)
class Turn:
    text: str
    speaker: str = ""
    at: datetime | None = None
    line: int | None = None
    opens: bool = False
    """The log itself says that a new conversation starts here."""


def without_recalled(text: str) -> str:
    return _RECALLED.sub("", normalize_text(text)).strip()


def dated(piece: Chunk, day: date | None, at: datetime | None) -> Chunk:
    """A passage as part of the chain. What its relative dates mean becomes searchable."""
    meanings = (
        dict.fromkeys(f"{said}: {meant}" for said, meant in relative_dates.resolved(piece.body, day)) if day else {}
    )
    context = "; ".join(filter(None, (piece.context, *meanings)))
    return replace(piece, context=context, written=day, moment=at.isoformat(timespec="seconds") if at else "")


def episode(id: str, turns: list[Turn], zone: tzinfo | None) -> Document:
    chunks, asked = [], ""
    days = [turn.at.astimezone(zone).date() if turn.at else None for turn in turns]
    for turn, day in zip(turns, days, strict=True):
        for piece in cut(turn.text, paragraphs(turn.text, Headings()), "", numbered=False):
            place = {"heading": turn.speaker, "speaker": turn.speaker, "context": asked}
            chunks.append(dated(replace(piece, line=turn.line, last_line=turn.line, **place), day, turn.at))  # type: ignore[arg-type]
        # A reply often makes sense only with the question before it.
        questions = [turn.text[a:b] for a, b in words.sentences(turn.text) if turn.text[a:b].endswith("?")]
        asked = f"asked: {words.shorten(' '.join(questions[-2:]), 140)}" if questions else ""
    return Document(id, spelled(days[0]) if days[0] else "", chunks, [("path", id)], "episode")


def grouped(turns: Iterable[Turn], zone: tzinfo | None) -> Iterator[list[Turn]]:
    """A new episode starts after a pause, on a new day, or when the last has grown long."""
    group: list[Turn] = []
    opens = False
    for turn in turns:
        opens |= turn.opens
        if not (text := without_recalled(turn.text)):
            continue
        if group and turn.at and (last := group[-1].at):
            opens |= abs(turn.at - last) > _PAUSE or turn.at.astimezone(zone).date() != last.astimezone(zone).date()
        elif group:
            opens |= len(group) >= _TURNS and turn.speaker != "assistant"
        if group and opens:
            yield group
            group = []
        group.append(replace(turn, text=text))
        opens = False
    if group:
        yield group


def journal(document: Document, stem: str, zone: tzinfo | None) -> None:
    """Makes episodes of a page that is named for a day, and of sections whose heading is one."""
    page_day = parse_date(stem, whole=True) or (parse_date(document.title, whole=True) if stem else None)
    for number, piece in enumerate(document.chunks):
        days = (parse_date(heading, whole=True) for heading in reversed(piece.heading.split(" > ")))
        if day := next(filter(None, days), page_day):
            document.chunks[number] = dated(piece, day, moment(day, zone))
            document.kind = "episode"
