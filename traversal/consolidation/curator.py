"""A chat model for upkeep jobs: plain prompts, plain replies, and one hard budget for all of them."""

import itertools
import re
from collections.abc import Iterator, Mapping
from typing import Any

from traversal.agent.roles import Prompts, Role, role
from traversal.background import wait
from traversal.budget.ledger import ROOT, Ledger, Refused
from traversal.budget.limits import Budget, Limit
from traversal.documents import Module
from traversal.errors import UsageError
from traversal.models.metered import ChatRequest, MeteredChat, Payer
from traversal.models.retry import CallFailed, with_retries
from traversal.protocols import Reply
from traversal.results import Usage
from traversal.runner.navigation import open_chat
from traversal.runner.options import ModelOptions, as_budget, check_known, new_session
from traversal.runner.services import Services
from traversal.trace.spans import Span

_MOST_FAILURES = 3


class Curator:
    """Writes text for upkeep. A job that it cannot do gets None, and falls back on what needs no model."""

    def __init__(self, chat: MeteredChat, role: Role, prompts: Prompts, budget: Budget, span: Span) -> None:
        self._chat, self._role, self._prompts = chat, role, prompts
        self._ledger = Ledger(budget.amount, budget.seconds or 0)
        self._payer = Payer(self._ledger, ROOT, span)
        self._job_numbers = itertools.count()
        self.name, self.hosted = chat.name, chat.model.hosted
        self.stopped_by: Limit | None = None
        self.failures: list[str] = []
        self.sent: dict[str, None] = {}
        """The modules whose text has gone to a hosted model."""

    def may_read(self, module: Module) -> bool:
        """Whether the model may see this module's text. A yes is taken to mean that it will."""
        if self.hosted and not module.local_only:
            self.sent[module.name] = None
        return not (self.hosted and module.local_only)

    @property
    def is_spent(self) -> bool:
        """Whether the budget has ended, or the model has failed too often."""
        return bool(self.stopped_by) or len(self.failures) >= _MOST_FAILURES

    @property
    def usage(self) -> Usage:
        """What all its jobs have cost."""
        ledger = self._ledger
        return Usage.total(ledger.used(ROOT), ledger.output_tokens, bool(self._chat.price), ledger.elapsed)

    @property
    def warnings(self) -> list[str]:
        """Whose text was sent, and what failed."""
        sent = [f"Text from {', '.join(self.sent)} is sent to {self.name}."] if self.sent else []
        return [*sent, *dict.fromkeys(f"{cause}; that work is left for the next time." for cause in self.failures)]

    def write(self, prompt: str, **values: object) -> str | None:
        """The model's reply to a prompt of `prompts/`, or None if the call failed or did not fit."""
        if self.is_spent:
            return None
        messages = [
            {"role": "system", "content": self._prompts.render(self._role.prompt)},
            {"role": "user", "content": self._prompts.render(prompt, **values)},
        ]
        cap = self._role.output_tokens
        request = ChatRequest(messages, [], cap, self._chat.worst(self._chat.size(messages, []), cap))
        job = f"job {next(self._job_numbers)}"
        try:
            reply = wait(with_retries(lambda: self._attempt(request, job), self._payer.may_wait))
        except Refused as refused:
            self.stopped_by = refused.limit
            return None
        except CallFailed as failure:
            if failure.kind == "wrong call":
                raise UsageError(str(failure)) from None
            self.failures.append(str(failure))
            return None
        return None if reply.cut_off else str(reply.message.get("content") or "").strip() or None

    async def _attempt(self, request: ChatRequest, job: str) -> Reply:
        seconds = min(self._role.reply_seconds, self._ledger.seconds_left)
        attempt = await self._chat.attempt(request, seconds, self._payer, job)
        if isinstance(attempt.result, CallFailed):
            raise attempt.result
        return attempt.result


def open_curator(services: Services, options: Mapping[str, Any]) -> Curator | None:
    """The curator that a call's options and the settings ask for; None if they name no chat model."""
    check_known(options, ModelOptions)
    session, budget = new_session(services, options), as_budget(options.get("budget"))
    if session.models.model is None:
        return None
    seat = role(services.bundle, "curator")
    chat = open_chat(services, session.models, seat, budget)
    return Curator(chat, seat, Prompts(services.bundle), services.filled(budget), session.span)


def numbered(reply: str | None, count: int) -> Iterator[tuple[int, str]]:
    """The lines of a reply that are like `3: text`, with indexes from 0. All else is passed over."""
    for number, text in re.findall(r"^\W*(\d{1,4})[:.)]\**[ \t]*(\S.*)", reply or "", re.M):
        if 1 <= int(number) <= count:
            yield int(number) - 1, text.strip()[:600]
