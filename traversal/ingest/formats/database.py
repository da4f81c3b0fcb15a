"""SQLite files. Only a short memory of each table is stored; an agent that loads it can query the rows."""

from collections.abc import Iterator

from traversal.documents import Chunk, Document
from traversal.ingest import names
from traversal.ingest.source import Source, Unreadable
from traversal.store import tables
from traversal.text import words
from traversal.text.words import normalize_text


def read(source: Source) -> Iterator[Document]:
    if not source.path or not source.data.startswith(b"SQLite format 3\0"):
        raise Unreadable("it is not a SQLite database")
    chunks = []
    try:
        for table in tables.describe(source.path):
            columns = words.shorten(", ".join(table.columns), 1500)
            sample = "".join(f"\nFor example, {words.shorten(row, 200)}" for row in table.sample)
            text = normalize_text(
                f"The SQLite table {table.name} has {table.rows} rows and the columns {columns}.{sample}"
            )
            chunks.append(Chunk(text, words.squeeze(text.replace("_", " ")), table.name))
    except tables.BadQuery as error:
        raise Unreadable(f"SQLite cannot read it ({error})") from error
    document = names.page(source, source.stem, chunks)
    document.kind = "table"
    yield document
