import json
import random
import signal
import subprocess
import sys
import threading
from collections import Counter

import pytest
import test_sweep_tables as sweep_tests
from conftest import PROJECT, start
from server import Fault, answer, call
from test_chat import POISONED, QUESTION

from traversal import Budget, UsageError

PARTS = {
    QUESTION: ["About the towns?", "About the people?"],
    "About the towns?": ["What festival does Saltmarrow hold?", "What is Brackwater famous for?"],
    "About the people?": ["What bird did Odile Fenwick keep?", "What tax did Maren Varn abolish?"],
}
FACTS = {"Saltmarrow": "Festival of Eels", "Brackwater": "blue glass", "Odile": "tame heron", "Maren": "salt tax"}


def seven_agents(seen):
    if seen.question not in PARTS:
        [fact] = [fact for name, fact in FACTS.items() if name in seen.question]
        return [call("note", quote=fact), call("load")] if seen.turn == 1 else answer(fact, fact)
    if seen.turn == 1:
        return [call("delegate", questions=PARTS[seen.question])]
    facts = sorted(
        (fact for fact in FACTS.values() if fact in seen.texts[-1].partition("Checked")[0]), key=seen.texts[-1].index
    )
    return answer(", ".join(facts), *facts)


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
@pytest.mark.parametrize("kills", [4, pytest.param(20, marks=pytest.mark.slow)])
def test_killed_at_random_moments(example, store, serve, kills):
    """`killer.py` forks after the slow imports, so each life starts at once."""
    server = serve(seven_agents)
    budget = Budget(calls=200, tokens=3_000_000, steps=200)
    whole = example.ask(QUESTION, budget=budget, learn=False, **server.options)
    assert (len(whole.agents), whole.answer) == (7, ", ".join(FACTS.values()))
    calls, dice = len(server.requests), random.Random(7)
    killer = start_killer("ask", server.options)
    for _ in range(kills):
        server.requests.clear()
        server.tokens = 0
        killer.stdin.write(f"{dice.randrange(2, 170)}\n")
        killer.stdin.flush()
        assert int(killer.stdout.readline()) == -signal.SIGKILL
        cut = example.trace()
        asked = {event.agent: event.question for event in cut.events if event.kind == "started"}
        replies = Counter(asked[event.agent] for event in cut.events if event.kind == "called")
        stored = {(question, turn + 1) for question, count in replies.items() for turn in range(count)}
        before = len(server.requests)

        result = example.resume(cut.run)

        assert (result.answer, result.citations) == (whole.answer, whole.citations)
        assert [(a.id, a.answer, a.used.steps) for a in result.agents] == [
            (a.id, a.answer, a.used.steps) for a in whole.agents
        ]
        assert not stored & {(seen.question, seen.turn) for seen in server.requests[before:]}, "paid for twice"
        assert calls <= len(server.requests) <= result.usage.calls <= calls + 4, "only calls in flight are lost"
        assert result.usage.tokens >= server.tokens
    killer.communicate("")


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
@pytest.mark.parametrize("kills", [3, pytest.param(15, marks=pytest.mark.slow)])
def test_a_sweep_that_is_killed_gives_the_same_table_and_pays_for_no_slice_twice(memory, folder, serve, kills):
    copied = {f"2024-0{month}-01.md": sweep_tests.CARRIED for month in (1, 2, 3)}
    memory.add(folder(sweep_tests.notes(100, 10) | copied))
    server, dice = serve(sweep_tests.rows), random.Random(3)
    options = {"columns": ["valve", "day", "litres"], "stop_early": True, **server.options}
    whole = memory.sweep(QUESTION, learn=False, **options)
    assert len(whole.table.rows) == 13 and len(server.requests) > 4
    killer = start_killer("sweep", options)
    for _ in range(kills):
        server.requests.clear()
        killer.stdin.write(f"{dice.randrange(2, 90)}\n")
        killer.stdin.flush()
        assert int(killer.stdout.readline()) == -signal.SIGKILL
        cut = memory.trace()
        replied = {event.agent for event in cut.events if event.kind == "called"}
        paid = {id for one in cut.events if one.kind == "read" and one.agent in replied for id in one.passages}
        server.requests.clear()
        result = memory.resume(cut.run)
        assert (result.table.rows, result.table.documents) == (whole.table.rows, whole.table.documents)
        assert paid.isdisjoint(int(id[1:]) for seen in server.requests for id, _ in sweep_tests.passages(seen))
    killer.communicate("")


def start_killer(method, options):
    command = [sys.executable, str(PROJECT / "tests/killer.py"), method, QUESTION, json.dumps(options)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT")
def test_ctrl_c_prints_what_is_known_and_the_run_resumes(example, serve, cli):
    waiting = threading.Event()

    def script(seen):
        if seen.turn == 1:
            return [call("note", quote=POISONED)]
        if waiting.is_set():
            return answer("Dorran Quill")
        waiting.set()
        return Fault(manner="hang")

    server = serve(script)
    process = start("ask", QUESTION, *server.flags, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    assert waiting.wait(120)
    run = example.trace().run
    with pytest.raises(UsageError, match="still going"):
        example.resume(run)
    process.send_signal(signal.SIGINT)
    out, err = process.communicate()
    assert process.returncode == 130 and POISONED in out
    assert f"traversal resume {run}" in err and "Traceback" not in err
    result = cli("resume", run, "--json").json
    assert (result["answer"], result["usage"]["calls"]) == ("Dorran Quill", 3)
    assert [seen.turn for seen in server.requests] == [1, 2, 2]


def test_a_run_that_ran_out_goes_on_with_more(example, serve):
    def script(seen):
        return (
            answer("Dorran Quill", POISONED) if len(server.requests) > 3 else [call("search", query=f"eel {seen.turn}")]
        )

    server = serve(script)
    first = example.ask(QUESTION, budget=Budget(calls=3), **server.options)
    assert (first.status, first.stopped_by) == ("unsure", "calls")
    assert example.resume(first.run).stopped_by == "calls"
    second = example.resume(first.run, budget=Budget(calls=6))
    assert (second.status, second.stopped_by, second.usage.calls, second.usage.tokens) == (
        "answered",
        None,
        4,
        server.tokens,
    )
    assert 'searched for "eel 1"' in server.requests[-1].text
    assert example.resume(first.run) == second


def test_a_local_run_that_ran_out_goes_on(example):
    first = example.ask("Where was the man who poisoned Queen Ysolde born?", budget=Budget(steps=2))
    assert (first.stopped_by, first.usage.steps) == ("steps", 2)
    second = example.resume(first.run, budget=Budget(steps=40))
    assert (second.answer, second.stopped_by) == ("Saltmarrow", None)
