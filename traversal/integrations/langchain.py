"""A retriever and a tool for langchain-core, and adding its documents."""

from collections.abc import Iterable
from typing import Any, Literal

from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import BaseTool
from pydantic import BaseModel, ConfigDict, Field, field_validator

from traversal.errors import UsageError
from traversal.formats.custom import as_record
from traversal.memory import Memory
from traversal.results import Answer, Hit
from traversal.runner.options import Options


def _document(hit: Hit) -> Document:
    """What a document was added with comes back, `source` included, beside the hit's own fields."""
    fields = hit.model_dump(mode="json", exclude={"text", "metadata"})
    # A key of the user's is not hidden by a field of ours that has the same name.
    return Document(hit.text, id=hit.passage, metadata={**fields, "source": hit.path or hit.document, **hit.metadata})


class TraversalRetriever(BaseRetriever):
    """Walks the graph. `options` are keyword arguments of `Memory.retrieve`, and so are `search_kwargs`."""

    model_config = ConfigDict(extra="forbid")

    memory: Memory
    k: int = 5
    options: dict[str, Any] = Field(default_factory=dict)
    search_kwargs: dict[str, Any] = Field(default_factory=dict)
    """LangChain's usual name for the options, among which it may have `k`."""

    @field_validator("options", "search_kwargs")
    @classmethod
    def _known_options(cls, options: dict[str, Any]) -> dict[str, Any]:
        known = ["k", "walk", "filter", *Options.__annotations__]
        if unknown := options.keys() - set(known):
            raise UsageError(f"The retriever has no option {min(unknown)!r}; it takes {', '.join(known)}.")
        return options

    def _arguments(self, given: dict[str, Any]) -> dict[str, Any]:
        """A call's own options win, but its filter only narrows the retriever's. LangChain calls that `filter`."""
        layers = [
            self.options,
            self.search_kwargs,
            self._known_options({name: given[name] for name in given.keys() - {"verbose"}}),
        ]
        arguments: dict[str, Any] = {"k": self.k}
        for layer in layers:
            arguments |= {name: value for name, value in layer.items() if name != "filter" and (value or name != "k")}
        wheres = [layer[name] for layer in layers for name in ("where", "filter") if layer.get(name)]
        return arguments | ({"where": {"$and": wheres}} if wheres else {})

    def _get_relevant_documents(self, query: str, *, run_manager: Any, **options: Any) -> list[Document]:
        return [_document(hit) for hit in self.memory.retrieve(query, **self._arguments(options)).hits]

    async def _aget_relevant_documents(self, query: str, *, run_manager: Any, **options: Any) -> list[Document]:
        found = await self.memory.aretrieve(query, **self._arguments(options))
        return [_document(hit) for hit in found.hits]


class _Question(BaseModel):
    question: str = Field(description="A whole question. It may need several documents.")


def _with_text(result: Answer) -> tuple[str, Answer]:
    """The answer as text for the calling model, and whole as the artifact."""
    lines = [f"{result.status}: {result.answer or ''}", result.reason]
    for citation in result.citations:
        line = f":{citation.line}" if citation.line else ""
        place = f"{citation.path or citation.document}{line}" + (f", {citation.location}" if citation.location else "")
        lines.append(f'- {place}: "{citation.quote}"')
    return "\n".join(filter(None, lines)), result


class TraversalTool(BaseTool):
    """Asks a question. The `Answer` is the tool message's artifact. `options` are keyword arguments of `Memory.ask`."""

    memory: Memory
    options: dict[str, Any] = Field(default_factory=dict)
    name: str = "ask_documents"
    description: str = "Answers a question from the user's documents, with checked quotes."
    args_schema: type[BaseModel] = _Question
    response_format: Literal["content", "content_and_artifact"] = "content_and_artifact"

    def _run(self, question: str) -> tuple[str, Answer]:
        return _with_text(self.memory.ask(question, **self.options))

    async def _arun(self, question: str) -> tuple[str, Answer]:
        return _with_text(await self.memory.aask(question, **self.options))


def add_documents(memory: Memory, documents: Iterable[Document], *, module: str | None = None) -> list[str]:
    """Adds LangChain documents as records, with their metadata. `source` stands in for a missing title."""
    records = [as_record(document) for document in documents if document.page_content.strip()]
    return memory.add_records(records, module=module)
