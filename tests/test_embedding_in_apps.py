"""A `Memory` inside an application: its event loop, its forks, and what `help()` and streams show."""

import asyncio
import pydoc
import shutil
import sqlite3
import subprocess
import sys
from typing import TypedDict

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from server import answer, call
from test_chat import POISONED, QUESTION

from traversal import Budget, Memory, UsageError
from traversal.store.database import Database


async def test_no_event_loop_ever_touches_the_database(example, serve, monkeypatch):
    on_a_loop, connect = [], Database._slot

    def watched(self):
        if asyncio._get_running_loop():
            on_a_loop.append(sys._getframe(2).f_code)
        return connect(self)

    def script(seen):
        if (seen.question, seen.turn) == (QUESTION, 1):
            return [
                call("search", query="eel"),
                call("rank", ids=seen.queue[3:4]),
                call("delegate", questions=["Who?"]),
            ]
        return answer("Dorran Quill", POISONED)

    options = serve(script).options
    monkeypatch.setattr(Database, "_slot", watched)
    await example.aask(QUESTION, remember=True, **options)
    stopped = await example.aask("Where was Dorran Quill's teacher born?", budget=Budget(steps=2))
    await example.aresume(stopped.run, budget=Budget(steps=30))
    await example.aask(QUESTION, budget=Budget(seconds=0))
    await example.aretrieve(QUESTION, walk=False)
    await example.abatch([QUESTION, "Who kept a heron?"])
    await example.acontext(QUESTION)
    await example.asleep(**options | {"budget": Budget(calls=0)})
    stream = example.astream("Who abolished the salt tax?")
    await anext(stream)
    await stream.aclose()
    assert on_a_loop == []


async def test_a_locked_store_holds_up_no_other(example, store, tmp_path):
    shutil.copytree(store, tmp_path / "other")
    writer = sqlite3.connect(store / "store.sqlite", isolation_level=None)
    writer.execute("BEGIN IMMEDIATE")
    blocked = [asyncio.create_task(example.aretrieve(QUESTION, walk=False)) for _ in range(20)]
    with Memory(tmp_path / "other") as other:
        for _ in range(3):
            assert (await other.aretrieve(QUESTION)).hits
    assert not any(task.done() for task in blocked)
    writer.close()
    assert all(found.hits for found in await asyncio.gather(*blocked))


FORKING = """
import os, sys, traversal
memory = traversal.Memory()
question = "Who kept a tame heron?"
first = memory.ask(question, learn=False).answer
if not os.fork():
    memory.remember("The ferry leaves at noon.")
    os._exit(memory.ask(question, learn=False).answer != first)
assert os.wait()[1] == 0
assert "noon" in memory.retrieve("When does the ferry leave?").hits[0].text
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
def test_a_memory_that_was_used_works_on_both_sides_of_a_fork(example):
    assert subprocess.run([sys.executable, "-c", FORKING], timeout=200).returncode == 0


def test_a_question_inside_an_applications_graph_stays_out_of_its_checkpoints(example):
    class State(TypedDict):
        answer: str

    graph, saver = StateGraph(State), InMemorySaver()
    graph.add_node("ask", lambda state: {"answer": example.ask("Where was Dorran Quill's teacher born?").answer})
    compiled = graph.add_edge(START, "ask").compile(saver)
    assert compiled.invoke({"answer": ""}, {"configurable": {"thread_id": "app"}}) == {"answer": "Brackwater"}
    assert {(thread, *spaces) for thread, spaces in saver.storage.items()} == {("app", "")}


def test_help_names_each_method_and_lists_its_options():
    for name in ("ask", "aask", "retrieve", "sleep", "asleep", "resume"):
        shown = pydoc.plain(pydoc.render_doc(getattr(Memory, name)))
        assert f"\n{name}(self" in shown.replace("async ", "") and "api_key: " in shown
    assert "learn: " in Memory.ask.__doc__ and "learn: " not in Memory.retrieve.__doc__


async def test_every_item_of_a_stream_has_a_kind_and_aclose_closes(example):
    kinds = [item.kind async for item in example.astream(QUESTION)]
    assert (kinds[0], kinds[-2:]) == ("started", ["finished", "answer"])
    await example.aclose()
    with pytest.raises(UsageError, match="closed"):
        example.status()


def test_a_new_tenants_first_question_finds_nothing_and_is_no_error(store):
    with Memory(store, modules="newcomer") as tenant:
        result = tenant.ask("When was my order sent?")
        assert result.status == "not_found" and "no documents in these modules" in result.warnings[0]
        assert tenant.find("order").total == 0


def test_an_option_that_takes_no_effect_is_named(memory, folder):
    notes = folder({"pier.md": "The pier is 40 m long."})
    assert memory.add(notes, model="openai/any", budget="deep").warnings[-1].endswith(": model, budget.")
    assert memory.retrieve("pier", price=(1, 2)).warnings == ["Not used, since there is no chat model: price."]
    with pytest.raises(UsageError, match="True is no name"):
        Memory(notes.parent / "other", read_only=True)
