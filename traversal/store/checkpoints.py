"""Where langgraph keeps a run's checkpoints: in a SQLite file of the run's own, or else in the store's database."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import aiosqlite
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

from traversal.private_files import create_private
from traversal.store.postgres_checkpoints import LatestCheckpoints
from traversal.store.run_record import RunRecord


@asynccontextmanager
async def checkpointer(record: RunRecord) -> AsyncIterator[BaseCheckpointSaver[Any]]:
    """Opens the run's checkpoints. Its queries run on a thread of their own."""
    # State is plain JSON. Allowing no classes means that loading a checkpoint can run no code.
    serde = JsonPlusSerializer(allowed_msgpack_modules=None)
    if not (file := record.checkpoint_file):
        yield LatestCheckpoints(record, serde)
        return
    create_private(file)
    async with aiosqlite.connect(file) as connection:
        # A killed process loses nothing without fsync, and what was paid for is in the main store anyway.
        await connection.execute("PRAGMA synchronous=OFF")
        yield AsyncSqliteSaver(connection, serde=serde)
