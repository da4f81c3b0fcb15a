"""Turns the name of a place into its passages: a module, folder, document, section or range, or a pattern of names."""

import difflib
import fnmatch
import functools
import posixpath
import re
from pathlib import Path

from traversal.documents import View
from traversal.errors import UsageError
from traversal.store import Store
from traversal.store.contents import DocumentSize, PassageSize
from traversal.text import words

_RANGE = re.compile(r"p(\d{1,18})(?: ?(?:-|–|\.\.) ?p?(\d{1,18}))?")
_EVERYTHING = ("", ".", "/", "*", "all", "everything")
_CHOICES_SHOWN = 5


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


def _remedy(near: list[str]) -> str:
    return f"the nearest are {', '.join(map(repr, near))}" if near else "`outline` lists what there is"


def holds_file(place: str, module: str, name: str, path: Path) -> bool:
    """Whether a place would take in a file that is not stored. `name` is its path below the added folder."""
    folded = words.fold(place.strip()).removeprefix("./").rstrip("/")
    full = words.fold(f"/{module}/{name}")
    is_pattern = "*" in folded and fnmatch.fnmatchcase(full, f"*/{folded}")
    return folded in _EVERYTHING or is_pattern or f"/{folded}/" in f"{full}/" or path.is_relative_to(place)
