"""The engine's own cost, against a scripted model that takes 1 s a reply: `python benchmarks/engine.py`."""

import asyncio
import itertools
import resource
import sys
import time
from statistics import median

import sets

from traversal import Budget, Memory

sys.path.insert(0, str(sets.HERE.parent / "tests"))
from server import Server, answer, call

EXAMPLE = sets.HERE.parent / "docs/example"
THINGS = ["Saltmarrow", "Brackwater", "Hollowmere", "Tessary"]


def script(seen):
    time.sleep(1)
    if seen.question.startswith("Children") and seen.turn == 1:
        return [call("delegate", questions=[f"What is {thing}?" for thing in THINGS[: int(seen.question[-1])]])]
    if seen.question.startswith("Turns") and seen.turn < 9:
        return [call("load")]
    return answer(seen.question, max(seen.passages.values(), key=len)[:200].rpartition(" ")[0], inferred=True)


def times(memory, run):
    return [(event.agent, event.kind, event.seconds) for event in memory.trace(run).events]


def children(memory, count):
    events = times(memory, memory.ask(f"Children {count}", **options).run)
    return max(at for agent, _, at in events if agent != "0") - min(at for agent, _, at in events if agent != "0")


async def fifty(memory):
    questions = [f"What is {THINGS[n % 4]}, asks number {n}?" for n in range(50)]
    results = await asyncio.gather(*(memory.aask(q, budget=Budget(calls=2), **options) for q in questions))
    assert [result.answer for result in results] == questions, "cross-talk"
    assert all(result.usage.calls == 1 and not result.stopped_by for result in results)


server = Server(script)
options = server.options | {"learn": False, "sync": False}
with sets.scratch() as folder, Memory(folder / "store") as memory:
    memory.add(EXAMPLE)
    # The outputs that other benchmarks have cached would count towards the peak of memory.
    sets.CACHE = folder
    # The first of each fills the cache, which sets the local models' time aside.
    with sets.remembering():
        one, four = (median([children(memory, count) for _ in range(4)][1:]) for count in (1, 4))
        for _ in range(2):
            calls = [at for _, kind, at in times(memory, memory.ask("Turns", **options).run) if kind == "called"]
    turn = median(later - earlier for earlier, later in itertools.pairwise(calls))
    print(f"four children take {four / one:.2f}× one; all but the model's second is {1 - 1 / turn:.1%} of a turn")
    took = sets.seconds(asyncio.run, fifty(memory))
    print(f"50 questions at once: {took:.1f} s, peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")
