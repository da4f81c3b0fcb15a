"""SQLite files. Only a short memory of each table is stored; `query` reads the rows from the file."""

from collections.abc import Iterator

from traversal.documents import Chunk, Document
from traversal.formats import names
from traversal.formats.chunking import as_json
from traversal.formats.source import Source, Unreadable
from traversal.formats.tables import label_cells
from traversal.store import sandbox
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
        for name, count, first in sandbox.describe(source.path):
            columns = words.shorten(", ".join(first.columns), _COLUMN_LIST_CHARACTERS)
            lines = [f"The SQLite table {name} has {count} rows and the columns {columns}."]
            for row in first.rows:
                cells = ["" if value is None else str(value) for value in row]
                lines.append(f"For example, {words.shorten(label_cells(first.columns, cells), _SAMPLE_ROW_CHARACTERS)}")
            text = normalize_text("\n".join(lines))
            chunks.append(Chunk(text, words.squeeze(text.replace("_", " ")), name, header=as_json(first.columns)))
    except sandbox.BadQuery as error:
        raise Unreadable(f"SQLite cannot read it ({error})") from error
    document = names.page_document(source, source.stem, chunks)
    document.kind = "table"
    yield document
