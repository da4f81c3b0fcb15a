"""Lists the files of an added folder, and says why it leaves any out."""

import hashlib
import os
import stat
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from traversal.ingest import formats
from traversal.ingest.source import MAX_FILE, Source, Unreadable
from traversal.store.sources import Root

_IGNORE_FILES = (".gitignore", ".traversalignore")
_SETTLED_NS = 2_000_000_000
"""File systems round times, so a file this young could change again without its stamp changing."""


class _IgnoreRules(NamedTuple):
    """The patterns of one ignore file, or of a root's `--exclude` options."""

    prefix_length: int
    """The length of their folder's path. Patterns are matched against the rest of a path."""
    patterns: GitIgnoreSpec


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


def missing(root: Root) -> str:
    """The warning for a root that is out of reach."""
    return f"{root.path} is missing, so its stored text is used unchecked; bring it back, or `traversal remove` it."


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
    skipped: list[tuple[str, str]] = field(default_factory=list)
    """The path and cause of all that was left out."""
    unlisted_folders: list[str] = field(default_factory=list)
    """Folders that could not be opened, each ending in a separator. What the store holds of them is kept."""


def list_files(
    root: Root, owned_elsewhere: Collection[str], removed: Collection[str], can_read: Callable[[str], bool]
) -> Listing:
    """Walks a root and sorts its files into those to read and those to skip.

    `owned_elsewhere` are the paths of other roots and of the store itself, which are passed over in silence.
    """
    listing = Listing()
    if not root.path.is_dir():
        if root.path.exists():
            _add_file(listing, str(root.path), root.path.stat(), can_read)
        return listing
    prefix = os.path.join(root.path, "")  # noqa: PTH118 (adds a separator unless there is one)
    excludes = [_IgnoreRules(len(prefix), GitIgnoreSpec.from_lines(root.excludes))] if root.excludes else []
    pending: list[tuple[str, list[_IgnoreRules]]] = [(str(root.path), [])]
    while pending:
        folder, inherited_rules = pending.pop()
        try:
            with os.scandir(folder) as unsorted:
                entries = sorted(unsorted, key=lambda entry: entry.name)
            rules = inherited_rules + _read_ignore_files(entries)
        except OSError as error:
            listing.skipped.append((folder, f"it cannot be opened ({error.strerror})"))
            listing.unlisted_folders.append(folder + os.sep)
            continue
        for entry in entries:
            if entry.path in owned_elsewhere or entry.name in _IGNORE_FILES:
                continue
            if cause := _cause_to_skip(entry, rules + excludes, root, removed):
                listing.skipped.append((entry.path, cause))
            elif entry.is_dir():
                pending.append((entry.path, rules))
            elif os.path.lexists(entry.path):
                _add_file(listing, entry.path, entry.stat(), can_read)
    return listing


def _read_ignore_files(entries: list[os.DirEntry[str]]) -> list[_IgnoreRules]:
    rules = []
    for entry in entries:
        if entry.name in _IGNORE_FILES and entry.is_file(follow_symlinks=False):
            try:
                lines = Source(entry.name, Path(entry.path).read_bytes()).text().split("\n")
            except Unreadable as error:
                # Reading on without the rules could take in what the user meant to keep out.
                raise OSError(0, f"{entry.name}: {error}") from error
            patterns = GitIgnoreSpec.from_lines(filter(is_pattern, lines))
            rules.append(_IgnoreRules(len(entry.path) - len(entry.name), patterns))
    return rules


def is_pattern(line: str) -> bool:
    """Whether a line is valid in a .gitignore file."""
    try:
        GitIgnoreSpec.from_lines([line])
    except ValueError:
        return False
    return True


def _cause_to_skip(
    entry: os.DirEntry[str], rules: list[_IgnoreRules], root: Root, removed: Collection[str]
) -> str | None:
    if entry.name.startswith("."):
        return "hidden"
    if entry.path in removed:
        return "removed by you; `add` it to bring it back"
    if _is_ignored(entry, rules):
        return "matches an ignore pattern"
    if entry.is_symlink():
        inside = Path(os.path.realpath(entry.path)).is_relative_to(root.path)
        return "a symlink; its target is read in its own place" if inside else "a symlink out of the folder"
    if printable(entry.name) != entry.name:
        return "its name is not valid Unicode; rename it"
    return None


def _is_ignored(entry: os.DirEntry[str], rules: list[_IgnoreRules]) -> bool:
    """Whether the rules exclude an entry. As in git, the last ones that mention it decide."""
    path = entry.path.replace(os.sep, "/")
    if entry.is_dir(follow_symlinks=False):
        path += "/"
    for prefix_length, patterns in reversed(rules):
        ignored = patterns.check_file(path[prefix_length:]).include
        if ignored is not None:
            return ignored
    return False


def _add_file(listing: Listing, path: str, status: os.stat_result, can_read: Callable[[str], bool]) -> None:
    """Lists a file as one to read, or as skipped if its kind, format or size rules that out."""
    if not stat.S_ISREG(status.st_mode):
        listing.skipped.append((path, "not a regular file"))
    elif not can_read(path):
        listing.skipped.append((path, f"no reader for {formats.extension(path)} files"))
    elif status.st_size > MAX_FILE:
        listing.skipped.append((path, f"larger than the limit of {MAX_FILE // 10**6} MB"))
    else:
        listing.files[path] = status
