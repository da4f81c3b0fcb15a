"""Lists the files of an added folder: which are ignored and why, which are unread, and whether any has changed."""

import hashlib
import itertools
import os
import re
import stat
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from wcmatch import glob

from traversal import formats
from traversal.formats import file_types
from traversal.formats.source import LOST_PARTS, MAX_FILE, Source, Unreadable, stamp
from traversal.ingest import Report
from traversal.store import Store
from traversal.store.records.sources import File, Root
from traversal.text.words import counted

IGNORE_FILES = (".gitignore", ".traversalignore")
_FLAGS = glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX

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

_Mark = tuple[int, int, int, int] | None

_NO_LOSS = (*LEFT_OUT_ON_PURPOSE, *file_types.NOBODYS_WRITING, formats.NO_TEXT, formats.AN_EXPORT)


class Rule(NamedTuple):
    """One pattern. It says whether an entry itself is ignored; nothing under an ignored folder is ever looked at."""

    prefix_length: int
    """The length of its folder's path. It is matched against the rest of a path."""
    expression: re.Pattern[str]
    ignores: bool
    """False for a pattern that starts with `!`."""
    folders_only: bool


def is_pattern(line: str) -> bool:
    """Whether a line is valid in a .gitignore file."""
    ends_in_escape = (len(line) - len(line.rstrip("\\"))) % 2
    return line.strip() != "!" and not ends_in_escape


def parse(folder: str | Path, lines: Iterable[str]) -> list[Rule]:
    """The rules in the lines of an ignore file that lies in this folder."""
    prefix_length, rules = len(str(folder).rstrip(os.sep)) + 1, []
    for line in filter(is_pattern, lines):
        line = re.sub(r"(?<!\\) +$", "", line)
        pattern = line.removeprefix("!").removesuffix("/")
        if line.startswith("#") or not pattern.strip("/"):
            continue
        # A slash ties a pattern to this folder. A closing `/**` is all that is inside a folder, but not the folder.
        pattern = pattern.removeprefix("/") if "/" in pattern else f"**/{pattern}"
        pattern += "/*" if pattern.endswith("/**") else ""
        [expression], _ = glob.translate(pattern, flags=_FLAGS)
        rules.append(Rule(prefix_length, re.compile(expression), not line.startswith("!"), line.endswith("/")))
    return rules


def read(folder: str | Path, names: Sequence[str] = IGNORE_FILES) -> list[Rule]:
    """The rules of a folder's own ignore files. It raises `OSError` if one cannot be read."""
    rules = []
    for name in names:
        path = Path(folder, name)
        if path.is_file() and not path.is_symlink():
            try:
                rules += parse(folder, Source(name, path.read_bytes()).text().split("\n"))
            except Unreadable as error:
                # Reading on without the rules could take in what the user meant to keep out.
                raise OSError(0, f"{path}: {error}") from error
    return rules


def inherited(root: Path) -> list[Rule]:
    """The rules that reach an added folder from above it, as far up as its git repository goes.

    If they ignore the folder itself there are none, since the user has asked for it by name.
    """
    folders = [root]
    while not (folders[0] / ".git").exists() and folders[0].parent != folders[0]:
        folders.insert(0, folders[0].parent)
    rules = read(folders[0], [".git/info/exclude"])
    for folder, inner in itertools.pairwise(folders):
        rules += read(folder)
        if is_ignored(str(inner), True, rules):
            return []
    return rules


def is_ignored(path: str, is_folder: bool, rules: Sequence[Rule]) -> bool:
    """Whether the rules exclude a file or folder. The last one that matches it decides."""
    path = path.replace(os.sep, "/")
    for rule in reversed(rules):
        if (is_folder or not rule.folders_only) and rule.expression.match(path[rule.prefix_length :]):
            return rule.ignores
    return False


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
    rules: list[Rule] | None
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
    excludes = parse(root.path, root.excludes)
    pending: list[_Folder] = [_Folder(str(root.path), None, None)]
    while pending:
        folder = pending.pop()
        try:
            listing.others[folder.path] = Path(folder.path).stat()
            with os.scandir(folder.path) as unsorted:
                entries = sorted(unsorted, key=lambda entry: entry.name)
            listing.others |= {e.path: e.stat() for e in entries if e.name in IGNORE_FILES and e.is_file()}
            rules = inherited(root.path) if folder.rules is None else folder.rules
            rules = rules + read(folder.path, [e.name for e in entries if e.name in IGNORE_FILES])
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
            if entry.path in owned_elsewhere or entry.name in IGNORE_FILES:
                continue
            if cause := _cause_to_skip(entry, rules + excludes, root, removed):
                listing.skipped.append((entry.path, cause))
            elif entry.is_dir():
                pending.append(_Folder(entry.path, rules, device))
            else:
                _add_file(listing, entry.path, cause_by_name)
    return listing


def _cause_to_skip(entry: os.DirEntry[str], rules: list[Rule], root: Root, removed: Collection[str]) -> str | None:
    if entry.name.startswith("."):
        return _HIDDEN
    if entry.path in removed:
        return _REMOVED
    if is_ignored(entry.path, entry.is_dir(follow_symlinks=False), rules):
        return _IGNORED
    if file_types.is_installed(entry.name) and entry.is_dir():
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


def _mark(status: os.stat_result) -> _Mark:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_dev


def _mark_now(path: str) -> _Mark:
    try:
        return _mark(os.stat(path))  # noqa: PTH116 (making a Path would take longer than the call)
    except OSError:
        return None


def rules_above(root: Path) -> dict[str, _Mark]:
    """The state of each place from which ignore rules could reach a root. Take it before the root is listed."""
    names = (*IGNORE_FILES, ".git/HEAD", ".git/info/exclude")
    paths = [str(folder / name) for folder in (root, *root.parents) for name in names]
    return {path: _mark_now(path) for path in paths}


@dataclass(frozen=True)
class ScanCache:
    """What a sync of one root saw, and what it had to say. A file that comes or goes changes its folder's times."""

    store_state: object
    marks: dict[str, _Mark]
    report: Report

    @classmethod
    def after(cls, listing: Listing, above: dict[str, _Mark], state: object, report: Report) -> "ScanCache | None":
        """None if something is so young that it could change again without its times changing."""
        seen = listing.files | listing.others
        if not all(map(trusted_stamp, seen.values())):
            return None
        return cls(state, above | {path: _mark(status) for path, status in seen.items()}, report)

    def still_holds(self, store_state: object) -> bool:
        """Whether the store and every file and folder are as they were."""
        return store_state == self.store_state and list(map(_mark_now, self.marks)) == list(self.marks.values())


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
                files.append(UnreadFile(Path(path), names[root.module], printable(name), cause.partition(";")[0]))
    return files


def unread_names(unread: list[UnreadFile], most: int = 3) -> str:
    """The first of them with their causes, and how many more there are."""
    named = ", ".join(f"{file.name} ({file.cause})" for file in unread[:most])
    return named + (f" and {counted(len(unread) - most, 'more file')}" if len(unread) > most else "")


def _causes(store: Store, readers: formats.FileReaders, root: Root) -> Iterator[tuple[str, str]]:
    known = store.sources.files(root)
    for path, file in known.items():
        if cause := _cause_in_store(store, file):
            yield path, cause
    if root.is_elsewhere:
        return
    if is_missing(root):
        yield str(root.path), "it is out of reach"
        return
    inner = {store.name, *(str(one.path) for one in store.sources.roots_under(root.path))}
    removed = {removal.path for removal in store.sources.removals(root) if not removal.document}
    listing = list_files(root, inner, removed, lambda path: None if path in known else readers.cause_to_skip(path))
    yield from listing.skipped
    for path, status in listing.files.items():
        if path not in known and status.st_size:
            yield path, "it is new"
        elif path in known and known[path].hash and has_changed(Path(path), known[path].stamp, known[path].hash):
            yield path, "it has changed"


def _cause_in_store(store: Store, file: File) -> str:
    if file.withheld:
        # What the user removed is not missed.
        return "" if file.withheld in ("removed", "record") else "it is withheld"
    if file.problems and not store.sources.hashes(file.id):
        return file.problems[0][1]
    return "a part of it could not be read" if LOST_PARTS in file.omissions else ""
