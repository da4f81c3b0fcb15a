"""A chat model for upkeep, and its two smallest jobs: question seeds, and links between what was read together."""

import functools
import itertools
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any

from traversal.agent.roles import Prompts, Role, role
from traversal.background import Workers, wait
from traversal.budget import Budget, Limit
from traversal.budget.ledger import ROOT, Ledger, Refused
from traversal.documents import Module, Passage, View
from traversal.errors import UsageError
from traversal.models import Embedder, Message, Reply
from traversal.models.config import unpriced_warning
from traversal.models.gate import Gate
from traversal.models.limits import LEAST_OUTPUT
from traversal.models.metered import ChatRequest, MeteredChat, Payer
from traversal.models.retry import CallFailed, with_retries
from traversal.results import Usage
from traversal.runner.options import ModelOptions, as_budget, check_known, new_session
from traversal.runner.runner import open_chat
from traversal.runner.services import Services
from traversal.store import Store
from traversal.store.records.derived import Derived
from traversal.text import words
from traversal.trace import TraceSpan, events

_MOST_FAILURES = 3

_PASSAGES_PER_CALL = 12
_QUESTIONS_PER_PASSAGE = 3

_PAIRS_PER_CALL = 15
"""Pairs are gathered run by run until there are at least this many."""
_PASSAGES_PER_RUN = 5
_EXCERPT_CHARACTERS = 350
_Pair = tuple[Passage, Passage]


class Curator:
    """Writes text for upkeep. A job that it cannot do gets None, and falls back on what needs no model."""

    def __init__(
        self,
        chat: MeteredChat,
        role: Role,
        prompts: Prompts,
        budget: Budget,
        gate: Gate,
        workers: Workers,
        span: TraceSpan,
    ) -> None:
        self._chat, self._role, self._gate, self._workers, self._span = chat, role, gate, workers, span
        self._prompts, self._usd = prompts, budget.usd
        self._ledger = Ledger(budget.amount, budget.seconds or 0)
        self._job_numbers = itertools.count()
        self.name = chat.name
        self.stopped_by: Limit | None = None
        self.failures: list[str] = []
        self._names: dict[int, str] = {}
        self._sent: set[int] = set()
        """The modules whose text has gone to the model."""
        self._left_out: dict[str, None] = {}

    def may_read(self, module: Module) -> bool:
        """Whether the model may see this module's text. A no is reported in `warnings`."""
        is_allowed = self._gate.allows(self._chat.model, module)
        if not is_allowed:
            self._left_out[module.name] = None
        return is_allowed

    @property
    def is_spent(self) -> bool:
        """Whether the budget has ended, or the model has failed too often."""
        return bool(self.stopped_by) or len(self.failures) >= _MOST_FAILURES

    @property
    def usage(self) -> Usage:
        """What all its jobs have cost."""
        return Usage.of_ledgers([self._ledger], bool(self._chat.price), self._ledger.elapsed)

    @property
    def warnings(self) -> list[str]:
        """Whose text was sent or left out, and what failed."""
        warnings = [] if self._chat.price or not self._sent else [unpriced_warning(self._chat, self._usd)]
        sent = [self._names[id] for id in sorted(self._sent)]
        if sent and self._chat.model.hosted:
            warnings.append(f"Text from {', '.join(sent)} is sent to {self.name}.")
        if self._left_out:
            warnings.append(f"Kept from {self.name} because it is local-only: {', '.join(self._left_out)}.")
        return warnings + list(
            dict.fromkeys(f"{cause}; that work is left for the next time." for cause in self.failures)
        )

    def write(self, prompt: str, sources: Iterable[Passage], **values: object) -> str | None:
        """The model's reply to a prompt of `prompts/`, or None if the call failed or did not fit.

        `sources` are the passages whose text the values hold.
        """
        if self.is_spent:
            return None
        messages = [
            {"role": "system", "content": self._prompts.render(self._role.prompt)},
            {"role": "user", "content": self._prompts.render(prompt, **values)},
        ]
        modules = {passage.module_id: passage.module for passage in sources}
        self._names |= modules
        clearance = self._gate.clearance(modules)
        span = replace(self._span, with_text=False) if clearance.is_private() else self._span
        payer = Payer(self._ledger, ROOT, clearance, self._workers, span)
        try:
            return wait(self._write(messages, payer))
        except Refused as refused:
            self.stopped_by = refused.limit
        except CallFailed as failure:
            if failure.kind == "wrong call":
                raise UsageError(str(failure)) from None
            self.failures.append(str(failure))
        return None

    async def _write(self, messages: list[Message], payer: Payer) -> str | None:
        """A reply that is cut off is asked for again, as long as there is more room."""
        job, cap = f"job {next(self._job_numbers)}", 0
        while True:
            reply, cap = await with_retries(functools.partial(self._attempt, messages, payer, job, cap), payer.may_wait)
            if reply.refusal:
                raise CallFailed("permanent", f"{self.name} refused to reply ({words.shorten(reply.refusal, 200)})")
            if not reply.cut_off:
                return str(reply.message.get("content") or "").strip() or None

    async def _attempt(self, messages: list[Message], payer: Payer, job: str, above: int) -> tuple[Reply, int]:
        """One request, with the highest cap of more than `above` that fits. Returns the reply and that cap."""
        request = self._request(messages, above)
        attempt = await self._chat.attempt(
            request, min(self._role.reply_seconds, self._ledger.seconds_left), payer, job
        )
        self._sent |= payer.clearance.modules
        if isinstance(attempt.result, Reply):
            return attempt.result, request.max_tokens
        if attempt.result.kind == "overflow" and self._chat.room.likely_fits(request.size, LEAST_OUTPUT):
            raise CallFailed("transient", str(attempt.result), wait=0)
        raise attempt.result

    def _request(self, messages: list[Message], above: int) -> ChatRequest:
        chat, role_cap = self._chat, self._role.output_tokens
        # The jobs choose their own size, so only the model's window bounds them.
        requests = chat.requests(messages, [], role_cap, sys.maxsize)
        requests = [request for request in requests if chat.likely_fits(request)] or requests[-1:]
        roomier = [request for request in requests if request.max_tokens > above]
        if not roomier:
            cause = f"the reply was cut off at {above:,} tokens" if above else "the request is too long"
            raise CallFailed("permanent", f"{self.name} failed ({cause})")
        # Less than the role's cap would save nothing: the job needs its whole reply.
        wanted = [request for request in roomier if request.max_tokens >= role_cap] or roomier[:1]
        return next((request for request in wanted if not self._ledger.lacks(ROOT, request.worst)), wanted[-1])


def open_curator(services: Services, options: Mapping[str, Any]) -> Curator | None:
    """The curator that a call's options and the settings ask for; None if they name no chat model."""
    check_known(options, ModelOptions)
    session, budget = new_session(services, options), as_budget(options.get("budget"))
    if session.models.model is None:
        return None
    own_role = role(services.bundle, "curator")
    chat = open_chat(services, session.models, own_role, budget)
    chat.prepare()
    return Curator(
        chat, own_role, Prompts(services.bundle), services.filled(budget), services.gate, services.workers, session.span
    )


def numbered(reply: str | None, count: int) -> Iterator[tuple[int, str]]:
    """The lines of a reply that are like `3: text`, with indexes from 0. All else is passed over."""
    for number, text in re.findall(r"^\W*(\d{1,4})[:.)]\**[ \t]*(\S.*)", reply or "", re.M):
        if 1 <= int(number) <= count:
            yield int(number) - 1, text.strip()[:600]


def write_questions(
    store: Store, view: View, embedder: Embedder, curator: Curator, progress: Callable[[str, float], None]
) -> int:
    """Writes questions for the passages that have none yet, until the budget ends. Returns how many it stored."""
    written = 0
    for module in filter(curator.may_read, view.modules):
        ids = store.derived.lacking("question", module)
        for start in range(0, len(ids), _PASSAGES_PER_CALL):
            if curator.is_spent:
                return written
            progress(f"questions for {module.name}", start / len(ids))
            passages = list(store.catalog.passages(view, ids[start : start + _PASSAGES_PER_CALL]).values())
            questions = _questions_for(curator, module, passages)
            written += store.derived.put(questions, lambda texts: embedder.embed(texts, asked=True))
    return written


def _questions_for(curator: Curator, module: Module, passages: list[Passage]) -> list[Derived]:
    """Makes one call to the model, and keeps the first few distinct questions for each passage."""
    texts = [passage.searchable for passage in passages]
    reply = curator.write("questions", passages, passages=texts, each=_QUESTIONS_PER_PASSAGE)
    by_passage: dict[int, list[str]] = {}
    for index, question in numbered(reply, len(passages)):
        questions = by_passage.setdefault(passages[index].id, [])
        if question not in questions:
            questions.append(question)
    items, shown = [], tuple(passage.id for passage in passages)
    for passage_id, questions in by_passage.items():
        for number, question in enumerate(questions[:_QUESTIONS_PER_PASSAGE]):
            key = f"{passage_id} {number}"
            items.append(Derived("question", module.id, key, question, sources=(passage_id,), reads=shown))
    return items


def connect(store: Store, view: View, now: datetime, curator: Curator) -> int:
    """Links the pairs that the model picks from the runs since the last time, and returns how many it linked."""
    last_run_key = f"connected {view.owner}"
    modules = {module.id: module for module in view.modules}
    runs = store.journal.learned_since(store.database.meta(last_run_key), view.owner)
    batch: dict[frozenset[int], _Pair] = {}
    linked = 0
    for run in runs:
        for a, b in _unlinked_pairs(store, view, run):
            if curator.may_read(modules[a.module_id]) and curator.may_read(modules[b.module_id]):
                batch[frozenset((a.id, b.id))] = a, b
        if len(batch) < _PAIRS_PER_CALL and run != runs[-1]:
            continue
        chosen = _choose_pairs(curator, list(batch.values()))
        if chosen is None:
            break
        for a, b in chosen:
            store.learned_links.reinforce(a.id, b.id, view.owner, now, None)
        linked += len(chosen)
        batch = {}
        store.database.set_meta(last_run_key, run)
    return linked


def _unlinked_pairs(store: Store, view: View, run: str) -> list[_Pair]:
    """Pairs the first passages that a run loaded, where they are of different documents and nothing links them."""
    loads = map(events.parse, store.journal.record(run).events(("loaded",)))
    ids = list(dict.fromkeys(event.passage for event in loads if isinstance(event, events.Loaded)))
    passages = store.catalog.passages(view, ids[:_PASSAGES_PER_RUN]).values()
    pairs = itertools.combinations(passages, 2)
    return [(a, b) for a, b in pairs if a.document_id != b.document_id and not _has_link(store, view.owner, a, b)]


def _has_link(store: Store, owner: str, a: Passage, b: Passage) -> bool:
    """Looks for a link of any kind. One that the user cut counts, so that it is not made again."""
    if b.document_id in store.learned_links.user_links(a.document_id, owner):
        return True
    if any(link.other(a.id) == b.id for link in store.learned_links.of(a.id, owner)):
        return True
    return _has_written_link(store, a, b) or _has_written_link(store, b, a)


def _has_written_link(store: Store, source: Passage, target: Passage) -> bool:
    return any(landing.document == target.document_id for landing in store.links.out_of(source))


def _choose_pairs(curator: Curator, pairs: list[_Pair]) -> list[_Pair] | None:
    """Asks the model which pairs belong together. Returns None if it gave no reply."""
    if not pairs:
        return []
    excerpts = [[_excerpt(a), _excerpt(b)] for a, b in pairs]
    reply = curator.write("connect", itertools.chain(*pairs), pairs=excerpts)
    if reply is None:
        return None
    return [pairs[index] for index in dict(numbered(reply, len(pairs)))]


def _excerpt(passage: Passage) -> str:
    return words.shorten(passage.searchable, _EXCERPT_CHARACTERS)
