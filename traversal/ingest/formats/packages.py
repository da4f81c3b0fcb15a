"""DOCX and EPUB: zip files whose content is read as HTML."""

import io
import posixpath
from collections.abc import Iterator
from urllib.parse import unquote

from defusedxml import ElementTree

from traversal.documents import Document
from traversal.ingest.formats import html
from traversal.ingest.source import Source, Unreadable
from traversal.text import words
from traversal.text.words import normalize_text


def read_docx(source: Source) -> Iterator[Document]:
    """Reads a Word file as one document, without its images."""
    import mammoth

    # Opening it checks the unpacked size, which mammoth does not.
    source.archive().close()
    converted = mammoth.convert_to_html(
        io.BytesIO(source.data),
        style_map="p[style-name='Title'] => h1:fresh",
        convert_image=mammoth.images.img_element(lambda _: {}),
        external_file_access=False,
    )
    yield html.build_document(source, [converted.value], numbered=False)


def read_epub(source: Source) -> Iterator[Document]:
    """Reads an EPUB book as one document, with its chapters in reading order."""
    with source.archive() as archive:
        rootfile = ElementTree.fromstring(archive.read("META-INF/container.xml")).find(".//{*}rootfile")
        if rootfile is None:
            raise Unreadable("it is an EPUB without a package file")
        package_path = rootfile.attrib["full-path"]
        package = ElementTree.fromstring(archive.read(package_path))
        hrefs = {item.get("id"): item.get("href", "") for item in package.iterfind(".//{*}manifest/{*}item")}
        reading_order = [hrefs.get(ref.get("idref")) for ref in package.iterfind(".//{*}itemref")]
        chapters = []
        # A chapter that is listed twice is read once, or the list could multiply the unpacked size.
        for href in dict.fromkeys(reading_order):
            path = posixpath.normpath(posixpath.join(posixpath.dirname(package_path), unquote(href or "")))
            try:
                chapters.append(html.decode(Source(path, archive.read(path))))
            except (KeyError, Unreadable):
                source.problems.append((None, f"its chapter {path} is missing or encrypted"))
    title = words.squeeze(normalize_text(package.findtext(".//{*}metadata/{*}title") or ""))
    yield html.build_document(source, chapters, numbered=False, title=title)
