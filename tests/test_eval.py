import json

import pytest
from conftest import EXAMPLE

QUESTIONS = [
    {"id": 1, "question": "Who abolished the salt tax?", "answers": ["Maren Varn"], "type": "single"}
    | {"evidence": [{"path": "people/Maren Varn.md", "quote": "abolished the  salt tax"}]},
    {"id": 2, "question": "What is the coin of Tessary?", "answers": ["gold"], "type": "single"}
    | {"evidence": [{"path": "places/Tessary.md", "line": 4}, {"path": "lost.md", "line": 1}]},
    {"id": 3, "question": "Who won the football cup?", "answers": [], "type": "unanswerable"},
]


def test_figures_failures_and_resuming(cli, folder, memory):
    args = "eval", folder({"questions.jsonl": "\n".join(map(json.dumps, QUESTIONS))}), "--in", EXAMPLE
    result = cli(*args, "--json").json
    means = {name: figure["mean"] for name, figure in result["overall"].items()}
    assert (means["recall"], means["recall_flat"], means["all_evidence"], means["f1"]) == (0.75, 0.75, 0.5, 0.5)
    assert result["types"]["unanswerable"]["abstained_rightly"]["mean"] == 1
    assert "lost.md" in result["warnings"][0]
    [failure] = result["failures"]
    assert "silver wick" in cli("trace", failure["run"], "--store", result["store"]).out
    shown = cli(*args).out
    assert failure["run"] in shown and "75.0 (50–100)" in shown
    status = cli("status", "--store", result["store"], "--json").json
    assert (status["runs"], status["saved_answers"], memory.status().modules) == (12, 0, [])
    assert cli(*args, "--sample", 2, "--no-answers", "--json").json["questions"] == 2


def test_locomo(cli, folder):
    def sample(name, pet):
        turns = [{"speaker": "Ana", "dia_id": "D1:1", "text": f"I adopted a {pet} yesterday."}]
        asked = {"question": "What did Ana adopt?", "answer": pet, "evidence": ["D:1:01", "D"], "category": 4}
        talk = {"session_1_date_time": "1:56 pm on 8 May, 2023", "session_1": turns}
        return {"sample_id": name, "conversation": talk, "qa": [asked]}

    notes = folder({"set.json": json.dumps([sample("a", "cat"), sample("b", "dog")])})
    overall = cli("eval", notes / "set.json", "--json").json["overall"]
    assert (overall["recall"]["mean"], overall["f1"]["mean"]) == (1, 1)


@pytest.mark.parametrize(
    ("lines", "cause"), [('{"id": 1}', ":1: question is wrong"), ("\n{oops", ":2: the line"), ("", "no questions")]
)
def test_a_broken_set_names_its_line(cli, folder, lines, cause):
    ran = cli("eval", folder({"questions.jsonl": lines, "corpus.jsonl": ""}))
    assert (ran.code, cause in ran.err) == (2, True)
