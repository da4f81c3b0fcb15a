"""Brings a store to the present format, in one transaction, so that a kill leaves it as it was."""

import json
import re
import uuid

from traversal.errors import UsageError
from traversal.store import filters, keywords
from traversal.store.database import Database
from traversal.store.forgotten import OF_FORMAT_2
from traversal.store.schema import FORMAT, MIGRATIONS


def bring_up_to_date(database: Database) -> None:
    """Makes the tables of a new store, or migrates an older one. A newer one is refused."""
    dialect = database.dialect
    version = dialect.version(database)
    if version > FORMAT:
        raise UsageError(
            f"The store in {dialect.name} has format {version}, newer than this release's {FORMAT}; upgrade Traversal."
        )
    if version == FORMAT:
        return
    with dialect.migrating(database, FORMAT):
        # Another process may have done it meanwhile.
        version = dialect.version(database)
        for step in MIGRATIONS[version:]:
            for statement in re.sub(r"^--.*", "", step, flags=re.M).split(";"):
                database.execute(dialect.definition(statement.strip()))
        if version == 1:
            _replace_full_text_tables(database)
        if version:
            convert_rows(database, version)
        database.execute("INSERT INTO meta VALUES ('epoch', ?) ON CONFLICT DO NOTHING", (uuid.uuid4().hex,))


def convert_rows(database: Database, version: int) -> None:
    """Fills in what the rows of an earlier format lack, whether they come from a store or from an export."""
    if version < 3:
        _restrict_saved_answers(database)
        database.execute(f"INSERT INTO forgotten_text SELECT module, '{OF_FORMAT_2}' || hash FROM forgotten")


def _restrict_saved_answers(db: Database) -> None:
    """Ties each saved answer and kept question to all that its run read, as far as that is still known."""
    modules = db.rows("SELECT id, name, coalesce(parent, id) FROM modules")
    for id, owner, run, body in db.rows("SELECT id, owner, run, body FROM derived WHERE kind IN ('answer', 'asked')"):
        seen = db.column("SELECT passage FROM run_passages WHERE run = ?", run)
        db.insert("derived_reads", [(id, passage) for passage in seen])
        result = json.loads(db.value("SELECT result FROM runs WHERE id = ?", run) or "{}")
        consulted = json.loads(body).get("modules")
        consulted = consulted or [module for module, name, _ in modules if name in result.get("modules", ())]
        reachable = [module for module, _, family in modules if not owner or {module, family} & {*json.loads(owner)}]
        still_there = {module for module, _, _ in modules}.intersection(consulted or reachable)
        db.insert("derived_modules", [(id, module, int(not seen)) for module in still_there])


def _replace_full_text_tables(database: Database) -> None:
    """Format 1 had an FTS5 table for each module."""
    for module in database.column("SELECT id FROM modules"):
        database.execute(f"DROP TABLE IF EXISTS vocabulary_{module:d}")
        database.execute(f"DROP TABLE IF EXISTS keywords_{module:d}")
    keywords.index_all(database)
    filters.index_all(database)
