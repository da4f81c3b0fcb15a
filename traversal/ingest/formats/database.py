"""SQLite files. Only a short memory of each table is stored; an agent that loads it can query the rows."""

from collections.abc import Iterator

from traversal import words
from traversal.documents import Cut, Document
from traversal.ingest import names
from traversal.ingest.source import Source, Unreadable, tidy
from traversal.store import tables


def read(source: Source) -> Iterator[Document]:
    if not source.path or not source.data.startswith(b"SQLite format 3\0"):
        raise Unreadable("it is not a SQLite database")
    cuts = []
    try:
        for table in tables.describe(source.path):
            columns = words.shorten(", ".join(table.columns), 1500)
            sample = "".join(f"\nFor example, {words.shorten(row, 200)}" for row in table.sample)
            text = tidy(f"The SQLite table {table.name} has {table.rows} rows and the columns {columns}.{sample}")
            cuts.append(Cut(text, words.squeeze(text.replace("_", " ")), table.name))
    except tables.BadQuery as error:
        raise Unreadable(f"SQLite cannot read it ({error})") from error
    document = names.page(source, source.stem, cuts)
    document.kind = "table"
    yield document
