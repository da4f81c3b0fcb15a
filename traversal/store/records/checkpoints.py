"""langgraph's checkpoints in the store's own table.

langgraph's own checkpointers would need a connection for each run, and could neither be erased in the same transaction
as the text that they hold, nor be stopped when a run has lost its lock.
"""

import asyncio
from collections.abc import Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
)
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from traversal.store.records.journal import RunRecord

# State is plain JSON. Allowing no classes means that loading a checkpoint can run no code.
SERIALIZER = JsonPlusSerializer(allowed_msgpack_modules=None)


def _config(thread: str, checkpoint: Checkpoint) -> RunnableConfig:
    return {"configurable": {"thread_id": thread, "checkpoint_ns": "", "checkpoint_id": checkpoint["id"]}}


class LatestCheckpoints(BaseCheckpointSaver[int]):
    """Keeps each agent's latest checkpoint, which is all that resuming needs."""

    def __init__(self, record: RunRecord) -> None:
        super().__init__(serde=SERIALIZER)
        self._record = record

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        """An agent's checkpoint, if it has one."""
        thread = config["configurable"]["thread_id"]
        saved = await asyncio.to_thread(self._record.checkpoint, thread)
        if not saved:
            return None
        checkpoint, metadata = self.serde.loads_typed(saved)
        return CheckpointTuple(_config(thread, checkpoint), checkpoint, metadata, pending_writes=[])

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        """Replaces an agent's checkpoint."""
        thread = config["configurable"]["thread_id"]
        await asyncio.to_thread(self._record.save_checkpoint, thread, *self.serde.dumps_typed([checkpoint, metadata]))
        return _config(thread, checkpoint)

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        """Keeps nothing. One node runs at a time, and one that is run again reuses the replies that it paid for."""
