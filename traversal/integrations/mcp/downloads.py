"""Fetches the local models while the server runs, since a first download outlasts a client's patience."""

import asyncio
import concurrent.futures
import threading
from collections.abc import Sequence
from concurrent.futures import Future

from traversal.errors import TraversalError
from traversal.models.metered import MeteredChat
from traversal.runner.services import Services

_WAIT_SECONDS = 40
"""Desktop clients cancel a call after a minute."""


class Downloads:
    """The `search` models, and the `reader` that answers."""

    def __init__(self, services: Services, chats: Sequence[MeteredChat]) -> None:
        self._services, self._chats = services, chats
        self._jobs: dict[str, Future[None]] = {}

    def start(self, model: str) -> Future[None]:
        """Begins to fetch `search` or `reader` models, unless that is under way or done."""
        job = self._jobs.get(model)
        if not job or (job.done() and job.exception()):
            job = self._jobs[model] = Future()
            threading.Thread(target=self._fetch, args=(model, job), daemon=True).start()
        return job

    def _fetch(self, model: str, job: Future[None]) -> None:
        services = self._services
        try:
            if model == "search":
                services.embedder(()).prepare()
                services.ranker(()).prepare()
            else:
                for reader in self._chats or (services.reader,):
                    reader.prepare()
            job.set_result(None)
        except Exception as error:
            job.set_exception(error)

    async def wait(self, *models: str) -> None:
        """Returns when these models are ready, or soon says that they are not. The download goes on either way."""
        jobs = [self.start(model) for model in models]
        await asyncio.to_thread(concurrent.futures.wait, jobs, _WAIT_SECONDS)
        if not all(job.done() for job in jobs):
            raise TraversalError("Traversal is still downloading its models, once; try again in a minute.")
        for job in jobs:
            job.result()
