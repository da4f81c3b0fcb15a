"""Places, which are modules, folders, documents, sections or ranges: their passages, and an outline of them."""

import difflib
import fnmatch
import functools
import itertools
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from traversal.documents import View
from traversal.errors import UsageError
from traversal.models.limits import typical
from traversal.results import Outline, OutlineEntry, RecurringHeading
from traversal.store import Store
from traversal.store.records.contents import DocumentName, DocumentSize, PassageSize
from traversal.text import words

_RANGE = re.compile(r"p(\d{1,18})(?: ?(?:-|–|\.\.) ?p?(\d{1,18}))?")
LINES = re.compile(r":(\d{1,9})(?:[-–](\d{1,9}))?$")
"""What follows a document's name to give a line of it, or several."""
_EVERYTHING = ("", ".", "/", "*", "all", "everything")
_CHOICES_SHOWN = 5
_HEADINGS_SHOWN = 12
_LEAST_SHARE = 20
"""A heading recurs if one in so many documents has it."""


class Places:
    """Resolves names within one view. A name that fits nothing raises `UsageError`, with the likeliest others."""

    def __init__(self, store: Store, view: View) -> None:
        self._store, self._view = store, view

    @functools.cached_property
    def documents(self) -> list[DocumentSize]:
        """All that are in view."""
        return self._store.contents.documents(self._view)

    def name(self, document: DocumentSize) -> str:
        """What a document is called: its id, under its module's name if there are several."""
        return f"{document.module}/{document.name}" if len(self._view.modules) > 1 else document.name

    def passages(self, place: str) -> list[PassageSize]:
        """A place's passages in reading order. A passage's id stands for the section that it is in."""
        place = place.strip()
        if between := _RANGE.fullmatch(place):
            named = self._named(place)
            if not named:
                return self._between(int(between[1]), int(between[2]) if between[2] else None)
        if documents := self._named(place):
            return self._store.contents.passages(self._view, [document.id for document in documents])
        for cut in re.finditer(r" > |#", place):
            if documents := self._named(place[: cut.start()].strip()):
                return self._section(documents, place[cut.end() :])
        if (at := LINES.search(place)) and (documents := self._named(place[: at.start()])):
            return self._on_lines(documents, int(at[1]), int(at[2]) if at[2] else None)
        if len(self.documents) == 1:
            return self._section(self.documents, place)
        names = [self.name(document) for document in self.documents]
        near = (
            difflib.get_close_matches(place, names[:20_000], 3)
            or [name for name in names if words.fold(place) in words.fold(name)][:3]
        )
        raise UsageError(f"There is no folder or document {words.shorten(place, 80)!r}; {_remedy(near)}.")

    def _named(self, place: str) -> list[DocumentSize]:
        """The documents that a name fits in the most exact way that any do."""
        folded = words.fold(place).removeprefix("./").rstrip("/")

        def paths(document: DocumentSize) -> list[str]:
            return [
                words.fold(path)
                for path in (document.name, f"{document.module}/{document.name}", document.path or document.name)
            ]

        ways = (
            lambda document: any(
                path == folded or path.startswith((f"{folded}/", f"{folded}#")) for path in paths(document)
            ),
            lambda document: bool(folded) and words.fold(document.title) == folded,
            lambda document: any(
                f"/{folded}/" in f"/{path}/" or f"/{posixpath.splitext(path)[0]}".endswith(f"/{folded}")
                for path in paths(document)[:2]
            ),
            lambda document: (
                "*" in folded and any(fnmatch.fnmatchcase(f"/{path}", f"*/{folded}") for path in paths(document)[:2])
            ),
            lambda document: folded in _EVERYTHING,
        )
        for fits in ways[-1:] if not folded else ways:
            if found := list(filter(fits, self.documents)):
                return found
        return []

    def _section(self, documents: list[DocumentSize], heading: str) -> list[PassageSize]:
        passages = self._store.contents.passages(self._view, [document.id for document in documents])
        wanted = "|".join(words.key(part) for part in heading.split(" > "))
        trails = {passage.heading: "|".join(map(words.key, passage.heading.split(" > "))) for passage in passages}
        for ending in ("|", " "):
            if found := [passage for passage in passages if f"|{wanted}{ending}" in f"|{trails[passage.heading]}|"]:
                return found
        if wanted in {words.key(document.title) for document in documents}:
            return passages
        near = difflib.get_close_matches(heading, list(trails), _CHOICES_SHOWN, 0.4)
        raise UsageError(f"There is no heading {words.shorten(heading, 80)!r} there; {_remedy(near)}.")

    def _on_lines(self, documents: list[DocumentSize], first: int, last: int | None) -> list[PassageSize]:
        """One line stands for the section that it is in."""
        if last is not None and last < first:
            raise UsageError(f"The lines {first}-{last} run backwards; give the first one first.")
        passages = self._store.contents.passages(self._view, [document.id for document in documents])
        found = [one for one in passages if one.line and one.line <= (last or first) and first <= (one.last_line or 0)]
        if not found:
            end = max((one.last_line or 0 for one in passages), default=0)
            remedy = f"its text ends on line {end}" if end else "it has no lines, so name a heading or a passage"
            raise UsageError(f"{documents[0].name} has no text on line {first}; {remedy}.")
        return found if last else self._between(found[0].id, None)

    def _between(self, first: int, last: int | None) -> list[PassageSize]:
        ends = self._store.catalog.passages(self._view, [first, last or first])
        if first not in ends:
            raise UsageError(f"There is no passage p{first}.")
        passages = self._store.contents.passages(self._view, [ends[first].document_id])
        ids = [passage.id for passage in passages]
        if last is None:
            return [passage for passage in passages if passage.heading == ends[first].heading]
        if last in ids:
            start, end = sorted((ids.index(first), ids.index(last)))
            return passages[start : end + 1]
        # A range that runs past its document is read to that document's end.
        return passages[ids.index(first) :]


def distinct_names(documents: Sequence[DocumentSize | DocumentName]) -> list[str]:
    """The name of each. Where two have the same, their modules tell them apart, or else their paths."""
    names = Counter(one.name for one in documents)
    in_modules = Counter((one.module, one.name) for one in documents)
    found = []
    for one in documents:
        longer = f"{one.module}/{one.name}" if in_modules[one.module, one.name] == 1 else one.path or one.name
        found.append(one.name if names[one.name] == 1 else longer)
    return found


def _remedy(near: list[str]) -> str:
    return f"the nearest are {', '.join(map(repr, near))}" if near else "`outline` lists what there is"


def holds_file(place: str, module: str, name: str, path: Path) -> bool:
    """Whether a place would take in a file that is not stored. `name` is its path below the added folder."""
    folded = words.fold(place.strip()).removeprefix("./").rstrip("/")
    full = words.fold(f"/{module}/{name}")
    is_pattern = "*" in folded and fnmatch.fnmatchcase(full, f"*/{folded}")
    return folded in _EVERYTHING or is_pattern or f"/{folded}/" in f"{full}/" or path.is_relative_to(place)


@dataclass
class _Node:
    entry: OutlineEntry
    children: list["_Node"] = field(default_factory=list)


def outline_of(places: Places, place: str, most: int) -> Outline:
    """At most so many entries. Folders are opened level by level while they fit; a closed one shows its size."""
    passages = places.passages(place)
    ids = {passage.document for passage in passages}
    documents = [document for document in places.documents if document.id in ids]
    if len(documents) == 1:
        [top] = _folders([([places.name(documents[0])], documents[0])], "")
        top.children = _sections(top.entry.place, [(passage.heading.split(" > "), passage) for passage in passages], [])
        nodes = [top]
    else:
        nodes = _folders([(_parts(places.name(document)), document) for document in documents], "")
    # Of too many, the first and the last say most.
    kept = nodes if len(nodes) <= most else nodes[: most - most // 2] + nodes[len(nodes) - most // 2 :]
    more = f"{len(nodes) - most:,} entries between are not shown; name some by a pattern, such as 2024-* or m*."
    return Outline(
        entries=list(_entries(kept, _shown(kept, most), 0)),
        documents=len(documents),
        tokens=typical(sum(passage.characters for passage in passages)),
        years=dict(sorted(Counter(document.date.year for document in documents if document.date).items())),
        headings=_recurring(passages, len(documents)),
        warnings=[more] if len(nodes) > most else [],
    )


def passages_named(outline: Outline) -> list[int]:
    """A passage behind each name or heading that an outline gives."""
    firsts = [entry.first_passage for entry in outline.entries] + [one.first_passage for one in outline.headings]
    return [int(first.removeprefix("p")) for first in firsts]


def _recurring(passages: list[PassageSize], documents: int) -> list[RecurringHeading]:
    """The headings that most documents share, each with all that stands under it."""
    under: dict[str, list[PassageSize]] = {}
    for passage in passages:
        for heading in dict.fromkeys(filter(None, passage.heading.split(" > "))):
            under.setdefault(heading, []).append(passage)
    counts = Counter({heading: len({one.document for one in own}) for heading, own in under.items()})
    return [
        RecurringHeading(
            heading=heading,
            documents=count,
            tokens=typical(sum(one.characters for one in under[heading])),
            first_passage=f"p{under[heading][0].id}",
        )
        for heading, count in counts.most_common(_HEADINGS_SHOWN)
        if count >= max(2, documents / _LEAST_SHARE)
    ]


def _parts(name: str) -> list[str]:
    """A file that holds many records counts as their folder."""
    return re.findall(r"[^/#]*[/#]|[^/#]+", name) or [name]


def _folders(documents: Sequence[tuple[list[str], DocumentSize]], above: str) -> list[_Node]:
    groups: dict[str, list[tuple[list[str], DocumentSize]]] = {}
    for parts, document in documents:
        groups.setdefault(parts[0], []).append((parts[1:], document))
    nodes = []
    for name in sorted(groups, key=words.natural):
        inside, below = [document for _, document in groups[name]], [one for one in groups[name] if one[0]]
        dates = [document.date for document in inside if document.date]
        entry = OutlineEntry(
            kind="folder" if below else "document",
            name=name.removesuffix("#"),
            place=(above + name).removesuffix("#"),
            title="" if below else inside[0].title,
            documents=len(inside),
            passages=sum(document.passages for document in inside),
            tokens=typical(sum(document.characters for document in inside)),
            first_passage=f"p{inside[0].first_passage}",
            date=min(dates, default=None),
            last_date=max(dates, default=None),
        )
        nodes.append(_Node(entry, _folders(below, above + name)))
    return nodes


def _sections(document: str, passages: Sequence[tuple[list[str], PassageSize]], above: list[str]) -> list[_Node]:
    nodes = []
    for heading, group in itertools.groupby(passages, key=lambda one: "".join(one[0][:1])):
        inside = [(trail[1:], passage) for trail, passage in group]
        if heading:
            entry = OutlineEntry(
                kind="section",
                name=heading,
                place=" > ".join([document, *above, heading]),
                passages=len(inside),
                tokens=typical(sum(passage.characters for _, passage in inside)),
                first_passage=f"p{inside[0][1].id}",
            )
            nodes.append(_Node(entry, _sections(document, inside, [*above, heading])))
    return nodes


def _shown(nodes: list[_Node], most: int) -> dict[int, int]:
    """How many children of each node, by its identity, are shown: all or none, or of a lone node as many as fit."""
    shown, room, level = {}, most - len(nodes), nodes
    while level:
        following = []
        for node in sorted(level, key=lambda node: len(node.children)):
            if len(node.children) <= room or len(level) == 1:
                following += node.children[:room]
                shown[id(node)] = min(len(node.children), room)
                room -= shown[id(node)]
        level = following
    return shown


def _entries(nodes: list[_Node], shown: dict[int, int], depth: int) -> Iterator[OutlineEntry]:
    for node in nodes:
        count = shown.get(id(node), 0)
        yield node.entry.model_copy(update={"depth": depth, "left_out": len(node.children) - count})
        yield from _entries(node.children[:count], shown, depth + 1)
