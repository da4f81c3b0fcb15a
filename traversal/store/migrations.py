"""Brings a store to the present format, in one transaction, so that a kill leaves it as it was."""

import json
import re
import sqlite3
import uuid
from contextlib import closing, suppress
from typing import Any

from traversal.errors import UsageError
from traversal.store.backends.sqlite import OLD_CHECKPOINTS
from traversal.store.database import Database
from traversal.store.indexes import fields, keywords
from traversal.store.records.tombstones import OF_FORMAT_2
from traversal.store.schema import FORMAT, LAST_UNMASKED, MIGRATIONS

_FORMAT_1_NAMES = {
    "above": "ancestors",
    "leads": "candidates",
    "all": "by_id",
    "fit": "rerank_score",
    "fits": "hop_scores",
    "chance": "probability",
    "hint": "prior",
    "told": "new_words",
    "near": "similarity",
    "close": "reusable",
    "fresh": "new_conversation",
    "idle": "idle_turns",
}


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
            _convert_checkpoints(database)
        database.execute("INSERT INTO meta VALUES ('epoch', ?) ON CONFLICT DO NOTHING", (uuid.uuid4().hex,))
    if version:
        dialect.clear_deleted(database)


def convert_rows(database: Database, version: int) -> None:
    """Fills in what the rows of an earlier format lack, whether they come from a store or from an export."""
    if version < 3:
        _restrict_saved_answers(database)
        _demote_saved_guesses(database)
        database.set_meta(LAST_UNMASKED, str(database.value("SELECT max(id) FROM passages") or 0))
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


def _demote_saved_guesses(db: Database) -> None:
    """Format 1 also saved the reader's verdicts, and cells that it may have taken from any row.

    As older than every passage, they stay leads and are never given as the answer.
    """
    in_table = (
        "SELECT 1 FROM derived_sources JOIN passages p ON p.id = passage "
        "WHERE derived = ? AND (instr(context, ' | ') > 0 OR instr(text, ' | ') > 0)"
    )
    for id, saved in db.rows("SELECT id, body FROM derived WHERE kind = 'answer'"):
        body = json.loads(saved)
        signals = body.get("signals", {})
        if signals.get("verdict") or ("read" in signals and "cell" not in signals and db.value(in_table, id)):
            db.execute("UPDATE derived SET body = ? WHERE id = ?", (json.dumps(body | {"newest": 0}), id))


def _replace_full_text_tables(database: Database) -> None:
    """Format 1 had an FTS5 table for each module."""
    for module in database.column("SELECT id FROM modules"):
        database.execute(f"DROP TABLE IF EXISTS vocabulary_{module:d}")
        database.execute(f"DROP TABLE IF EXISTS keywords_{module:d}")
    keywords.index_all(database)
    fields.index_all(database)


def _convert_checkpoints(db: Database) -> None:
    """Brings unfinished runs into the table of checkpoints, and their agents to the present form."""
    from traversal.store.records.checkpoints import SERIALIZER

    rows = db.rows("DELETE FROM checkpoints RETURNING run, agent, type, state")
    saved = [(run, agent, *SERIALIZER.loads_typed((type, bytes(state)))) for run, agent, type, state in rows]
    for file in db.dialect.folder.glob(OLD_CHECKPOINTS) if db.dialect.folder else ():
        # The file of a run that was killed at its start has no tables.
        with closing(sqlite3.connect(file)) as old, suppress(sqlite3.Error):
            latest = "SELECT thread_id, type, checkpoint, metadata, max(checkpoint_id) FROM checkpoints GROUP BY 1"
            for agent, type, state, metadata, _ in old.execute(latest):
                saved.append((file.stem, agent, SERIALIZER.loads_typed((type, state)), json.loads(metadata)))
    for run, agent, checkpoint, metadata in saved:
        for versions in (checkpoint["channel_versions"], *checkpoint["versions_seen"].values()):
            versions |= {channel: int(str(version).partition(".")[0]) for channel, version in versions.items()}
        values = checkpoint["channel_values"]
        newest = db.value("SELECT max(passage) FROM run_passages WHERE run = ?", run) or 0
        for state in (values, values.get("__start__", {})):
            if "agent" in state:
                state["agent"] = json.dumps(_converted_agent(json.loads(state["agent"]), newest))
        sql = "INSERT INTO checkpoints SELECT id, ?, ?, ? FROM runs WHERE id = ? AND erased = 0"
        db.execute(sql, (agent, *SERIALIZER.dumps_typed([checkpoint, metadata]), run))


def _converted_agent(agent: dict[str, Any], newest: int) -> dict[str, Any]:
    """`newest` is the latest passage that its run has seen."""
    if "leads" in agent:
        agent = _renamed(agent)
        for candidate in agent["candidates"]["by_id"].values():
            candidate["route"] = _route(candidate["via"], candidate["source"])
            candidate["prior_route"] = _route(candidate["hinted_by"], candidate["hinted_from"])
        for id in agent["queue"]["ids"]:
            agent["candidates"]["by_id"].setdefault(str(id), {})
    for number, (id, rows) in enumerate(agent.pop("queried", {}).items(), 1):
        quotes = [{"start": 0, "end": len(row), "passage": int(id), "row": row} for row in rows]
        agent.setdefault("queries", []).append({"id": f"q{number}", "rows": quotes})
    for sweep in agent.get("sweeps", ()):
        sweep["newest"] = max([newest, *sweep["left"]])
    for finding in filter(None, [agent["outcome"], agent.get("draft"), *(one["outcome"] for one in agent["children"])]):
        for claim in finding.get("claims", ()):
            claim["evidence"] = [finding["evidence"][number - 1] for number in claim.pop("citations")]
    for action in agent["actions"]:
        if action["kind"] == "answer":
            for name in ("why", "probability", "chance", "signals"):
                action.pop(name, None)
        elif action["kind"] == "conclude":
            # The navigator draws its conclusion again, which costs nothing.
            action.clear()
            action |= {"kind": "invalid", "name": "conclusion", "cause": "an earlier release drew it"}
    return agent


def _renamed(value: Any) -> Any:
    if isinstance(value, list):
        return [_renamed(item) for item in value]
    if not isinstance(value, dict):
        return value
    # The names of signals are data, and not fields.
    return {_FORMAT_1_NAMES.get(key, key): item if key == "signals" else _renamed(item) for key, item in value.items()}


def _route(via: str, source: int | None) -> tuple[str, str, int | None]:
    way, _, name = via.partition(": ")
    return way, name, source
