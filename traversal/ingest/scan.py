"""Lists the files of an added folder, and says why it leaves any out."""

import hashlib
import os
import stat
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from traversal.ingest import ignore, skipping
from traversal.ingest.source import MAX_FILE
from traversal.store.records.sources import Root

_CauseByName = Callable[[str], str | None]

_HIDDEN = "hidden"
_REMOVED = "removed by you; `add` it to bring it back"
_IGNORED = "matches an ignore pattern"
_INSTALLED = "installed or compiled code"
_READ_ELSEWHERE = "a symlink; its target is read in its own place"
LEFT_OUT_ON_PURPOSE = (_HIDDEN, _REMOVED, _IGNORED, _INSTALLED, _READ_ELSEWHERE)
"""The causes of skipping by which nothing is lost."""

_SETTLED_NS = 2_000_000_000
"""File systems round times, so a file this young could change again without its stamp changing."""


def stamp(status: os.stat_result) -> str:
    """A file's size and times, which show that it is unchanged without reading it."""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def trusted_stamp(status: os.stat_result) -> str:
    """The stamp to store for a file. It is empty for a file so young that the next sync must check its content."""
    age_ns = abs(time.time_ns() - status.st_ctime_ns)
    return stamp(status) if age_ns > _SETTLED_NS else ""


def content_hash(data: bytes) -> str:
    """The hash by which the store recognises content that it has already read."""
    return hashlib.sha256(data).hexdigest()


def has_changed(path: Path, known_stamp: str, known_hash: str) -> bool:
    """Whether a file's content differs from what was read, or can no longer be read."""
    try:
        return stamp(path.stat()) != known_stamp and content_hash(path.read_bytes()) != known_hash
    except OSError:
        return True


def is_missing(root: Root) -> bool:
    """Whether a root is out of reach, so that its files must not be taken for deleted.

    An unplugged drive leaves no folder, or an empty one on another device. A deleted file is not missing.
    """
    try:
        if root.path.is_dir():
            return not any(root.path.iterdir()) and str(root.path.stat().st_dev) != root.device
        if root.path.exists():
            return False
        return root.is_folder or str(root.path.parent.stat().st_dev) != root.device
    except OSError:
        return True


def device_of(folder: str) -> int:
    """The number of the file system that a folder is on."""
    return Path(folder).stat().st_dev


def is_unmounted(mount: str) -> bool:
    """Whether a subfolder that had a file system of its own is now gone, or empty and on its parent's."""
    try:
        return not any(Path(mount).iterdir()) and device_of(mount) == device_of(str(Path(mount).parent))
    except OSError:
        return True


def table_state(path: str) -> str:
    """What changes whenever a SQLite file's rows do. New rows may wait in its write-ahead log."""
    files = [file for file in (Path(path), Path(f"{path}-wal")) if file.is_file() and file.stat().st_size]
    return " ".join(f"{file.stat().st_size} {file.stat().st_mtime_ns}" for file in files)


def missing(path: str | Path) -> str:
    """The warning for a root or a mounted subfolder that is out of reach."""
    return f"{path} is missing, so its stored text is used unchecked; bring it back, or `traversal remove` it."


def withheld(path: str) -> str:
    """The warning for a file whose stored passages are out of date."""
    return f"{path} has changed since it was read, so it is withheld; `traversal sync` reads it again."


def printable(path: str) -> str:
    """Replaces the parts of a path that are not valid Unicode, so that it can be shown and stored."""
    return path.encode(errors="replace").decode()


@dataclass
class Listing:
    """What a scan found under one root."""

    files: dict[str, os.stat_result] = field(default_factory=dict)
    """The files that can be read, by path."""
    others: dict[str, os.stat_result] = field(default_factory=dict)
    """The folders, ignore files and oversized files, a change to which could change this listing."""
    skipped: list[tuple[str, str]] = field(default_factory=list)
    """The path and cause of all that was left out."""
    unlisted_folders: list[str] = field(default_factory=list)
    """Folders that could not be opened, each ending in a separator. What the store holds of them is kept."""
    mounts: list[str] = field(default_factory=list)
    """Subfolders that are on another file system than their parent."""
    empty_folders: list[str] = field(default_factory=list)


class _Folder(NamedTuple):
    """A folder that is waiting to be listed, with what it inherits. The root has None for both."""

    path: str
    rules: list[ignore.Rule] | None
    parent_device: int | None


def list_files(
    root: Root, owned_elsewhere: Collection[str], removed: Collection[str], cause_by_name: _CauseByName
) -> Listing:
    """Walks a root and sorts its files into those to read and those to skip.

    `owned_elsewhere` are the paths of other roots and of the store itself, which are passed over in silence.
    """
    listing = Listing()
    if not root.path.is_dir():
        if root.path.exists():
            _add_file(listing, str(root.path), cause_by_name)
        return listing
    excludes = ignore.parse(root.path, root.excludes)
    pending: list[_Folder] = [_Folder(str(root.path), None, None)]
    while pending:
        folder = pending.pop()
        try:
            listing.others[folder.path] = Path(folder.path).stat()
            with os.scandir(folder.path) as unsorted:
                entries = sorted(unsorted, key=lambda entry: entry.name)
            listing.others |= {e.path: e.stat() for e in entries if e.name in ignore.IGNORE_FILES and e.is_file()}
            rules = ignore.inherited(root.path) if folder.rules is None else folder.rules
            rules = rules + ignore.read(folder.path, [e.name for e in entries if e.name in ignore.IGNORE_FILES])
            device = device_of(folder.path)
        except OSError as error:
            listing.skipped.append((folder.path, f"it cannot be opened ({error.strerror})"))
            listing.unlisted_folders.append(folder.path + os.sep)
            continue
        if folder.parent_device not in (None, device):
            listing.mounts.append(folder.path)
        if not entries:
            listing.empty_folders.append(folder.path)
        for entry in entries:
            if entry.path in owned_elsewhere or entry.name in ignore.IGNORE_FILES:
                continue
            if cause := _cause_to_skip(entry, rules + excludes, root, removed):
                listing.skipped.append((entry.path, cause))
            elif entry.is_dir():
                pending.append(_Folder(entry.path, rules, device))
            else:
                _add_file(listing, entry.path, cause_by_name)
    return listing


def _cause_to_skip(
    entry: os.DirEntry[str], rules: list[ignore.Rule], root: Root, removed: Collection[str]
) -> str | None:
    if entry.name.startswith("."):
        return _HIDDEN
    if entry.path in removed:
        return _REMOVED
    if ignore.is_ignored(entry.path, entry.is_dir(follow_symlinks=False), rules):
        return _IGNORED
    if skipping.is_installed(entry.name) and entry.is_dir():
        return _INSTALLED
    if entry.is_symlink():
        inside = Path(os.path.realpath(entry.path)).is_relative_to(root.path)
        return _READ_ELSEWHERE if inside else "a symlink out of the folder"
    if printable(entry.name) != entry.name:
        return "its name is not valid Unicode; rename it"
    return None


def _add_file(listing: Listing, path: str, cause_by_name: _CauseByName) -> None:
    """Lists a file as one to read, or as skipped if its kind, name or size rules that out."""
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path for each file would slow every question's sync)
    except FileNotFoundError:
        # It was deleted after its folder was listed.
        return
    except OSError as error:
        listing.skipped.append((path, f"it cannot be opened ({error.strerror})"))
        return
    if not stat.S_ISREG(status.st_mode):
        listing.skipped.append((path, "not a regular file"))
    elif cause := cause_by_name(path):
        listing.skipped.append((path, cause))
    elif status.st_size > MAX_FILE:
        listing.others[path] = status
        listing.skipped.append((path, f"larger than the limit of {MAX_FILE // 10**6} MB"))
    else:
        listing.files[path] = status
