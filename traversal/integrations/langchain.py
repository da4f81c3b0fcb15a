"""A retriever and a tool for langchain-core, and adding its documents."""

from collections.abc import Iterable
from typing import Any, Literal

from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import BaseTool
from pydantic import BaseModel, Field

from traversal.memory import Memory
from traversal.results import Answer, Retrieval

_FIELDS = ("title", "date", "frame", "valid_from", "valid_to", "links")


def _documents(found: Retrieval) -> list[Document]:
    return [
        Document(
            hit.text,
            id=hit.passage,
            metadata=hit.model_dump(mode="json", exclude={"text"}) | {"source": hit.path or hit.document},
        )
        for hit in found.hits
    ]


class TraversalRetriever(BaseRetriever):
    """Walks the graph. `options` are keyword arguments of `Memory.retrieve`."""

    memory: Memory
    k: int = 5
    options: dict[str, Any] = Field(default_factory=dict)

    def _get_relevant_documents(self, query: str, *, run_manager: Any, k: int | None = None) -> list[Document]:
        return _documents(self.memory.retrieve(query, k or self.k, **self.options))

    async def _aget_relevant_documents(self, query: str, *, run_manager: Any, k: int | None = None) -> list[Document]:
        return _documents(await self.memory.aretrieve(query, k or self.k, **self.options))


class _Question(BaseModel):
    question: str = Field(description="A whole question. It may need several documents.")


def _told(result: Answer) -> tuple[str, Answer]:
    quotes = (f'- {c.path or c.document}{f":{c.line}" if c.line else ""}: "{c.quote}"' for c in result.citations)
    return "\n".join(filter(None, (f"{result.status}: {result.answer or ''}", result.reason, *quotes))), result


class TraversalTool(BaseTool):
    """Asks. The `Answer` is the tool message's artifact. `options` are keyword arguments of `Memory.ask`."""

    memory: Memory
    options: dict[str, Any] = Field(default_factory=dict)
    name: str = "ask_documents"
    description: str = "Answers a question from the user's documents, with checked quotes."
    args_schema: type[BaseModel] = _Question
    response_format: Literal["content", "content_and_artifact"] = "content_and_artifact"

    def _run(self, question: str) -> tuple[str, Answer]:
        return _told(self.memory.ask(question, **self.options))

    async def _arun(self, question: str) -> tuple[str, Answer]:
        return _told(await self.memory.aask(question, **self.options))


def add_documents(memory: Memory, documents: Iterable[Document], *, module: str | None = None) -> list[str]:
    """Of the metadata, a record's fields are kept, and `source` stands in for a missing title."""
    records = (
        {"id": document.id, "text": document.page_content, "title": document.metadata.get("source")}
        | {name: document.metadata[name] for name in _FIELDS if name in document.metadata}
        for document in documents
        if document.page_content.strip()
    )
    return memory.add_records(records, module=module)
