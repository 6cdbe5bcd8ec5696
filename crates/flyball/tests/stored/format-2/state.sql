-- A server's jobs in format 2: a drop folder, a schedule with half a convoy, and a flow that has finished. It is never changed.
PRAGMA application_id = 1181514082;
PRAGMA user_version = 2;
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE bids (
    name TEXT, number INTEGER, node INTEGER NOT NULL REFERENCES nodes (node) ON DELETE CASCADE,
    PRIMARY KEY (name, number)
) STRICT;
CREATE TABLE checkpoints (run TEXT, step TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (run, step, key)) STRICT;
INSERT INTO "checkpoints" VALUES('5 inbox inbox','','run','{"run":1,"seed":1420900413683527488,"fingerprint":"6622800b90ce56fbd01b05ff94e15aa5","inputs":{},"phase":"running","dead_letters":0,"publications":[]}');
INSERT INTO "checkpoints" VALUES('5 short short','','run','{"run":1,"seed":10797823452331336397,"fingerprint":"9e43c909b1c6621e6ba0ce1d264f2066","inputs":{},"phase":"finished","dead_letters":0,"publications":[]}');
INSERT INTO "checkpoints" VALUES('5 inbox inbox','dedupe: .id #38de8bdc','00000001-00001798286210917400-d5703c38','"WPGYjwIlzWVNM1bY9qkb9g=="');
INSERT INTO "checkpoints" VALUES('5 inbox inbox','write_file: out.jsonl #acd0fb8a','out.jsonl','{"length":6,"first":null,"has_records":true}');
CREATE TABLE definitions (number INTEGER PRIMARY KEY, hash TEXT NOT NULL UNIQUE, files TEXT NOT NULL) STRICT;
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
INSERT INTO "events" VALUES(1,'32 698fd0430876853696cda2639cc94994 /flyball/packed','packed',1798286210581381,NULL,NULL,0,NULL,NULL,'{"specversion":"1.0","id":"698fd0430876853696cda2639cc94994","source":"/flyball/packed","time":"2026-12-26T11:56:50.576Z","type":"packed","data":{"order":1,"by":"Dock B"}}');
CREATE TABLE history (
    instance INTEGER, turn INTEGER, time INTEGER NOT NULL, notes TEXT NOT NULL,
    PRIMARY KEY (instance, turn)
) STRICT, WITHOUT ROWID;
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
CREATE TABLE jobs (seat INTEGER, id TEXT, summary TEXT NOT NULL, submission TEXT NOT NULL, PRIMARY KEY (seat, id)) STRICT;
INSERT INTO "jobs" VALUES(0,'inbox','{"view":{"id":"inbox","name":"inbox","kind":"flow","status":"running","threading":{"model":"dedicated","chosen":"dedicated","threads":2,"elastic":true,"source":"submission"},"submitted":"2026-12-26T11:56:50.500Z","dead_letters":0,"steps":[]},"sketch":[{"name":"read_file-1","verb":"read_file","inputs":[],"inner":[]},{"name":"dedupe-2","verb":"dedupe","inputs":[[0,null]],"inner":[]},{"name":"scope-3","verb":"scope","inputs":[[1,null]],"inner":[{"name":"scope-3/map-1","verb":"map","inputs":[],"inner":[]}]},{"name":"write_file-4","verb":"write_file","inputs":[[2,null]],"inner":[]}],"is_anonymous":false}','{"order":{"file":"inbox.yaml","files":{"inbox.yaml":"params: {prefix: none}\nsteps:\n  - read_file: {path: in/*.jsonl, watch: true, settle: 10ms, done_dir: done}\n  - dedupe: .id\n  - scope: {file: label.yaml, params: {prefix: ''${ $params.prefix }''}}\n  - write_file: out.jsonl\n","label.yaml":"params: {prefix: ''''}\nsteps: [map: ''\"\\($params.prefix)-\\(.id)\"'']\n"},"id":"inbox","params":{"prefix":"A"},"input":null,"threading":{"model":"dedicated","threads":null,"elastic":null}},"replays":null}');
INSERT INTO "jobs" VALUES(0,'ship','{"view":{"id":"ship","name":"shop/ship","kind":"schedule","status":"running","threading":{"model":"automatic","chosen":"dynamic","threads":2,"elastic":true,"source":"default"},"reason":"several CPUs are available","submitted":"2026-12-26T11:56:50.528Z","dead_letters":0,"steps":[]},"sketch":[],"is_anonymous":false}','{"order":{"file":"ship.yaml","files":{"ship.yaml":"document: {dsl: 1.0.3, namespace: shop, name: ship, version: 1.0.0}\nschedule:\n  on:\n    all:\n      - {with: {type: paid}, correlate: {order: {from: .data.order}}}\n      - {with: {type: packed}, correlate: {order: {from: .data.order}}}\ndo: [ship: {set: ''${ map(.by) }''}]\n"},"id":"ship","params":{},"input":null,"threading":{"model":null,"threads":null,"elastic":null}},"replays":null}');
INSERT INTO "jobs" VALUES(0,'short','{"view":{"id":"short","name":"short","kind":"flow","status":"finished","threading":{"model":"automatic","chosen":"dynamic","threads":2,"elastic":true,"source":"default"},"reason":"several CPUs are available","submitted":"2026-12-26T11:56:50.555Z","ended":"2026-12-26T11:56:50.602Z","dead_letters":0,"bottleneck":"generate-1","steps":[{"name":"generate-1","received":2,"sent":2,"failed":0,"peak_concurrency":1,"level":2,"running":0,"queued":0,"rate":0.0,"busy_seconds":0.000074319}]},"sketch":[{"name":"generate-1","verb":"generate","inputs":[],"inner":[]}],"is_anonymous":false}','{"order":{"file":"short.yaml","files":{"short.yaml":"steps: [generate: 2]\n"},"id":"short","params":{},"input":null,"threading":{"model":null,"threads":null,"elastic":null}},"replays":null}');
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
INSERT INTO "readers" VALUES('schedule Event ship',1);
INSERT INTO "readers" VALUES('schedule Origin ship',0);
INSERT INTO "readers" VALUES('schedule Time ship',0);
CREATE TABLE shapes (number INTEGER PRIMARY KEY, kind TEXT NOT NULL, extractors TEXT NOT NULL) STRICT;
INSERT INTO "shapes" VALUES(1,'paid','[".data.order"]');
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
INSERT INTO "sqlite_sequence" VALUES('events',1);
COMMIT;
