"""Real folders and files. These run when TRAVERSAL_DATA names the folder that docs/benchmarks.md describes."""

import os
import random
from pathlib import Path

import numpy as np
import pypdf
import pytest

from traversal import formats
from traversal.formats.source import Source
from traversal.models.calibration import unit
from traversal.models.local import LocalEmbedder
from traversal.text import words
from traversal.text.words import normalize_text

DATA = Path(os.environ.get("TRAVERSAL_DATA", "/nowhere")).resolve()
pytestmark = pytest.mark.skipif(not (DATA / "folders").is_dir(), reason="TRAVERSAL_DATA is not set")


@pytest.fixture(autouse=True)
def _no_embedding(monkeypatch):
    monkeypatch.setattr(LocalEmbedder, "embed", lambda _, texts, asked=False: unit(np.ones((len(texts), 384))))


@pytest.mark.parametrize("name", ["obsidian-tasks", "rustc-dev-guide"])
def test_every_link_to_a_page_resolves(memory, name):
    report = memory.add(DATA / "folders" / name / "documents")
    assert report.links > 900 and report.links_without_page == 0


def test_links_by_alias_resolve(memory):
    memory.add(DATA / "folders/logseq-docs/documents")
    store = memory._services.store
    sql = "SELECT l.passage, l.target, n.document FROM links l JOIN names n ON n.name = l.target AND n.kind = 'alias'"
    rows = store.database.rows(sql)
    passages = store.catalog.passages(memory._services.view(), {passage for passage, *_ in rows})
    landed = {
        (id, words.fold(to.link.target)): to.document for id in passages for to in store.links.out_of(passages[id])
    }
    assert len(rows) > 50 and all(landed[passage, target] for passage, target, _ in rows)


def test_every_file_yields_text_that_is_at_the_line_or_page_it_claims():
    files = [path for folder in ("files", "folders") for path in sorted((DATA / folder).rglob("*")) if path.is_file()]
    chunks = []
    for path in (
        path for path in files if not formats.FileReaders().cause_to_skip(str(path)) and path.name != "questions.jsonl"
    ):
        found = [
            (path, cut)
            for document in formats.FileReaders().read(Source(path.name, path.read_bytes()))
            for cut in document.chunks
        ]
        assert found or "folders" in path.parts, path
        chunks += found
    dice = random.Random(0)
    for path, cut in dice.sample([pair for pair in chunks if pair[1].line], 200):
        lines = Source(path.name, path.read_bytes()).text().split("\n")[cut.line - 1 : cut.last_line]
        if path.suffix in (".html", ".htm"):
            assert words.words(cut.text)[0] in words.fold(lines[0]), (path, cut.line)
        else:
            assert cut.text in "\n".join(lines) and cut.text.split("\n")[0] in lines[0], (path, cut.line)
    for path, cut in dice.sample([pair for pair in chunks if pair[1].page], 20):
        # Two readers differ on formulas and tables, so the page need only have more of its words than its neighbours.
        pages, shared = pypdf.PdfReader(path).pages, {}
        for number in range(max(1, cut.page - 1), min(len(pages), cut.page + 1) + 1):
            text = normalize_text(pages[number - 1].extract_text())
            shared[number] = len(set(words.words(cut.text)) & set(words.words(text)))
        assert 0 < shared[cut.page] == max(shared.values()), (path, cut.page)
