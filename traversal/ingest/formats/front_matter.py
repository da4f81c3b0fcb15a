"""The YAML block at the top of a Markdown page."""

import re
from dataclasses import dataclass, field

import yaml

from traversal.ingest.source import Source

_BLOCK = re.compile(r"\s*---[ \t]*\n((?:.*\n)*?)(?:---|\.\.\.)[ \t]*(?:\n|\Z)")
_KEY = re.compile(r"^([^\s:#-][^:\n]*):(?:[ \t]+(.*))?$", re.M)
_BOOKKEEPING = re.compile(
    r"id|uid|title|collapsed|publish|public|draft|layout|slug|permalink|cssclass(es)?|weight|frame|"
    r"(created|updated)[-_]at|(card|query|sidebar|logseq)[-_.].*|heading|background-color",
    re.I,
)


def is_bookkeeping(key: str) -> bool:
    """Properties for programs. All others are content."""
    return bool(_BOOKKEEPING.fullmatch(key))


@dataclass
class FrontMatter:
    start: int = 0
    end: int = 0
    fields: dict[str, object] = field(default_factory=dict)

    def values(self, *keys: str) -> list[str]:
        found = [self.fields.get(key) for key in keys]
        items = [item for value in found for item in (value if isinstance(value, list) else [value])]
        return [item.strip() for item in items if isinstance(item, str) and item.strip()]


def content(text: str) -> str:
    """The lines that say something about the page's subject."""
    kept, keep = [], True
    for line in text.split("\n"):
        if key := _KEY.match(line):
            keep = not is_bookkeeping(key[1])
        if keep and line.strip() not in ("---", "..."):
            kept.append(line)
    return "\n".join(kept)


def split(source: Source, text: str) -> FrontMatter:
    match = _BLOCK.match(text)
    if not match or (match[1].strip() and not _KEY.search(match[1])):
        if text.startswith("---\n") and _KEY.match(text, 4):
            source.problems.append((1, "the front matter has no closing `---` and was read as text"))
        return FrontMatter()
    try:
        # The base loader leaves every value a string and builds no objects.
        fields = yaml.load(match[1], yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark, cause = getattr(error, "problem_mark", None), getattr(error, "problem", "too deep")
        line = text.count("\n", 0, match.start(1)) + 1 + (mark.line if mark else 0)
        source.problems.append((line, f"the front matter is not valid YAML ({cause}); read line by line"))
        fields = None
    if not isinstance(fields, dict):
        fields = {key: value.strip("\"' ") for key, value in _KEY.findall(match[1])}
    return FrontMatter(match.start(1), match.end(), {str(k).lower(): v for k, v in fields.items()})
