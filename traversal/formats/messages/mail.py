"""EML, mbox and MSG. A mail is an episode of its sender, and links to the one that it answers."""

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

from traversal import formats
from traversal.documents import Chunk, Document, Link
from traversal.formats import messages, names
from traversal.formats.prose import chunk_plain_text, html
from traversal.formats.source import MAX_NESTING, MEDIA, PICTURES, Source, Unreadable, known_encoding
from traversal.text import dates, words
from traversal.text.words import normalize_text

_HEADERS = ("From", "To", "Cc", "Subject", "Date", "Message-ID", "In-Reply-To", "References")

_MAILBOX_SEPARATOR = re.compile(rb"^From \S+ +\w{3},? .*\d:\d\d.*\n", re.M)
_ESCAPED_FROM = re.compile(rb"^>(>*From )", re.M)
_QUOTE_MARKS = re.compile(r"^(?:> ?)+", re.M)
# Where mail programs start the copy of an earlier mail.
_HISTORY = re.compile(
    r"^On\b[^\n]{5,200}\n?[^\n]{0,100}\bwrote: *$"
    r"|^-{2,} ?(?:Original|Forwarded) [Mm]essage"
    r"|^From: [^\n]{1,200}\s(?:Sent|Date): ",
    re.M,
)
# The same in the HTML of Gmail, Thunderbird, Apple Mail and Outlook.
_HTML_HISTORY = re.compile(
    r"<(?:div|blockquote)\b[^<>]*(?:gmail_quote|moz-cite-prefix|type=.?cite|divRplyFwdMsg)", re.I
)
_ATTRIBUTION = re.compile(r"^\s*(?:On\b.*\bwrote:|-{2,}.*|(?:From|Sent|Date|To|Cc|Subject): .*)", re.M)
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
    def ancestors(self) -> list[str]:
        """The ids of the mails that it follows in its thread, the first first."""
        return f"{self.headers.get('References', '')} {self.headers.get('In-Reply-To', '')}".split()


def _clean(value: object) -> str:
    # The parser keeps the bytes of a header in raw UTF-8 as surrogates.
    return words.squeeze(normalize_text(str(value or "").encode(errors="surrogateescape").decode(errors="replace")))


def from_mime(source: Source, data: bytes) -> Mail:
    """Parses a mail in the form in which it is sent."""
    message = email.message_from_bytes(data.lstrip(b"\xef\xbb\xbf \r\n"), policy=email.policy.default)
    headers = {name: value for name in _HEADERS if (value := _clean(message[name]))}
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
    payload = Source(source.name, cast(bytes, part.get_payload(decode=True)), source.problems, encoding=source.encoding)
    charset = part.get_content_charset() or ""
    if charset.startswith("iso-2022"):
        # Its bytes look like ASCII.
        return normalize_text(payload.data.decode(charset, "replace"))
    return payload.text(known_encoding(charset)) if payload.data else ""


def _take_attachments(source: Source, part: MIMEPart, body: Message | None, mail: Mail) -> None:
    kind, name = part.get_content_type(), _clean(part.get_filename())
    if kind == "message/rfc822":
        forwarded = cast(Message, part.get_payload(0))
        mail.attachments.append((f"{name.removesuffix('.eml') or 'forwarded'}.eml", forwarded.as_bytes()))
    elif part.is_multipart():
        for inner in part.iter_parts():
            is_same_text = kind == "multipart/alternative" and inner.get_content_type() in ("text/plain", "text/html")
            if not is_same_text:
                _take_attachments(source, inner, body, mail)
    elif kind.startswith(("image/", "audio/", "video/")):
        source.omissions.add(PICTURES if kind.startswith("image/") else MEDIA)
    elif part is not body and not name and kind == f"text/{'html' if mail.is_html else 'plain'}":
        # A picture within the text divides it into several parts.
        mail.text += f"\n\n{_decode(source, part)}"
    elif part is not body:
        name = name or f"part{mimetypes.guess_extension(kind) or '.bin'}"
        mail.attachments.append((name, cast(bytes, part.get_payload(decode=True))))


def from_outlook(source: Source) -> Mail:
    """Parses Outlook's own format."""
    from oxmsg import Message as OutlookMessage

    try:
        message = OutlookMessage.load(source.data)
    except ValueError as error:
        raise Unreadable("it is damaged or not what its extension says") from error
    transport = {name.lower(): value for name, value in message.message_headers.items()}
    headers = {name: _clean(transport.get(name.lower())) for name in _HEADERS}
    people = [f"{person.name} <{person.email_address}>" for person in message.recipients]
    headers |= {"From": _clean(message.sender), "Subject": _clean(message.subject)}
    headers["To"] = headers["To"] or _clean(", ".join(people))
    mail = Mail({name: value for name, value in headers.items() if value}, message.sent_date)
    mail.text, mail.is_html = normalize_text(message.html_body or message.body or ""), bool(message.html_body)
    for attachment in message.attachments:
        if attachment.attached_by_value and attachment.file_bytes:
            mail.attachments.append((_clean(attachment.file_name), attachment.file_bytes))
        else:
            source.omissions.add("attached Outlook items")
    return mail


def read_eml(source: Source) -> Iterator[Document]:
    """Reads one mail and its attachments."""
    return _documents(source, source.name, from_mime(source, source.data), {})


def read_msg(source: Source) -> Iterator[Document]:
    """Reads one mail from Outlook and its attachments."""
    return _documents(source, source.name, from_outlook(source), {})


def read_mbox(source: Source) -> Iterator[Document]:
    """Reads a mailbox. Its mails are named by their own ids, so that deleting one leaves the others as they are."""
    data = source.data.removeprefix(b"\xef\xbb\xbf")
    separators = list(_MAILBOX_SEPARATOR.finditer(data))
    if not separators:
        raise Unreadable("it has no line that starts a mail, such as `From ada@example.org Sat Mar 2 09:00:00 2024`")
    line, counted_to = 1, 0
    seen: dict[str, str] = {}
    for separator, following in itertools.zip_longest(separators, separators[1:]):
        line += data.count(b"\n", counted_to, separator.start())
        counted_to = separator.start()
        raw = _ESCAPED_FROM.sub(rb"\1", data[separator.end() : following.start() if following else None])
        try:
            mail = replace(from_mime(source, raw), line=line)
        except (Unreadable, ValueError, LookupError, RecursionError) as error:
            source.lose(line, f"a mail was left out ({error})")
            continue
        key = _key(mail.headers.get("Message-ID") or repr(raw))
        if key not in seen:
            yield from _documents(source, f"{source.name}#{key}", mail, seen)
        seen[key] = mail.text


def _key(message_id: str) -> str:
    """A short name for a mail's id, which may hold characters that mean something in a link."""
    return hashlib.sha256(message_id.encode()).hexdigest()[:12]


def _documents(source: Source, id: str, mail: Mail, earlier: Mapping[str, str]) -> Iterator[Document]:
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

    own, quoted = _body_chunks(source, mail)
    if quoted and parent and parent in earlier:
        quoted = _not_said_before(source, quoted, earlier[parent])
    spoken = [replace(chunk, heading=mail.sender, speaker=mail.sender) for chunk in own]
    spoken.append(_envelope(mail, dates.spelled(day) if day else ""))
    spoken[0] = replace(spoken[0], links=tuple(links))
    chunks = [messages.with_time(chunk, day, at) if at else chunk for chunk in spoken]
    chunks += [replace(chunk, heading=_QUOTED) for chunk in quoted]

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
        for inner in _read_attachment(source, attachment_id, name, data, mail.line):
            inner.chunks = [replace(chunk, written=chunk.written or day) for chunk in inner.chunks]
            inner.byline = names.byline(inner.title, [inner.byline, f"attached to {title}", f"from {mail.sender}"])
            yield inner


def _not_said_before(source: Source, quoted: list[Chunk], earlier: str) -> list[Chunk]:
    """The quoted chunks that add a word to the earlier mail, as an answer typed into its copy does."""
    known = set(words.words(earlier))
    new = [chunk for chunk in quoted if not known.issuperset(words.words(_ATTRIBUTION.sub("", chunk.text)))]
    if len(new) < len(quoted):
        source.omissions.add("quotes of earlier mails")
    return new


def _envelope(mail: Mail, day: str) -> Chunk:
    """Who wrote to whom, and when, as a passage that can be quoted."""
    fields = {name: mail.headers.get(name, "") for name in ("From", "To", "Cc", "Subject")}
    fields |= {"Date": day, "Attached": ", ".join(name for name, _ in mail.attachments)}
    lines = [f"{name}: {words.shorten(value, _MAX_HEADER_CHARACTERS)}" for name, value in fields.items() if value]
    return Chunk("\n\n".join(lines), "\n".join(lines))


def _body_chunks(source: Source, mail: Mail) -> tuple[list[Chunk], list[Chunk]]:
    """What the sender wrote, and what is quoted from others."""
    if mail.is_html:
        own_html, mark, quoted_html = _split_at(_HTML_HISTORY, mail.text)
        return html.fragment_chunks(source, own_html), html.fragment_chunks(source, mark + quoted_html)
    # An answer may stand between quoted lines, or above a copy that has no marks.
    text, mark, history = (mail.text, "", "") if _QUOTE_MARKS.search(mail.text) else _split_at(_HISTORY, mail.text)
    lines = _HISTORY.sub(lambda intro: "> " + intro[0].replace("\n", " "), text).split("\n")
    own: list[Chunk] = []
    quotes: list[str] = []
    for is_quote, run in itertools.groupby(lines, key=lambda line: line.startswith(">")):
        if is_quote:
            quotes.append(_QUOTE_MARKS.sub("", "\n".join(run)))
        else:
            context = messages.question_context(quotes[-1]) if quotes else ""
            own += [replace(chunk, context=context) for chunk in chunk_plain_text("\n".join(run), None)]
    return own, chunk_plain_text("\n\n".join([*quotes, mark + history]), None)


def _split_at(pattern: re.Pattern[str], text: str) -> tuple[str, str, str]:
    match = pattern.search(text)
    return (text[: match.start()], match[0], text[match.end() :]) if match else (text, "", "")


def _attachment_ids(id: str, mail: Mail) -> list[str]:
    """The mail's id and each attachment's name, with a number for a name that comes again."""
    ids: dict[str, None] = {}
    for number, (name, _) in enumerate(mail.attachments, 1):
        base = posixpath.basename(name.replace("\\", "/"))
        ids[f"{id}/{base}" if f"{id}/{base}" not in ids else f"{id}/{number}/{base}"] = None
    return list(ids)


def _read_attachment(source: Source, id: str, name: str, data: bytes, line: int | None) -> Iterator[Document]:
    """Reads an attachment as a file of its own would be, under the limits of the mail."""
    readers = formats.FileReaders()
    inner = Source(id, data, zone=source.zone, encoding=source.encoding, omissions=source.omissions, container=source)
    if source.depth >= MAX_NESTING:
        inner.lose(None, f"nested more than {MAX_NESTING} deep")
    elif cause := readers.cause_to_skip(id):
        inner.lose(None, cause)
    else:
        source.count_unpacked(len(data))
        for document in readers.read(inner):
            document.id = document.id if document.id.startswith(id) else f"{id}#{document.id}"
            document.names.append(("path", id))
            document.chunks = [_in_attachment(chunk, name, line) for chunk in document.chunks]
            yield document
    source.problems += [(line, f"the attachment {name}: {cause}") for _, cause in inner.problems]


def _in_attachment(chunk: Chunk, name: str, line: int | None) -> Chunk:
    """Moves a chunk's place into its location, since its lines and pages are not the mail's."""
    inner = [f"line {chunk.line}" if chunk.line else "", f"page {chunk.page}" if chunk.page else "", chunk.location]
    location = ", ".join(filter(None, [f"attachment {name}", *inner]))
    return replace(chunk, line=line, last_line=line, page=None, location=location)
