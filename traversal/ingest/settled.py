"""Lets a process tell that a root needs no sync, without listing its folders or reading the store's list of files."""

import os
from dataclasses import dataclass
from pathlib import Path

from traversal.ingest import ignore, scan
from traversal.ingest.report import Report

_Mark = tuple[int, int, int, int] | None


def _mark(status: os.stat_result) -> _Mark:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_dev


def _mark_now(path: str) -> _Mark:
    try:
        return _mark(os.stat(path))  # noqa: PTH116 (making a Path would take longer than the call)
    except OSError:
        return None


def rules_above(root: Path) -> dict[str, _Mark]:
    """The state of each place from which ignore rules could reach a root. Take it before the root is listed."""
    names = (*ignore.IGNORE_FILES, ".git/HEAD", ".git/info/exclude")
    paths = [str(folder / name) for folder in (root, *root.parents) for name in names]
    return {path: _mark_now(path) for path in paths}


@dataclass(frozen=True)
class Settled:
    """What a sync of one root saw, and what it had to say. A file that comes or goes changes its folder's times."""

    store_state: object
    marks: dict[str, _Mark]
    report: Report

    @classmethod
    def after(cls, listing: scan.Listing, above: dict[str, _Mark], state: object, report: Report) -> "Settled | None":
        """None if something is so young that it could change again without its times changing."""
        seen = listing.files | listing.others
        if not all(map(scan.trusted_stamp, seen.values())):
            return None
        return cls(state, above | {path: _mark(status) for path, status in seen.items()}, report)

    def still_holds(self, store_state: object) -> bool:
        """Whether the store and every file and folder are as they were."""
        return store_state == self.store_state and list(map(_mark_now, self.marks)) == list(self.marks.values())
