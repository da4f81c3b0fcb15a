"""Random sequences of ordinary use by several tenants. Each text has a marked word, which is followed everywhere."""

import contextlib
import itertools
import json
import random
import re
import shutil
from dataclasses import dataclass

import pytest
from conftest import holds, seeds
from server import answer, call
from test_own_parts import Words

from traversal import Budget, Memory, ModelObject, UsageError
from traversal.models import gate

MARK = re.compile(r"zq\d+x")
TENANTS = ("ana", "bo")
ACTS = {"add": 2, "remember": 1, "rename": 2, "move": 1, "edit": 1, "policy": 1, "remove": 1, "ask": 3}
ACTS |= {"resume": 1, "sleep": 1, "ask_locally": 2, "copy": 1, "export": 1, "append": 2, "forget": 1, "sweep": 3}
"""Each with how often it is chosen."""


@dataclass
class Text:
    tenant: str
    module: str
    is_removed: bool = False
    """Removed from the store. Its file may still be there."""


class Overlap:
    def score(self, pairs):
        return [len(set(question.lower().split()) & set(text.lower().split())) for question, text in pairs]


class World:
    """Each tenant has a folder with a second module inside it, and Bo's folder lies inside Ana's."""

    def __init__(self, seed, tmp_path, serve, stack):
        self.dice, self.numbers, self.store = random.Random(seed), itertools.count(), tmp_path / "store"
        self.texts, self.stopped, self.steps, self.sent = {}, [], [], set()
        self.local_server = serve(self.reply)
        self.servers = {tenant: serve(self.reply) for tenant in TENANTS}
        self.roots = {"ana": tmp_path / "files", "bo": tmp_path / "files/bo"}
        self.roots |= {f"{tenant}-inner": self.roots[tenant] / f"{tenant}-inner" for tenant in TENANTS}
        self.local_only = dict.fromkeys(TENANTS, False) | {f"{tenant}-inner": True for tenant in TENANTS}
        self.copies = []
        self.files = {}
        """Each file's path, with its marks."""
        parts = {"embedder": ModelObject(Words(), hosted=False), "ranker": ModelObject(Overlap(), hosted=False)}
        self.memories = {
            tenant: stack.enter_context(Memory(self.store, modules=[tenant, f"{tenant}-inner"], **parts))
            for tenant in TENANTS
        }
        for module in ("bo-inner", "bo", "ana-inner", "ana"):
            self.roots[module].mkdir(parents=True, exist_ok=True)
            self.write(self.roots[module] / "first.md", module, 1)
            memory = self.memories[module.partition("-")[0]]
            memory.add(self.roots[module], module=module)
        for module, local_only in self.local_only.items():
            self.memories[module.partition("-")[0]].set_policy(module, local_only=local_only)

    def reply(self, seen):
        if "your slice" in seen.text:
            # Its one item has the marks of the whole slice.
            first = re.search(r"^\[p\d+\]", seen.text, re.M)[0]
            return answer(f"{' '.join(dict.fromkeys(MARK.findall(seen.text)))} hid {first}")
        if seen.body["model"] == "tattler":
            # It cites one passage, and gives the marks of all that it has seen.
            cited = next(iter(seen.passages), "p1")
            said = " ".join(dict.fromkeys(MARK.findall(seen.text)))
            return [call("search", query="keeper lamp", load=8)] if seen.turn == 1 else answer(f"{said} [{cited}]")
        if not seen.body.get("tools"):
            return "A summary."
        notes = [call("note", quote=mark) for mark in MARK.findall("".join(seen.passages.values()))[:2]]
        return [*notes, call("search", query="keeper lamp", load=8)] if seen.turn == 1 else answer("")

    def new_text(self, module):
        mark = f"zq{next(self.numbers)}x"
        self.texts[mark] = Text(module.partition("-")[0], module)
        return mark, f"The keeper hid {mark} under a lamp. Only {mark} opens the door. Keep {mark} dry."

    def write(self, path, module, count):
        made = [self.new_text(module) for _ in range(count)]
        lines = [json.dumps({"text": text}) if path.suffix == ".jsonl" else text for _, text in made]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(lines) + "\n")
        self.files[path] = [mark for mark, _ in made]

    def module_at(self, path):
        holding = [module for module, root in self.roots.items() if path.is_relative_to(root)]
        return max(holding, key=lambda module: len(self.roots[module].parts))

    def sync(self):
        for memory in self.memories.values():
            memory.sync()

    def add(self, tenant):
        module = self.dice.choice([tenant, f"{tenant}-inner"])
        name, count = self.dice.choice([("note.md", 1), ("log.jsonl", 3), ("/2021-03-02.md", 2)])
        if self.roots[module].exists():
            self.write(
                self.roots[module] / self.dice.choice(["", "sub"]) / f"{next(self.numbers)}{name}", module, count
            )
            self.sync()

    def remember(self, tenant):
        module = self.dice.choice([tenant, f"{tenant}-inner"])
        self.memories[tenant].remember(self.new_text(module)[1], at="2021-03-02", module=module)

    def own_file(self, tenant):
        paths = [path for path, marks in self.files.items() if marks and self.texts[marks[0]].tenant == tenant]
        return self.dice.choice(sorted(paths))

    def relocate(self, old, new):
        old.rename(new)
        for path in [path for path in self.files if path.is_relative_to(old)]:
            self.files[new / path.relative_to(old)] = self.files.pop(path)

    def rename(self, tenant):
        path = self.own_file(tenant)
        if path.parent != self.roots[tenant] and self.dice.random() < 0.6:
            path = path.parent
        if path not in (self.roots["ana"], self.roots["bo"]):
            self.relocate(path, path.with_name(f"{next(self.numbers)}{path.suffix}"))

    def move(self, tenant):
        """To the tenant's outer folder or Ana's, as a slip of the hand would."""
        path, target = self.own_file(tenant), self.roots[self.dice.choice([tenant, "ana"])]
        self.relocate(path, target / f"{next(self.numbers)}{path.suffix}")

    def edit(self, tenant):
        path = self.own_file(tenant)
        lines = path.read_text().splitlines(keepends=True)
        if path.suffix == ".md":
            path.write_text("".join([f"A new line, number {next(self.numbers)}.\n\n", *lines]))
        elif len(lines) > 1:
            path.write_text("".join(lines[1:]))
            self.files[path].pop(0)

    def append(self, tenant):
        path = self.own_file(tenant)
        if path.suffix == ".md":
            path.write_text(path.read_text() + f"Another line, number {next(self.numbers)}.\n")

    def copy(self, tenant):
        """Of a local-only file, into the tenant's other folder."""
        path = self.own_file(tenant)
        module, marks = self.module_at(path), self.files[path]
        is_at_home = all(self.texts[mark].module == module and not self.texts[mark].is_removed for mark in marks)
        if module == f"{tenant}-inner" and self.local_only[module] and not self.local_only[tenant] and is_at_home:
            self.copies.append(shutil.copy(path, self.roots[tenant] / f"{next(self.numbers)}{path.suffix}"))

    def export(self, tenant):
        self.memories[tenant].export(self.roots[self.dice.choice(TENANTS)] / f"{next(self.numbers)}.jsonl")

    def forget(self, tenant):
        hits = self.memories[tenant].retrieve("keeper lamp door", 50, walk=False).hits
        marks = sorted({mark for hit in hits if hit.date for mark in MARK.findall(hit.text)})
        if marks:
            mark = self.dice.choice(marks)
            found = self.memories[tenant].forget(mark, confirm=True)
            self.texts[mark].is_removed |= not any("leaves" in warning for warning in found.warnings)

    def ask_locally(self, tenant):
        options = self.local_server.options | {"model": "openai/tattler"}
        self.memories[tenant].ask("What did the keeper hide?", remember=True, **options)

    def policy(self, tenant):
        module = self.dice.choice([tenant, f"{tenant}-inner"])
        # What was moved while it was guarded stays withheld, so a move is synced before its guard can fall.
        self.sync()
        while self.copies:
            self.copies.pop().unlink(missing_ok=True)
        self.local_only[module] = not self.local_only[module]
        self.memories[tenant].set_policy(module, local_only=self.local_only[module])

    def remove(self, tenant):
        hits = self.memories[tenant].retrieve("keeper lamp door", 50, walk=False).hits
        marked = [hit for hit in hits if MARK.search(hit.text)]
        if marked:
            hit = self.dice.choice(marked)
            self.memories[tenant].remove(hit.passage)
            self.texts[MARK.search(hit.text)[0]].is_removed = True

    def ask(self, tenant):
        with contextlib.suppress(UsageError):
            options = self.servers[tenant].hosted | {"budget": Budget(calls=self.dice.choice([1, 3]))}
            result = self.memories[tenant].ask("What did the keeper hide?", **options)
            self.stopped += [(tenant, result.run)] if result.stopped_by else []

    def sweep(self, tenant):
        """One model name for both, so that a hosted sweep meets what a local one has read."""
        options = self.dice.choice([self.local_server.options, self.servers[tenant].hosted])
        with contextlib.suppress(UsageError):
            self.memories[tenant].sweep("What did the keeper hide?", **options)

    def resume(self, _):
        if self.stopped:
            tenant, run = self.stopped.pop()
            with contextlib.suppress(UsageError):
                self.memories[tenant].resume(run, budget=Budget(calls=6))

    def sleep(self, tenant):
        self.memories[tenant].sleep(**self.servers[tenant].hosted)

    def check(self):
        for tenant, server in self.servers.items():
            for mark in set(MARK.findall("".join(server.received))):
                text = self.texts[mark]
                self.sent.add(mark)
                assert not self.local_only[text.module], f"{mark} reached a hosted model after {self.steps}"
                assert text.tenant == tenant and not text.is_removed, f"{mark} was sent after {self.steps}"
            server.received.clear()
        if self.dice.random() < 0.5:
            self.check_what_tenants_see()

    def check_what_tenants_see(self):
        for tenant, memory in self.memories.items():
            hits = memory.retrieve("keeper lamp door", 200, walk=False).hits
            swept = None
            with contextlib.suppress(UsageError):
                swept = memory.query("SELECT * FROM sweep").rows
            for mark in MARK.findall(f"{hits} {memory.context().text} {memory.runs()} {swept}"):
                text = self.texts[mark]
                assert text.tenant == tenant and not text.is_removed, f"{tenant} sees {mark} after {self.steps}"


def play(seed, tmp_path, serve):
    with contextlib.ExitStack() as stack:
        world = World(seed, tmp_path, serve, stack)
        # A sequence in which nothing has been sent yet has shown nothing, so it goes on.
        while len(world.steps) < (40 if world.sent else 120):
            act, tenant = world.dice.choices(list(ACTS), ACTS.values())[0], world.dice.choice(TENANTS)
            world.steps.append(f"{tenant} {act}")
            getattr(world, act)(tenant)
            world.check()
        world.check_what_tenants_see()
        for mark, text in world.texts.items():
            assert not (text.is_removed and holds(world.store, mark)), f"{mark} is on disk after {world.steps}"
    return world


@pytest.mark.parametrize("seed", seeds([0, 1, 2, 18, 24, 33], 20))
def test_no_marked_word_goes_astray(seed, tmp_path, serve):
    assert play(seed, tmp_path, serve).sent, "the hosted model never got anything"


def test_the_sequences_fail_without_the_gate(tmp_path, serve, monkeypatch):
    monkeypatch.setattr(gate.Gate, "allows", lambda *_: True)
    monkeypatch.setattr(gate.Clearance, "check", lambda *_: None)
    with pytest.raises(AssertionError, match="reached a hosted model"):
        play(0, tmp_path, serve)
