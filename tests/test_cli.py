import contextlib
import re
import sqlite3

import pytest
from conftest import EXAMPLE, start


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["ask", "Who?"], "is empty; run `traversal add"),
        (["ask", "  ", "--in", EXAMPLE], "question is empty"),
        (["ask", "x" * 4001], "shorten it to 4000"),
        (["add", "/no/such/folder"], "does not exist"),
        (["ask", "Who?", "--in", "/no/such/folder"], "does not exist"),
        (["ask", "Who?", "--in", EXAMPLE, "--model", "nonsense"], "'nonsense' is unknown"),
        (["ask", "Who?", "--in", EXAMPLE, "--model", "anthropic/claude-sonnet-4-5"], "set ANTHROPIC_API_KEY"),
        (["ask", "Who?", "--in", EXAMPLE, "--budget", "huge"], "choose from deep, default, quick"),
        (["ask", "Who?", "--max-steps", "-3"], "limit on steps"),
        (["search", "Who?", "-k", "0"], "1 to 1000"),
        (["search", "Who?", "--in", EXAMPLE, "--module", "other"], "no module 'other'"),
        (["trace"], "no runs yet"),
        (["show", "p9"], "no passage"),
        (["remove", "nothing"], "no path or document"),
        (["frobnicate"], "invalid choice"),
    ],
)
def test_a_wrong_call_gets_one_line(cli, args, cause):
    ran = cli(*args)
    assert (ran.code, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert cause in ran.err
    assert cause in cli(*args, "--json").json["error"]


def test_a_failed_download_gets_one_line(serve, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", serve(None).url)
    monkeypatch.setenv("TRAVERSAL_MODELS", str(tmp_path / "models"))
    process = start("add", EXAMPLE)
    out, err = process.communicate()
    assert (process.returncode, out, err.count("\n")) == (1, "", 1)
    assert "Could not download" in err


def test_a_newer_store_is_refused_and_left_alone(example, store, cli):
    with contextlib.closing(sqlite3.connect(store / "store.sqlite")) as db:
        db.execute("PRAGMA user_version=99")
        ran = cli("status")
        assert (ran.code, db.execute("PRAGMA user_version").fetchone()) == (2, (99,))
    assert "format 99" in ran.err and "upgrade" in ran.err


def test_add_reports_and_adding_again_changes_nothing(cli, folder):
    notes = folder({"a.md": "# A\nSee [[b]] and [[c]].", "b.txt": "Bees.", "plan.dwg": b"\x89PNG", "empty.md": ""})
    first = cli("add", notes).out
    assert "2 documents, 2 passages, 1 link and 1 without a page" in first
    assert "plan.dwg: no reader for .dwg files" in first and "empty.md: it holds no text" in first
    before, again = cli("status", "--json").json, cli("add", notes, "--json").json
    assert [again[name] for name in ("read", "added", "updated", "removed", "embedded")] == [0] * 5
    assert cli("status", "--json").json == before


def test_json_has_the_fields_of_the_contract(example, cli):
    result = cli("ask", "Where was Dorran Quill born?", "--json").json
    place = {"module", "document", "path", "title", "heading", "line", "page"}
    assert result.keys() >= {"run", "status", "answer", "inferred", "citations", "hits", "reason", "warnings"}
    assert result["stopped_by"] is None
    assert result["citations"][0].keys() >= place | {"quote"}
    assert result["hits"][0].keys() >= place | {"text", "score", "via"}
    assert result["usage"].keys() == {"steps", "calls", "tokens", "usd", "seconds", "input_tokens", "output_tokens"}
    assert result["agents"][0].keys() >= {"id", "parent", "question", "status", "granted", "used"}


def test_trace_shows_the_same_run_again(example, cli):
    asked = cli("ask", "Where was Dorran Quill's teacher born?")
    shown = cli("trace").out
    assert asked.out in shown
    assert all(line in shown for line in asked.err.splitlines()[1:-1])


def test_show_prints_a_document_with_its_links(example, cli):
    shown = cli("show", "people/Dorran Quill.md").out
    assert "royal apothecary" in shown
    assert "links to places/Saltmarrow.md" in shown and "linked from people/Ysolde Varn.md" in shown


def test_piped_output_is_plain_and_documents_stay_text(cli, folder, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    notes = folder({"[red].txt": "The mount point is [/usr/bin] :smile: \x1b[2J\x1b]0;title\x07 {{ 7 * 7 }}."})
    for ran in cli("ask", "What is the mount point?", "--in", notes), cli("search", "mount"), cli("trace"):
        assert ran.code == 0
        assert "\x1b" not in ran.out + ran.err
        assert "[/usr/bin] :smile:" in ran.out and "[red].txt:1" in ran.out


@pytest.mark.parametrize("question", ['"salt', "salt NEAR(tax) OR NOT * ^ -x terms:y", "'; DROP TABLE runs; --", "???"])
def test_a_question_may_hold_any_punctuation(example, question):
    assert example.retrieve(question).hits
    assert example.retrieve(question, walk=False).hits


def test_an_unquoted_question_is_one_question_even_around_a_flag(cli, example):
    ran = cli("ask", "Who", "abolished", "--no-learn", "the", "salt", "tax?", "--json")
    assert ran.json["agents"][0]["question"] == "Who abolished the salt tax?"
    assert cli("ask", "Who", "--no-lern").code == cli("status", "now").code == 2


def test_more_gives_the_next_sources_once_each(cli, example, monkeypatch):
    typed = iter(["more", "Why was Queen Ysolde poisoned?", "more", "more", "exit"])
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("builtins.input", lambda _: next(typed))
    ran = cli("ask")
    shown = re.findall(r"\[(p\d+), ", ran.out)
    assert "Nothing has been asked yet" in ran.err and len(set(shown)) == len(shown) == 6


def test_the_session_has_commands_and_leaves_an_empty_it_alone(cli, example, monkeypatch):
    typed = iter(["help", "Who poisoned Queen Ysolde?", "Is it OK to fish in the Wend?", "exit", "never read"])
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("builtins.input", lambda _: next(typed))
    ran = cli("ask")
    assert ran.code == 0 and "ends the session" in ran.err and "Dorran Quill OK" not in ran.err
    assert [run.question for run in example.runs()] == ["Is it OK to fish in the Wend?", "Who poisoned Queen Ysolde?"]
    assert list(typed) == ["never read"]
