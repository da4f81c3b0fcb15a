"""Two writers and two readers on one store for a minute, with random kills: `python benchmarks/contention.py`."""

import itertools
import json
import multiprocessing
import random
import time

import sets

from traversal import Memory
from traversal.documents import View


def write(folder, name):
    with sets.random_vectors(), Memory(folder / "store") as memory:
        for number in itertools.count(len(list((folder / name).iterdir()))):
            records = (json.dumps({"text": f"Crate {name} {number} {n} holds part {n}."}) for n in range(150))
            (folder / name / f"{number}.jsonl").write_text("\n".join(records))
            memory.add(folder / name)
            time.sleep(0.2)


def read(folder, _):
    with Memory(folder / "store") as memory:
        while True:
            assert memory.retrieve("Which crate holds part 7?", sync=False).hits


if __name__ == "__main__":
    dice, spawn, kills = random.Random(0), multiprocessing.get_context("spawn"), 0
    with sets.scratch() as folder:
        jobs = [(write, "a"), (write, "b"), (read, ""), (read, "")]
        with Memory(folder / "store") as memory:
            memory.remember("Crate zero holds nothing.")
        for name in "ab":
            (folder / name).mkdir()
        running = [spawn.Process(target=job, args=(folder, name)) for job, name in jobs]
        for process in running:
            process.start()
        end = time.monotonic() + 60
        while time.monotonic() < end:
            time.sleep(dice.uniform(1, 5))
            assert all(process.is_alive() for process in running), "a process failed"
            running[victim := dice.randrange(4)].kill()
            running[victim] = spawn.Process(target=jobs[victim][0], args=(folder, jobs[victim][1]))
            running[victim].start()
            kills += 1
        for process in running:
            process.kill()
            process.join()
        with Memory(folder / "store") as memory:
            store, lost, total = memory._services.store, 0, 0
            view = View(tuple(store.sources.modules()))
            for module in view.modules:
                for id, vector in store.vectors.of(store.modules.passages(module)).items():
                    total += 1
                    lost += id not in store.vectors.nearest(view, module, vector, 2)
    print(f"{kills} kills, no error; {lost} of {total:,} passages not found by their own vector")
