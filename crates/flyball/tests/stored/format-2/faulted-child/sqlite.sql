PRAGMA application_id = 1181514082;
PRAGMA user_version = 2;
PRAGMA foreign_keys = OFF;
BEGIN TRANSACTION;
CREATE TABLE bids (
    name TEXT, number INTEGER, node INTEGER NOT NULL REFERENCES nodes (node) ON DELETE CASCADE,
    PRIMARY KEY (name, number)
) STRICT;
CREATE TABLE checkpoints (run TEXT, step TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (run, step, key)) STRICT;
CREATE TABLE definitions (number INTEGER PRIMARY KEY, hash TEXT NOT NULL UNIQUE, files TEXT NOT NULL) STRICT;
INSERT INTO "definitions" VALUES(1,'df68b50419cb94eb9d5e139406995325','{"fulfil.yaml":"document: {dsl: 1.0.3, namespace: shop, name: fulfil, version: 1.0.0}\ndo:\n  - charge: {run: {shell: {command: ''echo $1 >> charges'', arguments: [''${ .order }'']}}}\n  - ship: {run: {shell: {command: cat mended}}}\n","sale.yaml":"document: {dsl: 1.0.3, namespace: shop, name: sale, version: 1.0.0}\ndo:\n  - fulfil: {run: {workflow: {namespace: shop, name: fulfil, version: 1.0.0, input: {order: 7}}}}\n"}');
CREATE TABLE event_keys (key INTEGER, event INTEGER, PRIMARY KEY (key, event)) STRICT, WITHOUT ROWID;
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
CREATE TABLE history (
    instance INTEGER, turn INTEGER, time INTEGER NOT NULL, notes TEXT NOT NULL,
    PRIMARY KEY (instance, turn)
) STRICT, WITHOUT ROWID;
INSERT INTO "history" VALUES(1,0,1577836800543238,'[[1,"started"],[0,"started"]]');
INSERT INTO "history" VALUES(1,1,1577836800637518,'[[0,"faulted"]]');
INSERT INTO "history" VALUES(2,1,1577836800578046,'[[2,"started"],[0,"started"]]');
INSERT INTO "history" VALUES(2,2,1577836800605541,'[[0,"completed"],[1,"started"]]');
INSERT INTO "history" VALUES(2,3,1577836800626891,'[[1,"faulted"]]');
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
INSERT INTO "instances" VALUES(1,'sale','shop/sale',NULL,NULL,NULL,1,'sale.yaml','faulted',2,NULL,NULL,1577836800543119,1577836800637590,'','{"type":"https://open-workflow-specification.org/spec/1.0.0/errors/runtime","status":500,"title":"Runtime Error","detail":"`sh` exited with code 1: cat: mended: No such file or directory","instance":"/do/1/ship"}','{"id":"sale","seed":14336566853987109253,"started":1577836800543119,"input":{"is":{}},"context":{"is":{}},"branches":{"0":{"frames":[{"task":1,"key":14336566853987109253,"entered":1,"started":1577836800543238,"raw_input":{"is":{}},"progress":{"Do":0}}],"next":{"Enter":{"task":0,"key":6720235032275301602,"input":{"is":{}}}}}},"line":[0],"serial":1,"marks":[],"parts":[],"ending":{"Err":{"is":{"type":"https://open-workflow-specification.org/spec/1.0.0/errors/runtime","status":500,"title":"Runtime Error","detail":"`sh` exited with code 1: cat: mended: No such file or directory","instance":"/do/1/ship"}}}}');
INSERT INTO "instances" VALUES(2,'sale~1','shop/sale',1,1,NULL,1,'fulfil.yaml','faulted',4,NULL,NULL,1577836800543238,1577836800626962,'','{"type":"https://open-workflow-specification.org/spec/1.0.0/errors/runtime","status":500,"title":"Runtime Error","detail":"`sh` exited with code 1: cat: mended: No such file or directory","instance":"/do/1/ship"}','{"id":"sale~1","seed":10263820493884925598,"started":1577836800543238,"input":{"is":{"order":7}},"context":{"is":{}},"branches":{"0":{"frames":[{"task":2,"key":10263820493884925598,"entered":2,"started":1577836800578046,"raw_input":{"is":{"order":7}},"progress":{"Do":1}}],"next":{"Enter":{"task":1,"key":7358570634904154111,"input":{"is":""}}}}},"line":[0],"serial":2,"marks":[],"parts":[],"ending":{"Err":{"is":{"type":"https://open-workflow-specification.org/spec/1.0.0/errors/runtime","status":500,"title":"Runtime Error","detail":"`sh` exited with code 1: cat: mended: No such file or directory","instance":"/do/1/ship"}}}}');
CREATE TABLE jobs (seat INTEGER, id TEXT, summary TEXT NOT NULL, submission TEXT NOT NULL, PRIMARY KEY (seat, id)) STRICT;
CREATE TABLE nodes (node INTEGER NOT NULL UNIQUE, expires INTEGER NOT NULL) STRICT;
CREATE TABLE notices (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    channel TEXT NOT NULL,
    node INTEGER NOT NULL,      -- the process that has read it, or 0
    batch INTEGER NOT NULL,     -- that process's count of its reads
    body TEXT NOT NULL
) STRICT;
CREATE TABLE parts (instance INTEGER, part INTEGER, value TEXT NOT NULL, PRIMARY KEY (instance, part)) STRICT;
CREATE TABLE readers (name TEXT PRIMARY KEY, event INTEGER NOT NULL) STRICT;
CREATE TABLE shapes (number INTEGER PRIMARY KEY, kind TEXT NOT NULL, extractors TEXT NOT NULL) STRICT;
CREATE TABLE shelves (
    kind TEXT, flow TEXT, step TEXT, key TEXT, value TEXT NOT NULL,
    PRIMARY KEY (kind, flow, step, key)
) STRICT;
CREATE TABLE subscriptions (key INTEGER, instance INTEGER, PRIMARY KEY (key, instance)) STRICT, WITHOUT ROWID;
CREATE TABLE takings (instance INTEGER, identity TEXT, PRIMARY KEY (instance, identity)) STRICT, WITHOUT ROWID;
CREATE INDEX bids_by_node ON bids (node, number);
CREATE INDEX instances_by_due ON instances (workflow, due) WHERE due IS NOT NULL;
CREATE INDEX instances_by_node ON instances (workflow, node) WHERE node IS NOT NULL;
CREATE INDEX instances_by_root ON instances (root) WHERE root IS NOT NULL AND outcome IS NULL;
CREATE INDEX instances_by_parent ON instances (parent) WHERE parent IS NOT NULL AND outcome IS NULL;
CREATE UNIQUE INDEX events_by_identity ON events (identity, audience) WHERE emitter IS NULL;
CREATE INDEX events_by_family ON events (family, number) WHERE family IS NOT NULL;
CREATE INDEX events_by_expiry ON events (expires) WHERE expires IS NOT NULL;
CREATE INDEX event_keys_by_event ON event_keys (event);
CREATE INDEX notices_by_channel ON notices (channel, node, batch, number);
DELETE FROM "sqlite_sequence";
COMMIT;
