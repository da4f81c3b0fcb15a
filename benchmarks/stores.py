"""A store's costs as it grows, and PostgreSQL beside SQLite: `python benchmarks/stores.py PART…`.

`scale` and `removal` need nothing. `same`, `large` and `workers` start a PostgreSQL of their own, as the tests do.
"""

import multiprocessing
import os
import random
import signal
import statistics
import sys
import time
import zlib
from pathlib import Path
from unittest import mock

import numpy as np
import sets
from langchain_core.embeddings import Embeddings

from traversal import Budget, Memory, TraversalError

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from postgres import Postgres

VOCABULARY = [f"w{number}x" for number in range(30_000)]
BUDGET = Budget(steps=12)


class Synthetic(Embeddings):
    """Vectors that cost nothing, in clusters as real ones are."""

    centres = np.random.default_rng(0).standard_normal((200, 384))

    def embed_query(self, text):
        dice = np.random.default_rng(zlib.crc32(text.encode()))
        return (self.centres[dice.integers(200)] + 0.7 * dice.standard_normal(384)).tolist()

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]


def opened(store, **options):
    return Memory(store, embedder=Synthetic(), **options)


def sentence(dice, length=40):
    return " ".join(VOCABULARY[int(30_000 ** dice.random()) - 1] for _ in range(length)) + "."


def median_seconds(work, arguments):
    return statistics.median(sets.seconds(work, argument) for argument in arguments)


def tenants(folder, count):
    store = folder / f"tenants-{count}"

    def visit(number):
        with opened(store, modules=f"tenant {number}") as memory:
            memory.context()
            memory.remember(f"Note {time.time()}.")

    with opened(store) as whole:
        for number in range(count):
            visit(number)
        return median_seconds(visit, range(20)), sets.seconds(whole.status)


def files(folder, count):
    notes, dice = folder / f"notes-{count}", random.Random(0)
    for number in range(count):
        (notes / str(number % 50)).mkdir(parents=True, exist_ok=True)
        (notes / f"{number % 50}/{number}.txt").write_text(sentence(dice, 12))
    time.sleep(2.1)
    with opened(folder / f"files-{count}") as memory:
        memory.add(notes)
        full = sets.seconds(memory.sync)
        idle = median_seconds(lambda _: memory.sync(), range(3))
        return median_seconds(memory.remove, [notes / f"{n}/{n}.txt" for n in range(3)]), full, idle


def subfolder(folder, count):
    """CPU seconds to remove a subfolder whose notes are all written to one template."""
    notes, dice = folder / f"templated-{count}", random.Random(0)
    (notes / "old").mkdir(parents=True)
    (notes / "kept.txt").write_text(sentence(dice))
    for number in range(count):
        template = f"Weekly check of pump {number}. The seals were inspected and the oil level was recorded."
        (notes / f"old/{number}.txt").write_text(f"{template}\n\n{sentence(dice)}")
    with opened(folder / f"removal-{count}") as memory:
        memory.add(notes)
        start = time.process_time()
        memory.remove(notes / "old")
        return time.process_time() - start


def removal(folder):
    small, large = subfolder(folder, 500), subfolder(folder, 5000)
    print(f"removing 500 notes takes {small:.2f} s, and 5,000 take {large:.2f} s: {large / small:.1f}×")


def scale(folder):
    for count in (200, 2000):
        print(
            "{:,} tenants: open, context and remember {:.3f} s; status {:.2f} s".format(count, *tenants(folder, count))
        )
    for count in (2000, 20_000):
        print("{:,} files: remove {:.2f} s; first sync {:.2f} s, later {:.3f} s".format(count, *files(folder, count)))
    dice, table = random.Random(0), folder / "rows.csv"
    rows = "".join(f"{number},{sentence(dice, 3)},{dice.randrange(9999)},2024-03-02\n" for number in range(50_000))
    table.write_text(f"id,name,price,sold\n{rows}")
    with opened(folder / "rows") as memory:
        memory.add(table)
        size = memory.status().bytes
        table.write_text(table.read_text() + "50000,new,1,2024-03-03\n")
        embedded = memory.sync().embedded
    print(f"a CSV of {table.stat().st_size / 1e6:.1f} MB: {size / 1e6:.0f} MB; a new row embeds {embedded}")


def first_hits(memory, question):
    return [hit.passage for hit in memory.retrieve(question).hits]


def same(folder, server):
    """Real questions and models, on copies of one store."""
    from traversal.store.backends.postgres import Postgres as Dialect

    agreed, lite_times, times, trips = [], [], [], []
    for name in ("logseq-docs", "pride", "hound"):
        with sets.memory(name) as lite, Memory(server.new_store()) as memory:
            lite.export(folder / name)
            memory.import_(folder / name)
            questions = [one.question for one in sets.questions(name, "fit")[: 200 - len(agreed)]]
            for question in questions[:8]:
                lite_times.append(sets.seconds(lite.retrieve, question))
                times.append(sets.seconds(memory.retrieve, question))
            with sets.remembering():
                for question in questions:
                    with mock.patch.object(Dialect, "execute", autospec=True, side_effect=Dialect.execute) as execute:
                        hits = first_hits(memory, question)
                    agreed.append(hits == first_hits(lite, question))
                    trips.append(execute.call_count)
    ratio = statistics.median(times) / statistics.median(lite_times)
    print(f"the same five hits for {sum(agreed)} of {len(agreed)}")
    print(f"{ratio:.2f}× SQLite's time; {statistics.median(trips)} statements")


def large(folder, server):
    dice, addresses = random.Random(0), {count: server.new_store() for count in (10_000, 100_000)}
    for count, address in addresses.items():
        texts = [" ".join(sentence(dice, 12) for _ in range(3)) for _ in range(count)]
        (folder / f"{count}.txt").write_text("".join(f"Chapter {n}\n\n{text}\n\n" for n, text in enumerate(texts)))
        with opened(address) as memory:
            memory.add(folder / f"{count}.txt")
    server.execute("VACUUM ANALYZE")
    for count, address in addresses.items():
        dice = random.Random(5)
        with opened(address) as memory:
            seconds = median_seconds(memory.retrieve, [sentence(dice, 6) for _ in range(12)])
        print(f"{count:,} passages: retrieve {seconds:.2f} s")


def work(address, log, seed):
    """Adds and asks until it is killed, and logs each record whose `add_records` has returned."""
    os.environ["TRAVERSAL_MACHINE"] = f"worker {seed}"
    dice = random.Random(seed)
    while True:
        try:
            with opened(address) as memory:
                ids = memory.add_records([{"text": sentence(dice)} for _ in range(5)])
                with log.open("a") as file:
                    file.write("".join(f"{id}\n" for id in ids))
                memory.ask(f"What is {sentence(dice, 2)}", budget=BUDGET)
        except TraversalError:
            time.sleep(0.2)


def workers(folder, server):
    address, log, dice = server.new_store(), folder / "added", random.Random(0)
    context, seeds = multiprocessing.get_context("spawn"), iter(range(1000))

    def start():
        process = context.Process(target=work, args=(address, log, next(seeds)))
        process.start()
        return process

    running = [start() for _ in range(4)]
    time.sleep(20)
    for round in range(10):
        time.sleep(6)
        victim = dice.randrange(4)
        os.kill(running[victim].pid, signal.SIGKILL)
        running[victim] = start()
        if round == 4:
            server.restart()
    for process in running:
        process.kill()
        process.join()
    with opened(address) as memory:
        added = set(log.read_text().split())
        lost = added - {document.document for document in memory.documents()}
        runs = memory.runs(limit=1000)
        cut = [run.run for run in runs if run.status == "unfinished"]
        for run in cut:
            memory.resume(run)
        over = sum(memory.trace(run.run).result.usage.steps > BUDGET.steps for run in runs)
    print(
        f"{len(added)} records, {len(lost)} lost; {len(runs)} runs, {len(cut)} cut off and resumed, {over} over budget"
    )


if __name__ == "__main__":
    for part in sys.argv[1:]:
        with sets.scratch() as scratch:
            if part in ("scale", "removal"):
                {"scale": scale, "removal": removal}[part](scratch)
                continue
            postgres = Postgres()
            try:
                {"same": same, "large": large, "workers": workers}[part](scratch, postgres)
            finally:
                postgres.remove()
