"""`remember` and a night's `sleep` after one year and ten, at 20 episodes a day: `python benchmarks/diary.py`."""

import json
import random
from datetime import UTC, datetime, timedelta
from statistics import median

import sets

from traversal import Memory

dice, start = random.Random(0), datetime(2020, 1, 1, 8, tzinfo=UTC)
WORDS = [f"{a}{b}{c}" for a in "bdfgklmnprst" for b in ("al", "en", "ir", "on", "us") for c in ("a", "et", "ok", "im")]


def text():
    return f"Today I saw the {' and the '.join(dice.sample(WORDS, 4))}."


def day(number):
    return [start + timedelta(number, minutes=35 * n) for n in range(20)]


with sets.scratch() as folder, Memory(folder / "store", clock=lambda: now) as memory:
    rows = []
    for first, last in (0, 365), (370, 3650):
        now = start + timedelta(last)
        turns = ({"role": "user", "content": text(), "at": at.isoformat()} for n in range(first, last) for at in day(n))
        (folder / f"{first}.jsonl").write_text("\n".join(map(json.dumps, turns)))
        with sets.random_vectors():
            memory.add(folder / f"{first}.jsonl", module="episodes")
            memory.sleep()
        remembering, sleeping = [], []
        for number in range(last, last + 5):
            for now in day(number):  # noqa: B007 (the clock reads it)
                remembering.append(sets.seconds(memory.remember, text()))
            sleeping.append(sets.seconds(memory.sleep))
        rows.append((median(remembering), median(sleeping)))
        print(
            f"{memory.modules()[0].passages:,} episodes: remember {1000 * rows[-1][0]:.1f} ms, sleep "
            f"{1000 * rows[-1][1]:.0f} ms",
            flush=True,
        )
    print(f"remember {rows[1][0] / rows[0][0]:.2f}×, sleep {rows[1][1] / rows[0][1]:.2f}×")
