"""The fields that front matter and records share: a date and a frame."""

from collections.abc import Mapping

from traversal.dates import parse_date
from traversal.documents import Document, Frame


def apply(document: Document, fields: Mapping[str, object]) -> list[str]:
    """Sets what the fields give, and returns what is wrong with them."""
    dates, wrong = {}, []
    for name in ("date", "valid_from", "valid_to"):
        if (value := fields.get(name)) not in (None, ""):
            dates[name] = parse_date(str(value))
            if not dates[name]:
                wrong.append(f"{name} {str(value)[:40]!r} is not a date like 2024-03-02 and was left out")
    frame = fields.get("frame")
    document.written = dates.get("date")
    world = frame.strip() or None if isinstance(frame, str) else None
    document.frame = Frame(world, dates.get("valid_from"), dates.get("valid_to"))
    return wrong
