"""What release 1 offered keeps working. The files in `released/` were written by their release, and never change."""

import asyncio
import contextlib
import gzip
import shutil
import sqlite3
import tarfile

import pytest
from conftest import EXAMPLE, PROJECT
from server import answer

from traversal import Budget, Memory
from traversal.integrations import testing
from traversal.integrations.langgraph import TraversalStore
from traversal.store.schema import FORMAT

RELEASED = PROJECT / "tests/released"
OVERRIDES = [RELEASED / "overrides-1", RELEASED / "overrides-2"]
POISONED = "Queen Ysolde was poisoned by [[Dorran Quill]]"


def upgraded(overrides, folder):
    """A copy of a release's overrides, after the changelog's step for `unlisted_tools`."""
    if not overrides:
        return None
    copy = shutil.copytree(overrides, folder / "overrides")
    for role in copy.glob("agents/*.toml"):
        role.write_text(role.read_text().replace("]\nunlisted_tools = [", ", "))
    return copy


def test_a_store_of_format_1_opens_whole(store):
    store.mkdir()
    (store / "store.sqlite").write_bytes(gzip.decompress((RELEASED / "format-1.sqlite.gz").read_bytes()))
    with Memory(store) as memory:
        assert (memory.status().format, memory.status().saved_answers) == (FORMAT, 1)
        assert memory.trace().result.answer == memory.ask("Where was Ada Brask born?").answer == "Kettle Fell"
        assert memory.ask("When did I move?").answer == "1 March 2021"
        assert "Be terse." in memory.context().text and "## Years" in memory.context().text


def test_a_migration_that_is_cut_off_leaves_format_1_as_it_was(store, monkeypatch):
    store.mkdir()
    (store / "store.sqlite").write_bytes(gzip.decompress((RELEASED / "format-1.sqlite.gz").read_bytes()))

    def dump():
        with contextlib.closing(sqlite3.connect(store / "store.sqlite")) as db:
            return db.execute("PRAGMA user_version").fetchall(), db.execute("SELECT sql FROM sqlite_master").fetchall()

    before = dump()
    with monkeypatch.context() as crash, pytest.raises(ZeroDivisionError):
        crash.setattr("traversal.store.indexes.fields.index_all", lambda _: 1 / 0)
        Memory(store)
    assert dump() == before
    with Memory(store) as memory:
        assert memory.find("Kettle Fell").total


def test_an_export_of_format_1_imports_whole(memory, tmp_path):
    export = tmp_path / "export.jsonl"
    export.write_bytes(gzip.decompress((RELEASED / "export-1.jsonl.gz").read_bytes()))
    memory.import_(export)
    old = memory.trace().result
    again = memory.ask("Where was Ada Brask's teacher born?")
    assert (again.status, again.answer, again.citations) == ("answered", "Kettle Fell", old.citations)
    assert "answer saved for" in again.reason
    assert memory.show("the Clock Lady").passages[0].document == "ada"
    assert "mill" in [link.document for link in memory.show("pier").links if link.origin == "user"]
    assert (memory.identity(), memory.scratch().notes[0].failed) == ("Be terse.", True)
    assert TraversalStore(memory).get(("notes",), "k").value == {"n": 1}


def test_runs_that_release_1_left_unfinished_go_on(store, serve):
    def script(seen):
        if seen.question.startswith("Where"):
            return answer("Kettle Fell", "He was born in Kettle Fell.")
        return answer("Ivo Marr", "Her teacher was Ivo Marr.", "He was born in Kettle Fell.")

    server = serve(script)
    with tarfile.open(RELEASED / "unfinished-1.tar.gz") as archive:
        for member in archive:
            (store / member.name).parent.mkdir(parents=True, exist_ok=True)
            (store / member.name).write_bytes(archive.extractfile(member).read())
    with contextlib.closing(sqlite3.connect(store / "store.sqlite")) as db, db:
        db.execute("UPDATE runs SET request = json_set(request, '$.api_base', ?)", (server.options["api_base"],))
    with Memory(store) as memory:
        chat, local, _ = memory.runs()
        assert memory.resume(local.run, budget=Budget(steps=60)).answer == "40 metres"
        result = memory.resume(chat.run, budget=Budget(seconds=300))
    assert (result.status, result.stopped_by, result.usage.calls) == ("answered", None, 5)
    assert [seen.turn for seen in server.requests] == [2, 2], "the replies that were paid for are reused"


@pytest.mark.parametrize("overrides", [None, *OVERRIDES], ids=["bundled", "1", "2"])
def test_scripted_calls_of_every_tool_with_every_argument(store, overrides, tmp_path):
    def replies(memory):
        queen, tool = (memory.show(name).passages[-1].passage for name in ("people/Ysolde Varn.md", "tides"))
        yield [testing.call("search", query="Ysolde poisoned at the feast", load=2)]
        yield [testing.call("note", id=queen, quote=POISONED, text="the poisoner"), testing.call("load", ids=[])]
        yield [testing.call("search", query="high tide times", load=1), testing.call("unload", ids=[queen])]
        yield [testing.call("query", id=tool, query="Brackwater"), testing.call("rank", ids=[queen], at=1, drop=[])]
        yield [testing.call("delegate", questions=["Where was Dorran Quill born?"], shares=[0.5])]
        yield testing.answer("Saltmarrow", "He was born in [[Saltmarrow]] in 1409.")
        quotes = [POISONED, "born in [[Saltmarrow]]", "High tide is at 14:20."]
        yield [testing.call("answer", answer="Saltmarrow", quotes=quotes, inferred=False, sure=True)]

    with Memory(store, overrides=upgraded(overrides, tmp_path)) as memory:
        memory.add(EXAMPLE)
        memory.tool("tides", "Gives high tide times.", lambda _: "High tide is at 14:20.", module="example")
        with testing.ScriptedModel(list(replies(memory)), strict=True) as model:
            result = memory.ask("Where was the poisoner born?", budget="deep", **model.options)
        kinds = {event.kind for event in memory.trace().events}
        assert memory.ask("Who abolished the salt tax?").answer == "Maren Varn"
    assert (result.status, len(result.citations), len(result.agents)) == ("answered", 3, 2)
    assert kinds >= {"started", "searched", "loaded", "noted", "unloaded", "queried", "ranked", "called", "finished"}


@pytest.mark.parametrize("overrides", OVERRIDES, ids=["1", "2"])
def test_the_overridden_upkeep_prompts_still_render(store, overrides, tmp_path):
    with Memory(store, overrides=upgraded(overrides, tmp_path)) as memory:
        memory.add(EXAMPLE / "places")
        memory.remember("The kiln cracked.", at="2021-03-02")
        with testing.ScriptedModel(lambda messages: "1: What is it known for?", strict=True) as model:
            assert memory.add(EXAMPLE / "places", questions=True, **model.options).questions == 1
            assert memory.sleep(**model.options).usage.calls == 5


def test_a_program_that_calls_every_method(memory, tmp_path):
    assert memory.add(EXAMPLE, module="realm", exclude="Guild*", local_only=False, frame=None).documents == 11
    assert memory.add_records([{"id": "pier", "text": "The pier is 40 m long."}], module="harbour") == ["pier"]
    assert memory.sync().unchanged == 11
    found = memory.retrieve("salt tax", 2, walk=False, modules=["realm"], sync=False, budget="quick")
    assert (len(found.hits), found.hits[0].title) == (2, "Maren Varn")
    short = memory.ask("Where was Dorran Quill's teacher born?", within=EXAMPLE, budget=Budget(steps=1), learn=False)
    assert memory.resume(short.run, budget=Budget(steps=60)).answer == "Brackwater"
    assert memory.why("people/Odile Fenwick.md", short.run).fate == "cited"
    assert memory.batch(["Who abolished the salt tax?"]).items[0].result.answer == "Maren Varn"
    *events, result = memory.stream("How long is the pier?", as_of="2030-01-01", remember=True)
    assert (events[0].kind, result.answer, memory.runs("pier", 1)[0].run) == ("started", "40 m", result.run)
    assert "marked wrong" in memory.wrong(result.run).message

    memory.remember("The dentist is on Monday.", at="2021-03-02", id="dentist", speaker="me")
    assert memory.remember("The dentist is on Thursday.", at="2021-03-03", replaces="dentist").module == "episodes"
    assert memory.sleep("2021-04-01", dry_run=False).summarised
    assert (memory.identity("Be terse."), len(memory.scratch("Tried twice", failed=True).notes)) == ("Be terse.", 1)
    assert "Thursday" in str(memory.context("When is the dentist?", 800))
    memory.alias("pier", "the Long Walk")
    memory.link("pier", "places/Brackwater.md")
    memory.unlink("pier", "places/Tessary.md")
    assert {link.label for link in memory.show("the Long Walk").links} == {"made by you", "cut by you"}

    memory.create_module("spare")
    memory.rename_module("spare", "other")
    memory.drop_module("other")
    memory.split_module("realm", "subfolder")
    memory.set_policy("realm/people", mode="forget", max_regression=1)
    assert memory.compress("realm/people", 0.6, probes=1).applied
    assert memory.interference("realm/people", 0, 1, probes=1).queries
    memory.rollback("realm/people", 0)
    assert [module.version for module in asyncio.run(memory.amodules())] == [0] * 5
    assert memory.remove("pier").removed == 1
    passages = memory.reindex().passages
    memory.export(tmp_path / "all.jsonl")
    with Memory(tmp_path / "copy") as copy:
        assert asyncio.run(copy.aimport(tmp_path / "all.jsonl")).passages == passages
