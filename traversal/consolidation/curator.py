"""A chat model for upkeep jobs: plain prompts, plain replies, and one hard budget for all of them."""

import functools
import itertools
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from traversal.agent.roles import Prompts, Role, role
from traversal.background import wait
from traversal.budget.ledger import ROOT, Ledger, Refused
from traversal.budget.limits import Budget, Limit
from traversal.documents import Module, Passage
from traversal.errors import UsageError
from traversal.models.config import unpriced_warning
from traversal.models.metered import ChatRequest, MeteredChat, Payer
from traversal.models.protocols import Message, Reply
from traversal.models.retry import CallFailed, with_retries
from traversal.models.room import LEAST_OUTPUT
from traversal.results import Usage
from traversal.runner.navigation import open_chat
from traversal.runner.options import ModelOptions, as_budget, check_known, new_session
from traversal.runner.services import Services
from traversal.text import words
from traversal.trace.spans import TraceSpan

_MOST_FAILURES = 3


class Curator:
    """Writes text for upkeep. A job that it cannot do gets None, and falls back on what needs no model."""

    def __init__(self, services: Services, chat: MeteredChat, role: Role, budget: Budget, span: TraceSpan) -> None:
        self._services, self._chat, self._role, self._span = services, chat, role, span
        self._prompts, self._usd = Prompts(services.bundle), budget.usd
        self._ledger = Ledger(budget.amount, budget.seconds or 0)
        self._job_numbers = itertools.count()
        self.name = chat.name
        self.stopped_by: Limit | None = None
        self.failures: list[str] = []
        self._sent: set[int] = set()
        """The modules whose text has gone to the model."""
        self._left_out: dict[str, None] = {}

    def may_read(self, module: Module) -> bool:
        """Whether the model may see this module's text. A no is reported in `warnings`."""
        is_allowed = self._services.gate.allows(self._chat.model, module)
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
        sent = [module.name for module in self._services.view().modules if module.id in self._sent]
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
        clearance = self._services.gate.clearance(passage.module_id for passage in sources)
        span = replace(self._span, with_text=False) if clearance.is_private() else self._span
        payer = Payer(self._ledger, ROOT, clearance, self._services.workers, span)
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
    seat = role(services.bundle, "curator")
    chat = open_chat(services, session.models, seat, budget)
    chat.prepare()
    return Curator(services, chat, seat, services.filled(budget), session.span)


def numbered(reply: str | None, count: int) -> Iterator[tuple[int, str]]:
    """The lines of a reply that are like `3: text`, with indexes from 0. All else is passed over."""
    for number, text in re.findall(r"^\W*(\d{1,4})[:.)]\**[ \t]*(\S.*)", reply or "", re.M):
        if 1 <= int(number) <= count:
            yield int(number) - 1, text.strip()[:600]
