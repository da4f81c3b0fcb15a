"""Files whose name says only that they are text. Their content tells prose from a script, a mailbox or a chat."""

from collections.abc import Iterator

from traversal.documents import Document
from traversal.formats import code, prose
from traversal.formats.messages import mail, whatsapp
from traversal.formats.source import Source


def read(source: Source) -> Iterator[Document]:
    """Reads a `.txt` file, or one with no extension."""
    if mail.is_mailbox(source.data):
        yield from mail.read_mbox(source)
        return
    content = source.text()
    if whatsapp.is_export(content):
        yield from whatsapp.documents(source, content)
    elif content.startswith("#!"):
        yield code.code_document(source, content)
    else:
        yield prose.prose_document(source, content)
