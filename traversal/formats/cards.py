"""Calendars and contacts. Each event, task or person is a document of labelled lines."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import date, datetime, timedelta, tzinfo
from typing import Any

from traversal.documents import Chunk, Document
from traversal.formats.prose import chunk_plain_text
from traversal.formats.prose.html import fragment_chunks
from traversal.formats.source import Source, Unreadable
from traversal.text import dates, words
from traversal.text.words import normalize_text

_EVENT_FIELDS = {"LOCATION": "Where", "ORGANIZER": "Organiser", "ATTENDEE": "With", "URL": "Web page"}
_EVENT_TIMES = {"DUE": "Due", "COMPLETED": "Done", "RECURRENCE-ID": "In place of", "RDATE": "Also", "EXDATE": "Except"}
_PLACES = {"1": "first", "2": "second", "3": "third", "4": "fourth", "-1": "last"}
_STATES = ("CANCELLED", "TENTATIVE")
_PERIODS = {"HOURLY": "hour", "DAILY": "day", "WEEKLY": "week", "MONTHLY": "month", "YEARLY": "year"}
_CONTACT_FIELDS = {
    **{"nickname": "Nickname", "org": "Company", "title": "Job title", "tel": "Phone", "email": "Email"},
    **{"adr": "Address", "url": "Web page", "bday": "Birthday", "anniversary": "Anniversary", "categories": "Groups"},
    **{"role": "Role", "related": "Related", "x-abrelatednames": "Related", "x-abdate": "Date"},
}
_UNTELLING_TYPES = {"pref", "voice", "internet"}
_MAX_FIELD_CHARACTERS = 600


def card(id: str, title: str, fields: Iterable[tuple[str, str]], notes: str, line: int | None = None) -> Document:
    """One entry. Its fields stay together in the first passage, and its notes follow."""
    title = words.squeeze(normalize_text(title))
    lines = [f"{name}: {words.shorten(words.squeeze(value), _MAX_FIELD_CHARACTERS)}" for name, value in fields if value]
    text = normalize_text("; ".join([title, *lines]))
    chunks = [Chunk(text, text, line=line, last_line=line), *chunk_plain_text(normalize_text(notes), line)]
    return Document(id, title, chunks, [("path", id), ("title", title)])


def spelled(when: date | None, zone: tzinfo | None) -> str:
    """As "Friday 12 June 2026, 14:00". A time in UTC is given in the store's zone, and any other in its own."""
    if not isinstance(when, datetime):
        return f"{dates.WEEKDAYS[when.weekday()].title()} {dates.spelled(when)}" if when else ""
    if when.tzname() == "UTC":
        return spelled(when.astimezone(zone).replace(tzinfo=None), zone)
    return f"{spelled(when.date(), zone)}, {when:%H:%M %Z}".strip()


def _entries(text: str, *kinds: str) -> Iterator[tuple[int, str]]:
    """The first line and the text of each entry. They are parsed apart, so that a faulty one costs only itself."""
    # A line that goes on in the next may end within its text.
    lines, start = re.sub(r"(?<![ \t])[ \t]+$(?!\n[ \t])", "", text, flags=re.M).split("\n"), 0
    for number, line in enumerate(lines):
        edge, _, kind = line.strip().upper().partition(":")
        if kind in kinds and edge == "BEGIN":
            start = number
        elif kind in kinds and edge == "END":
            yield start + 1, "\n".join(lines[start : number + 1]) + "\n"


def _numbered(source: Source, documents: Iterable[Document]) -> Iterator[Document]:
    """Names each document by its file and its own id, which need not be unique."""
    taken: dict[str, int] = {}
    for document in documents:
        count = taken[document.id] = taken.get(document.id, 0) + 1
        id = f"{source.name}#{words.bounded(normalize_text(document.id))}{f'-{count}' * (count > 1)}"
        yield replace(document, id=id, names=[("path", id), ("title", document.title)])
    if not taken and not source.problems:
        raise Unreadable("it has no entry between lines such as BEGIN:VEVENT and END:VEVENT, or BEGIN:VCARD")


def read_calendar(source: Source) -> Iterator[Document]:
    """Reads the events and tasks of an iCalendar file. One that repeats is there once, with its rule."""
    import icalendar

    text = source.text()
    is_cancelled = bool(re.search(r"^METHOD:CANCEL", text, re.M))

    def events() -> Iterator[Document]:
        for line, entry in _entries(text, "VEVENT", "VTODO", "VJOURNAL"):
            try:
                event = icalendar.Calendar.from_ical(entry)
                event.update({"STATUS": "CANCELLED"} if is_cancelled else {})
                yield _event(event, line, source.zone)
            except (ValueError, TypeError, AttributeError) as error:
                source.lose(line, f"an entry was left out ({error})")

    return _numbered(source, events())


def _event(event: Any, line: int, zone: tzinfo | None) -> Document:
    def each(name: str) -> list[Any]:
        value = event.get(name, [])
        return value if isinstance(value, list) else [value]

    start, end = (event[name].dt if name in event else None for name in ("DTSTART", "DTEND"))
    end = start + event["DURATION"].dt if start and "DURATION" in event else end
    if end and not isinstance(end, datetime):
        # Whole days end on the day after the last.
        end = max(start or end, end - timedelta(days=1))
    fields = [("When", spelled(start, zone)), ("Until", spelled(end, zone) if end != start else "")]
    fields += [("Repeats", _rule(rule, zone)) for rule in each("RRULE")]
    for name, label in _EVENT_TIMES.items():
        times = [one.dt for value in each(name) for one in getattr(value, "dts", [value])]
        fields.append((label, " and ".join(spelled(time, zone) for time in times)))
    for name, label in _EVENT_FIELDS.items():
        fields.append((label, ", ".join(map(_named, each(name)))))
    state = str(event.get("STATUS", "")).upper()
    title = str(event.get("SUMMARY", "Event")) + (f" ({state.lower()})" if state in _STATES else "")
    notes = str(event.get("DESCRIPTION") or event.get("X-ALT-DESC", ""))
    if "</" in notes or "<br" in notes:
        notes = "\n\n".join(chunk.body for chunk in fragment_chunks(Source("", b""), notes))
    return card(str(event.get("UID", title)), title, fields, notes, line)


def _named(value: Any) -> str:
    name = value.params.get("CN") or value.removeprefix("mailto:")
    return f"{name} (declined)" if value.params.get("PARTSTAT") == "DECLINED" else str(name)


def _rule(rule: Any, zone: tzinfo | None) -> str:
    """As "every 2 weeks, on Tuesday, until …". A part that has no wording here stands as it is."""
    parts = dict(rule)
    [period], [interval] = parts.pop("FREQ"), parts.pop("INTERVAL", [1])
    said = [f"every {words.counted(interval, _PERIODS.get(period, period)).removeprefix('1 ')}"]
    days = []
    for day in parts.pop("BYDAY", []):
        name = next(name.title() for name in dates.WEEKDAYS if name.upper().startswith(day[-2:]))
        days.append(f"the {_PLACES.get(day[:-2], day[:-2])} {name}" if day[:-2] else name)
    if days:
        places = [f"the {_PLACES.get(str(place), place)} of " for place in parts.pop("BYSETPOS", [])]
        said.append(f"on {'and '.join(places)}{', '.join(days)}")
    said += [f"until {spelled(last, zone)}" for last in parts.pop("UNTIL", [])]
    said += [f"{count} times" for count in parts.pop("COUNT", [])]
    parts.pop("WKST", None)
    return ", ".join([*said, *(f"{name}={','.join(map(str, values))}" for name, values in parts.items())])


def read_contacts(source: Source) -> Iterator[Document]:
    """Reads the people of a vCard file."""
    import vobject

    def people() -> Iterator[Document]:
        for line, entry in _entries(source.text(), "VCARD"):
            try:
                # Android's own labels are no valid parameters.
                entry = re.sub(r";X-CUSTOM\([^()]*\)", "", entry)
                yield _person(vobject.readOne(entry, allowQP="QUOTED-PRINTABLE" in entry.upper()).contents, line)
            except (vobject.base.VObjectError, ValueError) as error:
                source.lose(line, f"a contact was left out ({error})")

    return _numbered(source, people())


def _person(contents: dict[str, list[Any]], line: int) -> Document:
    def texts(name: str) -> list[str]:
        values = [one.value for one in contents.get(name, [])]
        return [", ".join(filter(None, one if isinstance(one, list) else str(one).split("\n"))) for one in values]

    # Apple gives a field's label on a line of its own, in the same group.
    fields, labels = [], {one.group: [one.value.strip("_$!<>")] for one in contents.get("x-ablabel", [])}
    for name, label in _CONTACT_FIELDS.items():
        for one, text in zip(contents.get(name, []), texts(name), strict=True):
            types = [*one.params.get("TYPE", []), *one.singletonparams, *labels.get(one.group, [])]
            kinds = [kind.lower() for kind in types]
            text = f"-{text[4:]}" if "X-APPLE-OMIT-YEAR" in one.params else text
            told = ", ".join(kind for kind in kinds if kind not in _UNTELLING_TYPES)
            fields.append((f"{label} ({told})" if told else label, text.strip(" ,").removeprefix("tel:")))
    name = next(filter(str.strip, [*texts("fn"), *texts("n"), *texts("org")]), "Contact")
    return card("".join(texts("uid")) or name, name, fields, "\n\n".join(texts("note")), line)
