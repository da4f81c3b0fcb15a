"""Lists the files of an added folder, and says why it leaves any out."""

import hashlib
import os
import stat
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path

from pathspec import GitIgnoreSpec

from traversal.ingest import formats
from traversal.ingest.source import MAX_FILE, Source, Unreadable
from traversal.store.sources import Root

_IGNORE_FILES = (".gitignore", ".traversalignore")
_SETTLED_NS = 2_000_000_000
"""File systems round times, so a file this young could change again without its stamp changing."""

Rules = list[tuple[int, GitIgnoreSpec]]
"""Each with the length of the path of the folder that it holds for."""


def stamp(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def trusted_stamp(status: os.stat_result) -> str:
    return stamp(status) if abs(time.time_ns() - status.st_ctime_ns) > _SETTLED_NS else ""


def content_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def has_changed(path: Path, known_stamp: str, known_hash: str) -> bool:
    """Whether a file's content differs from what was read, or can no longer be read."""
    try:
        return stamp(path.stat()) != known_stamp and content_hash(path.read_bytes()) != known_hash
    except OSError:
        return True


def is_missing(root: Root) -> bool:
    """An unplugged drive leaves no folder, or an empty one on another device. A deleted file is not missing."""
    try:
        if root.path.is_dir():
            return not any(root.path.iterdir()) and str(root.path.stat().st_dev) != root.device
        return not root.path.exists() and (root.is_folder or str(root.path.parent.stat().st_dev) != root.device)
    except OSError:
        return True


def missing(root: Root) -> str:
    return f"{root.path} is missing, so its stored text is used unchecked; bring it back, or `traversal remove` it."


def withheld(path: str) -> str:
    return f"{path} has changed since it was read, so it is withheld; `traversal sync` reads it again."


@dataclass
class Listing:
    files: dict[str, os.stat_result] = field(default_factory=dict)
    skipped: list[tuple[str, str]] = field(default_factory=list)
    closed: list[str] = field(default_factory=list)
    """Folders that could not be listed. What the store holds of them is kept."""


def scan(root: Root, elsewhere: Collection[str], removed: Collection[str], can_read: Callable[[str], bool]) -> Listing:
    """`elsewhere` are the paths that another root, or the store itself, owns."""
    listing = Listing()
    if not root.path.is_dir():
        if root.path.exists():
            _take(listing, str(root.path), root.path.stat(), can_read)
        return listing
    base = len(os.path.join(root.path, ""))  # noqa: PTH118 (adds a separator unless there is one)
    excludes = [(base, GitIgnoreSpec.from_lines(root.excludes))] if root.excludes else []
    folders: list[tuple[str, Rules]] = [(str(root.path), [])]
    while folders:
        folder, rules = folders.pop()
        try:
            with os.scandir(folder) as found:
                entries = sorted(found, key=lambda entry: entry.name)
            rules = rules + _rules(entries)
        except OSError as error:
            listing.skipped.append((folder, f"it cannot be opened ({error.strerror})"))
            listing.closed.append(folder + os.sep)
            continue
        for entry in entries:
            if entry.path in elsewhere or entry.name in _IGNORE_FILES:
                continue
            if cause := _left_out(entry, rules + excludes, root, removed):
                listing.skipped.append((entry.path, cause))
            elif entry.is_dir():
                folders.append((entry.path, rules))
            elif os.path.lexists(entry.path):
                _take(listing, entry.path, entry.stat(), can_read)
    return listing


def _rules(entries: list[os.DirEntry[str]]) -> Rules:
    rules = []
    for entry in entries:
        if entry.name in _IGNORE_FILES and entry.is_file(follow_symlinks=False):
            try:
                patterns = Source(entry.name, Path(entry.path).read_bytes()).text().split("\n")
            except Unreadable as error:
                # Reading on without the rules could take in what the user meant to keep out.
                raise OSError(0, f"{entry.name}: {error}") from error
            rules.append((len(entry.path) - len(entry.name), GitIgnoreSpec.from_lines(filter(is_pattern, patterns))))
    return rules


def is_pattern(line: str) -> bool:
    try:
        GitIgnoreSpec.from_lines([line])
    except ValueError:
        return False
    return True


def _left_out(entry: os.DirEntry[str], rules: Rules, root: Root, removed: Collection[str]) -> str | None:
    if entry.name.startswith("."):
        return "hidden"
    if entry.path in removed:
        return "removed by you; `add` it to bring it back"
    path = entry.path.replace(os.sep, "/") + ("/" if entry.is_dir(follow_symlinks=False) else "")
    verdicts = [v for base, spec in rules if (v := spec.check_file(path[base:]).include) is not None]
    if verdicts and verdicts[-1]:
        return "matches an ignore pattern"
    if entry.is_symlink():
        inside = Path(os.path.realpath(entry.path)).is_relative_to(root.path)
        return "a symlink; its target is read in its own place" if inside else "a symlink out of the folder"
    if entry.name.encode(errors="replace").decode() != entry.name:
        return "its name is not valid Unicode; rename it"
    return None


def _take(listing: Listing, path: str, status: os.stat_result, can_read: Callable[[str], bool]) -> None:
    if not stat.S_ISREG(status.st_mode):
        listing.skipped.append((path, "not a regular file"))
    elif not can_read(path):
        listing.skipped.append((path, f"no reader for {formats.extension(path)} files"))
    elif status.st_size > MAX_FILE:
        listing.skipped.append((path, f"larger than the limit of {MAX_FILE // 10**6} MB"))
    else:
        listing.files[path] = status
