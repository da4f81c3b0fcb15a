import socket
import subprocess
import sys
import time
from pathlib import Path

import chromadb
import pytest
from server import answer, call
from test_own_parts import Words

from traversal import Memory


@pytest.fixture
def chroma(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [Path(sys.executable).with_name("chroma"), "run", "--path", tmp_path / "server", "--host", "127.0.0.1"]
    process = subprocess.Popen([*command, "--port", str(port)], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with socket.socket() as probe:
            if not probe.connect_ex(("127.0.0.1", port)):
                break
        time.sleep(0.1)
    yield process, port
    process.kill()
    process.wait()


def test_vectors_go_to_a_server_whose_loss_mid_run_costs_only_speed(chroma, store, folder, serve, monkeypatch):
    monkeypatch.setattr("traversal.store.indexes.vectors.INDEX_FROM", 100)
    process, port = chroma
    files = {f"{n}.txt": f"Crate {n} holds part {n}." for n in range(300)} | {"x.txt": "The key is under the mat."}

    def script(seen):
        process.kill()
        process.wait()
        return (
            [call("search", query="Where is the key?")] if seen.turn == 1 else answer("under the mat", "under the mat")
        )

    with Memory(store, chroma_url=f"http://127.0.0.1:{port}") as memory:
        assert memory.add(folder(files)).warnings == []
        memory.reindex()
        [collection] = chromadb.HttpClient("127.0.0.1", port).list_collections()
        assert (collection.count(), collection.peek(1)["documents"], (store / "chroma").exists()) == (
            301,
            [None],
            False,
        )
        assert memory.retrieve("hiding place of keys").hits[0].document == "x.txt"
        result = memory.ask("What does crate 7 hold?", **serve(script).options)
        assert result.answer == "under the mat"
        assert "failed" in result.warnings[-1] and "failed" in memory.status().warnings[0]


def test_long_vectors_go_to_a_server_in_requests_that_it_takes(chroma, store):
    with Memory(store, chroma_url=f"http://127.0.0.1:{chroma[1]}", embedder=Words(3072, shared=0.01)) as memory:
        memory.add_records({"text": f"Crate number{n}."} for n in range(5000))
        assert memory.reindex().warnings == memory.status().warnings == []
    [collection] = chromadb.HttpClient("127.0.0.1", chroma[1]).list_collections()
    assert collection.count() == 5000
