"""langgraph's SQLite checkpointer, on a run's own file."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import aiosqlite
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

from traversal.private_files import create_private
from traversal.store.run_record import RunRecord


@asynccontextmanager
async def checkpointer(record: RunRecord) -> AsyncIterator[BaseCheckpointSaver[Any]]:
    """Opens the run's checkpoints. Its queries run on a thread of their own."""
    create_private(record.checkpoints)
    async with aiosqlite.connect(record.checkpoints) as connection:
        # A killed process loses nothing without fsync, and what was paid for is in the main store anyway.
        await connection.execute("PRAGMA synchronous=OFF")
        # State is plain JSON. Allowing no classes means that loading a checkpoint can run no code.
        yield AsyncSqliteSaver(connection, serde=JsonPlusSerializer(allowed_msgpack_modules=None))
