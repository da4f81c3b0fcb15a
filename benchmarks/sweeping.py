"""The speed of a sweep, at one second a reply, and of `find` and `query` against grep."""

import os
import random
import resource
import statistics
import subprocess
import time

import sets

from traversal import Memory
from traversal.integrations.testing import ScriptedModel, answer, call

os.environ["TRAVERSAL_CONCURRENCY"] = "8"
VOCABULARY = sets.documents("pride").read_text(encoding="utf-8").split()
dice = random.Random(0)


def prose(count):
    start = dice.randrange(len(VOCABULARY) - count)
    return " ".join(VOCABULARY[start : start + count])


def sweep_seconds(memory, module):
    """From the sweep's first event to its last, and how many slices it had."""

    def script(messages):
        time.sleep(1)
        is_first = len(messages) == 2 and "your slice" not in messages[1]["content"]
        return call("sweep", question="Who dances?") if is_first else answer("")

    with ScriptedModel(script) as model:
        *events, result = memory.stream("Who dances?", modules=module, **model.options)
    times = [event.seconds for event in events if event.kind == "swept"]
    return times[-1] - times[0], len(result.agents) - 1


with sets.scratch() as folder, Memory(folder / "store") as memory, sets.random_vectors():
    for module, notes in ("one", 40), ("eight", 320):
        memory.add_records([{"text": prose(100)} for _ in range(notes)], module=module)
    runs = {module: [sweep_seconds(memory, module) for _ in range(5)] for module in ("one", "eight")}
    one, eight = (statistics.median(seconds for seconds, _ in runs[module]) for module in runs)
    print(
        f"sweep: {runs['one'][0][1]} slice {one:.2f} s, {runs['eight'][0][1]} slices {eight:.2f} s, {eight / one:.2f}×"
    )

with sets.scratch() as folder, Memory(folder / "store") as memory, sets.random_vectors():
    texts = [f"{prose(100)} Code E-{dice.randrange(5000):04}." for _ in range(100_000)]
    (folder / "all.txt").write_text("\n".join(texts), encoding="utf-8")
    memory.add_records({"text": text} for text in texts)
    for pattern in "E-0417", "zebrafish", "universally acknowledged", "Pemberley", "Elizabeth":
        ours = min(sets.seconds(memory.find, pattern) for _ in range(5))
        command = ["grep", "-c", pattern, folder / "all.txt"]
        grep = min(sets.seconds(subprocess.run, command, capture_output=True) for _ in range(5))
        print(f"find {pattern!r}: {memory.find(pattern).total:,} passages in {ours:.3f} s, {ours / grep:.1f}× grep -c")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    for condition in "text LIKE '%Pemberley%'", "text REGEXP 'Pemberley'", "text REGEXP 'E-0\\d17'":
        sql = f"SELECT substr(document, -1), count(*) FROM lines WHERE {condition} GROUP BY 1"
        first, *warm = (sets.seconds(memory.query, sql) for _ in range(6))
        pattern = condition.split("'")[1].strip("%")
        command = ["grep", "-cP" if "\\" in pattern else "-c", pattern, folder / "all.txt"]
        grep = min(sets.seconds(subprocess.run, command, capture_output=True) for _ in range(5))
        print(f"query {condition}: first {first:.2f} s, then {min(warm):.3f} s, {min(warm) / grep:.1f}× grep -c")
    print(f"query: {(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak) // 1024} MB more at the peak")
