"""One mail, whichever way it was saved."""

import email
import email.policy
import email.utils
import mimetypes
from dataclasses import dataclass, field
from datetime import datetime
from email.message import Message, MIMEPart
from typing import cast

from traversal.ingest.source import MEDIA, PICTURES, Source, Unreadable, known_encoding
from traversal.text import words
from traversal.text.words import normalize_text

_HEADERS = ("From", "To", "Cc", "Subject", "Date", "Message-ID", "In-Reply-To", "References")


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
