"""A store in PostgreSQL keeps to a schema of its own, whatever else the database holds and however it is reached."""

import lzma
import random
import shutil
import socket
import string

import pytest
from postgres import PASSWORD, in_schema
from test_released_2 import RELEASED, assert_whole, clock

from traversal import Memory, TraversalError, UsageError
from traversal.store.indexes import vectors

on_postgres = pytest.mark.parametrize("store", ["postgres"], indirect=True)
needs_pooler = pytest.mark.skipif(not shutil.which("pgbouncer"), reason="no PgBouncer is on the PATH")
APPLICATION = [
    f"CREATE TABLE public.{table} AS SELECT 'kept' AS note"
    for table in ("nearest", "documents", "format", "next_vectors")
]


@pytest.fixture(autouse=True)
def _small_modules_are_indexed(monkeypatch):
    monkeypatch.setattr(vectors, "INDEX_FROM", 20)
    monkeypatch.setattr(vectors, "_MAX_UNINDEXED", 5)


def fill(memory, word="pump"):
    memory.add_records({"id": f"{word}-{n}", "text": f"{word}{n} valve{n} seal{n}"} for n in range(120))


def finds(memory, word="pump"):
    return f"{word}-7" in [hit.document for hit in memory.retrieve(f"{word}7 valve7 seal7", walk=False).hits]


def schemas_with(server, address, table):
    return [
        name for (name,) in server.execute(f"SELECT schemaname FROM pg_tables WHERE tablename = '{table}'", address)
    ]


def in_public(server, address):
    tables = server.execute("SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace", address)
    functions = server.execute("SELECT proname FROM pg_proc WHERE pronamespace = 'public'::regnamespace", address)
    return sorted(tables + functions)


def released_database(server):
    """A database whose `public` holds what release 2 made of its export, with an index of its largest module."""
    return server.new_database(lzma.decompress((RELEASED / "format-2.postgres.sql.xz").read_bytes()))


def noise(length):
    """A long text that the server cannot compress."""
    return "".join(random.Random(length).choices(string.ascii_lowercase + "    ", k=length)).strip()


@pytest.mark.parametrize(("asked", "schema"), [(None, "traversal"), ("one", "one"), ("shop", "traversal_shop")])
def test_a_new_store_leaves_an_applications_tables_alone(database_server, hashed, asked, schema):
    database = database_server.new_database(*APPLICATION, "CREATE SCHEMA shop", "CREATE TABLE shop.nearest ()")
    before, address = in_public(database_server, database), in_schema(database, asked) if asked else database
    with hashed(address) as memory:
        fill(memory)
        memory.reindex()
    with hashed(address) as memory:
        assert finds(memory)
    assert schemas_with(database_server, database, "nearest_passages") == [schema]
    assert sorted(schemas_with(database_server, database, "nearest")) == ["public", "shop"]
    assert in_public(database_server, database) == before


def test_two_search_paths_are_two_stores_and_either_can_be_dropped(database_server, hashed):
    database = database_server.new_database()
    with hashed(in_schema(database, "one")) as one, hashed(in_schema(database, "two")) as two:
        fill(one)
        fill(two, "hose")
        assert (finds(one), one.find("hose7").total, two.find("pump7").total) == (True, 0, 0)
    database_server.execute("DROP SCHEMA one CASCADE", database)
    with hashed(in_schema(database, "two")) as two:
        assert finds(two, "hose")


def test_the_search_path_of_a_database_or_user_counts_too(database_server, hashed):
    database = database_server.new_database()
    database_server.execute(f'ALTER DATABASE {database.rpartition("/")[2]} SET search_path = "My Notes", public')
    with hashed(database) as memory:
        fill(memory)
        assert finds(memory) and memory.status().bytes
    assert schemas_with(database_server, database, "passages") == ["My Notes"]


@pytest.mark.parametrize("dimensions", [64, 4096])
def test_pgvector_is_found_in_any_schema_and_takes_long_vectors(database_server, hashed, dimensions):
    database = database_server.new_database("CREATE SCHEMA extensions", "CREATE EXTENSION vector SCHEMA extensions")
    with hashed(database, dimensions) as memory:
        fill(memory)
        assert finds(memory)
    assert database_server.execute("SELECT count(*) FROM traversal.nearest_passages", database) == [(120,)]


@pytest.mark.parametrize("asked", [None, "never_made"])
def test_a_store_of_format_2_stays_where_it_is(database_server, asked):
    database = released_database(database_server)
    indexed = database_server.execute("SELECT count(*) FROM nearest", database)
    assert_whole(in_schema(database, asked) if asked else database)
    assert schemas_with(database_server, database, "passages") == ["public"]
    assert database_server.execute("SELECT count(*) FROM nearest_passages", database) == indexed
    with Memory(in_schema(database, "another")) as another:
        assert another.modules() == []


def test_a_store_of_format_2_spares_a_table_beside_it_that_has_the_name_of_its_index(database_server):
    database = released_database(database_server)
    database_server.execute(f"DROP TABLE nearest; {APPLICATION[0]}", database)
    with Memory(database, clock=clock) as memory:
        assert "leaked" in memory.retrieve("Which valve leaked?").hits[0].text
        memory.reindex()
    assert database_server.execute("SELECT note FROM nearest", database) == [("kept",)]


@pytest.mark.both_databases
def test_no_text_is_too_long_for_an_index(memory, folder):
    long = noise(3149)
    page = f"---\naliases: [{long}]\n---\n# {long}\n\nSee [[{long}]].\n\n## {long} two\n\nThe gate is green."
    records = f'{{"id": "{long}", "text": "The barn is red.", "frame": "{long}"}}'
    report = memory.add(folder({"page.md": page, "more.jsonl": records, "other.md": "The shed is blue."}))
    assert report.documents == 3
    result = memory.ask(f"What colour is the shed? {long}", remember=True)
    memory.wrong(result.run)
    assert not any("Nothing was learned" in warning for warning in result.warnings)
    assert (memory.find("green").total, memory.find("red", frame=long).total) == (1, 1)


@on_postgres
def test_a_machine_is_known_after_its_host_name_has_changed(store, hashed, folder, monkeypatch):
    notes = folder({"lease.md": "The rent is 900 euros."})
    with hashed(store) as memory:
        memory.add(notes)
    monkeypatch.setattr(socket, "gethostname", lambda: "renamed")
    folder({"lease.md": "The rent is 950 euros."})
    with hashed(store) as memory:
        assert [hit.text for hit in memory.retrieve("rent").hits] == ["The rent is 950 euros."]


def test_errors_name_their_cause(database_server, hashed):
    database = database_server.new_database("CREATE EXTENSION vector", f"CREATE USER reader PASSWORD '{PASSWORD}'")
    as_reader = database.replace("app:", "reader:")
    with pytest.raises(UsageError, match=r"schema cannot be made.*permission denied.*CREATE SCHEMA"):
        hashed(as_reader)
    database_server.execute("CREATE SCHEMA traversal AUTHORIZATION reader", database)
    with hashed(as_reader) as memory:
        fill(memory)
        handle = memory._services.store.database
        with pytest.raises(TraversalError, match="cannot hold something so large"):
            handle.set_meta(noise(9000), "")
        with pytest.raises(TraversalError, match=r'failed \(type "missing" does not exist\)\.$'):
            handle.rows("SELECT CAST(1 AS missing)")


@needs_pooler
def test_a_pooler_in_transaction_mode_is_refused_at_once(database_server):
    with database_server.pooled("transaction") as address, pytest.raises(UsageError, match="transaction mode"):
        Memory(in_schema(address, "pooled"))


@needs_pooler
def test_a_pooler_in_session_mode_works_though_it_drops_the_search_path(database_server, hashed):
    with database_server.pooled("session") as address, hashed(in_schema(address, "in_session")) as memory:
        fill(memory)
        assert finds(memory)
    assert "in_session" in schemas_with(database_server, database_server.address, "passages")


def test_a_store_is_still_found_when_the_servers_default_path_changes(database_server, hashed):
    database = database_server.new_database()
    with hashed(database) as memory:
        fill(memory)
    database_server.execute("CREATE SCHEMA app", database)
    with hashed(database) as memory:
        assert finds(memory)
