"""Outlook's MSG: a mail, a contact, an appointment or a task. The numbers are those of [MS-OXPROPS]."""

import email.parser
import email.utils
import io
import struct
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

import olefile

from traversal.documents import Document
from traversal.formats import cards
from traversal.formats.messages import mail
from traversal.formats.source import MAX_NESTING, Source, Unreadable, known_encoding
from traversal.text.words import normalize_text

_TIME_ZERO = datetime(1601, 1, 1, tzinfo=UTC)
_LAST_YEAR = 4500
"""Outlook writes a later one for "no date"."""
_CLASS, _SUBJECT, _SENT, _TRANSPORT_HEADERS, _BODY, _HTML = 0x1A, 0x37, 0x39, 0x7D, 0x1000, 0x1013
_NAME, _OWN_CODE_PAGE, _INTERNET_CODE_PAGE, _RECIPIENT_KIND, _CC = 0x3001, 0x3FFD, 0x3FDE, 0x0C15, 2
_SENDER_NAMES, _SENDER_ADDRESSES, _ADDRESSES = (0x0042, 0x0C1A), (0x5D02, 0x5D01, 0x0065, 0x0C1F), (0x39FE, 0x3003)
_FILE_NAMES, _CONTENT, _RICH_TEXT = (0x3707, 0x3704, _NAME), 0x3701, 0x1009
_THREAD = {"Message-ID": 0x1035, "In-Reply-To": 0x1042, "References": 0x1039}
_WINDOWS_PAGES = {28591: 1252, 20127: 1252, 28592: 1250, 28595: 1251, 20866: 1251, 50220: 932, 51932: 932, 51949: 949}
"""The code page of an item's own texts, by the one in which it is sent."""
_CARDS = {
    "IPM.Contact": {
        **{"Company": 0x3A16, "Job title": 0x3A17, "Department": 0x3A18, "Business phone": 0x3A08},
        **{"Home phone": 0x3A09, "Mobile phone": 0x3A1C, "Other phone": 0x3A1F, "Fax": 0x3A24, "Email": 0x8083},
        **{"Second email": 0x8093, "Address": 0x3A15, "Home address": 0x801A, "Web page": 0x3A51, "Birthday": 0x3A42},
    },
    "IPM.Appointment": {"Starts": 0x820D, "Ends": 0x820E, "Where": 0x8208, "Repeats": 0x8232, "With": 0x8238},
    "IPM.Task": {"Starts": 0x8104, "Due": 0x8105, "Done": 0x810F, "Owner": 0x811F},
}


class _Item:
    """The properties of a message, or of one of its recipients or attachments."""

    def __init__(self, source: Source, file: olefile.OleFileIO, path: str = "", parent: "_Item | None" = None) -> None:
        self._source, self._file, self._path = source, file, path
        # The table's own header is longest for the outermost message.
        start = 32 if not path else 24 if path.endswith("000D/") else 8
        table = struct.iter_unpack("<HHIQ", self._stream("__properties_version1.0")[start:])
        self.numbers: dict[int, int] = {id: value if kind == 0x40 else value % 2**32 for kind, id, _, value in table}
        self._named: dict[int, int] = parent._named if parent else self._named_properties()
        page = self.numbers.get(_OWN_CODE_PAGE) or self.numbers.get(_INTERNET_CODE_PAGE, 0)
        own = known_encoding(f"cp{_WINDOWS_PAGES.get(page, page)}")
        self._encoding: str | None = own or (parent._encoding if parent else None)

    def _named_properties(self) -> dict[int, int]:
        """Each file gives its own ids to the properties from 0x8000 up."""
        entries = struct.iter_unpack("<IHH", self._stream("__nameid_version1.0/__substg1.0_00030102"))
        return {name: 0x8000 + index for name, kind, index in entries if not kind & 1}

    def _stream(self, name: str) -> bytes:
        return self._file.openstream(self._path + name).read() if self._file.exists(self._path + name) else b""

    def _id(self, id: int) -> int:
        return self._named.get(id, 0) if id >= 0x8000 else id

    def binary(self, id: int) -> bytes:
        return self._stream(f"__substg1.0_{id:04X}0102")

    def text(self, *ids: int) -> str:
        """The first of these texts that it has."""
        for id in map(self._id, ids):
            if data := self._stream(f"__substg1.0_{id:04X}001F"):
                return normalize_text(data.decode("utf-16-le", "replace").rstrip("\0"))
            if data := self._stream(f"__substg1.0_{id:04X}001E").rstrip(b"\0"):
                return self._source.text(self._encoding, data)
        return ""

    def time(self, id: int) -> datetime | None:
        seconds = self.numbers.get(self._id(id), 0) / 10**7
        is_a_time = 10**6 < seconds < (_LAST_YEAR - _TIME_ZERO.year) * 365 * 86400
        return _TIME_ZERO + timedelta(seconds=seconds) if is_a_time else None

    def html(self) -> str:
        data, page = self.binary(_HTML).rstrip(b"\0"), self.numbers.get(_INTERNET_CODE_PAGE, 0)
        encoding = known_encoding(f"cp{page}") or self._encoding
        return self._source.text(encoding, data) if data and page not in (50220, 51932) else self.text(_HTML)

    def person(self, names: tuple[int, ...], addresses: tuple[int, ...]) -> str:
        """As in a header. Exchange's own addresses, which have no "@", are of no use to a reader."""
        address = next((text for text in map(self.text, addresses) if "@" in text), "")
        name = email.utils.quote(mail.clean(self.text(*names)))
        return f'"{name}" <{address}>'.removesuffix(" <>") if name else address

    def inner(self, prefix: str) -> list["_Item"]:
        """The storages in it whose names open so."""
        paths = ["/".join(path) for path in self._file.listdir(streams=False, storages=True)]
        own = [path for path in paths if path.startswith(self._path + prefix) and "/" not in path[len(self._path) :]]
        return [_Item(self._source, self._file, f"{path}/", self) for path in own]


def read(source: Source) -> Iterator[Document]:
    """Reads one item from Outlook, with its attachments."""
    try:
        file = olefile.OleFileIO(io.BytesIO(source.data))
    except OSError as error:
        raise Unreadable("it is damaged or not what its extension says") from error
    return _documents(source, source.name, _Item(source, file))


def _documents(source: Source, id: str, item: _Item) -> Iterator[Document]:
    letter, attached_items = _as_mail(item), []
    for attachment in item.inner("__attach_"):
        attached_items += attachment.inner(f"__substg1.0_{_CONTENT:04X}000D")
        if data := attachment.binary(_CONTENT):
            letter.attachments.append((mail.clean(attachment.text(*_FILE_NAMES)), data))
    labels = next((labels for kind, labels in _CARDS.items() if item.text(_CLASS).startswith(kind)), None)
    if labels:
        fields = [(label, item.text(id) or cards.spelled(item.time(id), source.zone)) for label, id in labels.items()]
        yield cards.card(id, item.text(_NAME, _SUBJECT) or source.stem, fields, item.text(_BODY))
        source.omissions.update(["attachments"] if letter.attachments else [])
    else:
        if not letter.text and item.binary(_RICH_TEXT):
            source.lose(None, "its text is only in Outlook's rich format; save it as HTML")
        yield from mail.documents(source, id, letter, {})
    for number, inner in enumerate(attached_items if id.count("/") < MAX_NESTING else (), 1):
        yield from _documents(source, f"{id}/{number}", inner)


def _as_mail(item: _Item) -> mail.Mail:
    transport = email.parser.HeaderParser().parsestr(item.text(_TRANSPORT_HEADERS))
    headers = {name: item.text(id) or transport[name] for name, id in _THREAD.items()}
    headers |= {"From": item.person(_SENDER_NAMES, _SENDER_ADDRESSES), "Subject": item.text(_SUBJECT)}
    recipients = item.inner("__recip_")
    for name, is_copy in ("To", False), ("Cc", True):
        own = [one for one in recipients if (one.numbers.get(_RECIPIENT_KIND) == _CC) == is_copy]
        headers[name] = ", ".join(one.person((_NAME,), _ADDRESSES) for one in own)
    page = item.html()
    cleaned = {name: mail.clean(value) for name, value in headers.items() if value}
    return mail.Mail(cleaned, item.time(_SENT), page or item.text(_BODY), is_html=bool(page))
