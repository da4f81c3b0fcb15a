import random
import shutil

import pytest
from conftest import holds
from server import answer

from traversal import Memory, UsageError

NAMES = ["a.md", "b.md", "c.md", "sub/a.md", "sub/d.txt", "e.jsonl"]


def content(dice, name):
    if name.endswith("jsonl"):
        ids = dice.sample("xyz", dice.randint(0, 3))
        return "".join(f'{{"id": "{id}", "text": "Record {dice.randint(0, 2)}", "links": ["a"]}}\n' for id in ids)
    parts = ["## One", "## Two", "See [[a]].", "See [[b#Two]].", "See [[Nick]].", "[d](sub/d.txt)", "Plain.", "Plain."]
    return dice.choice(["", "---\naliases: [Nick]\n---\n"]) + "\n\n".join(dice.choices(parts, k=dice.randint(0, 6)))


def graph(memory, notes):
    """Passages and links, without the numbers that the store gave them."""
    shown = []
    for path in sorted(notes.rglob("*.*")):
        try:
            shown.append(memory.show(path))
        except UsageError:
            assert not path.read_text().strip()
    passages = {hit.passage: hit for one in shown for hit in one.passages}
    assert len(passages) == memory.status().modules[0].passages
    places = {id: (hit.path, hit.document, hit.line, hit.heading, hit.text) for id, hit in passages.items()}
    links = [sorted(repr((x.direction, x.label, places.get(x.passage))) for x in one.links) for one in shown]
    return sorted(places.values()), links


@pytest.mark.parametrize("seed", range(6))
def test_any_changes_with_syncs_end_as_a_fresh_add(memory, folder, tmp_path, seed):
    dice = random.Random(seed)
    notes = folder({name: content(dice, name) for name in NAMES})
    memory.add(notes)
    for _ in range(25):
        name, other, move = dice.choice(NAMES), dice.choice(NAMES[:-1]), dice.random()
        if move < 0.55:
            folder({name: content(dice, name)})
        elif move < 0.8 and (notes / name).exists() and name != "e.jsonl":
            (notes / name).replace(notes / other)
        else:
            (notes / name).unlink(missing_ok=True)
        if dice.random() < 0.6:
            memory.sync()
    memory.sync()
    with Memory(tmp_path / "fresh") as fresh:
        fresh.add(notes)
        assert graph(memory, notes) == graph(fresh, notes)


def test_only_changed_passages_are_embedded(memory, folder):
    notes = folder({"a.md": "# T\n\n## One\n\nFirst.\n\n## Two\n\nSecond."})
    memory.add(notes)
    folder({"a.md": "# T\n\n## One\n\nFirst.\n\n## Two\n\nChanged."})
    assert memory.sync().embedded == 1
    (notes / "a.md").rename(notes / "b.md")
    report = memory.sync()
    assert (report.added, report.removed, report.embedded) == (1, 1, 0)


@pytest.mark.parametrize("way", ["delete", "edit", "remove"])
def test_deleted_text_is_in_no_output_and_no_file(cli, folder, store, serve, way):
    notes = folder({"gate.md": "The gate code is 4417.", "barn.md": "The barn is red."})
    asked = cli("ask", "What is the gate code?", "--in", notes, "--json").json
    server = serve(lambda _: answer("4417", "The gate code is 4417."))
    chatted = cli("ask", "What is the gate code?", *server.flags, "--json").json
    cut_short = cli("ask", "What is the gate code?", "--max-steps", "2", "--json").json
    assert asked["answer"] == chatted["answer"] == "4417"
    if way == "delete":
        (notes / "gate.md").unlink()
    elif way == "edit":
        folder({"gate.md": "The gate has no lock."})
    else:
        cli("remove", notes / "gate.md")
    outputs = [cli("ask", "What is the gate code?"), cli("search", "gate code")]
    outputs += [cli("trace", run["run"], *flag) for run in (asked, chatted, cut_short) for flag in ([], ["--json"])]
    assert all(ran.code == 0 for ran in outputs)
    assert not [ran for ran in outputs if "is 4417" in ran.out + ran.err or "4417" in ran.out.split()]
    # Ids, times and hashes are digits too, so the number is looked for as a word.
    assert holds(store, r"(?<![0-9a-f.])4417(?![0-9a-f])") == []


def test_without_sync_a_changed_file_is_withheld(memory, folder):
    memory.add(folder({"gate.md": "The gate code is 4417."}))
    folder({"gate.md": "The gate code is 9000."})
    result = memory.ask("What is the gate code?", sync=False)
    assert (result.status, result.hits, result.citations) == ("not_found", [], [])
    assert "gate.md has changed" in result.warnings[0]
    assert memory.ask("What is the gate code?").answer == "9000"


def test_a_missing_folder_is_reported_and_kept(memory, folder, tmp_path):
    notes = folder({"a.md": "Apples."})
    memory.add(notes)
    shutil.move(notes, tmp_path / "away")
    assert "is missing" in memory.sync().warnings[0]
    result = memory.retrieve("apples")
    assert result.hits and "is missing" in result.warnings[0]
    assert memory.remove(notes).removed == 1


def test_a_removed_file_stays_out_until_it_is_added_again(memory, folder):
    notes = folder({"a.md": "Apples.", "r.jsonl": '{"id": "x", "text": "Ex."}\n{"id": "y", "text": "Why."}'})
    memory.add(notes)
    memory.remove(notes / "a.md")
    memory.remove("x")
    assert memory.sync().documents == 1
    assert (notes / "a.md").exists()
    assert memory.add(notes).documents == 3


def test_ignored_hidden_and_outside_files_are_not_read(memory, folder):
    outside = folder({"secret.md": "Secret."}, "outside")
    names = ["kept.md", "build/x.md", "sub/draft.md", "sub/kept.md", ".obsidian/x.md", "old.md"]
    notes = folder(dict.fromkeys(names, "Text.") | {".gitignore": "build/\n", "sub/.traversalignore": "draft*"})
    folder({"kept.md": "Text. {{#include ../outside/secret.md}}"})
    (notes / "linked").symlink_to(outside)
    (notes / "linked.md").symlink_to(outside / "secret.md")
    report = memory.add(notes, exclude="old.md")
    assert (report.documents, len(report.skipped)) == (2, 6)
    assert not [hit for hit in memory.retrieve("secret text", k=9).hits if "Secret" in hit.text]
    assert memory.sync().documents == 2


def test_scope_holds_for_links_too(memory, folder):
    notes = folder({"in/a.md": "The key is with [[b]].", "out/b.md": "The key is under the mat."})
    memory.add(notes)
    memory.add(folder({"c.md": "The key is lost."}, "other"))
    assert [hit.document for hit in memory.retrieve("Where is the key?", within=notes / "in").hits] == ["in/a.md"]
    assert [hit.document for hit in memory.retrieve("Where is the key?", modules="other").hits] == ["c.md"]


@pytest.mark.parametrize("walk", [True, False])
def test_repeated_text_cannot_fill_the_list(memory, folder, walk):
    footer = "For help with billing and invoices please write to the billing desk, which answers within two days."
    memory.add(folder({f"{n}.md": footer for n in range(40)} | {"x.md": "Invoices are sent monthly."}))
    assert len(memory.retrieve("billing invoices", walk=walk).hits) == 2


@pytest.mark.parametrize("walk", [True, False])
@pytest.mark.parametrize(("question", "document"), [("图书馆几点关门", "zh.md"), ("猫の名前", "ja.md")])
def test_chinese_and_japanese_are_found_by_keyword(memory, folder, question, document, walk):
    others = {f"{n}.md": f"第{n}号仓库存放着茶叶和大米。倉庫には米があります。" for n in range(40)}
    memory.add(folder(others | {"zh.md": "市立图书馆每天晚上九点关门。", "ja.md": "私の猫の名前はタマです。"}))
    assert memory.retrieve(question, walk=walk).hits[0].document == document
