"""Lists the files of added folders whose text the store lacks, though the user did not choose to leave them out."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from traversal.ingest import formats, scan, skipping
from traversal.ingest.source import LOST_PARTS
from traversal.store import Store
from traversal.store.records.sources import File, Root

_NO_LOSS = (*scan.LEFT_OUT_ON_PURPOSE, *skipping.NOBODYS_WRITING, formats.NO_TEXT, formats.AN_EXPORT)


class UnreadFile(NamedTuple):
    """A file or folder that is missing from the store, whole or in part."""

    path: Path
    module: str
    name: str
    """Its path below the added folder."""
    cause: str


def unread_files(store: Store, readers: formats.FileReaders, roots: Iterable[Root]) -> list[UnreadFile]:
    """Compares the roots with the disk as it is now. It changes nothing."""
    names = {module.id: module.name for module in store.sources.all_modules()}
    files = []
    for root in roots:
        for path, cause in sorted(dict(_causes(store, readers, root)).items()):
            if cause not in _NO_LOSS:
                name = Path(path).name if Path(path) == root.path else Path(path).relative_to(root.path).as_posix()
                files.append(UnreadFile(Path(path), names[root.module], scan.printable(name), cause.partition(";")[0]))
    return files


def _causes(store: Store, readers: formats.FileReaders, root: Root) -> Iterator[tuple[str, str]]:
    known = store.sources.files(root)
    for path, file in known.items():
        if cause := _cause_in_store(store, file):
            yield path, cause
    if root.is_elsewhere:
        return
    if scan.is_missing(root):
        yield str(root.path), "it is out of reach"
        return
    inner = {store.name, *(str(one.path) for one in store.sources.roots_under(root.path))}
    removed = {removal.path for removal in store.sources.removals(root) if not removal.document}
    listing = scan.list_files(root, inner, removed, lambda path: None if path in known else readers.cause_to_skip(path))
    yield from listing.skipped
    for path, status in listing.files.items():
        if path not in known and status.st_size:
            yield path, "it is new"
        elif path in known and known[path].hash and scan.has_changed(Path(path), known[path].stamp, known[path].hash):
            yield path, "it has changed"


def _cause_in_store(store: Store, file: File) -> str:
    if file.withheld:
        # What the user removed is not missed.
        return "" if file.withheld in ("removed", "record") else "it is withheld"
    if file.problems and not store.sources.hashes(file.id):
        return file.problems[0][1]
    return "a part of it could not be read" if LOST_PARTS in file.omissions else ""
