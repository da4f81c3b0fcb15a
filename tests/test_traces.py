import io
import json
import os
import pty
import select
import subprocess
import sys
from html.parser import HTMLParser

import pytest
from rich.cells import cell_len
from rich.console import Console
from server import answer, call

from traversal import Budget
from traversal.cli import display, steps
from traversal.cli.explorer import Explorer

CHAIN = "Where was the man who poisoned Queen Ysolde born?"
NASTY = "The code is <script>alert(1)</script> [bold]x[/bold] \x1b[2J {{ 7 * 7 }} </pre><img src=x>."


def test_runs_are_listed_and_searched(example, cli):
    first, second = example.ask("Who abolished the salt tax?").run, example.retrieve("herons").run
    assert [run["run"] for run in cli("trace", "--list", "--json").json["runs"]] == [second, first]
    found = cli("trace", "--search", "MAREN salt").out
    assert first in found and second not in found
    assert first in cli("trace").out and "search for the question" in cli("trace").out


def test_the_path_to_each_citation_and_the_fate_of_a_document(example, cli, folder):
    run = example.ask(CHAIN).run
    assert "Ysolde Varn > Death → link: Dorran Quill → p3 Dorran Quill" in cli("trace", run).out
    example.add(folder({"late.md": "Late."}))
    fates = {name: example.why(name, run) for name in ("people/Dorran Quill.md", "people/Halvard Osk.md", "late.md")}
    assert [fate.fate for fate in fates.values()] == ["cited", "queued", "never found"]
    assert "was queued, at best in place" in cli("trace", run, "--why", "people/Halvard Osk.md").out


def test_exports_hold_documents_as_text(memory, folder, serve, cli, tmp_path):
    server = serve(lambda _: answer("<script>alert(1)</script>", NASTY))
    memory.ask("<b>What</b> is the code?", within=folder({"a.txt": NASTY}), **server.options)
    for name in ("run.html", "run.jsonl"):
        assert cli("trace", "--export", tmp_path / name).code == 0
    assert cli("trace", "--export", tmp_path / "run.html").code == 2
    page, tags, texts = (tmp_path / "run.html").read_text(), set(), []
    parser = HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.append
    parser.feed(page)
    assert not tags & {"script", "img", "b", "link", "a"} and "\x1b" not in page
    assert "<script>alert(1)</script> [bold]x[/bold]" in "".join(texts) and "── system ──" in "".join(texts)
    head, *events = map(json.loads, (tmp_path / "run.jsonl").read_text().splitlines())
    assert [event["kind"] for event in events] == [event.kind for event in memory.trace(head["run"]).events]


def test_fifty_agents_read_at_eighty_columns(example, serve):
    def script(seen):
        depth = seen.question.count(".")
        return (
            [call("delegate", questions=[f"{seen.question}.{n}" for n in range(7)])]
            if depth < 2 and seen.turn == 1
            else answer("")
        )

    budget = Budget(steps=999, calls=999, tokens=10**8)
    trace = example.trace(example.ask("Part", budget=budget, **serve(script).options).run)
    console = Console(file=io.StringIO(), width=80, height=24)
    display.agents(console, trace.events)
    explorer = Explorer(console, list(steps.steps(trace)))
    assert explorer.press("G") and len(explorer.screen().renderables) == 24
    console.print(explorer.screen())
    lines = console.file.getvalue().splitlines()
    assert max(map(cell_len, lines)) <= 80 and sum("[granted" in line for line in lines) >= 57


def on_terminal(*args, typed):
    """`typed` pairs what to wait for with the keys to send then."""
    ours, theirs = pty.openpty()
    env = os.environ | {"TERM": "xterm", "NO_COLOR": "1", "COLUMNS": "100", "LINES": "40"}
    process = subprocess.Popen(
        [sys.executable, "-m", "traversal", *args], stdin=theirs, stdout=theirs, stderr=theirs, env=env
    )
    try:
        for awaited, keys in typed:
            seen = b""
            while awaited.encode() not in seen:
                assert select.select([ours], [], [], 90)[0], f"never saw {awaited!r} in {seen!r}"
                seen += os.read(ours, 65536)
            assert b"\x1b[3" not in seen.replace(b"\x1b[39", b""), "colour, despite NO_COLOR"
            os.write(ours, keys.encode())
        while process.poll() is None:
            if select.select([ours], [], [], 0.1)[0]:
                os.read(ours, 65536)
        return process.returncode
    finally:
        process.kill()
        os.close(ours)
        os.close(theirs)


def test_stepping_by_key_opens_a_passage(example):
    example.ask(CHAIN)
    typed = [("q quit", "j\x1b[B\n"), ("The queue after this step", "q"), ("q quit", "q")]
    assert on_terminal("trace", "--step", typed=typed) == 0


def test_a_session_takes_follow_up_questions(example):
    typed = [
        ("? ", "Who abolished the salt tax?\n"),
        ("steps,", "Who was her husband?\n"),
        ("Maren Varn's husband", ""),
    ]
    assert on_terminal("ask", typed=[*typed, ("\n? ", "\x04")]) == 0
    assert example.runs()[0].answer == "Tobiah Renn"


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_completion(cli, shell):
    assert "--max-steps" in cli("completion", shell).out
