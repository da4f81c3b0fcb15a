"""An agent's working memory: who it is, what happened lately and long ago, and what bears on a question."""

import itertools
import re
from datetime import timedelta
from typing import cast

from traversal.agent.navigators.local.reading import best_sentence
from traversal.documents import Passage, View
from traversal.errors import UsageError
from traversal.ingest.episodes import CLOSES, OPENS, without_recalled
from traversal.models.chat import estimate
from traversal.results import Context, Hit
from traversal.runner import dispatch
from traversal.runner.background import in_thread
from traversal.runner.options import Options, new_request
from traversal.runner.request import view
from traversal.runner.services import Services
from traversal.store.derived import Derived
from traversal.text import words

_QUESTION = 600
_RECENT = 15
_EPISODES = 300
_SUMMARIES = {"year": "Years", "month": "Months", "week": "Weeks", "day": "Days"}
_OUR_TAG = re.compile(r"<(?=/?recalled-memory)", re.I)


def _line(label: object, text: str) -> str:
    return f"- [{words.shorten(str(label), 80).replace(']', ')')}] {_OUR_TAG.sub('< ', words.shorten(text, 1200))}"


def _said(passage: Passage, text: str) -> str:
    who = {"": "", "assistant": "the assistant said"}.get(passage.speaker, passage.speaker)
    return _line(", ".join(filter(None, (str(passage.written or passage.label), who))), text)


class _Sections:
    """Each section's lines, the one to keep first at the front."""

    def __init__(self, services: Services, view: View) -> None:
        self._services, self._view, self._store = services, view, services.store
        self._today = view.as_of or services.today()

    def _fresh(self, ids: list[int]) -> list[Passage]:
        passages = self._store.catalog.passages(self._view, ids).values()
        stale = self._services.folders.stale(passages)
        return [passage for passage in passages if passage.path not in stale]

    def _seen(self, items: list[Derived]) -> list[Derived]:
        held = {passage.id for passage in self._fresh([id for item in items for id in item.sources])}
        return [item for item in items if held.issuperset(item.sources)]

    def quotes(self, question: str, hits: list[Hit]) -> list[str]:
        passages = self._fresh([int(hit.passage[1:]) for hit in hits])
        return [_said(p, p.text if words.size(p.text) <= 60 else best_sentence(p, question).text) for p in passages]

    def today(self) -> list[str]:
        view, day = self._view, self._today
        ids = [id for module in view.modules for id in self._store.timeline.on(view, module.id, day, day, _EPISODES)]
        lines = [(passage.moment or "", _said(passage, passage.text)) for passage in self._fresh(ids)]
        since = self._services.now() - timedelta(2)
        for item in self._seen(self._store.derived.asked_since(view.owner, since)):
            if item.body["day"] == str(day) and item.body["scope"] == view.scope:
                lines.append((item.used, _line(f"{day}, derived", f"Asked: {item.text} Answer: {item.body['answer']}")))
        return [line for _, line in sorted(lines, key=lambda pair: pair[0])][::-1]

    def unsummarised(self) -> list[str]:
        view, timeline, ids = self._view, self._store.timeline, []
        for module in view.modules:
            days = dict.fromkeys(day for _, day in timeline.unslept(module.id, "day") if day < self._today)
            found = (id for day in days for id in timeline.on(view, module.id, day, day, _EPISODES)[::-1])
            ids += [*itertools.islice(found, _EPISODES), *timeline.undated(view, module.id, _EPISODES)[::-1]]
        return [_said(p, p.text) for p in sorted(self._fresh(ids), key=lambda p: p.moment or "", reverse=True)]

    def summaries(self, kind: str) -> list[str]:
        view, count = self._view, -1 if kind == "year" else _RECENT
        prefix = f"{view.frame or ''}|"
        found = [
            x
            for m in view.modules
            for x in self._store.derived.keyed(m.id, kind, prefix, f"{prefix}{self._today}", count)
        ]
        # A period that runs past the date asked for would tell of what came after it.
        found = [item for item in self._seen(found) if not view.as_of or item.body["last"] <= str(view.as_of)]
        found.sort(key=lambda item: item.key, reverse=True)
        return [_line(item.body["name"], item.text) for item in found[: None if kind == "year" else _RECENT]]


async def recalled(services: Services, question: str, tokens: int, options: Options) -> Context:
    if not isinstance(tokens, int) or tokens < 1:
        raise UsageError(f"tokens is {tokens!r}; give a whole number, 1 or more.")
    # It is often a whole turn of a conversation, so its end is used, and no run keeps it.
    question, hits = without_recalled(question)[-_QUESTION:], []
    asked = new_request(services, "walk", question or "context", 8, cast(Options, {"model": None, **options}))
    seen, warnings = await in_thread(lambda: view(services, asked, may_be_empty=True))
    if question and not services.store.catalog.is_empty(seen):
        found = await dispatch.run(services, asked)
        services.store.journal.delete([found.run])
        hits = found.hits
    return await in_thread(lambda: _context(services, seen, tokens, question, hits, warnings))


def _context(
    services: Services, view: View, tokens: int, question: str, hits: list[Hit], warnings: list[str]
) -> Context:
    sections, identity = _Sections(services, view), services.store.layers.identity(services.owner)
    notes = sorted(services.store.layers.notes(services.owner), key=lambda note: (note[1], note[0]), reverse=True)
    offered = {
        **{title: sections.summaries(kind) for kind, title in _SUMMARIES.items()},
        "Not yet summarised": sections.unsummarised(),
        "Today": sections.today(),
        "Scratchpad": [_line("failed" if failed else "note", text) for _, failed, text in notes],
        "For the question": sections.quotes(question, hits) if question else [],
    }
    head = [OPENS, *(["## Identity", _OUR_TAG.sub("< ", identity)] if identity else [])]
    left = tokens - sum(map(estimate, [*head, CLOSES]))
    if left < 0:
        raise UsageError(f"The identity and the frame around it take {tokens - left} tokens; allow at least that many.")
    kept: dict[str, list[str]] = {title: [] for title in offered}
    # Sections take turns, the nearest first and faster, so that a small allowance still holds some of each.
    pace = {"For the question": 4, "Scratchpad": 3, "Today": 3}
    turns = [
        (n / pace.get(title, 1), -at, title, line)
        for at, title in enumerate(offered)
        for n, line in enumerate(offered[title])
    ]
    seen, left_out = set[str](), 0
    for *_, title, line in sorted(turns):
        cost = estimate(line) + (0 if kept[title] else estimate(f"## {title}"))
        if line not in seen and cost <= left:
            kept[title].append(line)
            seen.add(line)
            left -= cost
        left_out += line not in seen
    order = {title: 1 if title == "For the question" else -1 for title in kept}
    body = [line for title, lines in kept.items() if lines for line in (f"## {title}", *lines[:: order[title]])]
    return Context(text="\n".join([*head, *body, CLOSES]), tokens=tokens - left, left_out=left_out, warnings=warnings)
