"""Where questions come from besides an argument: stdin, or a batch file."""

import json
import sys
from pathlib import Path

from traversal.errors import UsageError
from traversal.ingest.source import Source, Unreadable


def read_text(name: str) -> str:
    """Return the decoded text of a file, or of stdin if the name is `-`."""
    try:
        content = sys.stdin.buffer.read() if name == "-" else Path(name).expanduser().read_bytes()
        return Source(name, content).text()
    except (OSError, Unreadable) as error:
        raise UsageError(f"Cannot read {name} ({getattr(error, 'strerror', error)}); check the path.") from error


def read_batch(name: str) -> list[str]:
    """Read the questions of a batch file. Each has a line, as plain text or as JSON with a `question` field."""
    questions = []
    for number, raw_line in enumerate(read_text(name).split("\n"), 1):
        line = raw_line.strip()
        if line.startswith("{"):
            try:
                questions.append(json.loads(line)["question"])
            except (ValueError, KeyError):
                raise UsageError(f"{name}:{number} is not JSON with a `question` field; correct it.") from None
        elif line:
            questions.append(line)
    return questions
