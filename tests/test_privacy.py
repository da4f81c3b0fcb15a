"""Local-only text stays on this machine, tenants stay apart, and what is removed stays removed."""

import contextlib
import json
import random
import shutil
import sqlite3
import stat
import subprocess

import pytest
from conftest import holds
from server import answer, call
from test_own_parts import Words

from traversal import Budget, Memory, ModelObject, UsageError
from traversal.ingest import scan

SECRET = "The gate code is zq4417. It opens the north door.\n\nOnly the keeper may know it."
ASKED = "What is the gate code?"


def searches(seen):
    return [call("search", query="gate code number", load=5)] if seen.turn == 1 else answer("")


def sent(server):
    return "".join(server.received)


def found(memory, question=ASKED):
    return " ".join(hit.text for hit in memory.retrieve(question, 20).hits)


@pytest.fixture
def vault(memory, folder):
    """A folder whose subfolder is a local-only module."""
    root = folder({"open.md": "The gate is green.", "private/code.md": SECRET, "private/b.md": "Zq is a word."}, "v")
    memory.add(root)
    memory.add(root / "private", module="private", local_only=True)
    return root


def test_a_hosted_model_gets_all_but_the_local_only_modules(memory, vault, serve):
    server = serve(searches)
    result = memory.ask(ASKED, **server.hosted)
    assert result.warnings[-2:] == [
        "Text from v is sent to openai/scripted.",
        "Left out because it is local-only: private.",
    ]
    assert "green" in sent(server) and "zq4417" not in sent(server)
    with pytest.raises(UsageError, match="local-only"):
        memory.ask(ASKED, modules=["private"], **server.hosted)
    memory.ask(ASKED, **server.options)
    assert "zq4417" in sent(server)


@pytest.mark.parametrize("change", ["rename", "rename and edit", "move a file"])
def test_protection_follows_content(memory, vault, serve, change):
    if change == "move a file":
        (vault / "private/code.md").rename(vault / "misc.md")
    else:
        (vault / "private").rename(vault / "Private")
    if change == "rename and edit":
        (vault / "Private/code.md").write_text("The gate code is now zq4417-b.")
    server = serve(searches)
    result = memory.ask(ASKED, **server.hosted)
    assert "zq" not in sent(server).lower()
    assert any("is withheld" in warning and "local-only" in warning for warning in result.warnings)


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("a.md", "# Gate\n\n- code zq4417\n- north door\n- keeper Finn\n", "- one more\n"),
        ("a.md", "| gate | code |\n|---|---|\n| north | zq4417 |\n", "| south | none |\n"),
        ("a.txt", "gate code is zq4417. keep it safe", ". tidied up today"),
        ("a.txt", "code zq4417", " opens the north gate"),
    ],
)
def test_protection_survives_a_move_with_an_edit_whatever_the_layout(memory, folder, name, before, after):
    diary = folder({name: before, f"backup-{name}": before + "\nA backup."}, "diary")
    memory.add(diary, local_only=True)
    memory.add(folder({"open.md": "The gate is green."}))
    (diary / name).unlink()
    folder({name: before + after})
    assert "is withheld" in memory.sync().warnings[0] and len(memory.documents("notes")) == 1


@pytest.mark.parametrize("is_removed_first", [False, True])
def test_a_private_folder_is_withheld_whole_where_it_turns_up(memory, folder, is_removed_first):
    diary, notes = folder({"2023/code.md": SECRET}, "diary"), folder({"open.md": "The gate is green."})
    memory.add(diary, local_only=True)
    memory.add(notes)
    if is_removed_first:
        memory.remove(diary)
    folder({"2024/new.md": "The other code is zq9."}, "diary").rename(notes / "diary")
    memory.sync()
    assert [one.document for one in memory.documents("notes")] == ["open.md"]


def test_everyday_phrases_and_new_folders_are_not_withheld(memory, folder):
    diary = folder({"a.md": "# Monday\n\nCall mum. I felt low.", "b.md": SECRET}, "diary")
    notes = folder({"todo.md": "Buy lamp oil.", "jan.md": "# Standup\n\nNo blockers.", "project/plan.md": "Ship it."})
    memory.add(diary, local_only=True)
    memory.add(notes)
    memory.add(notes / "project", module="project")
    memory.remove(notes / "jan.md")
    for path in (diary / "a.md", notes / "jan.md"):
        path.unlink()
    shutil.rmtree(notes / "project")
    folder({"todo.md": "Buy lamp oil. Call mum.", "recipes/soup.md": "Boil leeks."})
    folder({"feb.md": "# Standup\n\nNo blockers. Ana shipped the parser. Bo is on holiday."})
    memory.sync()
    assert [one.document for one in memory.documents("notes")] == ["feb.md", "recipes/soup.md", "todo.md"]


def test_making_a_file_local_only_says_that_its_whole_module_is(memory, vault):
    assert "All of the module v is now local-only" in memory.add(vault / "open.md", local_only=True).warnings[-1]


def test_a_withheld_folder_can_be_let_in_or_guarded_again(memory, vault, serve):
    (vault / "private").rename(vault / "Private")
    memory.sync()
    memory.add(vault / "Private", module="guarded", local_only=True)
    server = serve(searches)
    assert not [warning for warning in memory.ask(ASKED, **server.hosted).warnings if "is withheld" in warning]
    assert "zq4417" not in sent(server) and "zq4417" in memory.retrieve(ASKED, modules="guarded").hits[0].text
    memory.add(vault / "Private", local_only=False)
    memory.ask(ASKED, **server.hosted)
    assert "zq4417" in sent(server)


def test_a_resumed_run_does_not_send_what_has_become_local_only(memory, folder, serve):
    memory.add(folder({"code.md": SECRET}, "a"), folder({"open.md": "The gate is green."}, "b"))
    server = serve(lambda seen: [call("note", quote="The gate code is zq4417.")])
    stopped = memory.ask(ASKED, budget=Budget(calls=1), **server.hosted)
    memory.set_policy("a", local_only=True)
    with pytest.raises(UsageError, match="may no longer send"):
        memory.resume(stopped.run, budget=Budget(calls=9))
    assert len(server.received) == 1


def test_a_module_that_becomes_local_only_during_a_run_is_sent_no_more(memory, folder, serve):
    memory.add(folder({"code.md": SECRET}))
    server = serve(lambda seen: memory.set_policy("notes", local_only=True) and [call("search", query="door")])
    with pytest.raises(UsageError, match="local-only"):
        memory.ask(ASKED, **server.hosted)
    assert len(server.received) == 1


@pytest.mark.parametrize("part", ["embedder", "ranker"])
def test_a_hosted_embedder_or_ranker_gets_no_local_only_episode(store, serve, monkeypatch, part):
    server = serve(None)
    monkeypatch.setenv(f"TRAVERSAL_{part.upper()}_API_BASE", server.hosted["api_base"])
    name = {"embedder": "litellm/openai/words", "ranker": "litellm/hosted_vllm/words"}[part]
    with Memory(store, **{part: name}) as memory:
        memory.add_records([{"text": "The gate is green."}], module="open")
        for day in range(1, 4):
            memory.remember(SECRET, at=f"2021-03-0{day}")
        memory.set_policy("episodes", local_only=True)
        server.received.clear()
        assert "zq4417" not in found(memory)
        memory.sleep()
        memory.context(ASKED)
        memory.interference("open", 0, 0, probes=1)
        with pytest.raises(UsageError, match="local-only") if part == "embedder" else contextlib.nullcontext():
            memory.remember("The other code is zq9.")
    assert server.received and "zq" not in sent(server)


def test_upkeep_keeps_local_only_text_from_a_hosted_model(memory, vault, serve):
    memory.remember(SECRET, at="2021-03-02", module="private")
    server = serve(lambda seen: "1: What is it?")
    memory.add(vault, questions=True, **server.hosted)
    assert "local-only: private" in " ".join(memory.sleep(**server.hosted).warnings)
    assert "green" in sent(server) and "zq4417" not in sent(server)


def test_loopback_calls_do_not_go_through_a_proxy(memory, vault, serve, monkeypatch):
    proxy, server = serve(lambda seen: answer("")), serve(searches)
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.setenv(name, "")
    monkeypatch.setenv("HTTP_PROXY", proxy.url)
    memory.ask(ASKED, **server.options)
    assert "zq4417" in sent(server) and not proxy.received


@pytest.mark.parametrize(
    ("model", "shown"),
    [
        ("openai/x:120b-cloud", {}),
        ("openai/a-copy", {"remote_host": "https://ollama.example"}),
        ("ollama_chat/a-copy", {"remote_host": "https://ollama.example"}),
        ("openai/gpt-4o", None),
        ("litellm_proxy/anything", None),
    ],
)
def test_a_cloud_model_behind_a_local_server_is_hosted(memory, vault, serve, model, shown):
    server = serve(searches)
    server.shown = shown
    result = memory.ask(ASKED, model=model, api_base=server.url if "ollama" in model else f"{server.url}/v1")
    assert "green" in sent(server) and "zq4417" not in sent(server)
    assert "Left out because it is local-only: private." in result.warnings


@pytest.mark.parametrize("model", ["lm_studio/x", "hosted_vllm/x", "litellm_proxy/x"])
def test_a_provider_that_needs_an_address_is_refused_without_one(example, model):
    with pytest.raises(UsageError, match="--api-base"):
        example.ask(ASKED, model=model)


def test_each_model_has_its_own_address_and_key(example, serve):
    main = serve(lambda seen: [call("delegate", questions=["Who?"])] if seen.turn == 1 else answer(""))
    other = serve(lambda seen: answer(""))
    sub_model = {"sub_model": "openai/small", "sub_api_base": other.options["api_base"]}
    example.ask(ASKED, api_key="main-key", sub_api_key="sub-key", **sub_model, **main.options)
    example.ask(ASKED, api_key="main-key", **sub_model, **main.options)
    example.ask(ASKED, api_key="main-key", sub_model="ollama_chat/small", **main.options)
    assert {seen.headers["authorization"] for seen in main.requests} == {"Bearer main-key"}
    assert [seen.headers.get("authorization") for seen in other.requests] == ["Bearer sub-key", "Bearer none", None]


def test_a_model_object_is_hosted_unless_it_says_otherwise(store, folder):
    with Memory(store, embedder=(words := Words())) as memory, pytest.raises(UsageError, match="Local-only"):
        memory.add(folder({"code.md": SECRET}), local_only=True)
    assert "zq4417" not in "".join(words.texts)
    with Memory(store, embedder=ModelObject(words, hosted=False)) as memory:
        assert not memory.modules()
        memory.add(folder({}), local_only=True)
        assert "zq4417" in found(memory)


@pytest.fixture
def tenants(memory, store):
    """Two tenants, who share a knowledge base."""
    memory.add_records([{"id": "refunds", "text": "Refunds take five days."}], module="kb")
    with Memory(store, modules="ana", read_only="kb") as ana, Memory(store, modules="bo", read_only="kb") as bo:
        yield ana, bo


@pytest.mark.parametrize("shared", [{"modules": ["cy", "kb"]}, {"modules": "cy", "read_only": "kb"}])
@pytest.mark.both_databases
def test_a_correction_stays_in_the_callers_own_module(memory, store, tenants, shared):
    with Memory(store, **shared) as cy:
        assert cy.remember("Refunds take zq9 days.", replaces="refunds").module == "cy"
        assert found(cy, "refunds") == "Refunds take zq9 days."
        assert found(tenants[0], "refunds") == "Refunds take five days."
        cy.drop_module("cy")
    assert found(memory, "refunds") == "Refunds take five days." and not holds(store, "zq9")


def test_a_correction_of_local_only_text_needs_a_local_only_module(memory, tenants):
    memory.set_policy("kb", local_only=True)
    with pytest.raises(UsageError, match="'kb' is local-only and 'ana' is not"):
        tenants[0].remember("Refunds take zq9 days.", replaces="refunds")


def test_a_read_only_module_cannot_be_changed(memory, tenants):
    ana = tenants[0]
    changes = [
        lambda: ana.remove("refunds"),
        lambda: ana.remove(module="kb"),
        lambda: ana.drop_module("kb"),
        lambda: ana.remember("Mine.", module="kb"),
        lambda: ana.add_records([{"id": "refunds", "text": "Mine."}], module="kb"),
        lambda: ana.set_policy("kb", local_only=True),
        lambda: ana.compress("kb", 0.5),
        lambda: ana.split_module("kb", "topic"),
        lambda: ana.alias("refunds", "Mine"),
    ]
    for change in changes:
        with pytest.raises(UsageError, match="read-only"):
            change()
    assert [one.document for one in memory.documents()] == ["refunds"]


def test_a_tenants_folder_does_not_fall_to_the_owner_of_the_folder_around_it(tenants, folder):
    ana, bo = tenants
    root = folder({"open.md": "The gate is green.", "private/code.md": SECRET}, "v")
    ana.add(root / "private")
    bo.add(root)
    ana.remove(root / "private")
    assert "zq4417" not in found(bo)
    (root / "private").rename(root / "other")
    assert "zq4417" not in found(bo) and "green" in found(bo)


def test_an_empty_list_of_modules_finds_nothing_and_says_so(example):
    for result in (example.retrieve("salt tax", modules=[]), example.ask("Who was queen?", modules=[])):
        assert not result.hits and "list of modules is empty" in result.warnings[0]
    assert "salt" not in example.context("salt tax", modules=[]).text


@pytest.mark.both_databases
def test_documents_are_listed_and_removed_together_or_not_at_all(memory, cli):
    memory.add_records([{"id": name, "text": f"Crate {name}."} for name in "abc"], module="one")
    memory.add_records([{"id": "d", "text": "Crate d.", "team": "red"}], module="two")
    assert cli("remove", "a", "nonesuch").code == 2 and len(memory.documents()) == 4
    assert cli("remove", "a", "b", "--json").json["removed"] == 2
    assert memory.documents("two")[0].metadata == {"team": "red"}
    assert cli("remove", "--module", "two", "--json").json["removed"] == 1
    assert "c" in cli("documents").out.split() and [one.document for one in memory.documents()] == ["c"]


@pytest.mark.both_databases
def test_runs_are_deleted_with_their_questions(tenants, store, cli):
    ana, bo = tenants
    first, _ = ana.ask("How long do zq1 refunds take?", remember=True), ana.ask("How long do refunds take, Zq2?")
    others = bo.ask("How long do refunds take?")
    with pytest.raises(UsageError, match="no run"):
        ana.delete_runs(others.run)
    ana.delete_runs(first.run)
    assert not holds(store, "zq1") and len(ana.runs()) == 1
    ana.delete_runs(all=True)
    assert not holds(store, "(?i)zq2") and [run.run for run in bo.runs()] == [others.run]
    assert cli("trace", "--delete", others.run).code == 0 and not bo.runs()


@pytest.mark.both_databases
def test_one_tenant_is_exported(tenants, tmp_path):
    ana, bo = tenants
    ana.remember("My locker is number 12.")
    ana.identity("Be terse.")
    ana.remember("Refunds take ten days.", replaces="refunds")
    ana.ask("Which number is my locker?")
    bo.remember(SECRET)
    bo.ask(ASKED)
    ana.export(tmp_path / "ana.jsonl")
    exported = (tmp_path / "ana.jsonl").read_text()
    assert "zq4417" not in exported and ASKED not in exported and "five days" not in exported
    with Memory(tmp_path / "copy") as copy:
        assert copy.import_(tmp_path / "ana.jsonl").documents == 2
    with Memory(tmp_path / "copy", modules="ana") as copy:
        assert copy.identity() == "Be terse." and len(copy.runs()) == 1
        assert "12" in copy.ask("Which number is my locker?").answer


@pytest.mark.both_databases
def test_a_removed_record_stays_out_when_lines_shift(memory, folder):
    lines = [json.dumps({"text": text}) + "\n" for text in ("Herons eat fish.", SECRET, "Lamps burn oil.")]
    root = folder({"log.jsonl": "".join(lines)})
    memory.add(root)
    memory.remove(memory.retrieve(ASKED).hits[0].document)
    folder({"log.jsonl": "".join(lines[1:])})
    assert found(memory) == "Lamps burn oil."


def test_a_removed_file_stays_out_under_another_name_until_it_is_added(memory, folder, store):
    root = folder({"open.md": "The gate is green.", "old/code.md": SECRET, "old/b.md": "Lamps burn oil."})
    memory.add(root)
    memory.remove(root / "old/code.md")
    (root / "old").rename(root / "new")
    assert "what you removed" in memory.sync().skipped[0].cause
    assert "Lamps" in found(memory) and not holds(store, "zq4417")
    memory.add(root / "new/code.md")
    assert "zq4417" in found(memory)


def test_a_removal_of_format_1_gains_the_same_protection(memory, folder):
    root = folder({"open.md": "The gate is green.", "code.md": SECRET})
    memory.add(root)
    memory.remove(root / "code.md")
    database = memory._services.store.database
    database.rows("DELETE FROM tombstones")
    database.rows("UPDATE removals SET kind = 'untraced'")
    memory.sync()
    (root / "code.md").rename(root / "renamed.md")
    assert found(memory) == "The gate is green."


@pytest.mark.both_databases
def test_a_cited_row_does_not_outlive_its_update(memory, store, tmp_path):
    def run(*statements):
        with contextlib.closing(sqlite3.connect(tmp_path / "staff.db")) as db, db:
            for statement in statements:
                db.execute(statement)

    rows = ", ".join(f"('Clerk{n}', 'room{n}')" for n in range(5))
    run("CREATE TABLE staff (name, office)", f"INSERT INTO staff VALUES {rows}, ('Brask', 'zq4417')")
    memory.add(tmp_path / "staff.db")
    assert "zq4417" in memory.ask("What is the office of Brask in staff?", remember=True).citations[0].quote
    run("UPDATE staff SET office = 'attic' WHERE name = 'Brask'")
    assert "zq4417" not in memory.context().text + str(memory.runs()) and not holds(store, "zq4417")


@pytest.mark.both_databases
def test_a_cleared_identity_and_scratchpad_leave_the_disk(memory, store):
    memory.identity("You serve zq1.")
    memory.scratch("Try zq2.")
    memory.identity("")
    memory.scratch(clear=True)
    assert not holds(store, "zq[12]")


PATTERNS = ["*", "!*/", "!*.md", "a", "/a", "a/", "b/c.md", "**/c.md", "!c.md", "a/**", "!a/b", "*.txt", "?.md", "[ab]"]


@pytest.mark.parametrize("seed", range(25))
def test_ignore_files_mean_what_they_mean_to_git(store, folder, seed):
    dice = random.Random(seed)
    places = ["", "docs/", "docs/a/", "docs/b/", "docs/a/b/"]
    files = {f"{place}{name}": "Text." for place in places for name in ("c.md", "dd.md", "e.txt")}
    files |= {f"{place}.gitignore": "\n".join(dice.sample(PATTERNS, dice.randrange(4))) for place in places[:3]}
    if not seed:
        files |= {".gitignore": "*\n!*/\n!*.md", "docs/.gitignore": "", "docs/a/.gitignore": ""}
    root = folder(files)
    git = ["git", "-C", root, "-c", "core.excludesFile="]
    subprocess.run([*git, "init", "-q"], check=True)
    if not subprocess.run([*git, "check-ignore", "-q", "docs"]).returncode:
        (root / ".gitignore").unlink()
    kept = subprocess.check_output([*git, "ls-files", "-o", "--exclude-standard", "docs"], text=True).split()
    with Memory(store, embedder=Words()) as memory:
        memory.add(root / "docs")
        assert {f"docs/{one.document}" for one in memory.documents()} == {name for name in kept if "/." not in name}


def test_only_the_user_can_read_a_store_and_its_exports(tmp_path, cli):
    with Memory(tmp_path / "new") as memory:
        memory.remember(SECRET)
        memory.ask(ASKED, budget=Budget(steps=1))
        memory.export(tmp_path / "all.jsonl")
        cli("trace", "--export", tmp_path / "trace.html", "--store", tmp_path / "new")
        paths = [tmp_path / "new", *(tmp_path / "new").glob("store.*"), tmp_path / "all.jsonl", tmp_path / "trace.html"]
        assert [path.name for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


def test_an_unmounted_subfolder_is_kept_and_an_emptied_one_is_reported(memory, folder):
    root = folder({"a.md": "Lamps burn oil.", "drive/b.md": SECRET, "drive/c.md": "Herons eat fish."})
    memory.add(root)
    sources = memory._services.store.sources
    sources.set_mounts(sources.roots()[0], [str(root / "drive")])
    shutil.rmtree(root / "drive")
    (root / "drive").mkdir()
    assert scan.is_unmounted(str(root / "drive"))
    report = memory.sync()
    assert (report.removed, report.documents) == (0, 3) and "drive" in report.warnings[0]
    sources.set_mounts(sources.roots()[0], [])
    assert "2 files were erased" in memory.sync().warnings[0]
