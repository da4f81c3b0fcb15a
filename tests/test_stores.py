"""What a store promises an application: many tenants, large files, a folder that is read-only, and PostgreSQL."""

import os
import re
import signal
import sys
import threading

import postgres
import psutil
import pytest
from conftest import holds
from server import answer, call
from test_chat import POISONED, QUESTION
from test_resume import start_killer

from traversal import Memory, TraversalError, UsageError
from traversal.ingest import scan

on_postgres = pytest.mark.parametrize("store", ["postgres"], indirect=True)


def rows(count):
    return "boat,berth\n" + "".join(f"boat{number},berth{number}\n" for number in range(count))


def test_tenants_share_their_descriptors_and_their_tables(store, hashed):
    def tables():
        return whole._services.store.database.column("SELECT name FROM sqlite_master")

    with hashed(store) as whole:
        whole.remember("The first note.")
        before, files = tables(), psutil.Process().num_fds()
        tenants = [hashed(store, modules=f"tenant {number}") for number in range(40)]
        for tenant in tenants:
            tenant.remember("A note.")
        assert (tables(), psutil.Process().num_fds() - files < 10) == (before, True)
        tenants.pop().close()
        assert len(tenants[0].retrieve("note").hits) == 1
        for tenant in tenants:
            tenant.close()


@pytest.mark.both_databases
def test_a_long_file_is_kept_as_it_goes_and_a_new_row_embeds_one_passage(store, hashed, folder, monkeypatch):
    notes = folder({"boats.csv": rows(1500)})
    with hashed(store) as memory:
        with monkeypatch.context() as crash:
            crash.setattr(memory._services.watcher, "progress", lambda _, done: 1 / (done < 0.8))
            with pytest.raises(ZeroDivisionError):
                memory.add(notes)
        kept = memory.status().modules[0].passages
        report = memory.add(notes)
        assert (kept > 800, report.embedded, report.passages < 1200) == (True, report.passages - kept, True)
        folder({"boats.csv": rows(1501)})
        assert memory.sync().embedded == 1
        assert memory.find("berth1500").matches[0].quote.endswith("boat1500,berth1500")


def test_a_removed_passage_leaves_the_files_of_an_index_that_stays(store, hashed):
    with hashed(store) as memory:
        memory.add_records({"id": str(n), "text": f"pump{n} valve{n} seal{n}"} for n in range(1100))
        database = memory._services.store.database
        epoch, blobs = database.meta("epoch"), database.column("SELECT vector FROM vectors WHERE passage IN (6, 1100)")

        def copies():
            files = b"".join(path.read_bytes() for path in store.rglob("*") if path.is_file())
            # Chroma normalises a vector again, which may change the low bytes of each number.
            patterns = [b".".join(re.escape(blob[at + 2 : at + 4]) + b"." for at in range(0, 32, 4)) for blob in blobs]
            return sum(len(re.findall(pattern, files, re.S)) for pattern in patterns)

        before = copies()
        memory.remove("5", "1099")
        assert (database.meta("epoch"), (store / "chroma/manifest.json").exists()) == (epoch, True)
        assert (before >= 4, copies(), holds(store, "valve5 ")) == (True, 0, [])
        assert memory.retrieve("pump7 valve7", walk=False).hits[0].document == "7"


def test_a_settled_folder_is_not_listed_again_and_no_change_is_missed(store, hashed, folder, monkeypatch):
    monkeypatch.setattr(scan, "_SETTLED_NS", 0)
    notes, listings, list_files = folder({"a.md": "Alpha.", "sub/b.md": "Beta."}), [], scan.list_files
    monkeypatch.setattr(scan, "list_files", lambda *args: listings.append(1) or list_files(*args))
    changes = [{"a.md": "Alpha two."}, {"sub/c.md": "Gamma."}, {"sub/.gitignore": "b.md"}, {"sub/.gitignore": "other"}]
    with hashed(store) as memory:
        memory.add(notes)
        for change in changes:
            memory.sync()
            listings.clear()
            assert (memory.sync().unchanged > 0, listings) == (True, [])
            folder(change)
            report = memory.sync()
            assert report.read + report.removed == 1


def test_a_read_only_store_is_searched_and_exported_and_left_as_it_was(example, store, tmp_path, monkeypatch):
    example.close()
    before, access = {path: path.read_bytes() for path in store.rglob("*") if path.is_file()}, os.access
    # Permissions do not bind root, as whom the tests may run.
    monkeypatch.setattr(os, "access", lambda path, mode: not str(path).startswith(str(store)) and access(path, mode))
    with Memory(store, modules="example") as memory:
        assert memory.ask("Who abolished the salt tax?").answer == "Maren Varn"
        assert memory.export(tmp_path / "all.jsonl").passages
        with pytest.raises(UsageError, match="read-only"):
            memory.remember("A note.")
    assert before == {path: path.read_bytes() for path in store.rglob("*") if path.is_file()}


@on_postgres
def test_a_store_moves_to_postgres_and_back(example, tmp_path):
    asked = example.ask("Where was Dorran Quill's teacher born?")
    example.export(tmp_path / "all.jsonl")
    with Memory(tmp_path / "copy") as copy:
        copy.import_(tmp_path / "all.jsonl")
        assert copy.trace(asked.run) == example.trace(asked.run)
        assert copy.retrieve("Who kept a heron?").hits == example.retrieve("Who kept a heron?").hits
    assert example.remember("A note after the import.").module == "episodes"


@on_postgres
def test_a_folder_is_synced_only_by_the_machine_that_added_it(store, hashed, folder, monkeypatch):
    notes = folder({"a.md": "The gate is green.", "b.md": "The barn is red."})
    with hashed(store) as here:
        here.add(notes)
        (notes / "a.md").unlink()
        monkeypatch.setenv("TRAVERSAL_MACHINE", "another")
        with hashed(store) as there:
            found = there.retrieve("gate", within=notes / "a.md")
            assert [hit.text for hit in found.hits] == ["The gate is green."]
            with pytest.raises(UsageError, match="Another machine"):
                there.add(notes)
        assert here.sync().removed == 1
    assert not holds(store, "green")


@on_postgres
def test_a_run_that_loses_the_database_spends_no_more_and_can_be_resumed(example, serve, database_server):
    restarted = threading.Event()

    def script(seen):
        if not restarted.is_set():
            restarted.set()
            database_server.restart()
        return [call("note", quote=POISONED)] if seen.turn == 1 else answer("Dorran Quill")

    server = serve(script)
    with pytest.raises(TraversalError, match="was lost"):
        example.ask(QUESTION, **server.options)
    assert len(server.requests) == 1
    result = example.resume(example.runs()[0].run)
    assert (result.answer, result.usage.calls) == ("Dorran Quill", len(server.requests))


@on_postgres
@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
def test_a_run_that_is_killed_on_one_worker_finishes_on_another(example, serve):
    server = serve(lambda seen: [call("note", quote=POISONED)] if seen.turn == 1 else answer("Dorran Quill"))
    out, _ = start_killer("ask", server.options).communicate("30\n")
    assert (int(out), bool(server.requests)) == (-signal.SIGKILL, True)
    assert example.resume(example.runs()[0].run).answer == "Dorran Quill"
    assert [seen.turn for seen in server.requests].count(1) == 1


@on_postgres
def test_a_wrong_address_gives_one_line_and_no_output_has_the_password(store, cli, database_server):
    assert cli("status", "--json").json["store"].startswith("postgresql://app@127.0.0.1")
    for wrong, cause in [
        (store.replace(postgres.PASSWORD, f"{postgres.PASSWORD}2"), "password authentication failed"),
        (store.replace(postgres.PASSWORD, f"{postgres.PASSWORD}%zz"), "invalid percent-encoded"),
        (store.replace(postgres.PASSWORD, f"a@{postgres.PASSWORD}"), "%40"),
        (store.replace("/postgres?", "/nowhere?"), "does not exist"),
        (store.replace("postgresql", "mysql"), "starts with postgresql://"),
    ]:
        ran = cli("status", "--store", wrong)
        assert (ran.code != 0, ran.err.count("\n"), cause in ran.err) == (True, 1, True), ran.err
        assert postgres.PASSWORD not in ran.err + ran.out
    database_server.execute("CREATE USER guest PASSWORD 'guest-word'")
    database_server.execute("CREATE DATABASE bare OWNER guest")
    bare = database_server.address.replace(f"app:{postgres.PASSWORD}", "guest:guest-word").rpartition("/")[0] + "/bare"
    assert "lacks the extension pgvector" in cli("status", "--store", bare).err
