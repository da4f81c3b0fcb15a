"""Files that only their owner can read. A store and its exports hold the text of all that was added."""

import contextlib
import os
from pathlib import Path
from typing import TextIO

from filelock import BaseFileLock, FileLock

_FILE_MODE, _FOLDER_MODE = 0o600, 0o700


def open_private(path: Path, mode: str) -> TextIO:
    """Opens a UTF-8 file for writing (`w`), appending (`a`) or creating (`x`)."""
    flags = {"w": os.O_TRUNC, "a": os.O_APPEND, "x": os.O_EXCL}[mode] | os.O_WRONLY | os.O_CREAT
    return os.fdopen(os.open(path, flags, _FILE_MODE), "w", encoding="utf-8", newline="\n")


def create_private(path: Path) -> None:
    """Makes an empty file and its folder, unless they exist. SQLite gives its other files the same mode."""
    path.parent.mkdir(_FOLDER_MODE, exist_ok=True)
    with contextlib.suppress(FileExistsError):
        open_private(path, "x").close()


def lock_file(path: Path, thread_local: bool = False) -> BaseFileLock:
    """A lock between processes. Unless it is `thread_local`, any thread can release it."""
    path.parent.mkdir(_FOLDER_MODE, exist_ok=True)
    return FileLock(path, mode=_FILE_MODE, thread_local=thread_local)


def make_private(path: Path) -> None:
    """Takes a file, or a folder with all that is in it, from other users. What cannot be changed is left."""
    for entry in (path, *(path.rglob("*") if path.is_dir() else ())):
        with contextlib.suppress(OSError):
            entry.chmod(_FOLDER_MODE if entry.is_dir() else _FILE_MODE)
