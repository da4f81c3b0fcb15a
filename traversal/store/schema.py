"""The tables. A change of format appends a step to MIGRATIONS; released steps never change.

A step is split on semicolons, and its comments stand on lines of their own. It is written for SQLite, and
`postgres_sql.py` translates its types.

Wherever it appears, `owner` says whose a row is: the JSON list of the modules that a `Memory` was opened on, or empty
for one that was opened on the whole store.
"""

_FIRST = """
-- Facts about the whole store. Among the keys, epoch changes whenever the vector index must be rebuilt, drafts counts
-- discarded versions, and those that start with purge ask for deleted text to be cleared from disk.
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL);

-- revision rises with every change to the documents. version is the compression in use, or 0 for none.
-- parent is set for a part of a split module.
CREATE TABLE modules (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    revision INTEGER NOT NULL DEFAULT 0,
    local_only INTEGER NOT NULL DEFAULT 0,
    version INTEGER NOT NULL DEFAULT 0,
    parent INTEGER REFERENCES modules,
    policy TEXT
);
-- Compressions of a module. made is when one was first adopted, and share the fraction of words that it keeps.
CREATE TABLE versions (
    module INTEGER NOT NULL REFERENCES modules ON DELETE CASCADE,
    number INTEGER NOT NULL, parent INTEGER NOT NULL, made TEXT, share REAL NOT NULL,
    PRIMARY KEY (module, number)
);
-- The folders and files that the user added.
CREATE TABLE roots (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    module INTEGER NOT NULL REFERENCES modules,
    path TEXT NOT NULL UNIQUE,
    is_folder INTEGER NOT NULL,
    device TEXT NOT NULL,
    excludes TEXT NOT NULL DEFAULT '[]',
    frame TEXT
);
-- What the user removed though it is still on disk. document is empty when the whole path was removed.
CREATE TABLE removals (
    root INTEGER NOT NULL REFERENCES roots ON DELETE CASCADE,
    path TEXT NOT NULL,
    document TEXT NOT NULL,
    PRIMARY KEY (root, path, document)
);
-- stamp is a file's size and times when it was read.
CREATE TABLE files (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    root INTEGER NOT NULL REFERENCES roots,
    path TEXT NOT NULL,
    stamp TEXT NOT NULL DEFAULT '',
    hash TEXT NOT NULL DEFAULT '',
    problems TEXT NOT NULL DEFAULT '[]',
    UNIQUE (root, path)
);

-- name is the id by which the user knows a document. replaces is the document that this one corrects.
CREATE TABLE documents (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    module INTEGER NOT NULL REFERENCES modules,
    file INTEGER REFERENCES files,
    name TEXT NOT NULL,
    title TEXT NOT NULL,
    kind TEXT NOT NULL,
    hash TEXT NOT NULL,
    replaces INTEGER REFERENCES documents ON DELETE SET NULL,
    UNIQUE (file, name)
);
CREATE UNIQUE INDEX documents_without_file ON documents (module, name) WHERE file IS NULL;
CREATE INDEX corrections ON documents (replaces) WHERE replaces IS NOT NULL;
CREATE INDEX documents_by_module ON documents (module);
CREATE INDEX documents_by_name ON documents (name);
-- In names and links, module is the family: the module before any split.
-- kind is path, title, alias, or given for an alias from the user. name is folded for matching links,
-- and key is normalised for matching prose.
CREATE TABLE names (
    document INTEGER NOT NULL REFERENCES documents ON DELETE CASCADE,
    module INTEGER NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    key TEXT
);
CREATE INDEX names_by_document ON names (document);
CREATE INDEX names_by_name ON names (module, name);
CREATE INDEX names_by_key ON names (module, key) WHERE key IS NOT NULL;

-- Ids only rise, so the vector index needs one number to know which passages it lacks.
-- digest is a hash of the searchable text, by which a vector is reused. It is unrelated to derived digests.
-- twin is the content hash, which is equal for copies of one text. text is verbatim, and body is without markup.
-- The columns from frame to speaker are the fields of Frame. Only episodes have a moment.
CREATE TABLE passages (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    module INTEGER NOT NULL,
    document INTEGER NOT NULL REFERENCES documents,
    position INTEGER NOT NULL,
    line INTEGER, last_line INTEGER, page INTEGER,
    digest BLOB NOT NULL,
    twin INTEGER NOT NULL,
    frame TEXT, common INTEGER NOT NULL DEFAULT 0, valid_from TEXT, valid_to TEXT, chapter REAL,
    written TEXT, moment TEXT, speaker TEXT NOT NULL DEFAULT '',
    heading TEXT NOT NULL, context TEXT NOT NULL, body TEXT NOT NULL, text TEXT NOT NULL
);
CREATE INDEX passages_by_module ON passages (module);
CREATE INDEX passages_by_document ON passages (document, position);
CREATE INDEX passages_by_digest ON passages (digest);
-- Episodes in order of time, and episodes by day.
CREATE INDEX chain ON passages (module, moment, document, position) WHERE moment IS NOT NULL;
CREATE INDEX days ON passages (module, written) WHERE moment IS NOT NULL;
CREATE INDEX passages_by_frame ON passages (module, frame) WHERE frame IS NOT NULL;
CREATE TABLE vectors (
    passage INTEGER PRIMARY KEY REFERENCES passages ON DELETE CASCADE,
    vector BLOB NOT NULL
);
-- The passages that the version with this number hides from searches.
CREATE TABLE masks (
    passage INTEGER NOT NULL REFERENCES passages ON DELETE CASCADE,
    number INTEGER NOT NULL,
    PRIMARY KEY (passage, number)
) WITHOUT ROWID;
-- The headings and block ids that a link can point to.
CREATE TABLE anchors (
    passage INTEGER NOT NULL REFERENCES passages ON DELETE CASCADE,
    anchor TEXT NOT NULL,
    PRIMARY KEY (passage, anchor)
) WITHOUT ROWID;
CREATE INDEX anchors_by_name ON anchors (anchor);
-- Links as their authors wrote them. tail is the last part of the target's path, by which backlinks are found.
CREATE TABLE links (
    passage INTEGER NOT NULL REFERENCES passages ON DELETE CASCADE,
    module INTEGER NOT NULL,
    target TEXT NOT NULL, tail TEXT NOT NULL, fragment TEXT NOT NULL, label TEXT NOT NULL
);
CREATE INDEX links_by_passage ON links (passage);
CREATE INDEX links_by_tail ON links (module, tail);

-- Texts that were made from passages. derived.py explains the kinds and the columns.
CREATE TABLE derived (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    module INTEGER NOT NULL REFERENCES modules ON DELETE CASCADE,
    owner TEXT NOT NULL, key TEXT NOT NULL, run TEXT, used TEXT NOT NULL,
    text TEXT NOT NULL, body TEXT NOT NULL, vector BLOB NOT NULL
);
CREATE UNIQUE INDEX derived_by_key ON derived (module, kind, owner, key);
CREATE INDEX answers_by_key ON derived (key, used) WHERE kind = 'answer';
CREATE TABLE derived_sources (
    derived INTEGER NOT NULL REFERENCES derived ON DELETE CASCADE,
    passage INTEGER NOT NULL,
    PRIMARY KEY (derived, passage)
) WITHOUT ROWID;
CREATE INDEX derived_by_source ON derived_sources (passage);
CREATE INDEX questions_as_episodes ON derived (used) WHERE kind = 'asked';
-- The periods that need a new summary at the next sleep. kind is day, week, month or year, and first is its first day.
CREATE TABLE unslept (
    module INTEGER NOT NULL REFERENCES modules ON DELETE CASCADE,
    frame TEXT NOT NULL, kind TEXT NOT NULL, first TEXT NOT NULL,
    PRIMARY KEY (module, kind, first, frame)
) WITHOUT ROWID;
-- The values of the langgraph integration.
CREATE TABLE items (
    document INTEGER PRIMARY KEY REFERENCES documents ON DELETE CASCADE,
    namespace TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, created TEXT NOT NULL, updated TEXT NOT NULL
);
-- Each owner's identity and scratchpad. kind is identity, note or failure.
CREATE TABLE layers (id INTEGER PRIMARY KEY, owner TEXT NOT NULL, kind TEXT NOT NULL, text TEXT NOT NULL);
-- Learned links: a row for each time that passages a and b were useful together, with a < b.
CREATE TABLE link_uses (
    id INTEGER PRIMARY KEY,
    a INTEGER NOT NULL REFERENCES passages ON DELETE CASCADE,
    b INTEGER NOT NULL REFERENCES passages ON DELETE CASCADE,
    owner TEXT NOT NULL, at TEXT NOT NULL, run TEXT
);
CREATE INDEX link_uses_by_a ON link_uses (a);
CREATE INDEX link_uses_by_b ON link_uses (b);
-- User links: documents a and b that the user linked (linked is 1) or cut apart (0), the lower id first.
CREATE TABLE ties (
    a INTEGER NOT NULL REFERENCES documents ON DELETE CASCADE,
    b INTEGER NOT NULL REFERENCES documents ON DELETE CASCADE,
    owner TEXT NOT NULL, linked INTEGER NOT NULL,
    PRIMARY KEY (a, b, owner)
) WITHOUT ROWID;
CREATE INDEX ties_by_b ON ties (b);

-- wrong is 0, or the fingerprint of the answer that the user marked as wrong.
CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    started TEXT NOT NULL,
    question TEXT NOT NULL,
    request TEXT NOT NULL,
    result TEXT,
    erased INTEGER NOT NULL DEFAULT 0,
    wrong INTEGER NOT NULL DEFAULT 0,
    owner TEXT NOT NULL DEFAULT ''
);
CREATE INDEX runs_marked_wrong ON runs (question) WHERE wrong;
-- The passages that a run saw, so that it is erased with them.
CREATE TABLE run_passages (
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    passage INTEGER NOT NULL,
    PRIMARY KEY (passage, run)
) WITHOUT ROWID;
CREATE INDEX run_passages_by_run ON run_passages (run);
CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    key TEXT NOT NULL,
    event TEXT NOT NULL,
    UNIQUE (run, key)
);
-- Each paid call's messages and reply, so that a resumed run does not pay again.
CREATE TABLE replies (
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    key TEXT NOT NULL,
    conversation TEXT NOT NULL,
    PRIMARY KEY (run, key)
);
CREATE TABLE ledger (
    id INTEGER PRIMARY KEY,
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    key TEXT NOT NULL,
    entry TEXT NOT NULL,
    UNIQUE (run, key)
)
"""

_SECOND = """
-- The name of the application's own function that read the file. Empty for a built-in reader.
ALTER TABLE files ADD COLUMN reader TEXT NOT NULL DEFAULT '';
-- A record's other fields, as JSON.
ALTER TABLE documents ADD COLUMN metadata TEXT NOT NULL DEFAULT '{}';
-- 1 for a correction of a document in another module. It hides that only from a Memory that was opened on its own.
ALTER TABLE documents ADD COLUMN personal INTEGER NOT NULL DEFAULT 0;
-- 1 once a Memory has been opened with this as its own module.
ALTER TABLE modules ADD COLUMN tenant INTEGER NOT NULL DEFAULT 0;
-- Why the file, or a record of it, is left out. ingest/screening.py has the reasons.
ALTER TABLE files ADD COLUMN withheld TEXT NOT NULL DEFAULT '';
-- own, foreign for a path that another module had, or untraced for a removal of format 1 that has no tombstone yet.
ALTER TABLE removals ADD COLUMN kind TEXT NOT NULL DEFAULT 'untraced';
-- What was removed, or has left a guarded place, so that it is known elsewhere. tombstones.py explains the columns.
CREATE TABLE tombstones (
    reason TEXT NOT NULL, path TEXT NOT NULL, document TEXT NOT NULL, file_hash TEXT NOT NULL,
    module INTEGER NOT NULL, folder TEXT NOT NULL,
    shingles INTEGER NOT NULL, whole INTEGER NOT NULL, fingerprints TEXT NOT NULL, lifted INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (reason, path, document, file_hash)
);
-- Messages and facts that the user has had forgotten. tombstones.py explains the columns.
CREATE TABLE forgotten (
    module INTEGER NOT NULL REFERENCES modules ON DELETE CASCADE, hash TEXT NOT NULL,
    PRIMARY KEY (module, hash)
) WITHOUT ROWID;
-- What the user gave with --encoding, as JSON by path.
ALTER TABLE roots ADD COLUMN encodings TEXT NOT NULL DEFAULT '{}';
-- The edition of the readers that read the file, and the kinds of content that they left out, as JSON.
ALTER TABLE files ADD COLUMN edition INTEGER NOT NULL DEFAULT 0;
ALTER TABLE files ADD COLUMN omissions TEXT NOT NULL DEFAULT '[]';
-- As in Document and Chunk.
ALTER TABLE documents ADD COLUMN byline TEXT NOT NULL DEFAULT '';
ALTER TABLE passages ADD COLUMN location TEXT NOT NULL DEFAULT '';
-- The machine that syncs the root, in a store that several share.
ALTER TABLE roots ADD COLUMN machine TEXT NOT NULL DEFAULT '';
-- The keyword index, which keywords.py explains, and each module's totals in it.
CREATE TABLE postings (
    module INTEGER NOT NULL, term INTEGER NOT NULL, passage INTEGER NOT NULL,
    count INTEGER NOT NULL, length INTEGER NOT NULL,
    PRIMARY KEY (module, term, passage)
) WITHOUT ROWID;
CREATE TABLE keywords (
    passage INTEGER PRIMARY KEY REFERENCES passages ON DELETE CASCADE, terms TEXT NOT NULL, stems TEXT NOT NULL
);
CREATE TABLE sizes (
    module INTEGER PRIMARY KEY REFERENCES modules ON DELETE CASCADE, passages INTEGER NOT NULL, terms INTEGER NOT NULL
);
-- The values in documents' metadata, which filters.py explains.
CREATE TABLE fields (
    document INTEGER NOT NULL REFERENCES documents ON DELETE CASCADE,
    key TEXT NOT NULL, text TEXT NOT NULL, number REAL,
    PRIMARY KEY (document, key, text)
) WITHOUT ROWID;
-- Deleted passages whose vectors may still be in the vector index.
CREATE TABLE deleted (passage INTEGER PRIMARY KEY, module INTEGER NOT NULL);
-- Each agent's latest checkpoint.
CREATE TABLE checkpoints (
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    agent TEXT NOT NULL, type TEXT NOT NULL, state BLOB NOT NULL,
    PRIMARY KEY (run, agent)
);
-- For the passages of a day or month that a question names.
CREATE INDEX passages_by_day ON passages (module, written) WHERE written IS NOT NULL;
-- These keep one tenant's work from growing with the others.
CREATE INDEX parts ON modules (parent) WHERE parent IS NOT NULL;
CREATE INDEX roots_by_module ON roots (module);
CREATE INDEX runs_by_owner ON runs (owner);
CREATE INDEX layers_by_owner ON layers (owner);
CREATE INDEX link_uses_by_owner ON link_uses (owner);
CREATE INDEX derived_by_owner ON derived (kind, owner);
CREATE INDEX facts_by_module ON derived (module, id) WHERE kind = 'fact';
CREATE INDEX files_by_path ON files (path);
CREATE INDEX unread_files ON files (root) WHERE stamp = '';
-- Format 1 marked and pooled some models' texts otherwise, and its vectors serve until the store is embedded again.
INSERT INTO meta SELECT 'format 1 embedder', value FROM meta WHERE key = 'embedder'
"""

_THIRD = """
-- What tells the machine that syncs the root when its name has changed. `Machine` explains it.
ALTER TABLE roots ADD COLUMN machine_token TEXT NOT NULL DEFAULT '';
-- A question can be too long for an index.
DROP INDEX runs_marked_wrong;
CREATE INDEX runs_by_wrong_answer ON runs (wrong);
-- The vectors of the embedder that the store is being switched to.
CREATE TABLE pending_vectors (
    passage INTEGER PRIMARY KEY REFERENCES passages ON DELETE CASCADE, embedder TEXT NOT NULL, vector BLOB NOT NULL
);
-- The passages that the author of a derived memory was shown, cited or not.
CREATE TABLE derived_reads (
    derived INTEGER NOT NULL REFERENCES derived ON DELETE CASCADE,
    passage INTEGER NOT NULL,
    PRIMARY KEY (derived, passage)
) WITHOUT ROWID;
CREATE INDEX derived_by_read ON derived_reads (passage);
-- For what earlier formats saved: the modules that its run consulted. is_unknown is 1 if no record says which
-- passages the run read, so that any passage of the module may be among them.
CREATE TABLE derived_modules (
    derived INTEGER NOT NULL REFERENCES derived ON DELETE CASCADE,
    module INTEGER NOT NULL, is_unknown INTEGER NOT NULL,
    PRIMARY KEY (derived, module)
) WITHOUT ROWID;
CREATE INDEX derived_by_module ON derived_modules (module);
-- 1 for a local-only module whose passwords and keys are not masked.
ALTER TABLE modules ADD COLUMN keeps_secrets INTEGER NOT NULL DEFAULT 0;
-- Hashes of forgotten sentences and lines. They outlive their module. The table forgotten now serves only facts.
CREATE TABLE forgotten_text (module INTEGER NOT NULL, hash TEXT NOT NULL, PRIMARY KEY (module, hash)) WITHOUT ROWID;
-- A hash of each sentence or line of a passage, which sentences.py explains.
CREATE TABLE sentences (
    hash INTEGER NOT NULL, passage INTEGER NOT NULL REFERENCES passages ON DELETE CASCADE, PRIMARY KEY (hash, passage)
) WITHOUT ROWID;
CREATE INDEX sentences_by_passage ON sentences (passage);
-- As in Chunk.
ALTER TABLE passages ADD COLUMN header TEXT NOT NULL DEFAULT '';
ALTER TABLE passages ADD COLUMN cells TEXT NOT NULL DEFAULT '';
CREATE INDEX table_rows ON passages (module, document) WHERE header != '';
UPDATE meta SET key = 'plain vectors' WHERE key = 'format 1 embedder'
"""

MIGRATIONS = (_FIRST, _SECOND, _THIRD)
FORMAT = len(MIGRATIONS)

PLAIN_VECTORS = "plain vectors"
"""The key in `meta` of an embedder whose vectors in this store are means of all tokens, made with no query marks."""
LAST_UNMASKED = "last unmasked"
"""The key in `meta` of the last passage that a format before 3 stored, and in which it may have left a secret."""
