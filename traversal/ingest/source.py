"""A file as the readers get it: its bytes, its text, and the problems met in it."""

import codecs
import io
import posixpath
import zipfile
from dataclasses import dataclass, field
from datetime import tzinfo
from pathlib import Path

from traversal.text.words import normalize_text

MAX_FILE = 200_000_000
"""The largest file that is read, in bytes."""
MAX_UNPACKED = 500_000_000
"""The most bytes that a DOCX or EPUB file may unpack to."""
MAX_NESTING = 100
"""The deepest that lists, quotes or JSON values are followed."""

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


class Unreadable(Exception):
    """The file yields nothing, for the reason given."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.line = line


class ReaderFailed(Unreadable):
    """An application's own reader failed. That may pass or be mended, so the next sync tries the file again."""


@dataclass
class Source:
    """One file on its way through a reader, which takes its bytes from here and leaves its problems here."""

    name: str
    """The path below the added folder, with forward slashes."""
    data: bytes
    problems: list[tuple[int | None, str]] = field(default_factory=list)
    """Lines and causes. The rest of the file is still read."""
    path: Path | None = None
    zone: tzinfo | None = None
    """In which times without an offset are read. None is this machine's."""
    try_again: bool = False
    """Reading failed for a reason other than the file's content."""

    @property
    def stem(self) -> str:
        """The file's name without its folder and extension."""
        return posixpath.splitext(posixpath.basename(self.name))[0]

    def text(self, declared: str | None = None) -> str:
        """Decodes the file to normalised text. `declared` is the encoding that the file names for itself, if any."""
        return normalize_text(self._decode(declared))

    def _decode(self, declared: str | None) -> str:
        """Tries a byte-order mark, UTF-16, UTF-8, the declared encoding and Windows-1252, in that order."""
        data = self.data
        encoding = next((name for mark, name in _MARKS if data.startswith(mark)), None) or _utf16(data)
        # A database's export can hold a stray null; binary data is full of them.
        head = data.rstrip(b"\0")[:8000]
        if not encoding and head.count(0) > 1 + len(head) // 500:
            raise Unreadable("it is binary, not text")
        try:
            return data.decode(encoding or "utf-8")
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
        mended = data.decode(encoding or "utf-8", "replace")
        broken = mended.count("\ufffd")
        if encoding or sum(not c.isascii() for c in mended) > 3 * broken:
            self.problems.append((line, "some bytes are not valid in the file's encoding and were replaced"))
            return mended
        if declared:
            return data.decode(declared, "replace")
        # Western text has an accent here and there. Long runs of them are some other script's encoding.
        if mended.count("\ufffd" * 3) > 2 or broken > max(8, len(data) // 4):
            raise Unreadable("its encoding is not UTF-8, UTF-16 or Windows-1252; save it as UTF-8", line)
        return data.decode("cp1252", "replace")

    def archive(self) -> zipfile.ZipFile:
        """Opens the file as a zip archive, and refuses one that would unpack to too much.

        `zipfile` reads no more than an entry's stated size, so the stated sizes are a true limit.
        """
        try:
            archive = zipfile.ZipFile(io.BytesIO(self.data))
        except zipfile.BadZipFile as error:
            raise Unreadable("it is damaged, encrypted or not what its extension says") from error
        if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED:
            raise Unreadable(f"it unpacks to more than the limit of {MAX_UNPACKED // 10**6} MB")
        return archive


def _utf16(data: bytes) -> str | None:
    """Detects UTF-16 that has no byte-order mark, by the zero in every other byte."""
    even, odd = data[:2000:2].count(0), data[1:2000:2].count(0)
    if max(even, odd) > min(len(data), 2000) // 5 and min(even, odd) <= max(even, odd) // 20:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None
