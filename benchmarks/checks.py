"""How often the answer checks tell a right answer from a wrong one.

`python benchmarks/checks.py fit` lists the cases that they get wrong; `test` only counts.
"""

import argparse
import json

import sets

from traversal import Memory, actions


class Gives:
    """A navigator that reads the one document and gives a case's answer."""

    def __init__(self, case):
        self.answer = actions.Answer(answer=case["answer"], quotes=case["quotes"], inferred=case["inferred"])

    def decide(self, state):
        return [actions.Read(place="all"), self.answer]


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("part", choices=["fit", "test"])
part = parser.parse_args().part
cases = [json.loads(line) for line in (sets.HERE / f"questions/checks/{part}.jsonl").read_text().splitlines()]
judged = {True: [], False: []}
with sets.scratch() as folder, Memory(folder / "store") as memory:
    for number, case in enumerate(cases):
        path = folder / str(number) / "note.md"
        path.parent.mkdir()
        path.write_text(f"# {case['heading']}\n\n{case['text']}" if case["heading"] else case["text"])
        result = memory.ask(case["question"], within=path.parent, navigator=Gives(case), learn=False)
        judged[case["right"]].append((result.status == "answered") == case["right"])
        if part == "fit" and not judged[case["right"]][-1]:
            print(*(case[key] for key in ("right", "heading", "text", "question", "answer", "quotes")), sep=" | ")
            print("   ", result.reason, "(inferred)" * case["inferred"])
print(f"right answers passed: {sum(judged[True])} of {len(judged[True])}")
print(f"wrong answers caught: {sum(judged[False])} of {len(judged[False])}")
