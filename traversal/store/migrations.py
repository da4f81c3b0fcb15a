"""Brings a store to the present format, in one transaction, so that a kill leaves it as it was."""

import re
import uuid

from traversal.errors import UsageError
from traversal.store import filters, keywords
from traversal.store.database import Database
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
        database.execute("INSERT INTO meta VALUES ('epoch', ?) ON CONFLICT DO NOTHING", (uuid.uuid4().hex,))


def _replace_full_text_tables(database: Database) -> None:
    """Format 1 had an FTS5 table for each module."""
    for module in database.column("SELECT id FROM modules"):
        database.execute(f"DROP TABLE IF EXISTS vocabulary_{module:d}")
        database.execute(f"DROP TABLE IF EXISTS keywords_{module:d}")
    keywords.index_all(database)
    filters.index_all(database)
