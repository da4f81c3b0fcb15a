"""Crashes, full disks, several processes and a damaged index. A served embedder keeps large stores quick."""

import json
import random
import resource
import shutil
import signal
import threading

import pytest
from conftest import EXAMPLE, start

from traversal import Memory, UsageError
from traversal.documents import View


def records(count, tag=""):
    return "".join(
        json.dumps({"id": f"{tag}{n}", "text": f"Crate {tag}{n} holds part x{n}."}) + "\n" for n in range(count)
    )


@pytest.fixture
def embeddings(serve, monkeypatch):
    server = serve(None)
    monkeypatch.setenv("TRAVERSAL_EMBEDDER", "litellm/openai/scripted")
    monkeypatch.setenv("TRAVERSAL_EMBEDDER_API_BASE", f"{server.url}/v1")
    return server


def found_by_own_vector(memory, step=1):
    store = memory._services.store
    view, found = View(tuple(store.sources.modules())), []
    for module in view.modules:
        ids = store.database.column("SELECT id FROM passages WHERE module = ?", module.id)[::step]
        found += [id in store.vectors.nearest(view, module, v, 3) for id, v in store.vectors.of(ids).items()]
    return found


def test_a_killed_add_keeps_what_it_finished(embeddings, folder, store):
    notes = folder({"r.jsonl": records(1200)})
    process = start("add", notes)
    while len(embeddings.embedded) < 500 and process.poll() is None:
        threading.Event().wait(0.005)
    process.send_signal(signal.SIGKILL)
    process.communicate()
    with Memory(store) as memory:
        kept = memory.status().modules[0].passages
        report = memory.add(notes)
        assert kept >= 384
        assert (report.passages, report.embedded) == (1200, 1200 - kept)


def test_a_full_disk_is_explained_and_the_next_add_carries_on(embeddings, folder, store):
    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (900_000, 900_000))

    notes = folder({"r.jsonl": records(900)})
    process = start("add", notes, preexec_fn=small_disk)
    _, err = process.communicate()
    assert (process.returncode, err.count("\n")) == (1, 1)
    assert "free some disk space" in err
    with Memory(store) as memory:
        report = memory.add(notes)
        assert 0 < report.embedded < report.passages == 900


def test_processes_add_and_ask_at_once(embeddings, folder, store):
    """`benchmarks/contention.py` does this for a minute, with kills."""
    with Memory(store) as memory:
        memory.add(folder({"r.jsonl": records(1100)}))
    commands = [["add", folder({"r.jsonl": records(1100, tag)}, tag)] for tag in "ab"] + [["search", "x7", "--flat"]]
    for process in [start(*command) for command in commands]:
        _, err = process.communicate()
        assert process.returncode == 0, err
    with Memory(store) as memory:
        assert found_by_own_vector(memory, 11) == [True] * 300


def scramble(chroma):
    for path in chroma.glob("*/*.bin"):
        path.write_bytes(random.Random(0).randbytes(path.stat().st_size))


@pytest.mark.parametrize("damage", [shutil.rmtree, scramble, lambda c: (c / "chroma.sqlite3").write_text("junk")])
def test_a_damaged_index_is_rebuilt_without_embedding(embeddings, folder, store, damage):
    with Memory(store) as memory:
        memory.add(folder({"r.jsonl": records(1100)}))
    damage(store / "chroma")
    embeddings.embedded.clear()
    with Memory(store) as memory:
        assert all(found_by_own_vector(memory, 50))
        memory.sync()
    manifest = (store / "chroma/manifest.json").stat()
    with Memory(store) as memory:
        memory.sync()
        assert all(found_by_own_vector(memory, 50))
    with Memory(store) as memory:
        memory.sync()
    assert embeddings.embedded == []
    assert (store / "chroma/manifest.json").stat().st_mtime_ns == manifest.st_mtime_ns, "a sound index is kept"


def test_another_embedder_is_refused_until_reindex(example, embeddings, store):
    with Memory(store) as memory:
        with pytest.raises(UsageError, match="reindex --embedder litellm/openai/scripted"):
            memory.retrieve("salt tax")
        assert memory.reindex().embedded == memory.status().modules[0].passages
        assert memory.retrieve("salt tax").hits[0].title == "Maren Varn"


def test_export_and_import_carry_a_whole_store(example, tmp_path):
    asked, file = example.ask("Where was Dorran Quill's teacher born?"), tmp_path / "all.jsonl"
    example.export(file)
    with Memory(tmp_path / "copy") as copy:
        copy.import_(file)
        assert copy.trace(asked.run) == example.trace(asked.run)
        assert copy.retrieve("Who kept a heron?").hits == example.retrieve("Who kept a heron?").hits
        assert copy.add(EXAMPLE).embedded == 0
        with pytest.raises(UsageError, match="not empty"):
            copy.import_(file)


@pytest.mark.parametrize(("keep", "cause"), [(-20, "is not a line"), (0, "not written by")])
def test_a_broken_export_imports_nothing(example, tmp_path, keep, cause):
    example.export(file := tmp_path / "all.jsonl")
    file.write_bytes(file.read_bytes()[:keep])
    with Memory(tmp_path / "copy") as copy:
        with pytest.raises(UsageError, match=cause):
            copy.import_(file)
        assert copy.status().modules == []
