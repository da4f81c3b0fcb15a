"""The YAML block at the top of a Markdown page."""

import itertools
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from traversal.ingest.source import Source
from traversal.text.words import normalize_text

# The lines between an opening `---` and a closing `---` or `...`.
_BLOCK = re.compile(r"\s*---[ \t]*\n((?:.*\n)*?)(?:---|\.\.\.)[ \t]*(?:\n|\Z)")
# "title: Farm" or "tags:", at the margin
_KEY = re.compile(r"^([^\s:#-][^:\n]*):(?:[ \t]+(.*))?$", re.M)
_BOOKKEEPING = re.compile(
    r"id|uid|title|collapsed|publish|public|draft|layout|slug|permalink|cssclass(es)?|weight|frame|"
    r"(created|updated)[-_]at|(card|query|sidebar|logseq)[-_.].*|heading|background-color",
    re.I,
)
# Only what reads back as it was written, so that the version 1.10 and the code 007 stay text.
_NUMBER_OR_BOOLEAN = re.compile(r"true|false|-?(?:0|[1-9]\d{0,14})(?:\.\d{0,8}[1-9])?")
_MAX_VALUES = 2000


def is_bookkeeping(key: str) -> bool:
    """Whether a property, such as `slug` or `collapsed`, is meant for programs and says nothing about the subject."""
    return bool(_BOOKKEEPING.fullmatch(key))


@dataclass
class FrontMatter:
    """A page's YAML fields, and where they stand. With the defaults, it stands for a page that has none."""

    start: int = 0
    """The offset of the first field."""
    end: int = 0
    """The offset after the closing line, where the page's body starts."""
    fields: dict[str, object] = field(default_factory=dict)
    """By key, in lower case."""

    metadata: dict[str, object] = field(default_factory=dict)
    """The same with their keys as written, and with numbers and booleans as such."""

    def values(self, *keys: str) -> list[str]:
        """The non-empty strings under these keys, whether each holds one value or a list."""
        items: list[object] = []
        for key in keys:
            value = self.fields.get(key)
            items += value if isinstance(value, list) else [value]
        return [item.strip() for item in items if isinstance(item, str) and item.strip()]


def without_bookkeeping(text: str) -> str:
    """Keeps only the lines of front matter that say something about the page's subject."""
    kept = []
    # A value's further lines share the fate of its key.
    is_content = True
    for line in text.split("\n"):
        if key := _KEY.match(line):
            is_content = not is_bookkeeping(key[1])
        if is_content and line.strip() not in ("---", "..."):
            kept.append(line)
    return "\n".join(kept)


def parse(source: Source, text: str) -> FrontMatter:
    """Reads a page's front matter. Invalid YAML is reported, and then read as `key: value` lines."""
    match = _BLOCK.match(text)
    # Text between two `---` that has no key is prose between horizontal rules.
    if not match or (match[1].strip() and not _KEY.search(match[1])):
        if text.startswith("---\n") and _KEY.match(text, len("---\n")):
            source.problems.append((1, "the front matter has no closing `---` and was read as text"))
        return FrontMatter()
    try:
        # The base loader leaves every value a string and builds no objects.
        fields = yaml.load(match[1], yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", "too deep")
        line = text.count("\n", 0, match.start(1)) + 1 + (mark.line if mark else 0)
        source.problems.append((line, f"the front matter is not valid YAML ({cause}); read line by line"))
        fields = None
    if not isinstance(fields, dict):
        fields = {key: value.strip("\"' ") for key, value in _KEY.findall(match[1])}
    by_key = {str(key).lower(): value for key, value in fields.items()}
    return FrontMatter(match.start(1), match.end(), by_key, _typed(fields, itertools.count()))


def _typed(value: Any, seen: Iterator[int]) -> Any:
    """A value as JSON data. `seen` counts values, since YAML's references can make a few lines stand for millions."""
    if next(seen) > _MAX_VALUES:
        return None
    if isinstance(value, dict):
        return {normalize_text(str(key)): _typed(item, seen) for key, item in value.items()}
    if isinstance(value, list):
        return [_typed(item, seen) for item in value]
    return json.loads(value) if _NUMBER_OR_BOOLEAN.fullmatch(value) else normalize_text(value)
