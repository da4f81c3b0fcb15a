"""The registry of file readers: which one takes which extension.

To add a format, write a `FileReader` in a module of this package and name it in `_BUILT_IN`.
"""

import importlib
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import PurePath

from traversal.documents import Document
from traversal.errors import UsageError, brief
from traversal.formats import file_types
from traversal.formats.custom import CustomReader, ReadFile
from traversal.formats.source import HAS_OCR, IN_THE_BIN, NEEDS_OCR, ReaderFailed, Source, Unreadable

_PICTURES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp")
# Readers are named, not imported, so that a sync with nothing to read loads no parser.
_BUILT_IN = {
    **dict.fromkeys((".md", ".markdown", ".mdx"), "prose.markdown.read"),
    **dict.fromkeys((".txt", ".text", ""), "plain.read"),
    ".rst": "prose.read_rst",
    **dict.fromkeys((".adoc", ".asciidoc"), "prose.read_asciidoc"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), "prose.html.read"),
    ".pdf": "prose.pdf.read",
    ".org": "prose.org.read",
    **dict.fromkeys((".docx", ".docm"), "prose.word.read_docx"),
    ".odt": "prose.word.read_odt",
    **dict.fromkeys((".doc", ".rtf", ".ppt", ".odp"), "prose.word.read_other"),
    **dict.fromkeys((".mht", ".mhtml"), "messages.mail.read_saved_page"),
    ".epub": "prose.html.read_epub",
    ".pptx": "prose.slides.read",
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), "tables.spreadsheets.read"),
    **dict.fromkeys((".csv", ".tsv"), "tables.delimited.read"),
    ".ipynb": "prose.notebook.read",
    **dict.fromkeys((".vtt", ".srt"), "messages.subtitles.read"),
    ".eml": "messages.mail.read_eml",
    **dict.fromkeys((".mbox", ".mbx"), "messages.mail.read_mbox"),
    ".msg": "messages.outlook.read",
    ".ics": "cards.read_calendar",
    ".vcf": "cards.read_contacts",
    ".zip": "containers.read_zip",
    ".gz": "containers.read_gzip",
    **dict.fromkeys(_PICTURES, "prose.scans.read_picture"),
    **dict.fromkeys(file_types.CODE, "code.read"),
    **dict.fromkeys(file_types.CONFIG, "code.read_config"),
    ".json": "tables.records.read_json",
    **dict.fromkeys((".jsonl", ".ndjson"), "tables.records.read_lines"),
    **dict.fromkeys((".sqlite", ".sqlite3", ".db"), "tables.database.read"),
}
_REMEDIES = {
    ".pages": "; save it as .docx",
    **dict.fromkeys((".xlsb", ".numbers"), "; save it as .xlsx"),
    **dict.fromkeys((".tar", ".tgz", ".7z", ".rar"), "; unpack it"),
}
EDITION = 3 + HAS_OCR
"""Raise this by two when a built-in reader improves. Each file is read again, and only what changed is embedded."""
_OFFICE = (".doc", ".docx", ".xls", ".xlsx")
_DISGUISES = {
    "messages.mail.read_saved_page": re.compile(rb".*?^MIME-Version:", re.I | re.S | re.M),
    "prose.html.read": re.compile(rb"\W*<(?!\?xml)|.*?<html", re.I | re.S),
    "tables.delimited.read": re.compile(rb".*\n?.*[\t;,]"),
}
"""How the files open that exporters give an office file's extension."""
_CONTAINERS = (b"PK", b"\xd0\xcf", b"{\\rtf")
# ".xyz", but not "xyz", "*.xyz" or ".tar.gz"
_ONE_EXTENSION = re.compile(r"\.[^./\\\s*]+")
_EXPORT = re.compile(rb'\W{0,20}"traversal":\s*\d+,\s*"embedder":')
"""How an export opens. It holds every module's text, local-only or not."""
AN_EXPORT = "it is an export of a store, which `traversal import` reads"
NO_TEXT = "it holds no text"
"""The cause given for a file that is sound but empty."""


def extension(name: str) -> str:
    """A file's last extension with its dot, in lower case."""
    return posixpath.splitext(name)[1].lower()


def is_database(name: str) -> bool:
    """Whether a file is one whose rows agents query where they are."""
    return _BUILT_IN.get(extension(name)) == "tables.database.read"


def _remedy(suffix: str) -> str:
    # In "notes v1.2" or "Dr. Okafor", the dot begins no extension.
    is_part_of_the_name = suffix[1:].isdigit() or " " in suffix
    return "; if it is plain text, add .txt to its name" if is_part_of_the_name else _REMEDIES.get(suffix, "")


def _read_built_in(source: Source) -> Iterable[Document]:
    name = _BUILT_IN[file_types.file_type(source.name)]
    if extension(source.name) in _OFFICE and not source.data.startswith(_CONTAINERS):
        # Without the zeros of UTF-16.
        opening = source.data[:2000].replace(b"\0", b"")
        name = next((other for other, shape in _DISGUISES.items() if shape.match(opening)), name)
    module, function = name.rsplit(".", 1)
    reader: FileReader = getattr(importlib.import_module(f"{__name__}.{module}"), function)
    return reader(source)


def _mark_guessed_encoding(source: Source, document: Document) -> None:
    for position, chunk in enumerate(document.chunks if source.guessed_encoding else ()):
        if not chunk.text.isascii():
            location = ", ".join(filter(None, [chunk.location, f"encoding guessed as {source.guessed_encoding}"]))
            document.chunks[position] = replace(chunk, location=location)


FileReader = Callable[[Source], Iterator[Document]]
"""Turns a file into documents. It raises `Unreadable` if it can read nothing, and adds lesser faults to `problems`."""


class FileReaders:
    """Picks a file's reader by its extension and runs it. An application's own readers come before the built-in."""

    def __init__(self, custom: Mapping[str, ReadFile] | None = None) -> None:
        if not isinstance(custom, Mapping | None):
            raise UsageError('formats is no mapping; write it like {".xyz": function}.')
        self._custom: dict[str, CustomReader] = {}
        for suffix, function in (custom or {}).items():
            if not isinstance(suffix, str) or not _ONE_EXTENSION.fullmatch(suffix):
                raise UsageError(f'{suffix!r} in formats is not one extension with its dot; write it like ".xyz".')
            if not callable(function):
                raise UsageError(f"The reader for {suffix} is no function; give one that takes a path.")
            self._custom[suffix.lower()] = CustomReader(function)

    def cause_to_skip(self, path: str) -> str | None:
        """Why a file with this name is not read, if it is not. An application's own reader takes all of its files."""
        if extension(path) in self._custom:
            return None
        if cause := file_types.cause_by_name(PurePath(path).name):
            return cause
        if extension(path) in _PICTURES and not HAS_OCR:
            return f"the text in a picture {NEEDS_OCR}"
        if path.lower().endswith(".gz") and (cause := self.cause_to_skip(path[: -len(".gz")])):
            return cause
        if file_types.file_type(path) not in _BUILT_IN:
            return f"no reader for {extension(path)} files{_remedy(extension(path))}"
        return None

    def custom_name(self, path: str) -> str:
        """The name of the application's reader for this file, or "" if it has none."""
        reader = self._custom.get(extension(path))
        return reader.name if reader else ""

    def custom_names(self) -> tuple[tuple[str, str], ...]:
        """Each extension for which the application has a reader, with that reader's name."""
        return tuple((suffix, reader.name) for suffix, reader in self._custom.items())

    def read(self, source: Source) -> Iterator[Document]:
        """The file's documents. It never raises: whatever is wrong with the file ends up in `source.problems`."""
        reader = self._custom.get(extension(source.name)) or _read_built_in
        has_text = False
        try:
            if _EXPORT.match(source.data):
                raise Unreadable(AN_EXPORT)
            documents = reader(source) if source.data else ()
            for document in documents:
                if document.chunks:
                    has_text = True
                    _mark_guessed_encoding(source, document)
                    yield document
        except Unreadable as error:
            source.lose(error.line, str(error))
            source.try_again = isinstance(error, ReaderFailed)
        except Exception as error:
            # Parsers raise all kinds of things at damaged files, and one such file must not stop the rest.
            source.lose(None, f"it could not be parsed ({brief(error, 120)})")
        if not has_text and not source.problems:
            source.problems.append((None, "it is in the bin" if IN_THE_BIN in source.omissions else NO_TEXT))
