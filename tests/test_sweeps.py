"""Sweeps, driven by a scripted model that finds what was planted."""

import asyncio
import itertools
import random
import re
import shutil
import threading
from collections import Counter

import pytest
from conftest import seeds
from server import Ended, Fault, answer, call

from traversal import Budget, Memory

ASKED = "List every valve that leaked."
LEAK = re.compile(r"Valve V-\d+ leaked at the flange\.")
ROUTINE = [
    "The day shift walked the north line and found the gauges steady.",
    "Oil was topped up in both compressors before the handover.",
    "A contractor came to measure the loading bay for new doors.",
    "The fire drill went well, though two visitors had to be fetched.",
    "Stores reported that gloves and filters are running low again.",
    "Rain delayed the delivery of pallets until the afternoon.",
]


@pytest.fixture(scope="module")
def planted(tmp_path_factory, _isolated):
    """A store of 300 notes, 60 of which tell of a leak, and its text."""
    dice, root, texts = random.Random(0), tmp_path_factory.mktemp("plant"), []
    for number in range(300):
        leak = [f"Valve V-{number} leaked at the flange."] if number % 5 == 0 else []
        texts.append(" ".join([f"Entry e{number}x.", *dice.sample(ROUTINE, 4), *leak]))
        (root / "notes" / f"week-{number // 30}").mkdir(parents=True, exist_ok=True)
        (root / "notes" / f"week-{number // 30}" / f"note-{number}.md").write_text(texts[-1])
    with Memory(root / "store") as memory:
        memory.add(root / "notes")
    return root / "store", "\n".join(texts)


@pytest.fixture
def plant(planted, store):
    shutil.copytree(planted[0], store)
    with Memory(store) as memory:
        yield memory


def is_slice(seen):
    return len(seen.body["tools"]) == 1


def by_quotes(seen):
    leaks = LEAK.findall(seen.text)
    return answer(f"{len(leaks)} leaks" if leaks else "", *leaks)


def by_ids(seen):
    found = re.findall(r"^\[(p\d+)\].*\n.*Valve (V-\d+) leaked", seen.text, re.M)
    return answer("\n".join(f"{valve} leaked [{id}]" for id, valve in found))


def sweeps(read_slice=by_ids, **arguments):
    def script(seen):
        if is_slice(seen):
            return read_slice(seen)
        items = re.search(r"The (\d+) items of sweep", seen.text)
        if items:
            return answer(f"{items[1]} valves leaked [s1].\n\n[s1]")
        return (
            answer("")
            if "sweep s1 read" in seen.text
            else [call("sweep", question="Which valves leaked?", **arguments)]
        )

    return script


def entries_read(server):
    return Counter(entry for seen in filter(is_slice, server.requests) for entry in re.findall(r"e\d+x", seen.text))


@pytest.mark.parametrize("read_slice", [by_quotes, by_ids])
def test_a_sweep_cites_every_item_and_reads_each_passage_once(plant, planted, serve, read_slice):
    server = serve(sweeps(read_slice))
    result = plant.ask(ASKED, sub_model="openai/cheap", **server.options)
    assert (result.status, result.reason, result.coverage.read, result.coverage.total) == ("answered", "", 300, 300)
    assert {citation.quote for citation in result.citations} == set(LEAK.findall(planted[1]))
    assert result.answer.startswith("60 valves leaked [1-60].\n\n- ") and len(result.claims) == 61
    assert (len(entries_read(server)), max(entries_read(server).values())) == (300, 1)
    assert sum(agent.used.tokens for agent in result.agents[1:]) <= 1.4 * len(planted[1]) / 4
    assert {seen.body["model"] for seen in filter(is_slice, server.requests)} == {"cheap"}
    assert plant.why("week-0/note-1.md").fate == "read" and not plant.status().saved_answers


@pytest.mark.parametrize("tokens", [8000, 11_000, 20_000])
def test_a_sweep_that_is_cut_short_says_what_is_left_and_goes_on_without_rereading(plant, serve, tokens):
    server = serve(sweeps())
    result = plant.ask(ASKED, budget=Budget(tokens=tokens), **server.options)
    coverage = result.coverage
    assert (result.status, result.stopped_by) == ("unsure", "tokens") and server.tokens <= tokens
    assert 0 < coverage.read == len(entries_read(server)) < coverage.total == 300
    assert len(result.citations) > coverage.read / 5, "the likeliest passages come first"
    assert f"read {coverage.read} of 300 passages. Left: {coverage.unread[0]}" in result.reason
    finished = plant.resume(result.run, budget=Budget(tokens=200_000))
    assert (finished.status, len(finished.citations), finished.coverage.read) == ("answered", 60, 300)
    assert max(entries_read(server).values()) == 1
    spent = sum(agent.used.tokens for agent in finished.agents[len(result.agents) :])
    assert 0.7 < coverage.tokens_to_finish / spent < 1.4


def test_slices_run_at_once_and_show_in_the_trace(plant, serve, cli):
    together = threading.Barrier(4, timeout=30)
    server = serve(sweeps(lambda seen: (together.wait(), by_ids(seen))[1]))
    *events, _ = plant.stream(ASKED, **server.options)
    progress = [event.read for event in events if event.kind == "swept"]
    assert progress[0] == 0 and progress[-1] == 300 and progress == sorted(progress)
    shown = cli("trace").out
    assert shown.count("── slice 0.") == 4 and "300 of 300 passages, 60 items" in shown


@pytest.mark.parametrize(("scope", "total"), [(["week-1", "week-2/"], 60), (["note-1?5.md", "x"], None), (["f1"], 60)])
def test_a_sweep_takes_a_scope(plant, serve, scope, total):
    def script(seen):
        if "refused" in seen.text:
            return answer("")
        return [call("find", pattern="leaked")] if not is_slice(seen) and seen.turn == 1 else sweeps(scope=scope)(seen)

    server = serve(script)
    coverage = plant.ask(ASKED, **server.options).coverage
    assert (coverage and coverage.total) == total == (len(entries_read(server)) or None)


def test_a_slice_that_fails_is_not_counted_as_read(plant, serve):
    server = serve(sweeps(lambda seen: Fault(400) if "e7x" in seen.text else by_ids(seen)))
    result = plant.ask(ASKED, **server.options)
    assert result.status == "unsure" and "A slice was not read" in result.reason
    assert 200 < result.coverage.read < 300 and any("note-7.md" in name for name in result.coverage.unread)


def test_slices_that_fail_together_do_not_end_the_sweep(plant, serve, monkeypatch):
    wait, first = asyncio.wait, itertools.count()
    monkeypatch.setattr(asyncio, "wait", lambda tasks, **_: wait(tasks))
    server = serve(sweeps(lambda seen: Fault(400, "bad luck") if next(first) < 4 else by_ids(seen)))
    result = plant.ask(ASKED, budget="deep", **server.options)
    assert (result.status, len(result.citations)) == ("answered", 60)


def test_slices_shrink_to_a_small_window(plant, serve):
    overflow = Fault(400, "This model's maximum context length is 4096 tokens.")
    server = serve(
        sweeps(lambda seen: overflow if len(seen.text) // 4 + seen.body["max_tokens"] > 4096 else by_ids(seen))
    )
    result = plant.ask(ASKED, sub_model="openai/small", budget="deep", **server.options)
    assert (result.status, len(result.citations)) == ("answered", 60)


def test_an_invented_item_is_marked_or_left_out(plant, serve):
    def invents(seen):
        first = re.search(r"^\[(p\d+)\]", seen.text, re.M)[1]
        return answer(f"V-999 leaked [{first}]\nV-998 leaked [p99999]")

    result = plant.ask(ASKED, **serve(sweeps(invents)).options)
    assert result.status == "unsure" and "V-998" not in result.answer and "no true quote" in result.reason
    assert "999" in result.claims[-1].doubt


def test_a_sweep_that_the_deadline_cuts_keeps_what_was_paid_for(plant, serve):
    hangs = [True]
    server = serve(sweeps(lambda seen: Fault(manner="hang") if hangs and "e7x" in seen.text else by_ids(seen)))
    result = plant.ask(ASKED, budget=Budget(seconds=6), **server.options)
    assert (result.status, result.stopped_by) == ("unsure", "seconds") and 0 < result.coverage.read < 300
    hangs.clear()
    finished = plant.resume(result.run, budget=Budget(seconds=300))
    assert (finished.status, len(finished.citations)) == ("answered", 60)
    assert sum(count > 1 for count in entries_read(server).values()) == 300 - result.coverage.read


@pytest.mark.parametrize("call", ["ask", "sweep"])
@pytest.mark.parametrize("seed", seeds(range(8), 12))
def test_no_sweep_overspends_or_overstates_what_it_read(plant, serve, pauses, seed, call):
    dice, read = random.Random(seed), set()
    budget = Budget(
        steps=dice.randint(5, 12),
        calls=dice.randint(2, 12),
        tokens=dice.randint(7000, 60_000),
        usd=dice.uniform(0.03, 0.2),
    )

    def unreliable(seen):
        luck = random.Random(f"{seed} {len(server.requests)}").random()
        if luck < 0.3:
            return [Fault(429), Fault(500), Ended("length"), "I cannot say."][int(luck * 40) % 4]
        read.update(re.findall(r"e\d+x", seen.text))
        return by_ids(seen)

    server = serve(sweeps(unreliable))
    result = getattr(plant, call)(ASKED, budget=budget, price=(3, 3), **server.options)
    assert len(server.requests) <= result.usage.calls <= budget.calls and result.usage.steps <= budget.steps
    assert server.tokens <= result.usage.tokens <= budget.tokens and result.usage.usd <= budget.usd
    assert (result.coverage.read if result.coverage else 0) == len(read)
    assert result.status != "answered" or len(read) == 300
