"""Ignore patterns, with the meaning that they have in git."""

import itertools
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from wcmatch import glob

from traversal.ingest.source import Source, Unreadable

IGNORE_FILES = (".gitignore", ".traversalignore")
_FLAGS = glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX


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
