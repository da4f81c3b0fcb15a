"""`traversal mcp` as a process, through the SDK's own client."""

import asyncio
import os
import sys
import threading

import pytest
from conftest import start
from mcp import Client, StdioServerParameters
from server import Fault

from traversal.integrations import mcp as integration


def client(*flags):
    command = ["-m", "traversal", "mcp", *map(str, flags)]
    return Client(StdioServerParameters(command=sys.executable, args=command, env=dict(os.environ)))


async def test_all_tools_work_while_another_process_adds(example, folder):
    adding = start("add", folder({f"{n}.md": f"Crate {n} holds part {n}." for n in range(600)}))
    told = []

    async def progress(_, __, message):
        told.append(message)

    async with client("--max-steps", 20) as mcp:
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
    async with client("--read-only", "--module", "example", *server.flags) as mcp:
        assert {tool.name for tool in (await mcp.list_tools()).tools} == {
            "ask",
            "search",
            "find",
            "outline",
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
    monkeypatch.setattr(integration, "_WAIT_FOR_MODELS_SECONDS", 0)
    async with Client(integration.server(example, {}, read_only=True)) as mcp:
        early = await mcp.call_tool("ask", {"question": "Who abolished the salt tax?"})
        assert early.is_error and "still downloading" in early.content[0].text
        downloaded.set()
        monkeypatch.setattr(integration, "_WAIT_FOR_MODELS_SECONDS", 60)
        late = await mcp.call_tool("ask", {"question": "Who abolished the salt tax?"})
    assert late.structured_content["answer"] == "Maren Varn"
