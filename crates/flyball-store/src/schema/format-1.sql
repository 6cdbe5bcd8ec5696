-- Times are microseconds since 1970. The module `schema` turns this into PostgreSQL's dialect.

CREATE TABLE shelves (
    kind TEXT, flow TEXT, step TEXT, key TEXT, value TEXT NOT NULL,
    PRIMARY KEY (kind, flow, step, key)
) STRICT;

-- What the steps of one run of a flow have saved at its last checkpoint.
CREATE TABLE checkpoints (run TEXT, step TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (run, step, key)) STRICT;

-- On PostgreSQL: the processes that are alive, and the queue of requests for each lock. The lowest number holds it.
CREATE TABLE nodes (node INTEGER NOT NULL UNIQUE, expires INTEGER NOT NULL) STRICT;
CREATE TABLE bids (
    name TEXT, number INTEGER, node INTEGER NOT NULL REFERENCES nodes (node) ON DELETE CASCADE,
    PRIMARY KEY (name, number)
) STRICT;
CREATE INDEX bids_by_node ON bids (node, number);

-- A workflow's file and all that it refers to.
CREATE TABLE definitions (number INTEGER PRIMARY KEY, hash TEXT NOT NULL UNIQUE, files TEXT NOT NULL) STRICT;

CREATE TABLE instances (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    workflow TEXT NOT NULL,     -- the name of the outermost workflow
    root INTEGER,               -- the outermost instance, if that is another
    parent INTEGER,             -- the instance that awaits it
    channel TEXT,               -- where its ending is announced
    definition INTEGER NOT NULL,
    file TEXT NOT NULL,
    status TEXT NOT NULL,
    turns INTEGER NOT NULL,     -- goes up with each change, so that a copy in memory is known to be stale
    due INTEGER,                -- when it needs a turn
    node INTEGER,               -- the process that has its calls in flight
    started INTEGER NOT NULL,
    updated INTEGER NOT NULL,
    keys TEXT NOT NULL,         -- those of its subscriptions
    outcome TEXT,
    state TEXT,
    UNIQUE (id, workflow)
) STRICT;
CREATE INDEX instances_by_due ON instances (workflow, due) WHERE due IS NOT NULL;
CREATE INDEX instances_by_node ON instances (workflow, node) WHERE node IS NOT NULL;
CREATE INDEX instances_by_root ON instances (root) WHERE root IS NOT NULL AND outcome IS NULL;
CREATE INDEX instances_by_parent ON instances (parent) WHERE parent IS NOT NULL AND outcome IS NULL;

CREATE TABLE parts (instance INTEGER, part INTEGER, value TEXT NOT NULL, PRIMARY KEY (instance, part)) STRICT;

CREATE TABLE history (
    instance INTEGER, turn INTEGER, time INTEGER NOT NULL, notes TEXT NOT NULL,
    PRIMARY KEY (instance, turn)
) STRICT, WITHOUT ROWID;

CREATE TABLE events (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    identity TEXT NOT NULL,
    kind TEXT NOT NULL,
    time INTEGER NOT NULL,
    emitter INTEGER,
    family INTEGER,             -- the outermost instance around the emitter
    audience INTEGER NOT NULL,  -- the only outermost instance that it is for, or 0
    expires INTEGER,            -- until it is taken or has expired
    channel TEXT,               -- where its expiry is announced
    body TEXT                   -- until it has expired
) STRICT;
CREATE UNIQUE INDEX events_by_identity ON events (identity, audience) WHERE emitter IS NULL;
CREATE INDEX events_by_family ON events (family, number) WHERE family IS NOT NULL;
CREATE INDEX events_by_expiry ON events (expires) WHERE expires IS NOT NULL;

-- The ways in which events get keys, the keys that they have, and the instances that wait for a key.
CREATE TABLE shapes (number INTEGER PRIMARY KEY, kind TEXT NOT NULL, extractors TEXT NOT NULL) STRICT;
CREATE TABLE event_keys (key INTEGER, event INTEGER, PRIMARY KEY (key, event)) STRICT, WITHOUT ROWID;
CREATE INDEX event_keys_by_event ON event_keys (event);
CREATE TABLE subscriptions (key INTEGER, instance INTEGER, PRIMARY KEY (key, instance)) STRICT, WITHOUT ROWID;
CREATE TABLE takings (instance INTEGER, identity TEXT, PRIMARY KEY (instance, identity)) STRICT, WITHOUT ROWID;

-- What flows have yet to hear of, and how far readers of emitted events have come.
CREATE TABLE notices (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    channel TEXT NOT NULL,
    node INTEGER NOT NULL,      -- the process that has read it, or 0
    batch INTEGER NOT NULL,     -- that process's count of its reads
    body TEXT NOT NULL
) STRICT;
CREATE INDEX notices_by_channel ON notices (channel, node, batch, number);
CREATE TABLE readers (name TEXT PRIMARY KEY, event INTEGER NOT NULL) STRICT;
