"""Finds passwords and access tokens in any text, and masks them.

A secret is known by its shape, as a token or a private key is, or by its place: it is the value that follows a name
such as `DB_PASSWORD`, or stands in a column of that name. Prose about passwords has no such value, and code such as
`password = read_password()` has an expression there.
"""

import functools
from collections.abc import Collection

from traversal.text.secrets import assignments, columns, shapes
from traversal.text.secrets.columns import in_cells
from traversal.text.secrets.values import MASK, Span, is_named_as_secret, is_unmistakable, is_value_of, names_one

__all__ = ["MASK", "find", "in_cells", "is_named_as_secret", "is_unmistakable", "is_value_of", "mask", "names_one"]


def find(text: str, known: Collection[str] = ()) -> list[Span]:
    """The secrets in a text, in order. The `known` values count as secrets after any name of one."""
    spans = [*shapes.tokens(text), *shapes.in_fixed_places(text)]
    if names_one(text):
        spans += [*columns.in_sql(text), *columns.in_typed_tables(text), *assignments.after_names(text, known)]
    distinct: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if not distinct or span.start >= distinct[-1].end:
            distinct.append(span)
    return distinct


@functools.lru_cache(maxsize=512)
def mask(text: str, known: frozenset[str] = frozenset()) -> str:
    """The text with `MASK` in the place of each secret. Masking it again changes nothing."""
    for start, end in reversed(find(text, known)):
        text = text[:start] + MASK + text[end:]
    return text
