"""Writes the summaries and themes of the periods that have changed. Each is committed on its own."""

import time
from collections.abc import Callable
from dataclasses import replace
from datetime import date

import numpy as np

from traversal.consolidation import extracts, periods
from traversal.consolidation.curator import Curator
from traversal.consolidation.periods import SPANS, Period
from traversal.documents import Module, Passage, View
from traversal.store import Store
from traversal.store.records.derived import Derived, DerivedKind, Embed
from traversal.text import words

_LINES = {"day": 3, "week": 4, "month": 5, "year": 8, "theme": 3}
"""How many passages an extract of each kind quotes."""
_WORDS_PER_LINE = 25
"""Sizes a model's summary to match the extract that it replaces."""
_MAX_SUMMARY_CHARACTERS = 2000
_MAX_EPISODES = 1000

_MATERIAL_CHARACTERS = 36_000
"""About 6,000 words, shared evenly among the lines that the model is shown."""
_MAX_MATERIAL_LINES = 400
_MIN_LINE_CHARACTERS = 80

_THEMES_PER_WEEK = 3
_MIN_THEME_EPISODES = 3
_EARLIER_THEMES_COMPARED = 100
_MAX_RELATED_THEMES = 3
_RELATED_SIMILARITY = 0.5


class SummaryWriter:
    """Brings one module's summaries up to date. With no chat model, a summary is an extract of its episodes."""

    def __init__(self, store: Store, module: Module, embed: Embed, curator: Curator | None) -> None:
        self._store = store
        self._module = module
        self._embed = embed
        self._curator = curator
        self.written: list[str] = []
        """The names of the summaries and themes stored so far."""

    def due(self, kind: periods.PeriodUnit, until: date) -> list[Period]:
        """Lists the periods of one kind that start by `until` and need a new summary, in the order to write them.

        With a chat model, that includes those that so far have only an extract.
        """
        changed = self._store.timeline.unslept(self._module.id, kind)
        candidates = [Period(self._module.id, frame, kind, first) for frame, first in changed]
        if self._curator:
            for extract in self._store.derived.extracts(self._module.id, kind):
                if period := periods.of(extract):
                    candidates.append(period)
        due = [period for period in dict.fromkeys(candidates) if period.first <= until]
        # The latest first, in case the budget ends; but a week's themes link to those before it.
        return sorted(due, key=lambda period: period.first, reverse=kind != "week")

    def write_all(self, until: date, deadline: float, progress: Callable[[str, float], None]) -> bool:
        """Writes every summary that is due, from days up to years. Returns False if the deadline came first."""
        for kind in SPANS:
            due = self.due(kind, until)
            for done, period in enumerate(due):
                if time.monotonic() > deadline:
                    return False
                progress(f"{self._module.name}: {kind}s", done / len(due))
                self._write(period)
        return True

    def _view(self, period: Period) -> View:
        return View((self._module,), frame=period.frame or None)

    def _episodes(self, period: Period) -> list[Passage]:
        """Fetches the episodes of a period that are in exactly its frame."""
        view = self._view(period)
        ids = self._store.timeline.on(view, period.module, period.first, period.last, _MAX_EPISODES)
        passages = self._store.catalog.passages(view, ids).values()
        return [passage for passage in passages if (passage.frame or "") == period.frame]

    def _sources(self, period: Period, parts: list[Derived]) -> list[Passage]:
        """Fetches what a summary may quote: a day's episodes, or what the summaries of a longer period's parts do."""
        if period.kind == "day":
            return self._episodes(period)
        ids: list[int] = []
        for part in parts:
            ids += part.sources
        return list(self._store.catalog.passages(self._view(period), ids).values())

    def _write(self, period: Period) -> None:
        """Replaces a period's summary, and a week's themes. A period with nothing left in it just loses them."""
        parts = period.parts(self._store)
        sources = self._sources(period, parts)
        material = [f"{part.body['name']}: {part.text}" for part in parts]
        summary = self._compose(period, period.kind, period.key(), sources, material) if sources else None
        old = period.within(self._store, period.kind)
        if self._curator and summary and not summary.run and any(item.run for item in old):
            # The model failed or ran out. Its earlier summary stays, and so does the mark that it is due.
            return
        themes = self._themes(period) if period.kind == "week" else []
        new = [summary, *themes] if summary else []
        self._commit(period, sources, old, new)

    def _commit(self, period: Period, sources: list[Passage], old: list[Derived], new: list[Derived]) -> None:
        """Swaps the old items for the new, and marks the period as done and its parents as due."""
        store = self._store
        # Embedding is slow, so it is done before the write lock is taken.
        vectors = self._embed([item.text for item in new]) if new else np.zeros(0, np.float32)
        with store.writer.transaction():
            if period.kind == "day" and self._episodes(period) != sources:
                # The day changed while its summary was being written, so it stays due.
                return
            old_themes = period.within(store, "theme") if period.kind == "week" else []
            store.derived.delete(item.id for item in old + old_themes)
            store.derived.put(new, lambda _: vectors)
            store.timeline.mark(period.module, period.frame, period.kind, period.first, False)
            for parent in period.parents:
                store.timeline.mark(parent.module, parent.frame, parent.kind, parent.first, True)
        self.written += [item.body["name"] for item in new]

    def _compose(
        self, period: Period, kind: DerivedKind, key: str, sources: list[Passage], material: list[str]
    ) -> Derived:
        """Makes a summary or theme, in a model's words if one replies and otherwise as an extract.

        The model reads `material`, or the sources themselves if there is none.
        """
        quoted = extracts.central(self._store, sources, _LINES[kind])
        name = f"theme, {period.name}" if kind == "theme" else period.name
        extract = Derived(
            kind=kind,
            module=period.module,
            key=key,
            text=" | ".join(dict.fromkeys(map(extracts.line, quoted))),
            body={"name": name, "first": str(period.first), "last": str(period.last)},
            sources=tuple(passage.id for passage in quoted),
        )
        if not self._curator or not self._curator.may_read(self._module):
            return extract
        shown = _fit_material(material or [_material_line(passage) for passage in sources])
        reply = self._curator.write(
            "summary", sources, name=name, theme=kind == "theme", material=shown, words=_WORDS_PER_LINE * _LINES[kind]
        )
        if not reply:
            return extract
        # `run` records the author, so that an extract can be told from a written summary.
        return replace(extract, text=words.shorten(reply, _MAX_SUMMARY_CHARACTERS), run=self._curator.name)

    def _themes(self, week: Period) -> list[Derived]:
        """Makes a theme of each topic that came up several times in a week."""
        episodes = [passage for passage in self._episodes(week) if passage.speaker != "assistant"]
        vectors = self._store.vectors.of(passage.id for passage in episodes)
        if len(episodes) < _MIN_THEME_EPISODES or len(vectors) < len(episodes):
            return []
        matrix = np.array([vectors[passage.id] for passage in episodes])
        clusters = extracts.clusters(matrix, _MIN_THEME_EPISODES)[:_THEMES_PER_WEEK]
        earlier = self._store.derived.keyed(
            week.module, "theme", f"{week.frame}|", week.key(), _EARLIER_THEMES_COMPARED
        )
        themes = []
        for number, rows in enumerate(clusters):
            members = [episodes[row] for row in rows]
            theme = self._compose(week, "theme", f"{week.key()} {number}", members, material=[])
            theme.body["related"] = self._related_keys(theme, earlier)
            themes.append(theme)
        return themes

    def _related_keys(self, theme: Derived, earlier: list[Derived]) -> list[str]:
        """Finds the keys of the earlier themes that are most like this one."""
        if not earlier:
            return []
        similarity = self._store.derived.vectors(earlier) @ self._embed([theme.text])[0]
        nearest = np.argsort(-similarity)[:_MAX_RELATED_THEMES]
        return [earlier[row].key for row in nearest if similarity[row] >= _RELATED_SIMILARITY]


def _material_line(episode: Passage) -> str:
    return f"{episode.speaker or 'note'} ({episode.written}; {episode.context}): {episode.body}"


def _fit_material(lines: list[str]) -> list[str]:
    """Keeps the latest lines, and shortens them so that they fit in one prompt."""
    limit = max(_MATERIAL_CHARACTERS // len(lines), _MIN_LINE_CHARACTERS)
    return [words.shorten(line, limit) for line in lines[-_MAX_MATERIAL_LINES:]]
