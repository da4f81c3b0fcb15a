"""An agent's working memory: who it is, what happened lately and long ago, and what bears on a question."""

import itertools
import re
from datetime import timedelta

from traversal.agent.navigators.local.reading import best_sentence
from traversal.background import in_thread
from traversal.documents import Passage, View
from traversal.errors import UsageError
from traversal.ingest.episodes import CLOSES, OPENS, without_recalled
from traversal.models.tokens import estimate
from traversal.results import Context, Hit
from traversal.runner.options import Options, check_known, new_request, new_scope, new_session
from traversal.runner.runner import run_question
from traversal.runner.scope import sync_and_resolve
from traversal.runner.services import Services
from traversal.store.derived import Derived
from traversal.text import words

_QUESTION = 600
"""How many characters from the end of a question are searched for."""
_RECENT_SUMMARIES = 15
"""For each of months, weeks and days. Every year is offered."""
_MAX_EPISODES = 300
"""For each module, in one section."""
_SHORT_PASSAGE_WORDS = 60
"""A hit up to this size is quoted whole, and a longer one by its best sentence."""
_LABEL_CHARACTERS = 80
_LINE_CHARACTERS = 1200
_SUMMARY_TITLES = {"year": "Years", "month": "Months", "week": "Weeks", "day": "Days"}
_QUOTES_TITLE = "For the question"
_LINES_PER_ROUND = {_QUOTES_TITLE: 4, "Scratchpad": 3, "Today": 3}
"""Any other section gets one."""
_OUR_TAG = re.compile(r"<(?=/?recalled-memory)", re.I)


def _escape(text: str) -> str:
    """Keeps stored text from opening or closing the block that it is quoted in."""
    return _OUR_TAG.sub("< ", text)


def _line(label: str, text: str) -> str:
    label = words.shorten(label, _LABEL_CHARACTERS).replace("]", ")")
    return f"- [{label}] {_escape(words.shorten(text, _LINE_CHARACTERS))}"


def _passage_line(passage: Passage, text: str) -> str:
    """Labels text from a passage with its date or its place, and with who said it."""
    source = str(passage.written or passage.label)
    speaker = "the assistant said" if passage.speaker == "assistant" else passage.speaker
    return _line(", ".join(part for part in (source, speaker) if part), text)


class _Sections:
    """Gathers the lines that each section of a context could hold, with the one most worth keeping first."""

    def __init__(self, services: Services, view: View) -> None:
        self._services = services
        self._view = view
        self._store = services.store
        self._today = view.as_of or services.today()

    def _fresh_passages(self, ids: list[int]) -> list[Passage]:
        """Fetches the passages that are in view, and whose files have not changed since the last sync."""
        passages = self._store.catalog.passages(self._view, ids).values()
        stale = self._services.folders.stale(passages)
        return [passage for passage in passages if passage.path not in stale]

    def _with_fresh_sources(self, items: list[Derived]) -> list[Derived]:
        source_ids: list[int] = []
        for item in items:
            source_ids += item.sources
        fresh_ids = {passage.id for passage in self._fresh_passages(source_ids)}
        return [item for item in items if fresh_ids.issuperset(item.sources)]

    def quotes(self, question: str, hits: list[Hit]) -> list[str]:
        """Quotes the passages that a search for the question found, the best first."""
        lines = []
        for passage in self._fresh_passages([int(hit.passage[1:]) for hit in hits]):
            is_short = words.size(passage.text) <= _SHORT_PASSAGE_WORDS
            text = passage.text if is_short else best_sentence(passage, question).text
            lines.append(_passage_line(passage, text))
        return lines

    def scratchpad(self) -> list[str]:
        """Lists the failures and then the other notes, each newest first."""
        newest_first = self._store.layers.notes(self._services.owner)[::-1]
        failures = [_line("failed", text) for _, failed, text in newest_first if failed]
        notes = [_line("note", text) for _, failed, text in newest_first if not failed]
        return failures + notes

    def today(self) -> list[str]:
        """Lists today's episodes, and the questions that were kept as episodes today, newest first."""
        view, day = self._view, self._today
        ids = []
        for module in view.modules:
            ids += self._store.timeline.on(view, module.id, day, day, _MAX_EPISODES)
        timed_lines = [(p.moment or "", _passage_line(p, p.text)) for p in self._fresh_passages(ids)]
        # Two days cover today in any time zone.
        asked = self._store.derived.asked_since(view.owner, self._services.now() - timedelta(days=2))
        for item in self._with_fresh_sources(asked):
            if item.body["day"] == str(day) and item.body["scope"] == view.scope:
                line = _line(f"{day}, derived", f"Asked: {item.text} Answer: {item.body['answer']}")
                timed_lines.append((item.used, line))
        timed_lines.sort(key=lambda pair: pair[0])
        return [line for _, line in reversed(timed_lines)]

    def unsummarised(self) -> list[str]:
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
        return [_passage_line(episode, episode.text) for episode in episodes]

    def summaries(self, kind: str) -> list[str]:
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
        return [_line(summary.body["name"], summary.text) for summary in summaries[:limit]]


async def recalled(services: Services, question: str, tokens: int, options: Options) -> Context:
    """Builds the context, with the hits of a walk if there is a question."""
    if not isinstance(tokens, int) or tokens < 1:
        raise UsageError(f"tokens is {tokens!r}; give a whole number, 1 or more.")
    check_known(options, Options)
    scope, session = new_scope(services, options), new_session(services, {"model": None, **options})
    view, warnings = await in_thread(lambda: sync_and_resolve(services, scope, may_be_empty=True))
    # It is often a whole turn of a conversation, so its end is used, and no run keeps it.
    question, hits = without_recalled(question)[-_QUESTION:], []
    if question and not await services.workers.run(services.store.catalog.is_empty, view):
        request = new_request(services, "walk", question, 8, options | {"sync": False})
        found = await run_question(services, request, session)
        await services.workers.run(services.store.journal.delete, [found.run])
        hits = found.hits
    return await in_thread(lambda: _context(services, view, tokens, question, hits, warnings))


def _context(
    services: Services, view: View, tokens: int, question: str, hits: list[Hit], warnings: list[str]
) -> Context:
    """Assembles the block of text: the identity, and then as much of each section as fits in `tokens`."""
    sections = _Sections(services, view)
    identity = services.store.layers.identity(services.owner)
    candidates = {title: sections.summaries(kind) for kind, title in _SUMMARY_TITLES.items()}
    candidates["Not yet summarised"] = sections.unsummarised()
    candidates["Today"] = sections.today()
    candidates["Scratchpad"] = sections.scratchpad()
    candidates[_QUOTES_TITLE] = sections.quotes(question, hits) if question else []

    head = [OPENS, "## Identity", _escape(identity)] if identity else [OPENS]
    fixed_tokens = sum(map(estimate, [*head, CLOSES]))
    if fixed_tokens > tokens:
        raise UsageError(f"The identity and the frame around it take {fixed_tokens} tokens; allow at least that many.")
    kept, body_tokens, left_out = _fit(candidates, tokens - fixed_tokens)
    body = []
    for title, lines in kept.items():
        if lines:
            body.append(f"## {title}")
            # Quotes read best first, and everything else oldest first.
            body += lines if title == _QUOTES_TITLE else lines[::-1]
    text = "\n".join([*head, *body, CLOSES])
    return Context(text=text, tokens=fixed_tokens + body_tokens, left_out=left_out, warnings=warnings)


def _fit(candidates: dict[str, list[str]], budget: int) -> tuple[dict[str, list[str]], int, int]:
    """Keeps each line that fits the token budget, once.

    Returns the lines kept by section, the tokens that they take with their titles, and how many lines did not fit.
    """
    kept: dict[str, list[str]] = {title: [] for title in candidates}
    seen: set[str] = set()
    spent = left_out = 0
    for title, line in _round_robin(candidates):
        if line in seen:
            continue
        cost = estimate(line)
        if not kept[title]:
            cost += estimate(f"## {title}")
        if spent + cost <= budget:
            kept[title].append(line)
            seen.add(line)
            spent += cost
        else:
            left_out += 1
    return kept, spent, left_out


def _round_robin(candidates: dict[str, list[str]]) -> list[tuple[str, str]]:
    """Interleaves the sections' lines, each with its title, so that a small budget still holds some of each.

    The later sections are nearer to the present, so they go first in a round, and some give several lines to it.
    """
    by_turn = {}
    for position, (title, lines) in enumerate(candidates.items()):
        for number, line in enumerate(lines):
            round_number = number / _LINES_PER_ROUND.get(title, 1)
            by_turn[round_number, -position] = title, line
    return [by_turn[turn] for turn in sorted(by_turn)]
