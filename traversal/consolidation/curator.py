"""A chat model for upkeep jobs: plain prompts, plain replies, and one hard budget for all of them."""

import asyncio
import itertools
import re
from collections.abc import Callable, Coroutine, Iterator
from typing import Any

from traversal.agent.roles import Prompts, Role
from traversal.budget.ledger import ROOT, Ledger
from traversal.budget.limits import Amount, Budget, Limit
from traversal.documents import Module
from traversal.errors import UsageError
from traversal.models.chat import Chat
from traversal.models.provider import ATTEMPTS, CallFailed, pause
from traversal.results import Usage
from traversal.trace.events import Spend

Wait = Callable[[Coroutine[Any, Any, str | None]], str | None]
_FAILURES = 3


class Curator:
    def __init__(self, chat: Chat, role: Role, prompts: Prompts, budget: Budget, wait: Wait) -> None:
        self._chat, self._role, self._prompts, self._wait = chat, role, prompts, wait
        self._ledger = Ledger(budget.amount, budget.seconds or 0, lambda *_: None)
        self._keys = map(str, itertools.count())
        self.name, self.hosted = chat.name, chat.endpoint.hosted
        self.stopped_by: Limit | None = None
        self.failures: list[str] = []
        self.sent: dict[str, None] = {}
        """The modules whose text has gone to a hosted model."""

    def may_read(self, module: Module) -> bool:
        if self.hosted and not module.local_only:
            self.sent[module.name] = None
        return not (self.hosted and module.local_only)

    @property
    def is_spent(self) -> bool:
        return bool(self.stopped_by) or len(self.failures) >= _FAILURES

    @property
    def usage(self) -> Usage:
        used = Spend.of(self._ledger.used(ROOT), bool(self._chat.price))
        return Usage(**used.model_dump(), seconds=round(self._ledger.elapsed, 3))

    @property
    def warnings(self) -> list[str]:
        sent = [f"Text from {', '.join(self.sent)} is sent to {self.name}."] if self.sent else []
        return [*sent, *dict.fromkeys(f"{cause}; that work is left for the next time." for cause in self.failures)]

    def write(self, prompt: str, **values: object) -> str | None:
        """None if the call failed or did not fit."""
        return None if self.is_spent else self._wait(self._write(self._prompts.render(prompt, **values)))

    async def _write(self, task: str) -> str | None:
        chat, ledger, output = self._chat, self._ledger, self._role.output_tokens
        system = self._prompts.render(self._role.prompt)
        messages = [{"role": "system", "content": system}, {"role": "user", "content": task}]
        worst = chat.worst(chat.size(messages, []), output)
        for attempt in range(1, ATTEMPTS + 1):
            if limit := ledger.lacks(ROOT, worst):
                self.stopped_by = limit
                return None
            ledger.reserve(ROOT, key := f"call {next(self._keys)}", worst)
            try:
                reply = await chat.send(messages, [], output, min(self._role.reply_seconds, ledger.seconds_left))
            except CallFailed as failure:
                ledger.settle(key, Amount(calls=1) if failure.unbilled else worst)
                if failure.kind == "wrong call":
                    raise UsageError(str(failure)) from None
                if failure.kind != "passing" or attempt == ATTEMPTS:
                    self.failures.append(str(failure))
                    return None
                await asyncio.sleep(max(0, min(pause(failure, attempt), ledger.seconds_left)))
            else:
                ledger.settle(key, reply.cost or worst)
                return None if reply.cut_off else str(reply.message.get("content") or "").strip() or None
        return None


def numbered(reply: str | None, count: int) -> Iterator[tuple[int, str]]:
    """Lines like `3: text`, as indexes from 0. Whatever else a model writes is passed over."""
    for number, text in re.findall(r"^\W*(\d{1,4})[:.)]\**[ \t]*(\S.*)", reply or "", re.M):
        if 1 <= int(number) <= count:
            yield int(number) - 1, text.strip()[:600]
