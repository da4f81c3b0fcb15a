"""Files within files: a zip archive's entries and a mail's attachments. Nothing is written to disk."""

import gzip
import io
import zipfile
from collections.abc import Iterator
from dataclasses import replace

from traversal import formats
from traversal.documents import Chunk, Document
from traversal.errors import brief
from traversal.formats import file_types
from traversal.formats.source import MAX_FILE, MAX_NESTING, PASSWORD, Source, Unreadable

_MAX_INNER_ARCHIVE = 50_000_000
"""Each archive on the way to an entry is held in memory."""
_LEAST_ENTRY = 5_000
"""The bytes that an entry counts for, so that a million empty ones are refused too."""


def read_inner(source: Source, id: str, data: bytes, place: str, line: int | None = None) -> Iterator[Document]:
    """Reads a file as one of its own would be, under the limits of the `source` that holds it at some `place`."""
    readers = formats.FileReaders()
    inner = Source(id, data, zone=source.zone, encoding=source.encoding, omissions=source.omissions, container=source)
    if source.depth >= MAX_NESTING:
        inner.lose(None, f"nested more than {MAX_NESTING} deep")
    elif cause := readers.cause_to_skip(id):
        inner.problems.append((None, cause))
    elif formats.is_database(id):
        inner.lose(None, "a database is queried where it lies; unpack it")
    else:
        for document in readers.read(inner):
            document.id = document.id if document.id.startswith(id) else f"{id}#{document.id}"
            document.names.append(("path", id))
            document.chunks = [_placed(chunk, place, line) for chunk in document.chunks]
            yield document
    for _, cause in inner.problems:
        source.lose(line, f"the {place}: {cause}")
    # Once the limit is passed, the rest is not tried.
    source.count_unpacked(0)


def _placed(chunk: Chunk, place: str, line: int | None) -> Chunk:
    """Moves a chunk's place into its location, since its lines and pages are not the outer file's."""
    inner = [f"line {chunk.line}" if chunk.line else "", f"page {chunk.page}" if chunk.page else "", chunk.location]
    return replace(chunk, line=line, last_line=line, page=None, location=", ".join(filter(None, [place, *inner])))


def read_zip(source: Source) -> Iterator[Document]:
    """Reads an archive's files, bar those that a folder's scan would pass over."""
    if not (source.container and source.container.name.lower().endswith(".zip")):
        _check_limits(Source(source.name, source.data), depth=source.depth)
    archive = source.archive()
    for entry in _entries(archive):
        name = entry.filename.replace("\\", "/").lstrip("/")
        if any(part.startswith((".", "__MACOSX")) or file_types.is_installed(part) for part in name.split("/")):
            source.omissions.add("hidden files and installed packages")
            continue
        try:
            data = b"" if formats.FileReaders().cause_to_skip(name) else _unpacked(archive, entry)
        except Unreadable as error:
            source.lose(None, f"the file {name}: {error}")
            continue
        yield from read_inner(source, f"{source.name}/{name}", data, f"file {name}")


def _entries(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """The files. Of two with one name, the later has replaced the earlier."""
    return list({entry.filename: entry for entry in archive.infolist() if not entry.is_dir()}.values())


def _is_archive(entry: zipfile.ZipInfo) -> bool:
    return entry.filename.lower().endswith(".zip")


def _unpacked(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    limit = _MAX_INNER_ARCHIVE if _is_archive(entry) else MAX_FILE
    if entry.file_size > limit:
        raise Unreadable(f"it is larger than the limit of {limit // 10**6} MB")
    if entry.flag_bits & 1:
        raise Unreadable(PASSWORD)
    try:
        with archive.open(entry) as stream:
            # Without a size, all that the entry holds would be inflated, whatever size it states.
            return stream.read(entry.file_size)
    except Exception as error:
        raise Unreadable(f"it could not be unpacked ({brief(error, 80)})") from error


def _check_limits(source: Source, depth: int) -> None:
    """Refuses an archive that unpacks to too much or nests too deep, before any of its files is parsed."""
    if depth > MAX_NESTING:
        raise Unreadable(f"nested more than {MAX_NESTING} deep")
    archive = source.archive()
    source.count_unpacked(_LEAST_ENTRY * len(archive.infolist()))
    for entry in filter(_is_archive, _entries(archive)):
        try:
            data = _unpacked(archive, entry)
        except Unreadable:
            continue
        if zipfile.is_zipfile(io.BytesIO(data)):
            _check_limits(Source(entry.filename, data, container=source), depth + 1)


def read_gzip(source: Source) -> Iterator[Document]:
    """Reads one compressed file, such as a month of a mailing list's archive."""
    with gzip.open(io.BytesIO(source.data)) as stream:
        data = stream.read(MAX_FILE + 1)
    if len(data) > MAX_FILE:
        raise Unreadable(f"it unpacks to more than the limit of {MAX_FILE // 10**6} MB")
    source.count_unpacked(len(data))
    return read_inner(source, f"{source.name}/{source.stem}", data, f"file {source.stem}")
