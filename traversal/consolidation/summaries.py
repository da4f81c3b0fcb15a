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
from traversal.store.derived import Derived, Embed
from traversal.text import words

_LINES = {"day": 3, "week": 4, "month": 5, "year": 8, "theme": 3}
_MOST_EPISODES = 1000
_MATERIAL_WORDS = 6000
_THEMES = 3
"""For a week."""


class Summaries:
    def __init__(self, store: Store, module: Module, embed: Embed, curator: Curator | None) -> None:
        self._store, self._module, self._embed, self._curator = store, module, embed, curator
        self.written: list[str] = []

    def due(self, kind: periods.Span, until: date) -> list[Period]:
        """With a chat model, also those that so far have only an extract."""
        found = [
            Period(self._module.id, frame, kind, day)
            for frame, day in self._store.timeline.unslept(self._module.id, kind)
        ]
        if self._curator:
            plain = self._store.derived.extracts(self._module.id, kind)
            found += filter(None, map(periods.of, plain))
        due = [period for period in dict.fromkeys(found) if period.first <= until]
        # The latest first, in case the budget ends; but a week's themes link to those before it.
        return sorted(due, key=lambda period: period.first, reverse=kind != "week")

    def write_all(self, until: date, deadline: float, progress: Callable[[str, float], None]) -> bool:
        """False if the deadline came first."""
        for kind in SPANS:
            for done, period in enumerate(due := self.due(kind, until)):
                if time.monotonic() > deadline:
                    return False
                progress(f"{self._module.name}: {kind}s", done / len(due))
                self._write(period)
        return True

    def _view(self, period: Period) -> View:
        return View((self._module,), frame=period.frame or None)

    def _episodes(self, period: Period) -> list[Passage]:
        ids = self._store.timeline.on(self._view(period), period.module, period.first, period.last, _MOST_EPISODES)
        return [
            p for p in self._store.catalog.passages(self._view(period), ids).values() if (p.frame or "") == period.frame
        ]

    def _write(self, period: Period) -> None:
        store, parts = self._store, period.parts(self._store)
        ids = [id for part in parts for id in part.sources]
        sources = (
            self._episodes(period)
            if period.kind == "day"
            else list(store.catalog.passages(self._view(period), ids).values())
        )
        material = [f"{part.body['name']}: {part.text}" for part in parts]
        summary = self._made(period, period.kind, period.key(), sources, material) if sources else None
        old = period.within(store, period.kind)
        if self._curator and summary and not summary.run and any(item.run for item in old):
            # The model failed or ran out. Its earlier summary stays, and so does the mark that it is due.
            return
        themes = self._themes(period) if period.kind == "week" else []
        made = [summary, *themes] if summary else []
        vectors = self._embed([item.text for item in made]) if made else np.zeros(0, np.float32)
        with store.writer.transaction():
            if period.kind == "day" and self._episodes(period) != sources:
                return
            store.derived.delete(
                item.id for item in old + (period.within(store, "theme") if period.kind == "week" else [])
            )
            store.derived.put(made, lambda _: vectors)
            for one in (period, *period.wholes):
                store.timeline.mark(one.module, one.frame, one.kind, one.first, one != period)
        self.written += [item.body["name"] for item in made]

    def _made(self, period: Period, kind: str, key: str, sources: list[Passage], material: list[str]) -> Derived:
        chosen = extracts.central(self._store, sources, _LINES[kind])
        name = f"theme, {period.name}" if kind == "theme" else period.name
        body = {"name": name, "first": str(period.first), "last": str(period.last)}
        text = " | ".join(dict.fromkeys(map(extracts.line, chosen)))
        item = Derived(kind, period.module, key, text, body, tuple(p.id for p in chosen))  # type: ignore[arg-type]
        if not self._curator or not self._curator.may_read(self._module):
            return item
        material = material or [f"{p.speaker or 'note'} ({p.written}; {p.context}): {p.body}" for p in sources]
        each = 6 * _MATERIAL_WORDS // len(material)
        shown = [words.shorten(line, max(each, 80)) for line in material[-400:]]
        reply = self._curator.write(
            "summary", name=name, theme=kind == "theme", material=shown, words=25 * _LINES[kind]
        )
        # `run` records the author, so that an extract can be told from a written summary.
        return replace(item, text=words.shorten(reply, 2000), run=self._curator.name) if reply else item

    def _themes(self, week: Period) -> list[Derived]:
        """What came up at least three times, with the earlier themes that are most like it."""
        store, episodes = self._store, [p for p in self._episodes(week) if p.speaker != "assistant"]
        vectors = store.vectors.of(p.id for p in episodes)
        matrix = np.array([vectors[p.id] for p in episodes if p.id in vectors])
        if len(matrix) < max(3, len(episodes)):
            return []
        earlier = store.derived.keyed(week.module, "theme", f"{week.frame}|", week.key(), 100)
        themes = []
        for number, rows in enumerate(extracts.groups(matrix, 3)[:_THEMES]):
            theme = self._made(week, "theme", f"{week.key()} {number}", [episodes[row] for row in rows], [])
            near = store.derived.vectors(earlier) @ self._embed([theme.text])[0] if earlier else np.zeros(0)
            theme.body["related"] = [earlier[row].key for row in np.argsort(-near)[:3] if near[row] >= 0.5]
            themes.append(theme)
        return themes
