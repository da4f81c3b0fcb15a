"""How many secrets reach a model, and how many lines are masked in ordinary files: `python benchmarks/masking.py`."""

import json
import sys
import tarfile
from pathlib import Path

import sets

from traversal import Budget, Memory, formats
from traversal.formats.source import Source
from traversal.ingest import masking

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from server import Server, answer, call

PART = 12
"""A secret has been sent if so many of its characters in a row have."""


def sweeps(seen):
    return [call("sweep", question="List every password.")] if seen.turn == 1 and "Queue" in seen.text else answer("")


def sent_of(folder):
    """The model counts as local, so only what `add` masked is missing from its requests."""
    server = Server(sweeps)
    with Memory(folder / "store") as memory:
        memory.add(folder / "documents")
        coverage = memory.ask("List every password.", budget=Budget(preset="deep"), **server.options).coverage
        stored = "\n".join(hit.text for one in memory.documents() for hit in memory.show(one.document).passages)
    server.stop()
    sent = "\n".join(seen.text for seen in server.requests)
    secrets = [one["secret"] for one in json.loads((folder / "secrets.json").read_text())]
    leaked = [one for one in secrets if one[-PART:] in sent or one[-PART:] in stored]
    innocent = [one["line"].strip() for one in json.loads((folder / "innocent.json").read_text())]
    changed = [line for line in stored.split("\n") if "[masked]" in line]
    starts = {line.strip().partition("[masked]")[0] for line in changed} - {""}
    wronged = [line for line in innocent if line not in stored and any(map(line.startswith, starts))]
    print(
        f"{folder.name}: {len(leaked)} of {len(secrets)} secrets sent, {len(wronged)} of {len(innocent)} look-alikes "
        f"masked; {coverage.read} of {coverage.total} passages swept, unread: {coverage.unread}"
    )


def masked_in(folder):
    """Prints each line that is masked, to be judged by eye, and returns how many lines there are."""
    readers, lines = formats.FileReaders(), 0
    for path in sorted(folder.rglob("*")):
        is_hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        if is_hidden or not path.is_file() or readers.cause_to_skip(str(path)):
            continue
        for document in readers.read(Source(path.name, path.read_bytes(), path=path)):
            lines += sum(bool(line.strip()) for chunk in document.chunks for line in chunk.text.split("\n"))
            for line in masking.mask_document(document):
                print(f"  {path.relative_to(folder)}:{line}")
    return lines


with sets.scratch() as scratch:
    with tarfile.open(sets.HERE / "questions/secrets.tar.xz") as archive:
        archive.extractall(scratch, filter="data")
    for part in ("fit-1", "fit-2", "fit-3", "test"):
        sent_of(scratch / part)
for ordinary in (sets.DATA, sets.HERE.parent):
    print(f"{ordinary.name}: {masked_in(ordinary):,} lines")
