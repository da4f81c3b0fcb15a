import contextlib
import sqlite3

import pytest
from server import answer, call


@pytest.fixture
def database(folder):
    path = folder({}) / "world.sqlite"
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.execute("PRAGMA journal_mode=WAL")
        db.execute('CREATE TABLE "the capitals" (country, capital)')
        rows = [(f"Land {n}", f"Town {n}") for n in range(100)] + [("Norrowen", "Kettle Fell"), ("O'Vessa", "Tide")]
        db.executemany('INSERT INTO "the capitals" VALUES (?, ?)', rows)
    return path


@pytest.mark.parametrize(("country", "capital"), [("norrowen", "Kettle Fell"), ("O'Vessa", "Tide")])
def test_the_local_navigator_looks_rows_up_by_value(memory, database, country, capital):
    assert memory.add(database.parent).passages == 1
    result = memory.ask(f"What is the capital of {country}?")
    assert (result.answer, result.usage.steps) == (capital, 3)
    assert result.citations[0].quote.endswith(f"; capital: {capital}")
    assert [path.name for path in database.parent.iterdir()] == [database.name]


def test_a_chat_model_gains_the_action_by_loading_and_cites_rows(memory, database, folder, serve):
    def script(seen):
        if "query" not in [tool["function"]["name"] for tool in seen.body["tools"]]:
            return answer("")
        if seen.turn == 1:
            return [call("query", id=next(iter(seen.passages)), query='SELECT count(*) AS n FROM "the capitals"')]
        return answer("102", "n: 103") if seen.turn == 2 else answer("102", "n: 102")

    server = serve(script)
    assert memory.ask("How many?", within=folder({"a.md": "Hi."}, "other"), **server.options).answer is None
    result = memory.ask("How many capitals are there?", within=database, **server.options)
    assert (result.status, result.citations[0].quote, result.usage.calls) == ("answered", "n: 102", 3)


@pytest.mark.parametrize(
    "sql",
    [
        'DELETE FROM "the capitals"',
        "CREATE TEMP TABLE t (x)",
        "ATTACH ':memory:' AS other",
        "VACUUM INTO 'copy.db'",
        "PRAGMA user_version",
        "SELECT * FROM pragma_database_list",
        "SELECT load_extension('x')",
        "SELECT 1; SELECT 2",
        "SELECT zeroblob(2000000000)",
        "WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM n) SELECT max(x) FROM n",
    ],
)
def test_only_bounded_reading_is_allowed(database, sql, monkeypatch):
    monkeypatch.chdir(database.parent)
    before = database.read_bytes()
    with pytest.raises(user_tables.BadQuery):
        user_tables.query(database, sql, 0.2)
    assert [path.read_bytes() for path in database.parent.iterdir()] == [before]


def test_rows_are_limited(database):
    rows, more = user_tables.query(database, 'SELECT * FROM "the capitals"')
    assert (len(rows), more) == (user_tables.MAX_ROWS, True)


def test_a_memory_unlocks_a_users_own_tool(memory):
    memory.tool("weather", "Gives the current temperature in a town.", lambda text: "The temperature in Oslo is -3 C.")
    result = memory.ask("What is the temperature in Oslo?")
    assert ("-3" in result.answer, result.citations[0].document) == (True, "weather")
    assert memory.status().saved_answers == 0


def test_a_long_value_does_not_make_a_file_unreadable(database):
    with contextlib.closing(sqlite3.connect(database)) as db, db:
        db.execute("CREATE TABLE scans AS SELECT 'deed' AS name, zeroblob(3000000) AS image")
    assert user_tables.describe(database)[0].sample == ["name: deed"]
