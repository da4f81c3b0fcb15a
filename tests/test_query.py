"""`query`: SQL over documents, their lines, data files and SQLite files, for people and for models."""

import contextlib
import csv
import random
import sqlite3

import pytest
import samples
from conftest import seeds
from server import answer, call
from test_faults import in_turn

from traversal import Memory, UsageError
from traversal.memory import browsing

MINUTES = {
    "2024-01-09.md": "# Board\n\n## Apologies\n\n- Ana Roth\n- Bo Lind\n\n## Boiler\n\nAna will ring the fitter.",
    "2024-02-13.md": "# Board\n\n## Apologies\n\n- Ana Roth\n\n## Roof\n\nThe slates were\nreplaced for 410 euros.",
    "2025-01-14.md": "# Board\n\n## Apologies\n\n- Cy Moor\n\n## Roof\n\nThe gutter was cleared for 90 euros.",
}
ABSENCES = "SELECT count(DISTINCT document) AS n FROM lines WHERE heading LIKE '%Apologies' AND text REGEXP 'Ana'"


@pytest.fixture
def minutes(memory, folder):
    memory.add(root := folder(MINUTES, "minutes"))
    return root


@pytest.mark.both_databases
def test_a_count_leads_to_the_lines_behind_it(memory, minutes):
    found = memory.query(ABSENCES)
    assert (found.columns, found.rows, found.derivation.total) == (["n"], [(2,)], 2)
    assert [(one.document, one.line, one.quote) for one in found.derivation.lines] == [
        ("2024-01-09.md", 5, "- Ana Roth"),
        ("2024-02-13.md", 5, "- Ana Roth"),
    ]
    spent = r"SELECT substr(date, 1, 4), sum(regexp_extract(text, 'were replaced for (\d+)')) FROM lines"
    assert memory.query(f"{spent} WHERE date < '2025' GROUP BY 1").rows == [("2024", 410)]
    assert memory.query("SELECT max(date), count(*) FROM documents").rows == [("2025-01-14", 3)]


@pytest.mark.both_databases
def test_a_count_follows_the_files(memory, minutes):
    assert memory.query(ABSENCES).rows == [(2,)]
    (minutes / "2024-01-09.md").write_text("# Board\n\n## Apologies\n\nNone came.")
    withheld = memory.query(ABSENCES, sync=False)
    assert withheld.rows == [(1,)] and "2024-01-09.md" in withheld.warnings[0]
    assert memory.query(ABSENCES).rows == [(1,)]


@pytest.mark.parametrize(
    ("text", "total"),
    [
        ('item,net price,day\nrope,"1,200.50",2024-03-04\nnails,(3),2024-04-25\ntar,n/a,2024-05-01\n', 1197.5),
        ("item;net price;day\r\nrope;1.200,50 €;04.03.2024\r\nnails;-3 €;25.04.2024\r\n", 1197.5),
        ("\ufeffitem\tnet price\tday\nrope\t$1200\t3/4/2024\nnails\t$9\t4/25/2024\n", 1209),
    ],
)
def test_a_csv_file_is_a_table_with_numbers_and_dates(memory, folder, text, total):
    memory.add(folder({"orders.csv": text}))
    assert memory.query('SELECT sum("net price"), min(day) FROM orders').rows == [(total, "2024-03-04")]
    [line] = memory.query("SELECT count(*) FROM orders WHERE item = 'nails'").derivation.lines
    assert line.line == 3 and "nails" in line.quote


def test_what_cannot_be_typed_stays_text_and_is_said(memory, folder):
    rows = "zip,day,cost,weight\n01067,03/04/2024,$5,2\n80331,05/06/2024,€7,3\n20095,07/08/2024,$1,lost\n"
    memory.add(folder({"post.csv": rows}))
    found = memory.query("SELECT * FROM post")
    assert found.rows[0] == ("01067", "03/04/2024", "$5", 2) and found.rows[2][3] is None
    assert [cause in " ".join(found.warnings) for cause in ("month comes first", "mixes", "'lost'")] == [True] * 3


@pytest.mark.parametrize(
    ("cells", "meant", "warning"),
    [
        (["$1.2M", "$500", "$700"], ["$1.2M", "$500", "$700"], "with and without M"),
        (["5%", "7", "9%"], ["5%", "7", "9%"], "with and without %"),
        (["2 kg", "0", "3 kg"], [2, 0, 3], ""),
        (["$(300.00)", "$5", "7"], [-300, 5, 7], ""),
        (["4/25/2024 9:05 AM", "4/25/2024 1:15 PM"], ["2024-04-25 09:05", "2024-04-25 13:15"], ""),
        (["4/25/24", "9/3/24"], ["2024-04-25", "2024-09-03"], ""),
        (["25-Apr-24", "3-Sep-24"], ["2024-04-25", "2024-09-03"], ""),
    ],
)
def test_a_column_is_typed_only_as_it_is_meant(memory, folder, cells, meant, warning):
    memory.add(folder({"log.csv": "item,held,box\n" + "".join(f"rope,{cell},{n}\n" for n, cell in enumerate(cells))}))
    found = memory.query("SELECT held FROM log")
    assert [value for (value,) in found.rows] == meant
    assert [warning in one for one in found.warnings] == ([True] if warning else [])


def test_a_gap_makes_a_second_table_only_before_a_header(memory, folder):
    one, two = "item,qty\na,1\nb,2\n\nc,n/a\nd,4\ne,5\n", "item,qty\na,1\nb,2\n\ntown,people\nd,4\ne,5\n"
    memory.add(folder({"one.csv": one, "two.csv": two}))
    assert memory.query("SELECT count(*), sum(qty) FROM one").rows == [(5, 12)]
    first = memory.query("SELECT sum(qty) FROM two")
    assert first.rows == [(3,)] and "more rows under other headers, in two_2" in first.warnings[0]


def test_a_total_names_the_files_that_it_leaves_out(memory, minutes):
    (minutes / "lost.pdf").write_bytes(b"%PDF-1.4 torn")
    memory.query(ABSENCES)
    assert "leaves out lost.pdf" in memory.query(ABSENCES).warnings[0]
    assert "leaves out lost.pdf" in memory.find("Ana").warnings[0]
    assert not memory.find("Ana", scope="2024-01-09.md").warnings


def test_a_scope_may_not_cut_a_passage(memory, minutes):
    with pytest.raises(UsageError, match="cuts a passage; give 2024-01-09") as refused:
        memory.find("Roth", scope="2024-01-09.md:6-6")
    assert memory.find("Roth", scope=str(refused.value).split("give ")[1].split(",")[0]).total == 1


def test_metadata_can_be_taken_apart(memory, folder):
    memory.add(folder({"a.md": "---\ntags: [roof, boiler]\n---\nBoth were mended."}))
    tags = "SELECT value FROM documents, json_each(metadata, '$.tags') ORDER BY 1"
    assert memory.query(tags).rows == [("boiler",), ("roof",)]


def test_each_sheet_is_a_table_and_tables_can_be_joined(memory, folder):
    def fill(book):
        for name, rows in {"Stock": [["part", "count"], ["rope", 4], ["tar", 2]], "Notes": [["by"], ["Ana"]]}.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)

    memory.add(folder({"yard.xlsx": samples.xlsx(fill), "prices.csv": "part,price\nrope,2.5\ntar,10\n"}))
    assert memory.query("SELECT sum(count * price) FROM yard_Stock JOIN prices USING (part)").rows == [(30,)]


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("SELECT sum(cost) FROM prices", "no such column: cost"),
        ('SELECT sum("cost") FROM prices', "no such column: cost"),
        ("SELECT * FROM price", "no such table"),
        ("SELECT * FROM lines WHERE text REGEXP '('", "regular expression is wrong"),
        ("UPDATE prices SET price = 0", "only a SELECT"),
    ],
)
def test_a_wrong_statement_gets_its_cause_and_the_schema(memory, folder, sql, cause):
    memory.add(folder({"prices.csv": "part,price\nrope,2.5\n"}))
    with pytest.raises(UsageError, match=rf"{cause}.*lines\(document, .*prices\(part, price\)"):
        memory.query(sql)


def test_a_secret_in_a_cell_cannot_be_taken_apart(memory, folder):
    memory.add(folder({"logins.csv": "site,password\nshop,Tr0ub4dor-horse9\n"}))
    for sql in "SELECT substr(password, 1, 5) FROM logins", "SELECT replace(text, '-', ' ') FROM lines":
        assert "Tr0ub" not in str(memory.query(sql).rows)


def test_the_command_prints_a_table_json_or_csv(memory, folder, cli, tmp_path):
    memory.add(folder({"parts.csv": "part,price\n=1+1,2.5\n[bold]tar,10\n"}))
    sql = "SELECT * FROM parts"
    assert cli("query", sql).out == "2 rows\npart: =1+1; price: 2.5\npart: [bold]tar; price: 10\n"
    assert cli("query", sql, "--limit", 9).out == "part\tprice\n=1+1\t2.5\n[bold]tar\t10\n"
    assert cli("query", sql, "--json").json["rows"] == [["=1+1", 2.5], ["[bold]tar", 10]]
    assert "raise the limit" in cli("query", sql, "--limit", 1).err
    assert [cli("query", sql, "--output", tmp_path / name).code for name in ("a.csv", "a.xlsx")] == [0, 0]
    assert list(csv.reader((tmp_path / "a.csv").read_text().splitlines()))[1] == ["'=1+1", "2.5"]
    assert samples.bodies("a.xlsx", (tmp_path / "a.xlsx").read_bytes())[0].startswith("part: =1+1; price: 2.5")
    assert "name a new file" in cli("query", sql, "--output", tmp_path / "a.csv").err


def test_a_models_count_is_cited_by_its_statement(memory, minutes, serve):
    question = "How many meetings did Ana miss?"
    server = serve(in_turn([call("query", query=ABSENCES)], answer("Ana missed 2 meetings [q1].")))
    result = memory.ask(question, **server.options)
    [citation] = result.citations
    assert (result.status, citation.quote, citation.derivation.statement) == ("answered", "n: 2", ABSENCES)
    assert [line.quote for line in citation.derivation.lines] == ["- Ana Roth"] * 2
    assert ABSENCES in server.judged[0].text

    wrong = answer("Ana missed 3 meetings [q1].")
    server = serve(in_turn([call("query", query=ABSENCES)], wrong, wrong))
    assert "lacks the number 3" in memory.ask(question, **server.options).reason


def test_a_statement_that_reads_nothing_is_no_source(memory, minutes, serve):
    server = serve(in_turn([call("query", query="SELECT 7 AS missed")], *[answer("7 [q1]")] * 3))
    assert memory.ask("How many meetings did Ana miss?", **server.options).answer is None


def test_a_hosted_model_cannot_count_in_a_local_only_module(memory, minutes, folder, serve):
    memory.add(folder({"ills.csv": "who,ill\nAna,quinsy\n"}, "private"), local_only=True)
    asks = [call("query", query=f"SELECT * FROM {table}") for table in ("lines", "ills", "documents")]
    server = serve(in_turn(asks, answer("")))
    memory.ask("How many are ill?", **server.hosted)
    assert "Ana Roth" in server.received[-1] and "no such table: ills" in server.received[-1]
    assert "quinsy" not in "".join(server.received) and "ills.csv" not in "".join(server.received)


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


def test_a_model_queries_a_sqlite_file_as_it_is_now(memory, database, serve):
    def script(seen):
        if seen.turn == 1:
            return [call("query", id=next(iter(seen.passages)), query='SELECT count(*) AS n FROM "the capitals"')]
        return answer("102", "n: 103") if seen.turn == 2 else answer("102", "n: 102")

    result = memory.ask("How many capitals are there?", within=database, **serve(script).options)
    assert (result.status, result.citations[0].quote, result.usage.calls) == ("answered", "n: 102", 3)
    found = memory.query('SELECT * FROM "the capitals"', limit=100)
    assert (len(found.rows), found.has_more) == (100, True)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT 1; SELECT 2",
        "SELECT zeroblob(2000000000)",
        "SELECT load_extension('x')",
        "WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM n) SELECT max(x) FROM n",
        f"SELECT '{'a' * 60}!' REGEXP '(a|aa)+\\1$'",
    ],
)
def test_a_statement_is_bounded(memory, minutes, sql, monkeypatch):
    monkeypatch.setattr(browsing, "MOST_SECONDS", 0.2)
    with pytest.raises(UsageError, match="The statement failed"):
        memory.query(sql)


TABLES = ["lines", "documents", "open", "shut", '"the capitals"', "passages", "sqlite_master", "sqlite_temp_master"]
TABLES += ["main.lines", "temp.open", "pragma_database_list", "pragma_table_list", "dbstat", "json_each('[1]')"]
OPENINGS = ["", "", "/* SELECT */ ", "-- SELECT\n", "WITH w AS (SELECT 1) ", "SELECT 1; ", "EXPLAIN "]
STATEMENTS = [
    *["SELECT * FROM {0}", "SELECT * FROM {0}, {1}", "SELECT (SELECT count(*) FROM {0}), * FROM {1}"] * 3,
    *["DELETE FROM {0}", "DELETE FROM {0} RETURNING *", "INSERT INTO {0} SELECT * FROM {1}", "DROP VIEW {0}"],
    *["UPDATE {0} SET text = ''", "UPDATE {0} SET capital = ''", "REPLACE INTO {0} VALUES (1, 2)", "DROP TABLE {0}"],
    *["CREATE TABLE made AS SELECT * FROM {0}", "CREATE TEMP VIEW made AS SELECT 1", "ALTER TABLE {0} RENAME TO b"],
    *["ATTACH 'made.db' AS other", "VACUUM INTO 'made.db'", "PRAGMA writable_schema = 1", "BEGIN", "ANALYZE"],
]


@pytest.mark.both_databases
@pytest.mark.parametrize("seed", seeds([0], 5))
def test_no_statement_writes_attaches_or_reads_outside_its_view(memory, store, database, folder, seed, monkeypatch):
    root = folder({"open.csv": "part,price\nrope,2\n", "a.md": "Rope is sold here."})
    memory.add(root, module="seen")
    memory.add(folder({"shut.csv": "part,price\nUNSEEN,3\n"}, "other"), module="unseen")
    memory.add_records([{"text": "UNSEEN by its filter.", "access": "private"}], module="seen")
    tenant = Memory(store, modules=["seen"])
    view, dice = {"where": {"access": {"$ne": "private"}}}, random.Random(seed)
    monkeypatch.chdir(root)

    def state():
        tables = [tenant.query(f"SELECT * FROM {name}", **view).rows for name in (*TABLES[:3], TABLES[4])]
        return tables, {path.name: path.read_bytes() for path in root.iterdir()}

    before, passed = state(), 0
    for _ in range(250):
        sql = dice.choice(OPENINGS) + dice.choice(STATEMENTS).format(*dice.choices(TABLES, k=2))
        try:
            said = str(tenant.query(sql, sync=False, **view).rows)
            assert "SELECT" in sql and not any(word in sql for word in ("DELETE", "INSERT", "CREATE")), sql
            passed += 1
        except UsageError as error:
            said = str(error)
        assert "UNSEEN" not in said and "shut(" not in said and "CREATE VIEW" not in said and str(root) not in said, sql
    assert passed > 5 and state() == before
    tenant.close()


def test_a_memory_unlocks_a_users_own_tool(memory):
    memory.tool("weather", "Gives the current temperature in a town.", lambda text: "The temperature in Oslo is -3 C.")
    result = memory.ask("What is the temperature in Oslo?")
    assert ("-3" in result.answer, result.citations[0].document) == (True, "weather")
    assert memory.status().saved_answers == 0


def test_a_long_value_does_not_make_a_file_unreadable(memory, database):
    with contextlib.closing(sqlite3.connect(database)) as db, db:
        db.execute("CREATE TABLE scans AS SELECT 'deed' AS name, zeroblob(3000000) AS image")
    memory.add(database)
    assert memory.find("name: deed").total == 1 and memory.query("SELECT * FROM scans").rows == [("deed", None)]
