"""An assistant's memory over six months, in which some facts change: `python benchmarks/lives.py --help`.

`test` reports on the lives that nothing was tuned on. The sentences of the `fit` lives are among the classifier's
examples, so its figures on those are flattered. `fit` saves the subject classifier of the default embedder,
after a change to its examples. `speed` times `context` after one year and after ten.
"""

import argparse
import contextlib
import json
import re
from collections import Counter
from datetime import UTC, datetime, timedelta
from statistics import median
from unittest import mock

import sets

from traversal import Budget, Memory
from traversal.consolidation.summaries import SummaryWriter
from traversal.models import subjects
from traversal.text import words

LIVES = sets.HERE / "questions/lives"
END = datetime(2025, 7, 6, 12, tzinfo=UTC)
TOKENS = 1000


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def holds(text, phrases):
    return any(f" {words.key(phrase)} " in f" {words.key(text or '')} " for phrase in phrases)


def grade(question, answer):
    """An `answered` is right if it has the current value, or is from its quote and is no old value."""
    if answer.status != "answered":
        return answer.status
    is_right = holds(answer.answer, question["current"]) or any(
        holds(one, [answer.answer]) for one in question["current"]
    )
    is_cited = any(holds(citation.quote, question["current"]) for citation in answer.citations[:1])
    is_old = any(holds(one, [answer.answer]) or holds(answer.answer, [one]) for one in question.get("stale", ()))
    return "right" if is_right or (is_cited and not is_old) else "wrong"


def live(life, model=None, verbose=False):
    """The counts for one life. With a model, `sleep` writes facts with it, and the questions still take none."""
    counts = Counter()
    with sets.scratch() as folder, Memory(folder / "store", clock=lambda: END) as memory:
        memory.add(life / "messages.jsonl")
        memory.sleep()
        if model:
            with mock.patch.object(SummaryWriter, "write_all"):
                slept = memory.sleep(model=model, budget=Budget(preset="deep", seconds=3600))
            print(f"wrote {slept.facts_written}, ended {slept.facts_ended}: {slept.usage} {slept.warnings}", flush=True)
        questions, facts = (
            lines(life / "questions.jsonl"),
            memory.facts(history=True).facts,
        )
        counts["facts listed"] = len(facts)
        for question in questions:
            kind, text = question["type"], question["question"]
            is_held = holds(memory.context(text, TOKENS).text, question["current"])
            own = [fact for fact in facts if holds(fact.source.quote, question["current"])]
            counts.update({kind: 1, f"{kind}: in context": is_held, f"{kind}: listed": bool(own)})
            counts[f"{kind}: ended wrongly"] += bool(own) and all(fact.status == "ended" for fact in own)
            old = [fact for fact in facts if holds(fact.source.quote, question.get("stale", ())) and fact not in own]
            counts[f"{kind}: old one not marked"] += any(not fact.later for fact in old)
            answer = None if kind == "request" else memory.ask(text, learn=False)
            if answer:
                verdict = grade(question, answer)
                is_shown = verdict == "right" or holds(answer.answer, question["current"])
                counts.update({f"{kind}: {verdict}": 1, f"{kind}: in answer": is_shown})
            if verbose and (not is_held or (answer and (verdict == "wrong" or not is_shown))):
                print(life.name, is_held, question, answer and (answer.status, answer.answer), flush=True)
    return counts


def test(part, names, model, verbose):
    lives = [life for life in sorted((LIVES / part).iterdir()) if not names or life.name in names]
    with contextlib.nullcontext() if model else sets.remembering():
        counts = sum((live(life, model, verbose) for life in lives), Counter())
    for name, count in sorted(counts.items()):
        print(f"{name}: {count}")


def others(folder=sets.DATA / "lives"):
    """The lives in the public data, whose authors never saw this project. Nothing may be fitted on them."""
    counts = Counter()
    for life in sorted(folder.iterdir()):
        said = lines(life / "messages.jsonl")
        now = datetime.fromisoformat(said[-1]["at"]) + timedelta(days=1)
        with (
            sets.scratch() as own,
            Memory(own / "store", clock=lambda now=now: now) as memory,
            sets.remembering(),
        ):
            for message in said:
                memory.remember(message["text"], at=message["at"], speaker=message["speaker"])
            memory.sleep()
            for asked in (one for one in lines(life / "questions.jsonl") if one["type"] == "current"):
                text, answer = asked["question"], memory.ask(asked["question"], learn=False).answer or ""
                hits = " ".join(hit.text for hit in memory.retrieve(text, k=3, walk=False).hits)
                counts["changed facts"] += 1
                counts["in context"] += bool(re.search(asked["right"], memory.context(text, TOKENS).text, re.I))
                for name, shown in ("ask", answer), ("three flat hits", hits):
                    is_right, is_old = (bool(re.search(asked[key], shown, re.I)) for key in ("right", "stale"))
                    counts.update({f"{name}: the current value": is_right, f"{name}: only the old": is_old > is_right})
    print(dict(counts))


def fit():
    with sets.scratch() as folder, Memory(folder / "store") as memory, sets.remembering():
        subjects.SHIPPED.write_bytes(subjects.SubjectClassifier.learned(memory._services.embedder(())).to_bytes())


def speed():
    """The lives one after another, again and again, at 20 messages a day. Passages get synthetic vectors."""
    lives = sorted((LIVES / "fit").iterdir())
    said = [message for life in lives for message in lines(life / "messages.jsonl")]
    questions = [question["question"] for question in lines(lives[1] / "questions.jsonl")]
    start, medians = END - timedelta(3650), []
    with sets.scratch() as folder, Memory(folder / "store", clock=lambda: now) as memory:
        for first, last in (0, 365), (365, 3650):
            now = start + timedelta(last)
            with (folder / f"{first}.jsonl").open("w") as log:
                for number in range(20 * first, 20 * last):
                    at = start + timedelta(number // 20, minutes=number % 20 * 10)
                    print(json.dumps(said[number % len(said)] | {"timestamp": at.isoformat()}), file=log)
            on_adding, on_sleeping = "traversal.memory.adding.catch_up", "traversal.consolidation.facts.catch_up"
            with sets.random_vectors(), mock.patch(on_adding), mock.patch(on_sleeping):
                memory.add(folder / f"{first}.jsonl", module="episodes")
                memory.sleep()
            with sets.remembering():
                memory.context()
            times = []
            for number, text in enumerate(questions):
                # As in a conversation, where each turn may bring a new fact.
                memory.remember(f"My locker is number {number}.", at=now - timedelta(minutes=60 - number))
                times.append(sets.seconds(memory.context, text, TOKENS))
            medians.append(median(times))
            print(f"{memory.modules()[0].passages:,} messages: context {medians[-1]:.3f} s", flush=True)
    print(f"{medians[1] / medians[0]:.2f}×")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["test", "others", "fit", "speed"])
    parser.add_argument("--part", choices=["test", "fit"], default="test", help="which lives")
    parser.add_argument("--lives", nargs="+")
    parser.add_argument("--model")
    parser.add_argument("--verbose", action="store_true", help="print each failure")
    args = parser.parse_args()
    {
        "test": lambda: test(args.part, args.lives, args.model, args.verbose),
        "others": others,
        "fit": fit,
        "speed": speed,
    }[args.task]()
