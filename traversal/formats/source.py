"""A file as the readers get it: its bytes, its text, and what was wrong with it or left out of it."""

import codecs
import importlib.util
import io
import os
import posixpath
import re
import zipfile
from dataclasses import dataclass, field
from datetime import tzinfo
from pathlib import Path

from traversal.text.words import normalize_text

MAX_FILE = 200_000_000
"""The largest file that is read, in bytes."""
MAX_UNPACKED = 500_000_000
"""The most bytes that a file may unpack to, with all that is attached to it."""
MAX_NESTING = 100
"""The deepest that lists, quotes, definitions, attachments or JSON values are followed."""

PICTURES = "pictures"
MEDIA = "pictures, recordings and shared files"
STRUCK_TEXT = "struck-out text"
IN_THE_BIN = "what is in the bin"
LOST_PARTS = "parts that could not be read"
HAS_OCR = importlib.util.find_spec("rapidocr") is not None
NEEDS_OCR = "needs OCR: pip install 'traversal-engine[ocr]', or '.[ocr]' in a checkout"
PASSWORD = "it needs a password; save a copy without one"

# The words by which a stored problem shows that a file's text may be wrong.
GUESSED_ENCODING = "it is not UTF-8"
GUESSED_DATES = "are ambiguous, and were read"
DAMAGED = "some characters are damaged"

_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
# With another Latin encoding to choose from, or these for a lone "£", short Western files are misread.
_OTHER_SCRIPTS = ("cp1251", "koi8-r", "cp1253", "cp1255", "cp1256", "cp932", "euc-jp", "gb18030", "big5", "cp949")
_WORD_OF_THOSE = re.compile(rb"[\x80-\xff]{2}")
# Terminal logs and DOS files hold these, which chardet would take for a sign of binary data.
_CONTROLS_TO_SPACES = bytes.maketrans(b"\x07\x08\x0c\x1a\x1b", b"     ")


def codec_name(encoding: str) -> str | None:
    """Python's name for an encoding of text, or None if it knows no such one."""
    try:
        # Some codecs, such as base64, give no text.
        b"a".decode(encoding, "replace")
        return codecs.lookup(encoding).name
    except (LookupError, ValueError, TypeError):
        return None


def known_encoding(declared: str) -> str | None:
    """Python's name for the encoding that a page or a mail declares, or None if that is of no use.

    It only counts for a text that is not Unicode, and such a text that says that it is has been saved again since.
    """
    name = codec_name(declared)
    if not name or name.startswith("utf"):
        return None
    # As browsers do.
    return "cp1252" if name in ("ascii", "iso8859-1") else name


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
    encoding: str | None = None
    """The user's word on what it is, if it is not Unicode."""
    guessed_encoding: str = ""
    """What it was read as, if nothing said so."""
    omissions: set[str] = field(default_factory=set)
    """The kinds of content that were left out on purpose, such as `PICTURES`."""
    masked_lines: list[int | None] = field(default_factory=list)
    """Those on which a secret was masked."""
    container: "Source | None" = None
    """The mail that it is attached to, or the archive that holds it."""
    unpacked: int = 0
    """The bytes taken out of it so far."""

    @property
    def stem(self) -> str:
        """The file's name without its folder and extension."""
        return posixpath.splitext(posixpath.basename(self.name))[0]

    @property
    def depth(self) -> int:
        """How many mails and archives it is inside."""
        return self.container.depth + 1 if self.container else 0

    def lose(self, line: int | None, cause: str) -> None:
        """Reports a problem that has cost some of the file's text."""
        self.problems.append((line, cause))
        self.omissions.add(LOST_PARTS)

    def text(self, declared: str | None = None, part: bytes | None = None) -> str:
        """Decodes the file, or a `part` of it, to normalised text, and reports an encoding that had to be guessed.

        `declared` is the encoding that the file names for itself, if any.
        """
        import chardet

        data = self.data if part is None else part
        encoding = chardet.detect(
            data.translate(_CONTROLS_TO_SPACES),
            include_encodings=("ascii", "cp1252", *_UNICODE, *(_OTHER_SCRIPTS if _WORD_OF_THOSE.search(data) else ())),
            max_bytes=MAX_FILE,
            compat_names=False,
        )["encoding"]
        if encoding is None:
            raise Unreadable("it is binary, not text")
        if encoding not in _UNICODE and not data.isascii():
            if not (self.encoding or declared):
                self.guessed_encoding = encoding
                self.problems.append(
                    (None, f"{GUESSED_ENCODING}, and was read as {encoding}; --encoding names another")
                )
            encoding = self.encoding or declared or encoding
        text = data.decode(encoding, "replace")
        if "\ufffd" in text:
            line = text.count("\n", 0, text.index("\ufffd")) + 1
            self.problems.append((line, f"{DAMAGED}, or are not {encoding}"))
        return normalize_text(text)

    def beside(self, name: str) -> "Source | None":
        """Another file of the same export, by its path from this one's folder. None if there is none."""
        if self.container and zipfile.is_zipfile(packed := io.BytesIO(self.container.data)):
            own_folder = posixpath.dirname(self.name.removeprefix(f"{self.container.name}/"))
            entry = zipfile.Path(packed, posixpath.normpath(posixpath.join(own_folder, name)))
            return Source(name, entry.read_bytes()) if entry.exists() else None
        path = self.path and Path(os.path.normpath(self.path.parent / name))
        is_readable = path and path.is_file() and not path.is_symlink() and path.stat().st_size <= MAX_FILE
        return Source(name, path.read_bytes()) if path and is_readable else None

    def count_unpacked(self, size: int) -> None:
        """Notes bytes that are about to be unpacked, and refuses them if the outermost file then passes the limit."""
        if self.container:
            self.container.count_unpacked(size)
        self.unpacked += size
        if self.unpacked > MAX_UNPACKED:
            raise Unreadable(f"it unpacks to more than the limit of {MAX_UNPACKED // 10**6} MB")

    def archive(self, data: bytes | None = None) -> zipfile.ZipFile:
        """Opens the file, or other `data`, as a zip archive, and refuses one that would unpack to too much.

        `zipfile` reads no more than an entry's stated size, so the stated sizes are a true limit.
        """
        try:
            archive = zipfile.ZipFile(io.BytesIO(data or self.data))
        except zipfile.BadZipFile as error:
            raise Unreadable("it is damaged, encrypted or not what its extension says") from error
        self.count_unpacked(sum(entry.file_size for entry in archive.infolist()))
        return archive


def stamp(status: os.stat_result) -> str:
    """A file's size and times, which show that it is unchanged without reading it."""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
