"""What release 2 added keeps working."""

import contextlib
import gzip
import re
import sqlite3
import tarfile
from datetime import UTC, datetime

import pytest
from conftest import EXAMPLE, PROJECT, holds
from server import answer, call
from test_released import upgraded

from traversal import Budget, Memory
from traversal.integrations import testing
from traversal.integrations.langgraph import TraversalStore

RELEASED = PROJECT / "tests/released"
WRITTEN_IN = "/srv/release"
"""The folder in which the release wrote its store."""


def clock():
    """The day after the store was written, so that nothing in it has faded."""
    return datetime(2025, 7, 7, tzinfo=UTC)


def unpack(folder, api_base="", release=2):
    """Puts the released store and its notes into a folder, as if they had been written there."""
    with tarfile.open(RELEASED / f"format-{release}.tar.xz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / member.name).write_bytes(archive.extractfile(member).read())
    paths = [("roots", "path"), ("roots", "encodings"), ("files", "path"), ("removals", "path"), ("tombstones", "path")]
    with contextlib.closing(sqlite3.connect(folder / "store/store.sqlite")) as db, db:
        for table, column in paths:
            db.execute(f"UPDATE {table} SET {column} = replace({column}, ?, ?)", (WRITTEN_IN, str(folder)))
        move = "UPDATE runs SET request = json_set(request, '$.api_base', ?) WHERE question LIKE 'List every%'"
        db.execute(move, (api_base,))


def assert_whole(store):
    with Memory(store, clock=clock) as memory:
        again = memory.ask("Where was Ada Brask's teacher born?")
        assert (again.answer, "answer saved for" in again.reason) == ("Kettle Fell", True)
        assert memory.show("the Clock Lady").passages[0].title == "Ada Brask"
        assert "mill" in [link.document for link in memory.show("pier").links if link.origin == "user"]
        assert memory.find("metres", where={"town": "Vessa", "built": {"$lt": 1910}}).total == 1
        totals = {word: memory.find(word).total for word in ("Plzeň", "mussels", "leaked", "banjo", "flowerpot")}
        assert totals == {"Plzeň": 1, "mussels": 1, "leaked": 8, "banjo": 0, "flowerpot": 0}
    with Memory(store, modules="ana", read_only="harbour", clock=clock) as ana:
        facts = ana.facts(history=True).facts
        statuses = {
            word: [fact.status for fact in facts if word in fact.text]
            for word in ("Bergen", "Trieste", "Peugeot", "Golf")
        }
        assert statuses == {"Bergen": ["ended"], "Trieste": ["current"], "Peugeot": ["ended"], "Golf": ["current"]}
        assert "ten" in ana.retrieve("When does the mill open?").hits[0].text
        assert (ana.identity(), ana.scratch().notes[0].failed) == ("Be terse.", True)
        assert TraversalStore(ana).get(("notes",), "k").value == {"n": 1}


def test_a_store_of_format_2_opens_whole(store, tmp_path):
    unpack(tmp_path)
    assert_whole(store)


def test_what_was_forgotten_in_format_2_stays_out_when_its_file_is_read_again(store, tmp_path):
    unpack(tmp_path)
    for path in (tmp_path / "notes").iterdir():
        path.write_bytes(path.read_bytes() + b"\n")
    with Memory(store, clock=clock) as memory:
        memory.sync()
        assert memory.find("Plzeň").total == 1, "the folder's encoding is remembered"
    assert holds(store, "banjo|flowerpot") == []


@pytest.mark.both_databases
def test_an_export_of_format_2_imports_whole(store, tmp_path):
    export = tmp_path / "export.jsonl"
    export.write_bytes(gzip.decompress((RELEASED / "export-2.jsonl.gz").read_bytes()))
    with Memory(store, clock=clock) as memory:
        memory.import_(export)
    assert_whole(store)


def test_runs_that_release_2_left_unfinished_go_on(store, tmp_path, serve):
    def script(seen):
        if len(seen.body["tools"]) == 1:
            found = re.findall(r"^\[(p\d+)\].*\n.*Valve (V-\d+) leaked", seen.text, re.M)
            return answer("\n".join(f"{valve} leaked [{id}]" for id, valve in found))
        return answer("[s1]") if "items of sweep" in seen.text else call("sweep", question=seen.question)

    unpack(tmp_path, serve(script).options["api_base"])
    with Memory(store, clock=clock) as memory:
        runs = {run.question: run.run for run in memory.runs()}
        assert memory.resume(runs["How long is the pier?"], budget=Budget(steps=60)).answer == "40 metres"
        swept = memory.resume(runs["List every valve that leaked."], budget=Budget(tokens=100_000))
    assert (swept.status, swept.coverage.read, len(swept.citations)) == ("answered", 80, 8)


@pytest.mark.parametrize("overrides", [None, RELEASED / "overrides-2"], ids=["bundled", "overridden"])
def test_scripted_calls_of_the_tools_that_release_2_added(store, overrides, tmp_path):
    born = "He was born in [[Saltmarrow]] in 1409."
    replies = [
        [testing.call("outline", place="people"), testing.call("find", pattern="Salt.*", regex=True, scope="people")],
        [testing.call("search", query="born", scope="people"), testing.call("read", place="people/Dorran Quill.md")],
        [testing.call("sweep", question="Who was born where?", scope="people/Dorran Quill.md")],
        testing.answer("Dorran Quill was born in Saltmarrow", born),
        testing.answer("Saltmarrow", born),
    ]
    with (
        Memory(store, overrides=upgraded(overrides, tmp_path)) as memory,
        testing.ScriptedModel(replies, strict=True) as model,
    ):
        memory.add(EXAMPLE)
        result = memory.ask("Where was Dorran Quill born?", budget="deep", **model.options)
        kinds = {event.kind for event in memory.trace().events}
    assert (result.status, result.answer) == ("answered", "Saltmarrow")
    assert kinds >= {"outlined", "found", "read", "swept"}


def test_a_program_that_calls_the_methods_that_release_2_added(example):
    assert example.find("salt tax", regex=False, limit=1, modules=["example"]).matches[0].title == "Maren Varn"
    assert "people" in [entry.name.strip("/") for entry in example.outline(limit=10).entries]
    example.remember("I live in Bergen.", at="2021-03-02")
    [home] = example.facts(as_of="2021-04-01").facts
    example.correct_fact(home.id, "I live in Trieste.")
    assert [fact.text for fact in example.facts().facts] == ["I live in Trieste."]
    assert not example.forget("Trieste").erased
    assert example.forget("Trieste", module="episodes", confirm=True).erased
    assert example.find("Trieste").total == 0
