"""EML and mailboxes. A mail is an episode of its sender, and links to the one that it answers."""

import email
import email.policy
import email.utils
import hashlib
import itertools
import mimetypes
import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from email.message import Message, MIMEPart
from typing import cast

from traversal.documents import Chunk, Document, Link
from traversal.formats import containers, messages, names
from traversal.formats.messages import quoting
from traversal.formats.prose import html
from traversal.formats.source import HAS_OCR, IN_THE_BIN, MEDIA, PICTURES, Source, Unreadable, known_encoding
from traversal.text import dates, words
from traversal.text.words import normalize_text

_HEADERS = ("From", "To", "Cc", "Subject", "Date", "Message-ID", "In-Reply-To", "References")

# Programs differ in the rest of that line. What tells it from a sentence is that headers follow.
_MAILBOX_SEPARATOR = re.compile(rb"^From (?:.*(?:\d:\d\d|\d{4}).*|-? ?\r?)\n(?=(?:[\w-]+:.*\n(?:[ \t].*\n)*){2})", re.M)
_ESCAPED_FROM = re.compile(rb"^>(>*From )", re.M)
# Mailman hides addresses as "From: ada at example.org (Ada Finch)".
_HIDDEN_ADDRESS = re.compile(rb"^From: (\S+) at (\S+) \((.*)\)", re.M)
# Thunderbird leaves a deleted mail in its file, with this bit set.
_DELETED = re.compile(rb"^X-Mozilla-Status: \w{3}[89a-f]", re.M | re.I)
_BLANK = b"\xef\xbb\xbf \r\n"
_MAX_HEADER_CHARACTERS = 400
_QUOTED = "quoted from an earlier mail"


@dataclass
class Mail:
    """What is read of a mail."""

    headers: dict[str, str]
    """Those of `_HEADERS` that it has."""
    sent: datetime | None
    text: str = ""
    is_html: bool = False
    attachments: list[tuple[str, bytes]] = field(default_factory=list)
    """The name and content of each."""
    line: int | None = None
    """Where it starts in a mailbox."""

    @property
    def sender(self) -> str:
        """The sender's name, or else the address."""
        name, address = email.utils.parseaddr(self.headers.get("From", ""))
        return name or address

    @property
    def people(self) -> dict[str, str]:
        """The names of those who wrote or got it, by their addresses."""
        written = [self.headers.get(name, "") for name in ("From", "To", "Cc")]
        pairs = [pair for header in written for pair in email.utils.getaddresses([header])]
        return {address.lower(): name or address for name, address in pairs if address}

    @property
    def ancestors(self) -> list[str]:
        """The ids of the mails that it follows in its thread, the first first."""
        return f"{self.headers.get('References', '')} {self.headers.get('In-Reply-To', '')}".split()


def clean(value: object) -> str:
    """A header's value on one line."""
    # The parser keeps the bytes of a header in raw UTF-8 as surrogates.
    return words.squeeze(normalize_text(str(value or "").encode(errors="surrogateescape").decode(errors="replace")))


def from_mime(source: Source, data: bytes) -> Mail:
    """Parses a mail in the form in which it is sent."""
    message = email.message_from_bytes(data.lstrip(_BLANK), policy=email.policy.default)
    headers = {name: value for name in _HEADERS if (value := clean(message[name]))}
    if not headers:
        raise Unreadable("it has none of a mail's headers, such as From or Subject")
    mail = Mail(headers, getattr(message["Date"], "datetime", None))
    # HTML first, since only it shows what is struck out and which cells make a row.
    body = message.get_body(("html", "plain"))
    if body is not None:
        mail.text, mail.is_html = _decode(source, body), body.get_content_subtype() == "html"
    _take_attachments(source, message, body, mail)
    return mail


def _decode(source: Source, part: Message) -> str:
    payload, charset = cast(bytes, part.get_payload(decode=True)), part.get_content_charset() or ""
    if charset.startswith("iso-2022"):
        # Its bytes look like ASCII.
        return normalize_text(payload.decode(charset, "replace"))
    return source.text(known_encoding(charset), payload) if payload else ""


def _take_attachments(source: Source, part: MIMEPart, body: Message | None, mail: Mail) -> None:
    kind, name = part.get_content_type(), clean(part.get_filename())
    if kind == "message/rfc822":
        forwarded = cast(Message, part.get_payload(0))
        mail.attachments.append((f"{name.removesuffix('.eml') or 'forwarded'}.eml", forwarded.as_bytes()))
    elif part.is_multipart():
        for inner in part.iter_parts():
            is_same_text = kind == "multipart/alternative" and inner.get_content_type() in ("text/plain", "text/html")
            if not is_same_text:
                _take_attachments(source, inner, body, mail)
    elif kind.startswith("image/") and HAS_OCR and name and part.is_attachment():
        mail.attachments.append((name, cast(bytes, part.get_payload(decode=True))))
    elif kind.startswith(("image/", "audio/", "video/")):
        source.omissions.add(PICTURES if kind.startswith("image/") else MEDIA)
    elif part is not body and not name and kind == f"text/{'html' if mail.is_html else 'plain'}":
        # A picture within the text divides it into several parts.
        mail.text += f"\n\n{_decode(source, part)}"
    elif part is not body:
        name = name or f"part{mimetypes.guess_extension(kind) or '.bin'}"
        mail.attachments.append((name, cast(bytes, part.get_payload(decode=True))))


def read_eml(source: Source) -> Iterator[Document]:
    """Reads one mail and its attachments."""
    return documents(source, source.name, from_mime(source, source.data), {})


def read_saved_page(source: Source) -> Iterator[Document]:
    """Reads a web page that was saved as one file, which has the form of a mail."""
    message = email.message_from_bytes(source.data.lstrip(_BLANK), policy=email.policy.default)
    pages = [_decode(source, part) for part in message.walk() if part.get_content_type() == "text/html"]
    yield html.build_document(source, pages, numbered=False)


def is_mailbox(data: bytes) -> bool:
    """Whether a file opens as a mailbox does."""
    return bool(_MAILBOX_SEPARATOR.match(data[:10_000].lstrip(_BLANK)))


def read_mbox(source: Source) -> Iterator[Document]:
    """Reads a mailbox. Its mails are named by their own ids, so that deleting one leaves the others as they are."""
    data = re.sub(rb"\r\n?", b"\n", source.data.removeprefix(b"\xef\xbb\xbf"))
    separators = list(_MAILBOX_SEPARATOR.finditer(data))
    if not separators:
        raise Unreadable("it has no line that starts a mail, such as `From ada@example.org Sat Mar 2 09:00:00 2024`")
    line, counted_to = 1, 0
    seen: dict[str, str] = {}
    for separator, following in itertools.zip_longest(separators, separators[1:]):
        line += data.count(b"\n", counted_to, separator.start())
        counted_to = separator.start()
        raw = _ESCAPED_FROM.sub(rb"\1", data[separator.end() : following.start() if following else None])
        if _DELETED.search(raw[:_MAX_HEADER_CHARACTERS]):
            source.omissions.add(IN_THE_BIN)
            continue
        try:
            mail = replace(from_mime(source, _HIDDEN_ADDRESS.sub(rb'From: "\3" <\1@\2>', raw, count=1)), line=line)
        except (Unreadable, ValueError, LookupError, RecursionError) as error:
            source.lose(line, f"a mail was left out ({error})")
            continue
        key = _key(mail.headers.get("Message-ID") or repr(raw))
        if key not in seen:
            yield from documents(source, f"{source.name}#{key}", mail, seen)
        seen[key] = mail.text


def _key(message_id: str) -> str:
    """A short name for a mail's id, which may hold characters that mean something in a link."""
    return hashlib.sha256(message_id.encode()).hexdigest()[:12]


def documents(source: Source, id: str, mail: Mail, earlier: Mapping[str, str]) -> Iterator[Document]:
    """A mail, and then its attachments. `earlier` has the texts of the mails before it in its mailbox, by key."""
    at = dates.moment(mail.sent, source.zone) if mail.sent and mail.sent.year in dates.SUPPORTED_YEARS else None
    if "Date" in mail.headers and not at:
        source.problems.append((mail.line, f"the date {mail.headers['Date'][:40]!r} is not valid and was left out"))
    day = at.astimezone(source.zone).date() if at else None
    attached = _attachment_ids(id, mail)
    parent = _key(mail.ancestors[-1]) if mail.ancestors else None
    links = [Link(f"mail-{parent}", label="the mail that it answers")] if parent else []
    links += [
        Link(attachment_id, label=name) for attachment_id, (name, _) in zip(attached, mail.attachments, strict=True)
    ]

    own, quoted = quoting.chunks(source, mail.text, mail.is_html, mail.people, mail.headers.get("Subject", ""))
    if quoted and parent and parent in earlier:
        quoted = _not_said_before(source, quoted, earlier[parent])
    spoken = [replace(chunk, heading=mail.sender, speaker=mail.sender) for chunk in own]
    spoken.append(_envelope(mail, dates.spelled(day) if day else ""))
    spoken[0] = replace(spoken[0], links=tuple(links))
    chunks = [messages.with_time(chunk, day, at) if at else chunk for chunk in spoken]
    chunks += [replace(chunk, heading=" > ".join(filter(None, [_QUOTED, chunk.heading]))) for chunk in quoted]

    title = mail.headers.get("Subject", "")
    document = Document(id, title, [replace(chunk, line=mail.line, last_line=mail.line) for chunk in chunks])
    document.kind = "episode" if at else "source"
    document.names = [("path", id), ("path", f"mail-{_key(mail.headers.get('Message-ID', id))}")]
    document.byline = names.byline(title, [source.stem if id == source.name else "", dates.spelled(day) if day else ""])
    document.metadata = {name.lower(): mail.headers[name] for name in ("From", "To", "Cc") if name in mail.headers}
    if thread := [*mail.ancestors, *mail.headers.get("Message-ID", "").split()]:
        document.metadata["thread"] = thread[0]
    yield document
    for attachment_id, (name, data) in zip(attached, mail.attachments, strict=True):
        source.count_unpacked(len(data))
        for inner in containers.read_inner(source, attachment_id, data, f"attachment {name}", mail.line):
            inner.chunks = [replace(chunk, written=chunk.written or day) for chunk in inner.chunks]
            inner.byline = names.byline(inner.title, [inner.byline, f"attached to {title}", f"from {mail.sender}"])
            yield inner


def _not_said_before(source: Source, quoted: list[Chunk], earlier: str) -> list[Chunk]:
    """The quoted chunks that add a word to the earlier mail, as an answer typed into its copy does."""
    known = set(words.words(earlier))
    said = [chunk for chunk in quoted if chunk.heading != quoting.INTRODUCTION]
    new = [chunk for chunk in said if not known.issuperset(words.words(chunk.body))]
    if len(new) < len(quoted):
        source.omissions.add("quotes of earlier mails")
    return new


def _envelope(mail: Mail, day: str) -> Chunk:
    """Who wrote to whom, and when, as a passage that can be quoted."""
    fields = {name: mail.headers.get(name, "") for name in ("From", "To", "Cc", "Subject")}
    fields |= {"Date": day, "Attached": ", ".join(name for name, _ in mail.attachments)}
    lines = [f"{name}: {words.shorten(value, _MAX_HEADER_CHARACTERS)}" for name, value in fields.items() if value]
    return Chunk("\n\n".join(lines), "\n".join(lines))


def _attachment_ids(id: str, mail: Mail) -> list[str]:
    """The mail's id and each attachment's name, with a number for a name that comes again."""
    ids: dict[str, None] = {}
    for number, (name, _) in enumerate(mail.attachments, 1):
        base = posixpath.basename(name.replace("\\", "/"))
        ids[f"{id}/{base}" if f"{id}/{base}" not in ids else f"{id}/{number}/{base}"] = None
    return list(ids)
