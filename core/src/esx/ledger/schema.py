"""The ledger's tables. docs/architecture.md describes them, and the states of a resource.

A few names on disk differ from those in the code: `facts` is `meta`, `recipes` is `fingerprints`,
`rivals` is `conflicts`, `twin` is `duplicate_key` and `strikes` is `parse_failures`.
"""

FORMAT = 2

EXPIRED = "CREATE TABLE expired (idx TEXT, id TEXT, PRIMARY KEY (idx, id)) WITHOUT ROWID"
AGES = "CREATE TABLE ages (id TEXT PRIMARY KEY, first_seen REAL, dated REAL) WITHOUT ROWID"
#: The value of `dropped` for a document that is too old.
AGED = 2
# With these, a pass that lists only changes reads no table whole.
FOR_CHANGES = (
    "CREATE TABLE retries (resource INTEGER PRIMARY KEY, seed TEXT)",
    "CREATE INDEX documents_unclaimed ON documents (resource) WHERE claimed = 0",
    "CREATE INDEX resources_linked ON resources (source) WHERE linked",
    "CREATE INDEX resources_with_links ON resources (id) WHERE links IS NOT NULL",
)
# `readers` is a row of that table, or 0 for nobody. A resource's is null if its listing gave none,
# and a document's while a change is under way.
FOR_READERS = (
    "CREATE TABLE readers (id INTEGER PRIMARY KEY, rules TEXT NOT NULL UNIQUE)",
    "ALTER TABLE resources ADD COLUMN readers INTEGER",
    "ALTER TABLE resources ADD COLUMN readers_due INTEGER NOT NULL DEFAULT 0",
    "CREATE INDEX resources_due ON resources (id) WHERE readers_due",
    "ALTER TABLE documents ADD COLUMN readers INTEGER DEFAULT 0",
    "ALTER TABLE documents ADD COLUMN readers_from TEXT",
)

SCHEMA = f"""
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE sources (id INTEGER PRIMARY KEY, owner TEXT NOT NULL UNIQUE, label TEXT, memo TEXT);
CREATE TABLE volumes (source INTEGER, scope BLOB, PRIMARY KEY (source, scope));
-- The job's own index has the empty name.
CREATE TABLE indices (name TEXT PRIMARY KEY, identity TEXT);
CREATE TABLE recipes (kind TEXT PRIMARY KEY, recipe TEXT NOT NULL);
CREATE TABLE removed (uri BLOB UNIQUE, time REAL NOT NULL);

CREATE TABLE resources (
    id INTEGER PRIMARY KEY,
    source INTEGER NOT NULL,
    uri BLOB NOT NULL,
    version TEXT,                         -- set only once its documents are acknowledged
    pending INTEGER NOT NULL DEFAULT 0,   -- its documents' digests are not acknowledged
    outcome TEXT,                         -- indexed, skipped or gone; a failure leaves it alone
    reason TEXT,
    documents INTEGER NOT NULL DEFAULT 0,
    warning TEXT,
    truncated INTEGER NOT NULL DEFAULT 0,
    kind TEXT,                            -- media type and traits; empty if not known
    error TEXT,
    failures INTEGER NOT NULL DEFAULT 0,  -- in a row
    strikes INTEGER NOT NULL DEFAULT 0,   -- those of them that point at the resource itself
    linked INTEGER NOT NULL DEFAULT 0,    -- reached by a link, not listed
    links BLOB,                           -- the ids that it led to
    seed TEXT,
    memo TEXT,
    written REAL,
    checked REAL,
    due REAL,
    UNIQUE (uri, source)
);

CREATE TABLE documents (
    idx TEXT NOT NULL,
    id TEXT NOT NULL,
    resource INTEGER NOT NULL,
    claimed INTEGER NOT NULL DEFAULT 1,   -- else it awaits the sweep
    digest TEXT,                          -- null when what the index holds is uncertain
    twin TEXT,
    dropped INTEGER NOT NULL DEFAULT 0,   -- unwanted, even by a job that never deletes
    arrived INTEGER NOT NULL DEFAULT 0,   -- the index has held it, whatever the digest is now
    PRIMARY KEY (idx, id)
) WITHOUT ROWID;
CREATE INDEX documents_by_resource ON documents (resource, claimed);
CREATE INDEX documents_by_twin ON documents (twin) WHERE twin IS NOT NULL;

-- Documents that others deleted from the index of a job that never deletes.
{EXPIRED};
{AGES};

-- Documents that were not written, since another resource holds their id or their twin.
CREATE TABLE rivals (resource INTEGER NOT NULL, idx TEXT, id TEXT, digest TEXT, twin TEXT);
CREATE INDEX rivals_by_resource ON rivals (resource);
CREATE INDEX rivals_by_twin ON rivals (twin) WHERE twin IS NOT NULL;

{";".join(FOR_CHANGES + FOR_READERS)}
"""

#: Assignments that make the next visit read a resource in full.
STALE = "version = NULL, checked = NULL, due = NULL"
