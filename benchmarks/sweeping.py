"""The speed of a sweep, at one second a reply, and of `find` and `query` against grep."""

import os
import random
import statistics
import subprocess
import time
from unittest import mock

import psutil
import sets

from traversal import Budget, Memory
from traversal.agent.sweeping import Sweeper
from traversal.integrations.testing import ScriptedModel, answer

os.environ["TRAVERSAL_CONCURRENCY"] = "8"
VOCABULARY = sets.documents("pride").read_text(encoding="utf-8").split()
dice = random.Random(0)


def prose(count):
    start = dice.randrange(len(VOCABULARY) - count)
    return " ".join(VOCABULARY[start : start + count])


waves = []


def timed(method):
    return lambda *arguments: waves.append(sets.seconds(method, *arguments))


def slowly(messages):
    time.sleep(1)
    return answer("")


with sets.scratch() as folder, Memory(folder / "store") as memory, sets.random_vectors():
    memory.add_records([{"text": prose(100)} for _ in range(2600)])
    with ScriptedModel(slowly) as model:
        # The first call of a process imports its client.
        memory.sweep("Who dances?", budget=Budget(calls=2), learn=False, **model.options)
        result = memory.sweep("Who dances?", budget="deep", learn=False, **model.options)
    slices, seconds = result.usage.calls, result.usage.seconds
    print(f"sweep: 64 slices' worth in {slices} slices and {seconds:.1f} s, {seconds / 8:.2f}× eight waves")

with sets.scratch() as folder, Memory(folder / "store") as memory, sets.random_vectors():
    texts = [f"{prose(100)} Code E-{dice.randrange(5000):04}." for _ in range(100_000)]
    (folder / "all.txt").write_text("\n".join(texts), encoding="utf-8")
    memory.add_records({"text": text} for text in texts)
    before = psutil.Process().memory_info().rss
    for condition in "text LIKE '%Pemberley%'", "text REGEXP 'Pemberley'", "text REGEXP 'E-0\\d17'":
        sql = f"SELECT substr(document, -1), count(*) FROM lines WHERE {condition} GROUP BY 1"
        first, *warm = (sets.seconds(memory.query, sql) for _ in range(6))
        pattern = condition.split("'")[1].strip("%")
        command = ["grep", "-cP" if "\\" in pattern else "-c", pattern, folder / "all.txt"]
        grep = min(sets.seconds(subprocess.run, command, capture_output=True) for _ in range(5))
        print(f"query {condition}: first {first:.2f} s, then {min(warm):.3f} s, {min(warm) / grep:.1f}× grep -c")
    print(f"query: {(psutil.Process().memory_info().rss - before) >> 20} MB more")
    for pattern in "E-0417", "zebrafish", "universally acknowledged", "Pemberley", "Elizabeth":
        ours = min(sets.seconds(memory.find, pattern) for _ in range(5))
        command = ["grep", "-c", pattern, folder / "all.txt"]
        grep = min(sets.seconds(subprocess.run, command, capture_output=True) for _ in range(5))
        print(f"find {pattern!r}: {memory.find(pattern).total:,} passages in {ours:.3f} s, {ours / grep:.1f}× grep -c")
    with mock.patch.object(Sweeper, "take_in", timed(Sweeper.take_in)), ScriptedModel(lambda _: answer("")) as model:
        result = memory.sweep("Who dances?", budget="deep", learn=False, **model.options)
    print(f"between waves: a median of {statistics.median(waves):.2f} s and at most {max(waves):.2f} s")
