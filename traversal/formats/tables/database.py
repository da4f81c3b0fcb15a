"""SQLite files. Only a short memory of each table is stored; an agent that loads it can query the rows."""

from collections.abc import Iterator

from traversal.documents import Chunk, Document
from traversal.formats import names
from traversal.formats.source import Source, Unreadable
from traversal.store import user_tables
from traversal.text import words
from traversal.text.words import normalize_text

_FILE_HEADER = b"SQLite format 3\0"
_COLUMN_LIST_CHARACTERS = 1500
_SAMPLE_ROW_CHARACTERS = 200


def read(source: Source) -> Iterator[Document]:
    """Reads a SQLite file as one document, with a chunk that describes each table."""
    if not source.path or not source.data.startswith(_FILE_HEADER):
        raise Unreadable("it is not a SQLite database")
    chunks = []
    try:
        for table in user_tables.describe(source.path):
            columns = words.shorten(", ".join(table.columns), _COLUMN_LIST_CHARACTERS)
            lines = [f"The SQLite table {table.name} has {table.rows} rows and the columns {columns}."]
            lines += [f"For example, {words.shorten(row, _SAMPLE_ROW_CHARACTERS)}" for row in table.sample]
            text = normalize_text("\n".join(lines))
            chunks.append(Chunk(text, body=words.squeeze(text.replace("_", " ")), heading=table.name))
    except user_tables.BadQuery as error:
        raise Unreadable(f"SQLite cannot read it ({error})") from error
    document = names.page_document(source, source.stem, chunks)
    document.kind = "table"
    yield document
