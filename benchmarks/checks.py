"""How often the answer checks tell a right answer from a wrong one.

`python benchmarks/checks.py fit` lists the cases that they get wrong; `test` only counts. Without `--judge`, every
reworded answer stays `unsure`.
"""

import argparse
import json
from concurrent.futures import ThreadPoolExecutor

import sets

from traversal import Memory, actions


class Gives:
    """A navigator that reads the one document and gives a case's answer."""

    def __init__(self, case):
        self.answer = actions.Answer(answer=case["answer"], quotes=case["quotes"], inferred=case["inferred"])

    def decide(self, state):
        return [actions.Read(place="all"), self.answer]


def result_of(number, case):
    path = folder / str(number) / "note.md"
    path.parent.mkdir()
    path.write_text(f"# {case['heading']}\n\n{case['text']}" if case["heading"] else case["text"])
    judge = {"sub_model": options.judge, "sub_api_base": options.api_base} if options.judge else {}
    return memory.ask(case["question"], within=path.parent, navigator=Gives(case), learn=False, budget="deep", **judge)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("part", choices=["fit", "test"])
parser.add_argument("--judge", metavar="MODEL", help="a chat model that can call tools")
parser.add_argument("--api-base", metavar="URL")
parser.add_argument("--at-once", type=int, default=1, metavar="N")
options = parser.parse_args()
cases = [json.loads(line) for line in (sets.HERE / f"questions/checks/{options.part}.jsonl").read_text().splitlines()]
with sets.scratch() as folder, Memory(folder / "store") as memory, ThreadPoolExecutor(options.at_once) as pool:
    results = list(pool.map(result_of, range(len(cases)), cases))
judged = {True: [], False: []}
for case, result in zip(cases, results, strict=True):
    judged[case["right"]].append((result.status == "answered") == case["right"])
    if options.part == "fit" and not judged[case["right"]][-1]:
        print(*(repr(case[key]) for key in ("right", "heading", "text", "question", "answer", "quotes")), sep=" | ")
        print("   ", result.reason, "(inferred)" * case["inferred"])
print(f"right answers passed: {sum(judged[True])} of {len(judged[True])}")
print(f"wrong answers caught: {sum(judged[False])} of {len(judged[False])}")
print(f"calls to the judge: {sum(result.usage.calls for result in results)}")
