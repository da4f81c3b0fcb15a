"""What a place holds: its folders and documents, or the headings of one document, with sizes and dates."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from traversal.models.tokens import typical
from traversal.results import Outline, OutlineEntry
from traversal.retrieval.places import Places
from traversal.store.contents import DocumentSize, PassageSize
from traversal.text import words


@dataclass
class _Node:
    entry: OutlineEntry
    children: list["_Node"] = field(default_factory=list)


def outline(places: Places, place: str, most: int) -> Outline:
    """At most so many entries. Folders are opened level by level while they fit; a closed one shows its size."""
    documents = places.documents
    if place or len(documents) == 1:
        passages = places.passages(place)
        ids = {passage.document for passage in passages}
        documents = [document for document in documents if document.id in ids]
    if len(documents) == 1:
        [top] = _folders([([places.name(documents[0])], documents[0])], "")
        top.children = _sections(top.entry.place, [(passage.heading.split(" > "), passage) for passage in passages], [])
        nodes = [top]
    else:
        nodes = _folders([(_parts(places.name(document)), document) for document in documents], "")
    entries = list(_entries(nodes[:most], _shown(nodes[:most], most), 0))
    total = sum(document.characters for document in documents)
    more = f"{len(nodes) - most:,} more entries are not shown; name some by a pattern, such as 2024-* or m*."
    warnings = [more] if len(nodes) > most else []
    return Outline(entries=entries, documents=len(documents), tokens=typical(total), warnings=warnings)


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
            is_dated_itself=any(document.is_dated_itself for document in inside),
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
