"""Gathers the lines that each section of a context could show, and shares its tokens among them."""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable
from datetime import UTC, timedelta
from typing import NamedTuple

from traversal.answers.segments import best_sentence
from traversal.documents import Passage, View
from traversal.ingest.folders import Folders
from traversal.models.limits import estimate
from traversal.results import Hit
from traversal.retrieval.corpus import Corpus
from traversal.retrieval.facts import CLEAR, Fact, StandingFacts, history
from traversal.retrieval.question.query import SearchQuery
from traversal.store.records.derived import Derived
from traversal.text import periods, questions, utterances, words

_RECENT_SUMMARIES = 15
"""For each of months, weeks and days. Every year is offered."""
_MAX_EPISODES = 300
"""For each module, in one section."""
_SPARE = 5
"""So many times the facts that are wanted are ranked, since some repeat others or have ended."""
_LATER_SHOWN = 2
_LIKELY_HIT = 0.1
_ASSISTANT_HITS = 2
"""Further down, what an assistant said counts as small talk."""
_NEED = 0.6
"""What a subject's own weight counts for, beside a fact's bearing on the question."""
_AGAIN = 0.85
"""What each further fact on one subject keeps of its worth."""
_DOUBT = 0.4
"""The power of its probability by which a fact's worth is multiplied."""
_SHORT_PASSAGE_WORDS, _SHORT_TURN_WORDS = 60, 40
"""A hit up to this size is quoted whole, and a longer one by its best sentence and its facts."""
_LABEL_CHARACTERS = 80
_LINE_CHARACTERS = 1200
_OUR_TAG = re.compile(r"<(?=/?recalled-memory)", re.I)

FACTS, QUOTES = "Standing facts", "For the question"
_LINES_PER_ROUND = {"Scratchpad": 3, "Today": 3}
"""Any other section gets one."""
_FOR_FACTS, _FOR_THE_REST = 0.4, 0.08
"""Shares of the room, when there is a question. What one part leaves goes to the others."""
_FOR_FACTS_ALONE, _FOR_FACTS_BESIDE_NEWS = 0.6, 0.22


class Line(NamedTuple):
    """One line of a context."""

    text: str
    place: tuple[object, ...] = ()
    """Where it stands in its section, if that is not by its worth."""
    quotes: tuple[tuple[int, int, int], ...] = ()
    """The passage, start and end of what it quotes, so that nothing is said twice."""
    is_small_talk: bool = False
    later: Callable[[], list["Line"]] = list
    """What may have overtaken it, without which it is not shown."""


def escape(text: str) -> str:
    """Keeps stored text from opening or closing the block that it is quoted in."""
    return _OUR_TAG.sub("< ", text)


def _line(label: str, text: str) -> str:
    label = words.shorten(label, _LABEL_CHARACTERS).replace("]", ")")
    return f"- [{label}] {escape(words.shorten(text, _LINE_CHARACTERS))}"


def _label(passage: Passage, remark: str = "") -> str:
    """Its date or its place, and who said it."""
    speaker = "the assistant said" if passage.speaker == "assistant" else passage.speaker
    return ", ".join(filter(None, (str(passage.written or passage.label), speaker, remark)))


class Sections:
    """The candidates for one context."""

    def __init__(self, searchable: Corpus, folders: Folders, view: View, question: str) -> None:
        """`searchable` lacks those of the view's modules that the embedder or the ranker may not see."""
        self._folders, self._view, self._question = folders, view, question
        self._store, self._now = searchable.store, searchable.now
        self._today = view.as_of or searchable.today
        self.sure_quotes = 0
        """How many of the first quotes go before any further facts."""
        self.share_of_facts = _FOR_FACTS_ALONE
        self._corpus, self._standing = searchable, StandingFacts.of(searchable)

    def _fresh_passages(self, ids: list[int]) -> list[Passage]:
        """Fetches the passages that are in view, and whose files have not changed since the last sync."""
        passages = self._store.catalog.passages(self._view, ids).values()
        stale = self._folders.stale(passages)
        return [passage for passage in passages if passage.path not in stale]

    def _with_fresh_sources(self, items: list[Derived]) -> list[Derived]:
        items = self._store.derived.in_view(self._view, items)
        source_ids: list[int] = []
        for item in items:
            source_ids += item.sources
        fresh_ids = {passage.id for passage in self._fresh_passages(source_ids)}
        return [item for item in items if fresh_ids.issuperset(item.sources)]

    def facts(self, count: int) -> list[Line]:
        """Lists some facts that have not ended, from the one that an assistant most needs for the question."""
        standing, lasts = self._standing, self._standing.table.lasts
        bearing = standing.bearing(self._question) if self._question else -10.0 * (lasts < CLEAR)
        worth = (_NEED * standing.needed() + bearing) * lasts**_DOUBT
        best = [one for one in standing.best(worth, self._question, _SPARE * count) if worth[one.row] > 0]
        distinct = {fact.text: fact for fact in reversed(best) if not standing.ended_by(fact)}
        best, seen = sorted(distinct.values(), key=lambda fact: -worth[fact.row]), Counter[str]()
        for fact in best:
            worth[fact.row] *= _AGAIN ** seen[standing.subject(fact)]
            seen[standing.subject(fact)] += 1
        best = sorted(best, key=lambda fact: -worth[fact.row])[:count]
        fresh = {passage.id for passage in self._fresh_passages([fact.passage for fact in best])}
        return [self._fact_line(one, one)._replace(later=self._later([one])) for one in best if one.passage in fresh]

    def _later(self, facts: list[Fact], only_ended: bool = False) -> Callable[[], list[Line]]:
        """The lines of what may have overtaken some facts. They are worked out only for a line that has room."""

        @functools.cache
        def lines() -> list[Line]:
            found = []
            for fact in (fact for fact in facts if self._standing.ended_by(fact) or not only_ended):
                for later in history.overtaking(self._standing, fact)[:_LATER_SHOWN]:
                    if self._fresh_passages([later.passage]):
                        found.append(self._fact_line(later, fact))
            return list({line.text: line for line in found}.values())

        return lines

    def _fact_line(self, fact: Fact, beside: Fact) -> Line:
        speaker = self._standing.who(fact)
        label = ", ".join(filter(None, (str(fact.written or "undated"), speaker)))
        place = speaker, self._standing.subject(beside), fact.row
        return Line(_line(label, fact.text), place, ((fact.passage, fact.start, fact.end),))

    def quotes(self, hits: list[Hit]) -> list[Line]:
        """Quotes the passages that a search for the question found, the best first."""
        passages = self._fresh_passages([int(hit.passage[1:]) for hit in hits])
        as_of = self._view.as_of
        passages = [
            one for one in passages if not (as_of and one.moment is not None and (one.written or as_of) > as_of)
        ]
        if within := {one.id: one for one in self._of_the_period()}:
            # The best hit keeps its place, since it may tell of that time from another.
            ranked = [one for at, one in enumerate(passages) if not at or one.id in within]
            passages = list({one.id: one for one in [*ranked, *list(within.values())[: len(hits)], *passages]}.values())
        self.sure_quotes = max(1, len(within), sum(hit.score >= _LIKELY_HIT for hit in hits))
        lines = list(map(self._quote, passages))
        for at, passage in enumerate(passages[_ASSISTANT_HITS:], _ASSISTANT_HITS):
            if passage.speaker == "assistant" and not utterances.is_about_talk(self._question):
                lines[at] = lines[at]._replace(is_small_talk=True)
        since = self._said_since(passages) if questions.wants_span(self._question) else []
        self.sure_quotes += len(since)
        if passages:
            self.share_of_facts = _FOR_FACTS_BESIDE_NEWS if since else _FOR_FACTS
        return [*lines[:1], *map(self._quote, since), *lines[1:]]

    def _said_since(self, hits: list[Passage]) -> list[Passage]:
        """For a question about the present, what was said after the first hits and may be on their subject."""
        corpus, query = self._corpus, SearchQuery(whole=self._question, text=self._question)
        statements = [
            one for one in corpus.passages(hit.id for hit in hits) if history.may_have_changed(corpus, query, one)
        ]
        later = [one for hit in statements[: history.FOLLOWED] for one in history.said_later(corpus, hit, query.text)]
        later.sort(key=lambda one: -one.nearness)
        ids = list(dict.fromkeys(one.passage.id for one in later))
        fresh = {passage.id: passage for passage in self._fresh_passages(ids)}
        return [fresh[id] for id in ids if id in fresh]

    def _quote(self, passage: Passage) -> Line:
        facts = [fact for fact in self._standing.in_passage(passage.id) if fact.is_clear]
        spans = [(0, len(passage.text))]
        if words.size(passage.text) > (_SHORT_TURN_WORDS if passage.speaker else _SHORT_PASSAGE_WORDS):
            best = best_sentence(passage, self._question).text(passage)
            start = passage.text.find(best)
            apart = [(fact.start, fact.end) for fact in facts if fact.end <= start or start + len(best) <= fact.start]
            spans = sorted([(start, start + len(best)), *apart])
        has_ended = any(map(self._standing.ended_by, facts))
        text = " … ".join(passage.text[start:end] for start, end in spans)
        return Line(
            _line(_label(passage, "since changed" if has_ended else ""), text),
            quotes=tuple((passage.id, start, end) for start, end in spans),
            is_small_talk=passage.moment is not None and not facts and utterances.is_small_talk(passage.body),
            later=self._later(facts),
        )

    def _episode_line(self, passage: Passage) -> Line:
        is_small_talk = utterances.is_small_talk(passage.body) and not self._standing.in_passage(passage.id)
        quotes = ((passage.id, 0, len(passage.text)),)
        return Line(_line(_label(passage), passage.text), (passage.moment or "", passage.id), quotes, is_small_talk)

    def _of_the_period(self) -> list[Passage]:
        """The episodes of the days that the question names, those that say most first."""
        view, ids = self._view, []
        for period in periods.named_in(self._question, self._today):
            first, last = period.latest(self._today)
            for module in view.modules:
                ids += self._store.timeline.on(view, module.id, first, min(last, self._today), _MAX_EPISODES)
        episodes = [one for one in self._fresh_passages(ids) if one.speaker != "assistant"]
        episodes.sort(key=lambda one: (not self._standing.in_passage(one.id), -len(words.term_set(one.body))))
        return episodes

    def scratchpad(self) -> list[Line]:
        """Lists the failures and then the other notes, each newest first."""
        notes = sorted(self._store.layers.notes(self._view.owner), key=lambda note: (not note.failed, -note.id))
        return [Line(_line("failed" if note.failed else "note", note.text), (note.failed, note.id)) for note in notes]

    def today(self) -> list[Line]:
        """Lists today's episodes, and the questions that were kept as episodes today, newest first."""
        view, day = self._view, self._today
        ids = []
        for module in view.modules:
            ids += self._store.timeline.on(view, module.id, day, day, _MAX_EPISODES)
        lines = list(map(self._episode_line, self._fresh_passages(ids)))
        # Two days cover today in any time zone.
        asked = self._store.derived.asked_since(view.owner, self._now.astimezone(UTC) - timedelta(days=2))
        for item in self._with_fresh_sources(asked):
            if item.body["day"] == str(day) and item.body["scope"] == view.scope:
                text = _line(f"{day}, derived", f"Asked: {item.text} Answer: {item.body['answer']}")
                lines.append(Line(text, (item.used, 0)))
        return sorted(lines, key=lambda line: line.place, reverse=True)

    def unsummarised(self) -> list[Line]:
        """Lists the episodes that no summary covers, newest first: those of earlier days, and undated ones."""
        view, timeline = self._view, self._store.timeline
        ids: list[int] = []
        for module in view.modules:
            days = dict.fromkeys(day for _, day in timeline.unslept(module.id, "day") if day < self._today)
            # A generator, so that no day is read once there are enough episodes.
            ids_by_day = (timeline.on(view, module.id, day, day, _MAX_EPISODES)[::-1] for day in days)
            ids += itertools.islice(itertools.chain.from_iterable(ids_by_day), _MAX_EPISODES)
            ids += timeline.undated(view, module.id, _MAX_EPISODES)[::-1]
        episodes = sorted(self._fresh_passages(ids), key=lambda passage: passage.moment or "", reverse=True)
        return list(map(self._episode_line, episodes))

    def summaries(self, kind: str) -> list[Line]:
        """Lists the summaries of days, weeks, months or years, newest first."""
        view = self._view
        limit = None if kind == "year" else _RECENT_SUMMARIES
        prefix = f"{view.frame or ''}|"
        summaries = []
        for module in view.modules:
            summaries += self._store.derived.keyed(module.id, kind, prefix, f"{prefix}{self._today}", limit or -1)
        summaries = self._with_fresh_sources(summaries)
        if view.as_of:
            # A period that runs past the date asked for would tell of what came after it.
            summaries = [summary for summary in summaries if summary.body["last"] <= str(view.as_of)]
        summaries.sort(key=lambda summary: summary.key, reverse=True)
        return list(map(self._summary_line, summaries[:limit]))

    def _summary_line(self, summary: Derived) -> Line:
        facts = [fact for id in summary.sources for fact in self._standing.in_passage(id)]
        remark = ", partly outdated" if any(map(self._standing.ended_by, facts)) else ""
        text = _line(summary.body["name"] + remark, summary.text)
        return Line(text, (summary.key,), later=self._later(facts, only_ended=True))


_Entry = tuple[str, Line]
"""A line, with the title of its section."""


def _by_turns(first: list[_Entry], second: list[_Entry]) -> list[_Entry]:
    """Two items of the first list for each of the second, and then the rest of the longer."""
    turns = itertools.zip_longest(first[::2], first[1::2], second)
    return [item for turn in turns for item in turn if item is not None]


class TokenBudget:
    """Keeps the lines that fit a number of tokens, each once."""

    def __init__(self, candidates: dict[str, list[Line]], tokens: int) -> None:
        self._candidates, self._tokens = candidates, tokens
        self.kept: dict[str, list[Line]] = {title: [] for title in candidates}
        self.spent = 0
        self._cost = functools.cache(estimate)
        self._texts: set[str] = set()
        self._quoted: dict[int, list[tuple[int, int]]] = {}

    def fill(self, share_of_facts: float, sure_quotes: int) -> None:
        """The facts, the quotes and the rest each get a share, then what is left. Small talk needs room to spare."""
        facts, quotes = ([(title, line) for line in self._candidates[title]] for title in (FACTS, QUOTES))
        rest = self._round_robin()
        self._take(facts, share_of_facts)
        if quotes:
            # The best quote must not lose its place to a summary.
            self._take(quotes[:1])
            self._take(rest, _FOR_THE_REST)
            # A request seldom has the words of what it turns on, so the next facts rival the search's unlikely hits.
            next_facts = [(QUOTES, line._replace(place=())) for _, line in facts if not self._is_said(line)]
            quotes = [*quotes[:sure_quotes], *_by_turns(next_facts, quotes[sure_quotes:])]
        self._take([*quotes, *rest, *facts])
        if all(line.is_small_talk or self._is_said(line) for _, line in [*quotes, *rest, *facts]):
            self._take([*quotes, *rest], with_small_talk=True)

    @property
    def left_out(self) -> int:
        """How many lines did not fit."""
        return len({line.text for line in itertools.chain(*self._candidates.values()) if not self._is_said(line)})

    def _take(self, lines: Iterable[_Entry], share: float = 1, with_small_talk: bool = False) -> None:
        limit = min(self._tokens, self.spent + share * self._tokens)
        for title, line in lines:
            if self._is_said(line) or (line.is_small_talk and not with_small_talk):
                continue
            if self.spent + self._cost(line.text) > limit:
                continue
            later = [one for one in line.later() if not self._is_said(one)]
            following = [(QUOTES, one._replace(place=())) if title == QUOTES else (FACTS, one) for one in later]
            # With no room for both, what was said later is worth more.
            if not self._keep([(title, line), *following], limit) and following:
                self._keep(following[:1], limit)

    def _keep(self, lines: list[_Entry], limit: float) -> bool:
        titles = {title for title, _ in lines if not self.kept[title]}
        cost = sum(self._cost(line.text) for _, line in lines) + sum(estimate(f"## {title}") for title in titles)
        if self.spent + cost > limit:
            return False
        self.spent += cost
        for title, line in lines:
            self.kept[title].append(line)
            self._texts.add(line.text)
            for passage, start, end in line.quotes:
                self._quoted.setdefault(passage, []).append((start, end))
        return True

    def _is_said(self, line: Line) -> bool:
        def is_quoted(passage: int, start: int, end: int) -> bool:
            return any(first <= start and end <= last for first, last in self._quoted.get(passage, ()))

        return line.text in self._texts or (bool(line.quotes) and all(itertools.starmap(is_quoted, line.quotes)))

    def _round_robin(self) -> list[_Entry]:
        """Interleaves the other sections' lines, so that a small budget still holds some of each.

        The later sections are nearer to the present, so they go first in a round, and some give several lines to it.
        """
        by_turn = {}
        for position, (title, lines) in enumerate(self._candidates.items()):
            for number, line in enumerate(lines if title not in (FACTS, QUOTES) else ()):
                by_turn[number / _LINES_PER_ROUND.get(title, 1), -position] = title, line
        return [by_turn[turn] for turn in sorted(by_turn)]
