"""`traversal mcp` as a process, through the SDK's own client."""

import asyncio
import json
import os
import re
import sys
import threading

import pytest
from conftest import holds, start
from mcp import Client, StdioServerParameters
from server import Fault, call
from test_sweep_tables import LOG, lines, notes

from traversal.integrations import mcp as integration
from traversal.integrations.mcp import downloads


def client(*flags):
    command = ["-m", "traversal", "mcp", *map(str, flags)]
    return Client(StdioServerParameters(command=sys.executable, args=command, env=dict(os.environ)))


async def test_all_tools_work_while_another_process_adds(example, folder):
    adding = start("add", folder({f"{n}.md": f"Crate {n} holds part {n}." for n in range(600)}))
    told = []

    async def progress(_, __, message):
        told.append(message)

    async with client("--max-steps", 20, "--json") as mcp:
        asked = await mcp.call_tool(
            "ask", {"question": "Who abolished the salt tax?", "max_steps": 999}, progress_callback=progress
        )
        result = asked.structured_content
        assert (result["answer"], result["agents"][0]["granted"]["steps"]) == ("Maren Varn", 20)
        assert "loaded Maren Varn" in told
        [hit] = (await mcp.call_tool("search", {"question": "heron", "k": 1})).structured_content["hits"]
        assert "Pike" in (await mcp.call_tool("show", {"id": hit["passage"]})).content[0].text
        assert (await mcp.call_tool("find", {"pattern": "tame heron"})).structured_content["total"] == 1
        assert "Dorran Quill.md" in (await mcp.call_tool("outline", {"place": "people"})).content[0].text
        await mcp.call_tool("remember", {"text": "I moved to Oslo."})
        assert "Oslo" in (await mcp.call_tool("context", {})).structured_content["text"]
        outside = folder({"secret.md": "Secret."}, "outside") / "secret.md"
        refused = await mcp.call_tool("show", {"id": str(outside)})
        assert refused.is_error and "There is no passage" in refused.content[0].text
    adding.communicate()
    assert adding.returncode == 0


async def test_read_only_limited_to_a_module_and_cancelled(example, serve):
    example.remember("My pin is 4417.", id="pin")
    called = threading.Event()
    server = serve(lambda _: called.set() or Fault(manner="hang"))
    async with client("--json", "--read-only", "--module", "example", *server.flags) as mcp:
        assert {tool.name for tool in (await mcp.list_tools()).tools} == {
            "ask",
            "search",
            "find",
            "outline",
            "read",
            "query",
            "sweep",
            "check",
            "show",
            "context",
            "facts",
        }
        assert (await mcp.call_tool("show", {"id": "pin"})).is_error
        assert (await mcp.call_tool("facts", {})).structured_content["facts"] == []
        filtered = await mcp.call_tool("search", {"question": "heron", "where": {"title": "Maren Varn"}})
        assert {hit["title"] for hit in filtered.structured_content["hits"]} == {"Maren Varn"}
        assert (await mcp.call_tool("search", {"question": "pin", "module": "episodes"})).is_error
        asking = asyncio.create_task(mcp.call_tool("ask", {"question": "Who kept a heron?"}))
        await asyncio.to_thread(called.wait, 90)
        asking.cancel()
        with pytest.raises(asyncio.CancelledError):
            await asking
        run, _ = example.runs()
        # The run lets go of its lock when it has wound down.
        await asyncio.to_thread(example._services.store.database.lock(f"runs/{run.run}").hold, 30)
        assert "4417" not in (await mcp.call_tool("context", {"question": "pin"})).content[0].text
    assert (run.status, len(server.requests)) == ("unfinished", 1)


async def test_a_first_download_does_not_hold_a_call_until_the_client_gives_up(example, monkeypatch):
    downloaded, prepare = threading.Event(), example._services.reader.prepare
    monkeypatch.setattr(example._services.reader, "prepare", lambda: downloaded.wait(60) and prepare())
    monkeypatch.setattr(downloads, "_WAIT_SECONDS", 0)
    async with Client(integration.server(example, {}, read_only=True)) as mcp:
        early = await mcp.call_tool("ask", {"question": "Who abolished the salt tax?"})
        assert early.is_error and "still downloading" in early.content[0].text
        downloaded.set()
        monkeypatch.setattr(downloads, "_WAIT_SECONDS", 60)
        late = await mcp.call_tool("ask", {"question": "Who abolished the salt tax?"})
    assert late.content[0].text.startswith("answered: Maren Varn\n[1] people/Maren Varn.md:3")


def served(memory, **options):
    return Client(integration.server(memory, options, read_only=False))


async def text(mcp, tool, fails=False, **arguments):
    reply = await mcp.call_tool(tool, arguments)
    assert reply.is_error == fails, reply.content[0].text
    return reply.content[0].text


async def test_replies_fit_a_page_whatever_is_asked(store, hashed, folder):
    long = {"long.md": "\n\n".join(f"段落 {n}。" + "長い文章です。" * 40 for n in range(150))}
    with hashed(store) as memory:
        memory.add(folder({f"shift/{name}": note for name, note in notes(200, 20).items()} | long))
        async with served(memory) as mcp:
            listed = [tool.model_dump(by_alias=True, exclude_none=True) for tool in (await mcp.list_tools()).tools]
            assert len(json.dumps(listed) + mcp.instructions) < 4 * 2500 and "201 documents" in mcp.instructions
            assert all(tool["annotations"]["destructiveHint"] is False for tool in listed)
            assert len(await text(mcp, "outline")) < 4 * 2000
            assert len(await text(mcp, "search", question="gauges")) < 4 * 1200
            page = await text(mcp, "find", pattern="the")
            assert len(page) < 4 * 2500 and page.startswith("200 lines in 200 documents")
            start = int(re.search(r"give start=(\d+)", page)[1])
            assert f"note-{start - 1}.md" in await text(mcp, "find", pattern="the", start=start)
            greedy = [
                ("search", {"question": "gauges", "k": 1000}),
                ("find", {"pattern": ".", "regex": True, "whole": True, "limit": 10**6}),
                ("read", {"place": "long.md"}),
                ("show", {"id": "long.md"}),
                ("query", {"query": "SELECT group_concat(text), * FROM lines GROUP BY passage"}),
                ("context", {"question": "gauges", "tokens": 10**6}),
                ("sweep", {"question": "What?"}),
            ]
            for tool, arguments in greedy:
                reply = await text(mcp, tool, **arguments)
                assert len(reply.encode()) < 4 * 7600 and "The rest is cut" not in reply, tool
            assert "no such argument. find takes" in await text(mcp, "find", True, pattern="a", folder="shift")


async def test_calls_keep_to_a_scope_and_make_one_trace(memory, store, folder, cli):
    memory.add(root := folder({f"log/{name}": note for name, note in LOG.items()} | {"old.md": "Valve V-0 leaked."}))
    async with served(memory) as mcp:
        assert "V-0" not in await text(mcp, "search", query="leaked valve", scope=["log"])
        assert (await text(mcp, "find", pattern="leaked", scope="log")).startswith("2 lines in 2 documents")
        assert "n: 3" in await text(mcp, "query", query="SELECT count(*) AS n FROM documents", scope=["log/*"])
        assert "log/2024-03-06.md:1\nValve V-2 leaked." in await text(
            mcp, "read", place=str(root / "log/2024-03-06.md")
        )
        assert [event.kind for event in memory.trace().events] == ["started", "searched", "found", "queried", "read"]
        assert len(memory.runs()) == 1 and "find leaked" in cli("trace").out
        (root / "log/2024-03-06.md").unlink()
        assert "V-2" not in await text(mcp, "find", pattern="leaked")
    assert [run.status for run in memory.runs()] == ["searched", "erased"]
    memory.forget("leaked", confirm=True)
    assert [run.status for run in memory.runs()] == ["erased"] and not holds(store, "leaked valve")


async def test_a_local_only_module_stays_out_of_every_tool(memory, folder, cli):
    memory.add(folder(LOG))
    memory.add(folder({"ills.csv": "who,ill\nfitter,quinsy\n"}, "private"), local_only=True)
    claims = [
        {"text": "He is ill.", "quotes": ["fitter"], "places": ["p4"]},
        {"text": "Ill.", "query": "SELECT * FROM ills"},
    ]
    calls = {"search": {"question": "ill"}, "find": {"pattern": "fitter"}, "outline": {}, "read": {"place": "p1-p9"}}
    calls |= {"query": {"query": "SELECT * FROM lines"}, "sweep": {"question": "Who?"}, "check": {"claims": claims}}
    async with served(memory) as mcp:
        said = [mcp.instructions, *[(await mcp.call_tool(*pair)).content[0].text for pair in calls.items()]]
    for command in ["find", "fitter"], ["outline"], ["query", "SELECT * FROM lines"], ["read", "p4"]:
        said += vars(cli("--hosted", *command)).values()
    assert not re.search(r"quinsy|ills\.csv|private", str(said)) and "quinsy" in cli("find", "fitter").out
    refused = [("find", "a", "--module", "private"), ("find", "a", "--in", folder({}, "new")), ("remove", "p1")]
    assert [cli("--hosted", *command).code for command in refused] == [2, 2, 2]


def items_in(reply):
    return [f"{leak} [{id}]" for id, leak in re.findall(r"^\[(p\d+)\].*\n.*(Valve V-\d+ leaked)", reply, re.M)]


async def test_a_sweep_outlives_a_reader_and_learns_from_the_other(store, hashed, folder):
    with hashed(store) as memory:
        memory.add(folder(notes(300, 30)))
        async with served(memory) as mcp:
            lost, reply = await asyncio.gather(*(text(mcp, "sweep", question="What went wrong?") for _ in range(2)))
            assert set(re.findall(r"e\d+x", lost)).isdisjoint(re.findall(r"e\d+x", reply))
            slices = []
            while slice := re.search(r"^Slice (\S+)\. ", reply, re.M):
                slices.append(reply)
                if len(slices) == 2:
                    wrong = await text(mcp, "sweep", True, slice=slice[1], items=["V-999 leaked [p99999]"])
                    so_far = await text(mcp, "sweep", slice=slice[1], items=items_in(reply), stop=True)
                    assert "not taken back" in wrong and so_far.startswith("unsure") and "of 300 passages" in so_far
                reply = await text(mcp, "sweep", slice=slice[1], items=items_in(reply))
            assert reply.startswith("answered: 30 rows; read 300 of 300 passages")
            assert re.findall(r"e\d+x", slices[-1]) == re.findall(r"e\d+x", lost)
            assert not any(map(items_in, slices[-3:-1])), "its finds came first"
            assert "count(*): 30" in await text(mcp, "query", query="SELECT count(*) FROM s1")
            assert await text(mcp, "sweep", question="What went wrong?") == reply
        swept = memory.trace(memory.runs()[-1].run)
    assert (swept.result.coverage.read, len(swept.result.table.rows)) == (300, 30)


async def test_a_caller_fills_columns_and_a_server_with_a_model_reads_itself(memory, folder, serve):
    memory.add(folder(LOG))
    async with served(memory) as mcp:
        reply = await text(mcp, "sweep", question="Which leaked?", columns=["valve", "day"])
        id = re.search(r"^\[(p\d+)\].*\n.*V-1", reply, re.M)[1]
        assert (await text(mcp, "sweep", slice="s1.1", stop=True)).startswith("unsure: 0 rows; read 0 of 3")
        assert "2 cells" in await text(mcp, "sweep", True, slice="s1.1", rows=[[f"V-1 [{id}]"]])
        assert "V-1 | Monday (2024-03-04.md:1)" in await text(
            mcp, "sweep", slice="s1.1", rows=[[f"V-1 [{id}]", "Monday"]]
        )
    async with served(memory, **serve(lines).options) as mcp:
        assert (await text(mcp, "sweep", question="Which leaked?")).startswith("answered: 2 rows; read 3 of 3")
        assert "count(*): 2" in await text(mcp, "query", query="SELECT count(*) FROM sweep")


CLAIMS = [
    {"text": "Valve V-2 leaked.", "quotes": ["V-2 leaked"]},
    {"text": "V-1 lost 1,300 litres.", "places": ["2024-03-04.md:1"]},
    {"text": "V-1 was tight.", "places": ["p1"]},
    {"text": "V-3 leaked.", "quotes": ["Valve V-3 leaked"]},
    {"text": "2", "query": "SELECT count(*) FROM lines WHERE text LIKE '%leaked%'"},
]


async def test_check_looks_for_a_quote_only_on_the_lines_that_are_named(memory, folder):
    memory.add(folder({"a.md": "The roof leaked.\n\nThe boiler held."}))
    claims = [{"text": "The boiler held.", "quotes": ["boiler held"], "places": [f"a.md:{n}-{n}"]} for n in (1, 3)]
    async with served(memory) as mcp:
        assert re.findall(r"^\d\. (\w+)", await text(mcp, "check", claims=claims), re.M) == ["failed", "supported"]


async def test_check_says_what_agrees_and_what_no_model_judged(memory, folder, serve):
    memory.add(folder(LOG))
    async with served(memory) as mcp:
        reply = await text(mcp, "check", claims=CLAIMS)
    assert re.findall(r"^\d\. (\w+)", reply, re.M) == ["supported", "failed", "unjudged", "failed", "supported"]
    for part in '- 2024-03-06.md:1: "V-2 leaked"', "lacks the number 1,300", "no model judged", "not in any document":
        assert part in reply
    server = serve(None)
    server.judge = lambda seen: [call("verdict", unsupported=[1])]
    async with served(memory, **server.options) as mcp:
        assert "3. failed: a model" in await text(mcp, "check", claims=CLAIMS)


def test_the_skill_can_be_installed_and_its_commands_give_the_servers_text(memory, folder, cli, tmp_path, store):
    memory.add(folder(LOG))
    skill = cli("skill", "--store", store).out
    assert skill.startswith("---\nname: traversal\ndescription: ") and f"--hosted --store {store} query" in skill
    assert [cli("skill", "--install", tmp_path / "skills").code for _ in range(2)] == [0, 0]
    assert "differs" in cli("skill", "--install", tmp_path / "skills", "--store", store).err
    assert (tmp_path / "skills/traversal/SKILL.md").read_text() == cli("skill").out[:-1]

    async def over_mcp():
        async with served(memory) as mcp:
            return [await text(mcp, "find", pattern="leaked"), await text(mcp, "search", question="oil")]

    assert [cli(*command).out[:-1] for command in (["find", "leaked"], ["search", "oil"])] == asyncio.run(over_mcp())
