"""Writes the summaries and themes of the periods that have changed, with a chat model or as their best sentences."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Literal

import numpy as np

from traversal.consolidation.curator import Curator
from traversal.documents import Module, Passage, View
from traversal.models.calibration import unit
from traversal.store import Store
from traversal.store.indexes.vectors import Vector
from traversal.store.records.derived import Derived, DerivedKind, Embed
from traversal.text import periods, words

PeriodUnit = Literal["day", "week", "month", "year"]
SPANS: tuple[PeriodUnit, ...] = ("day", "week", "month", "year")
"""In the order of writing: each summary is made from those of a shorter span."""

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

_SHORT_PASSAGE_WORDS = 25
"""A passage up to this size is quoted whole."""
_LINE_CHARACTERS = 220
_QUESTION_PENALTY = 5
"""In terms. A question seldom states a fact."""
_ENOUGH_TERMS = 15
"""More distinct terms than this make a passage no better as an extract."""
_SAME_TOPIC = 0.45
"""Cosine similarity, once the common ground is taken out."""
_NEAR_COPY = 0.85
"""Cosine similarity of the vectors as they are."""


@dataclass(frozen=True)
class Period:
    """A day, week, month or year of one module's episodes in one frame, which gets one summary."""

    module: int
    frame: str
    kind: PeriodUnit
    first: date

    @property
    def last(self) -> date:
        """The last day that the period covers."""
        if self.kind == "day":
            return self.first
        if self.kind == "week":
            return self.first + timedelta(days=6)
        if self.kind == "month":
            next_month = (self.first + timedelta(days=31)).replace(day=1)
            return next_month - timedelta(days=1)
        return date(self.first.year, 12, 31)

    @property
    def name(self) -> str:
        """The label that readers see: `2024-03-04`, `week of 2024-03-04`, `2024-03` or `2024`."""
        if self.kind == "day":
            return str(self.first)
        if self.kind == "week":
            return f"week of {self.first}"
        if self.kind == "month":
            return f"{self.first.year:04}-{self.first.month:02}"
        return f"{self.first.year:04}"

    def key(self, day: date | None = None) -> str:
        """Makes the key that the summary is stored under, or that of another day in the same frame.

        Keys of one frame sort by date.
        """
        return f"{self.frame}|{day or self.first}"

    @property
    def parents(self) -> list["Period"]:
        """The longer periods whose summaries are written from this one's.

        A week has none, since it can straddle two months.
        """
        day = self.first
        if self.kind == "day":
            week = Period(self.module, self.frame, "week", day - timedelta(days=day.weekday()))
            month = Period(self.module, self.frame, "month", day.replace(day=1))
            return [week, month]
        if self.kind == "month":
            return [Period(self.module, self.frame, "year", date(day.year, 1, 1))]
        return []

    def within(self, store: Store, kind: str) -> list[Derived]:
        """Fetches the summaries or themes of one kind that start in this period, the earliest first."""
        # A theme's key has a number after its date, and "~" sorts after any such ending.
        return store.derived.keyed(self.module, kind, self.key(), f"{self.key(self.last)}~")[::-1]

    def parts(self, store: Store) -> list[Derived]:
        """Fetches the summaries that this one is written from: months for a year, and days for a week or month."""
        if self.kind == "day":
            return []
        return self.within(store, "month" if self.kind == "year" else "day")

    def previous(self, store: Store) -> list[Derived]:
        """Fetches the latest earlier summary of the same kind, as a list of one or none."""
        day_before = self.first - timedelta(days=1)
        return store.derived.keyed(self.module, self.kind, f"{self.frame}|", self.key(day_before), 1)


def of(summary: Derived) -> Period | None:
    """Finds the period that a summary covers. Any other derived item, a theme included, has none."""
    if summary.kind not in SPANS:
        return None
    frame, _, first = summary.key.rpartition("|")
    return Period(summary.module, frame, summary.kind, date.fromisoformat(first))


class SummaryWriter:
    """Brings one module's summaries up to date. With no chat model, a summary is an extract of its episodes."""

    def __init__(self, store: Store, module: Module, embed: Embed, curator: Curator | None) -> None:
        self._store = store
        self._module = module
        self._embed = embed
        self._curator = curator
        self.written: list[str] = []
        """The names of the summaries and themes stored so far."""

    def due(self, kind: PeriodUnit, until: date) -> list[Period]:
        """Lists the periods of one kind that start by `until` and need a new summary, in the order to write them.

        With a chat model, that includes those that so far have only an extract.
        """
        changed = self._store.timeline.unslept(self._module.id, kind)
        candidates = [Period(self._module.id, frame, kind, first) for frame, first in changed]
        if self._curator:
            for extract in self._store.derived.extracts(self._module.id, kind):
                if period := of(extract):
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
        quoted = central(self._store, sources, _LINES[kind])
        name = f"theme, {period.name}" if kind == "theme" else period.name
        extract = Derived(
            kind=kind,
            module=period.module,
            key=key,
            text=" | ".join(dict.fromkeys(map(line, quoted))),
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
        themed = clusters(matrix, _MIN_THEME_EPISODES)[:_THEMES_PER_WEEK]
        earlier = self._store.derived.keyed(
            week.module, "theme", f"{week.frame}|", week.key(), _EARLIER_THEMES_COMPARED
        )
        themes = []
        for number, rows in enumerate(themed):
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


def line(passage: Passage) -> str:
    """Shortens a passage to one line: its most informative sentence, with who said it."""
    text = passage.body
    if words.size(text) > _SHORT_PASSAGE_WORDS:
        sentences = [text[start:end] for start, end in words.sentences(text)]
        text = max(sentences, key=_sentence_score, default=passage.label)
    if passage.written:
        # A summary is read long after, and without the episode's date.
        for phrase, meaning in dict(periods.resolved(text, passage.written)).items():
            text = text.replace(phrase, f"{phrase} ({meaning})")
    if passage.speaker:
        text = f"{passage.speaker}: {text}"
    return words.shorten(text, _LINE_CHARACTERS)


def _sentence_score(sentence: str) -> int:
    terms = len(set(words.terms(sentence)))
    return terms - _QUESTION_PENALTY if sentence.endswith("?") else terms


def central(store: Store, passages: list[Passage], count: int) -> list[Passage]:
    """Picks up to `count` passages that are near the middle of the group and unlike each other.

    This is maximal marginal relevance. They come back in the order given.
    """
    vectors = store.vectors.of(passage.id for passage in passages)
    passages = [passage for passage in passages if passage.id in vectors]
    if len(passages) <= count:
        return passages
    matrix = np.array([vectors[passage.id] for passage in passages])
    relevance = matrix @ matrix.mean(0) + np.array([_content_bonus(passage) for passage in passages])
    redundancy = np.zeros(len(passages))
    chosen = []
    for _ in range(count):
        best = int(np.argmax(relevance - redundancy))
        chosen.append(best)
        relevance[best] = -np.inf
        redundancy = np.maximum(redundancy, matrix @ matrix[best])
    return [passages[row] for row in sorted(chosen)]


def _content_bonus(passage: Passage) -> float:
    """Gives up to 0.5 for distinct terms. What an assistant said comes last, since it shows only that it was said."""
    terms = len(set(words.terms(passage.body)))
    bonus = min(terms, _ENOUGH_TERMS) / _ENOUGH_TERMS / 2
    return bonus - 1 if passage.speaker == "assistant" else bonus


def clusters(matrix: Vector, min_size: int) -> list[list[int]]:
    """Groups the rows of a matrix by topic, the largest cluster first.

    A cluster is one row and the rows close to it. A row belongs to one cluster at most.
    """
    # Without the common ground, such as the date and the speakers, what is left is the topic.
    topics = unit(matrix - 0.5 * matrix.mean(0))
    is_close = (topics @ topics.T >= _SAME_TOPIC) | (matrix @ matrix.T >= _NEAR_COPY)
    groups = []
    while len(is_close):
        sizes = is_close.sum(1)
        if sizes.max() < min_size:
            break
        members = np.flatnonzero(is_close[sizes.argmax()]).tolist()
        groups.append(members)
        is_close[members, :] = False
        is_close[:, members] = False
    return groups
