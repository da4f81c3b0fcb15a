"""An application's own function from a path to text or records, as a `FileReader`."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from traversal.documents import Document
from traversal.errors import brief
from traversal.formats.source import ReaderFailed, Source, Unreadable

ReadFile = Callable[[Path], str | Iterable[Any]]
"""Returns the file's text, which may be Markdown, or its records: dicts, or LangChain documents."""


def as_record(item: Any) -> Mapping[str, object]:
    """Converts a LangChain document to a record, with its `source` for a missing title. A dict is left as it is."""
    if not hasattr(item, "page_content"):
        record: Mapping[str, object] = item
        return record
    return {"title": item.metadata.get("source"), **item.metadata, "id": item.id, "text": item.page_content}


class CustomReader:
    """Runs an application's function on a file, and chunks the result as the Markdown and JSONL readers would."""

    def __init__(self, function: ReadFile) -> None:
        self._function = function
        # The store keeps this with each file, so that a file is read again when another function takes over.
        self.name: str = getattr(function, "__qualname__", type(function).__qualname__)
        if self.name.endswith("<lambda>"):
            code = function.__code__
            constants = [value for value in code.co_consts if isinstance(value, str | int | float)]
            self.name += f" {zlib.crc32(code.co_code + repr((code.co_names, constants)).encode()):08x}"

    def __call__(self, source: Source, /) -> Iterator[Document]:
        """Yields the file's documents. Raises `ReaderFailed` if the function fails or returns something unusable."""
        content = self._extract(source)
        extracted = replace(source, problems=[])
        for document in self._documents(extracted, content):
            # Lines of the extracted text are not lines of the file, so `path:line` would point at nothing.
            document.chunks = [replace(chunk, line=None, last_line=None) for chunk in document.chunks]
            yield document
        for number, cause in extracted.problems:
            source.problems.append((None, cause if isinstance(content, str) else f"record {number}: {cause}"))

    def _extract(self, source: Source) -> str | list[Any]:
        """Calls the function, and gives its result as text or as a list of records."""
        try:
            content = self._function(Path(source.path or source.name))
            if isinstance(content, Mapping) or hasattr(content, "page_content"):
                return [content]
            if isinstance(content, Iterable) and not isinstance(content, bytes):
                return content if isinstance(content, str) else list(content)
        except Exception as error:
            raise ReaderFailed(f"{self.name} failed ({type(error).__name__}: {brief(error, 120)})") from error
        raise ReaderFailed(f"{self.name} returned {type(content).__name__}, not text or records")

    def _documents(self, source: Source, content: str | list[Any]) -> Iterator[Document]:
        # Imported here, so that a sync with nothing to read loads no parser.
        from traversal.formats.prose import markdown
        from traversal.formats.tables import records

        if isinstance(content, str):
            source.data = content.encode(errors="replace")
            return markdown.read(source)
        try:
            return records.from_mappings(source, [as_record(item) for item in content])
        except Unreadable as error:
            raise ReaderFailed(f"of what {self.name} returned, {error}") from error
