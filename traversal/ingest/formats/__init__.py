"""A reader for each file format. Each turns a `Source` into documents."""

import importlib
import posixpath
from collections.abc import Iterator

from traversal.documents import Document
from traversal.errors import brief
from traversal.ingest.source import Source, Unreadable

# Readers are named, not imported, so that a sync with nothing to read loads no parser.
_READERS = {
    **dict.fromkeys((".md", ".markdown", ".mdx"), "markdown.read"),
    **dict.fromkeys((".txt", ".text", ""), "text.read"),
    ".rst": "text.read_rst",
    **dict.fromkeys((".adoc", ".asciidoc"), "text.read_asciidoc"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), "html.read"),
    ".pdf": "pdf.read",
    ".docx": "packages.read_docx",
    ".epub": "packages.read_epub",
    **dict.fromkeys((".csv", ".tsv"), "table.read"),
    ".json": "records.read_json",
    **dict.fromkeys((".jsonl", ".ndjson"), "records.read_lines"),
    **dict.fromkeys((".sqlite", ".sqlite3", ".db"), "database.read"),
}
NO_TEXT = "it holds no text"


def extension(name: str) -> str:
    return posixpath.splitext(name)[1].lower()


def is_readable(name: str) -> bool:
    return extension(name) in _READERS


def read(source: Source) -> Iterator[Document]:
    """Never raises: whatever is wrong with the file ends up in `source.problems`."""
    module, function = _READERS[extension(source.name)].split(".")
    reader = getattr(importlib.import_module(f"{__name__}.{module}"), function)
    found = False
    try:
        for document in reader(source) if source.data else ():
            if document.cuts:
                found = True
                yield document
    except Unreadable as error:
        source.problems.append((error.line, str(error)))
    except Exception as error:
        # Parsers raise all kinds of things at damaged files, and one such file must not stop the rest.
        source.problems.append((None, f"it could not be parsed ({brief(error, 120)})"))
    if not found and not source.problems:
        source.problems.append((None, NO_TEXT))
