"""Passwords and tokens reach no store and no model, whatever file holds them. What only looks like one stays."""

import contextlib
import json
import sqlite3

import pytest
from conftest import holds
from server import answer, call

from traversal import Memory, UsageError
from traversal.text import secrets

WORD = "Vx7-lantern-92"
# In pieces, so that no scanner takes this file for a leak.
TOKENS = ["gh" + "p_" + "a1B2" * 9, "sk-" + "proj-" + "Zq8x" * 12, "AK" + "IA" + "Q7PL" * 4, "gl" + "pat-" + "x9Yk" * 5]
KEY = "-----BEGIN OPENSSH " + "PRIVATE KEY-----\n" + "\n".join(f"b3Bl{n:02}" * 11 for n in range(60)) + "\n-----END"
FILES = {
    "deploy.sh": f"export PGPASSWORD={WORD}\nmysql -u root -p{WORD}a shop\ncurl -u ada:{WORD}b https://shop.test\n",
    "app.rb": f"CONFIG = {{ :password => '{WORD}' }}\n",
    "app.py": f'def connect(password: str = "{WORD}"):\n    return os.getenv("SMTP_PASS", "{WORD}a")\n',
    "app.php": f"<?php\ndefine('DB_PASSWORD', '{WORD}');\n",
    "Makefile": f"DB_PASS ?= {WORD}\n",
    "users.csv": f'name,password,role\nada,{WORD},admin\nbo,"{WORD}, plum",guest\n',
    "notes.txt": f"The wifi password is {WORD}.\nPasswort: {WORD}a\n",
    "setup.md": f"Use `mysql://root:{WORD}@db/shop`.\n\n| Site | Password |\n|---|---|\n| bank | {WORD}a |\n",
    "tokens.md": "\n\n".join(f"Try {token} there." for token in TOKENS),
    "compose.yaml": f"db:\n  pass: {WORD}\n  api_key: |\n    {WORD}a\nenv:\n- name: DB_PASSWORD\n  value: {WORD}b\n",
    "app.json": json.dumps({"db": {"port": 1, "password": WORD}}),
    "rows.jsonl": json.dumps({"text": "A row.", "login": {"password": WORD}}),
    "web.xml": f'<app>\n<password>{WORD}</password>\n<add key="ApiSecret" value="{WORD}a"/>\n</app>\n',
    "seed.sql": f"INSERT INTO users (name, password) VALUES ('ada', '{WORD}'), ('bo', '{WORD}a');\n",
    "page.md": f"---\npassword: {WORD}\n---\nA page.\n",
    "mail.eml": f"From: ada@shop.test\nSubject: Login\n\nServer=db;Pwd={WORD};Port=1\n",
    "visit.txt": f"Box       Login  Password\n-----     -----  ---\n4G router  admin  {WORD}\nLogger  tech  lantern\n",
    "Db.java": f'class Db {{ Object c = DriverManager.getConnection(URL, "shop", "{WORD}"); }}\n',
    "ldap.yml": 'bindpw: Lantern_58\nadminPassword: "r3d lantern rising"\n',
    "Dockerfile": f"ENV KIOSK_PASS {WORD}\nENV SECRET_KEY=a!{WORD}\n",
    "desk.txt": f"The password for the weather station is {WORD} (capital V).",
    "backup": KEY,
}
LEAKS = "|".join(["antern", "b3Bl", *TOKENS])


def sweeps(seen):
    return [call("sweep", question="List every password.")] if seen.turn == 1 and "Queue" in seen.text else answer("")


def test_no_secret_is_stored_or_sent_and_add_says_where_each_was(memory, store, folder, serve):
    report = memory.add(folder(FILES))
    server = serve(sweeps)
    assert memory.ask("List every password.", **server.hosted).coverage.read == report.passages
    assert not holds(store, LEAKS)
    assert "[masked]" in (sent := "".join(server.received)) and not any(leak in sent for leak in LEAKS.split("|"))
    assert {masked.path.rpartition("/")[2] for masked in report.masked} == set(FILES)
    assert [masked.line for masked in report.masked if masked.path.endswith("compose.yaml")] == [2, 4, 7]
    assert "ada,[masked],admin" in memory.show("users.csv").passages[0].text


def test_a_plain_word_is_masked_only_where_it_is_the_password(memory, folder):
    memory.add(
        folder({"a.yaml": "image: postgres\nPOSTGRES_PASSWORD: postgres\n", "b.csv": "user,pass\nada,plum\nbo,fig1"})
    )
    assert memory.show("a.yaml").passages[0].text == "image: postgres\nPOSTGRES_PASSWORD: [masked]"
    assert [passage.text for passage in memory.show("b.csv").passages] == ["ada,[masked]", "bo,[masked]"]


@pytest.mark.parametrize(
    "line",
    [
        "password = read_password()",
        'password = os.environ["DB_PASSWORD"]',
        "login(user=user, password=password)",
        "self.password = settings.db_password",
        "def check(password: str, token: Token) -> bool:",
        "password: ${DB_PASSWORD}",
        "postgres://app:${PASSWORD}@db/shop",
        'password = getpass("Enter your password: ")',
        '"password": "Must have twelve characters"',
        "max_tokens: 4096",
        "Pass: Gotthard",
        "Season pass: 2026",
        "I sent the password to bob@corp.test yesterday.",
        "The password is required.",
        "Auth: OAuth2.0",
        'password = password.encode("latin1")',
        "passwords = [row[2] for row in rows]",
        "The secret: 30-minute walks.",
        "docker login && mkdir -p cache",
        "password_file: /run/secrets/db",
        "Your password is reset every 90 days.",
        "Passwords: never share them with anyone.",
        "The bypass: A404 northbound",
        "commit 3750d37a9c1e4b7f8d2a6c5e0b9f1a3d7c8e2b4f",
    ],
)
def test_what_only_speaks_of_a_secret_stays(line):
    assert secrets.mask(line) == line


@pytest.mark.parametrize(
    ("line", "secret"),
    [
        ("password: {}", "Summer.Time"),
        ('password: "{}"', "~Xk29dkq3"),
        ("password: {}", "Maxxx2024!"),
        ("password: {}", "p4(w)'d;x}"),
        ("secret: {}", "sunflower"),
        ('"password": "{}"', "Blue Tiger Moon"),
        ("The wifi password is {}.", "sunflower"),
        ("My passcode is {}", "482133"),
        ("mysql -u root --password={} shop", "sunflower"),
        ("export DB_PASSWORD_RO={}", "Xk29dkq2"),
        ("STRIPE_KEY={}", "a8f3k2j9d8s7a6f5g4h3"),
        ("Password (router): {}", "Xk29dkq1"),
    ],
)
def test_all_of_a_value_is_masked_and_nothing_else(line, secret):
    assert secrets.mask(line.format(secret)) == line.format("[masked]")


def test_masking_twice_changes_nothing():
    for text in [*FILES.values(), "password " * 20_000, "a:" * 50_000, "://" * 30_000]:
        assert secrets.mask(secrets.mask(text)) == secrets.mask(text)


def test_records_and_episodes_are_masked(memory, store):
    memory.add_records([{"text": f"Log in with password={WORD}", "api_key": WORD}])
    assert "was masked" in memory.remember(f"My password is {WORD}").warnings[0]
    memory.scratch(f"db password: {WORD}")
    assert not holds(store, "lantern")


def test_the_results_of_queries_and_tools_are_masked(memory, folder, serve):
    path = folder({}) / "shop.db"
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.execute(
            "CREATE TABLE users AS SELECT 'ada' AS name, 'lantern' AS password, ? AS note, 'fail' AS pass", TOKENS[:1]
        )
    memory.add(path)
    memory.tool("settings", "The settings of the users' server.", lambda _: f"port=1\ndb_password={WORD}")

    def script(seen):
        sql = "SELECT name, upper(password) || password AS p, password, note, pass FROM users"
        turns = [
            [call("search", query="SQLite table users", load=3)],
            [call("query", id=id, query=sql) for id in ("p1", "p2")],
            answer(""),
        ]
        return turns[seen.turn - 1]

    server = serve(script)
    memory.ask("Which users and settings are there?", **server.options)
    sent = "".join(server.received)
    assert "name: ada; password: [masked]; note: [masked]; pass: fail" in sent
    assert "db_password=[masked]" in sent and "lantern" not in sent.lower()


def test_only_a_local_only_module_keeps_its_secrets_and_only_while_it_is_one(memory, store, folder, cli):
    notes = folder({"wifi.txt": f"wifi password: {WORD}"})
    with pytest.raises(UsageError, match="give --local-only too"):
        memory.add(notes, keep_secrets=True)
    assert not memory.modules()
    assert "Masked passwords or keys on 1 line" in cli("add", notes, "--local-only").out
    assert cli("add", notes, "--keep-secrets").code == 0
    memory.remember(f"The safe's password is {WORD}a", module="notes")
    assert memory.find("lantern").total == 2
    memory.set_policy("notes", local_only=False)
    assert not holds(store, "lantern") and not memory.modules()[0].local_only
    assert memory.find("masked").total == 2


def test_a_secret_that_an_earlier_release_stored_stays_but_is_not_sent(store, serve, monkeypatch):
    with Memory(store) as memory:
        with monkeypatch.context() as patch:
            patch.setattr("traversal.memory.adding.mask_document", lambda _: [])
            memory.remember(f"The wifi password is {WORD}")
        server = serve(lambda _: answer(""))
        memory.ask("What is the wifi password?", **server.hosted)
        assert memory.find("lantern").total == 1
    assert "password is [masked]" in "".join(server.received)
