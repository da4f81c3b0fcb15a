"""EPUB: a zip file of chapters in HTML."""

import posixpath
from collections.abc import Iterator
from urllib.parse import unquote

from traversal.documents import Document
from traversal.ingest.formats import html, office
from traversal.ingest.source import Source, Unreadable
from traversal.text import words
from traversal.text.dates import parse_date
from traversal.text.words import normalize_text


def read(source: Source) -> Iterator[Document]:
    """Reads an EPUB book as one document, with its chapters in reading order."""
    with source.archive() as archive:
        rootfile = office.parse_xml(archive.read("META-INF/container.xml")).find(".//{*}rootfile")
        if rootfile is None:
            raise Unreadable("it is an EPUB without a package file")
        package_path = rootfile.get("full-path", "")
        package = office.parse_xml(archive.read(package_path))
        hrefs = {item.get("id"): item.get("href", "") for item in package.iterfind(".//{*}manifest/{*}item")}
        reading_order = [hrefs.get(ref.get("idref")) for ref in package.iterfind(".//{*}itemref")]
        chapters = []
        # A chapter that is listed twice is read once, or the list could multiply the unpacked size.
        for href in dict.fromkeys(reading_order):
            path = posixpath.normpath(posixpath.join(posixpath.dirname(package_path), unquote(href or "")))
            try:
                chapters.append(
                    html.decode(Source(path, archive.read(path), source.problems, encoding=source.encoding))
                )
            except (KeyError, Unreadable):
                source.lose(None, f"its chapter {path} is missing or encrypted")
    title = words.squeeze(normalize_text(package.findtext(".//{*}metadata/{*}title") or ""))
    day = parse_date(package.findtext(".//{*}metadata/{*}date") or "", whole=True)
    yield html.build_document(source, chapters, numbered=False, title=title, day=day)
