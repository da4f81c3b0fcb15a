"""WhatsApp's "Export chat", from Android or iOS, as episodes."""

import functools
import itertools
import locale
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime

from traversal.documents import Document
from traversal.formats.messages import Turn, log_documents, without_struck
from traversal.formats.source import GUESSED_DATES, MEDIA, Source
from traversal.text import words
from traversal.text.dates import moment

# Three numbers and a time, with a few words of any language around it: "14/03/2024, 09:02 - Eli: …",
# "[3/14/24, 9:02:11 AM] Eli: …" or "2024. 3. 14. 오후 9:02 - Eli: …"
_STAMP = re.compile(
    r"\[?(?P<date>\d{1,4}(?:[./-]|[^\x00-\x7f]) ?\d\d?(?:[./-]|[^\x00-\x7f]) ?\d{1,4})"
    r"(?P<before>[^\d\]\n]{1,16})(?P<hour>\d\d?)(?:[:.]| ?h ?)(?P<minute>\d\d)(?:[:.](?P<second>\d\d))?"
    r"(?P<after>[^\d\]\n:–-]{0,20}?)(?:\]|\s[-–])\s"
    r"(?:(?P<speaker>(?:[^:\n\"“]|[\"“][^:\n\"”]{1,30}[\"”]){1,60}?) ?:\s)?"
)
_DIRECTION_MARKS = re.compile("[\u200e\u200f\u202a\u202c]")
# Android puts angle brackets around a remark of its own, and iOS puts a mark of direction before it.
_REMARK = re.compile(r"(?<= )<[^<>@/]{4,80}>$|(?<=: )\u200e.*", re.M)
_NOTICE = re.compile(
    r"(?:This message was deleted|You deleted this message)\.?|Messages and calls are end-to-end.*|null"
)
_LOG_LEVELS = {"DEBUG", "INFO", "WARN", "WARNING", "ERROR", "FATAL", "CRITICAL"}
_NOBODY = "notice"
"""The speaker of a line that names none, such as "Ada added Bo"."""
_BUDDHIST_ERA = 543
_SAMPLE_LINES = 20
_DAY_FIRST, _MONTH_FIRST, _YEAR_FIRST = (2, 1, 0), (2, 0, 1), (0, 1, 2)
"""Where the year, the month and the day stand among a date's three numbers."""

_Order = tuple[int, int, int]


def is_export(text: str) -> bool:
    """Whether a text has a stamped line at its top, and most of its first stamps name someone."""
    lines = _DIRECTION_MARKS.sub("", text[:20_000]).strip().split("\n")[:_SAMPLE_LINES]
    stamps = [stamp for line in lines if (stamp := _STAMP.match(line))]
    speakers = [stamp["speaker"] for stamp in stamps if stamp["speaker"]]
    # Someone may have typed a title above it.
    is_stamped = bool(_STAMP.match(lines[0])) or 2 * len(stamps) >= len(lines)
    return (
        is_stamped
        and 2 * len(speakers) >= len(stamps)
        and _LOG_LEVELS.isdisjoint(words.WORD.findall(" ".join(speakers)))
    )


def documents(source: Source, text: str) -> Iterator[Document]:
    """Makes episodes of an export."""
    messages: list[tuple[int, re.Match[str], list[str]]] = []
    for number, line in enumerate(_without_remarks(source, text).split("\n"), 1):
        if stamp := _STAMP.match(line.lstrip()):
            messages.append((number, stamp, [stamp.string[stamp.end() :]]))
        elif messages:
            messages[-1][2].append(line)
        elif line.strip():
            source.omissions.add("lines above the first message")
    order = _date_order(source, [stamp for _, stamp, _ in messages])
    turns = []
    for number, stamp, lines in messages:
        said, at = _said(source, "\n".join(lines)), _time(stamp, order)
        if not at:
            source.problems.append((number, f"{stamp['date']!r} is no date and was left out"))
        speaker = words.squeeze((stamp["speaker"] or _NOBODY).lstrip("~"))
        turns.append(Turn(said, speaker, at and moment(at, source.zone), number))
    return log_documents(source, turns, about=source.stem)


def _without_remarks(source: Source, text: str) -> str:
    text, count = _REMARK.subn("", text)
    if count:
        source.omissions.add(MEDIA)
    return _DIRECTION_MARKS.sub("", text)


def _said(source: Source, text: str) -> str:
    return "" if _NOTICE.fullmatch(text.strip()) else without_struck(source, text)


@functools.cache
def _hours_by_name() -> dict[str, set[int]]:
    """The hours that each language's names for the parts of a day cover, such as "p.m." and "晚上", from ICU."""
    from icu4py.messageformat import MessageFormat

    hours = defaultdict[str, set[int]](set)
    for language in {name.split("_")[0] for name in locale.locale_alias if name[:2].isalpha()} | {"zh_TW"}:
        form = MessageFormat("{time,time,a}|{time,time,B}", language.partition("@")[0].partition(".")[0])
        for hour in range(24):
            for name in form.format({"time": datetime(2001, 1, 1, hour, 30)}).split("|"):
                hours[_letters(name)].add(hour)
    return hours


def _letters(text: str) -> str:
    return "".join(filter(str.isalpha, text)).casefold()


def _half_day(stamp: re.Match[str]) -> Collection[int]:
    """The hours that the words around a stamp's time allow. It is empty for a clock of 24 hours."""
    for name in filter(None, map(_letters, [stamp["after"], *stamp["before"].split()[-1:]])):
        if hours := {"am": range(12), "pm": range(12, 24)}.get(name) or _hours_by_name().get(name):
            return hours
    return ()


def _time(stamp: re.Match[str], order: _Order) -> datetime | None:
    numbers = [int(number) for number in re.findall(r"\d+", stamp["date"])]
    year, month, day = (numbers[place] for place in order)
    hour = int(stamp["hour"])
    if hour <= 12:
        hour = next((one for one in (hour, (hour + 12) % 24) if one in _half_day(stamp)), hour)
    # Thai phones count 543 years ahead, so "69" is 2026. A Persian year, such as 1404, is not converted.
    year += 0 if year >= 100 else 2000 if year < 50 else 2500
    year -= _BUDDHIST_ERA * (year > 2400)
    if year < 1900:
        return None
    try:
        return datetime(year, month, day, hour, int(stamp["minute"]), int(stamp["second"] or 0))
    except ValueError:
        return None


def _date_order(source: Source, stamps: Sequence[re.Match[str]]) -> _Order:
    """The order in which the most dates exist and follow one another. A tie is reported."""
    if re.match(r"\d{4}", stamps[0]["date"]):
        return _YEAR_FIRST
    day_first, month_first = ([_time(stamp, order) for stamp in stamps] for order in (_DAY_FIRST, _MONTH_FIRST))
    faults = _faults(day_first) - _faults(month_first)
    if faults or day_first == month_first or "." in stamps[0]["date"]:
        return _MONTH_FIRST if faults > 0 else _DAY_FIRST
    # Phones that put the month first also have a 12-hour clock, and write no zero before a month.
    order = _MONTH_FIRST if _half_day(stamps[0]) and not re.search(r"\b0", stamps[0]["date"]) else _DAY_FIRST
    assumed = "month" if order == _MONTH_FIRST else "day"
    source.problems.append((1, f"dates such as {stamps[0]['date']} {GUESSED_DATES} {assumed} first"))
    return order


def _faults(times: Sequence[datetime | None]) -> int:
    days = [at.date() for at in times if at]
    return len(times) - len(days) + sum(later < earlier for earlier, later in itertools.pairwise(days))
