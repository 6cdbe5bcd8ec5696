PRAGMA application_id = 1181514082;
PRAGMA user_version = 2;
PRAGMA foreign_keys = OFF;
BEGIN TRANSACTION;
CREATE TABLE bids (
    name TEXT, number INTEGER, node INTEGER NOT NULL REFERENCES nodes (node) ON DELETE CASCADE,
    PRIMARY KEY (name, number)
) STRICT;
CREATE TABLE checkpoints (run TEXT, step TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (run, step, key)) STRICT;
INSERT INTO "checkpoints" VALUES('5 inbox inbox','','run','{"run":1,"seed":14303479259857867155,"fingerprint":"6622800b90ce56fbd01b05ff94e15aa5","inputs":{},"phase":"running","dead_letters":0,"publications":[]}');
INSERT INTO "checkpoints" VALUES('5 short short','','run','{"run":1,"seed":17361986527971916603,"fingerprint":"4feb4a1d59f3738542f56721bfcd6997","inputs":{},"phase":"finished","dead_letters":0,"publications":[]}');
INSERT INTO "checkpoints" VALUES('6 broken broken','','run','{"run":1,"seed":4311565822765040054,"fingerprint":"0b4f8e55ee342fdd3cdef797dfbf60ed","inputs":{},"phase":"failed","dead_letters":0,"publications":[]}');
INSERT INTO "checkpoints" VALUES('6 hourly hourly','','run','{"run":1,"seed":11214304958277518220,"fingerprint":"5f507de292ad917cbf39976759da927c","inputs":{},"phase":"running","dead_letters":0,"publications":[]}');
INSERT INTO "checkpoints" VALUES('6 hourly hourly','generate #dd34a268','position','{"next":1,"tick":null}');
INSERT INTO "checkpoints" VALUES('5 inbox inbox','read_file: in/*.jsonl #b0b77f08','in/a.jsonl','{"identity":"10 1000000000.0 7ddc56260a9787c5","records":null,"has_flaw":false}');
INSERT INTO "checkpoints" VALUES('5 inbox inbox','dedupe: .id #38de8bdc','00000001-00001577836803464882-aafd6fac','"WPGYjwIlzWVNM1bYWJcFsA=="');
INSERT INTO "checkpoints" VALUES('5 inbox inbox','write_file: out.jsonl #acd0fb8a','out.jsonl','{"length":6,"first":null,"has_records":true}');
CREATE TABLE definitions (number INTEGER PRIMARY KEY, hash TEXT NOT NULL UNIQUE, files TEXT NOT NULL) STRICT;
INSERT INTO "definitions" VALUES(1,'da4440827a73e9b9fcd573f9e8c4bde1','{"approval.yaml":"document: {dsl: 1.0.3, namespace: stored, name: approval, version: 1.0.0}\ndo:\n  - hear: {listen: {to: {one: {with: {type: approved}}}}, output: {as: ''$input + {by: .[0]}''}}\n"}');
INSERT INTO "definitions" VALUES(2,'5859f72283db21552fab63b1fc064483','{"daily.yaml":"document: {dsl: 1.0.3, namespace: stored, name: daily, version: 1.0.0}\nschedule: {every: P1D}\ndo:\n  - echo: {set: ''${ . }''}\n"}');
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
INSERT INTO "events" VALUES(1,'32 b95f803debaa9080fb14173fb1c330ef /flyball/packed','packed',1577836803407281,NULL,NULL,0,NULL,NULL,'{"specversion":"1.0","id":"b95f803debaa9080fb14173fb1c330ef","source":"/flyball/packed","time":"2020-01-01T00:00:03.406Z","type":"packed","data":{"order":1,"by":"Dock B"}}');
CREATE TABLE history (
    instance INTEGER, turn INTEGER, time INTEGER NOT NULL, notes TEXT NOT NULL,
    PRIMARY KEY (instance, turn)
) STRICT, WITHOUT ROWID;
INSERT INTO "history" VALUES(1,0,1577836803366993,'[[1,"started"],[0,"started"]]');
INSERT INTO "history" VALUES(2,0,1577836803380994,'[[1,"started"],[0,"started"],[0,"completed"],[1,"completed"]]');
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
INSERT INTO "instances" VALUES(1,'approval','stored/approval',NULL,NULL,NULL,1,'approval.yaml','waiting',1,NULL,NULL,1577836803366930,1577836803366993,'3632303995530228239',NULL,'{"id":"approval","seed":4461131859755898234,"started":1577836803366930,"input":{"is":{"order":7}},"context":{"is":{}},"branches":{"0":{"frames":[{"task":1,"key":4461131859755898234,"entered":1,"started":1577836803366993,"raw_input":{"is":{"order":7}},"progress":{"Do":0}},{"task":0,"key":14322748060484805283,"entered":0,"started":1577836803366993,"raw_input":{"is":{"order":7}},"progress":{"Listen":{"to":{"is_met":[false],"expected":[{}],"learned":{}},"until":null,"cursor":0,"count":0,"item":null,"events":[],"outputs":[]}}}],"next":{"Listen":{"serial":1}}}},"line":[],"serial":1,"marks":[],"parts":[],"ending":null}');
INSERT INTO "instances" VALUES(2,'daily-1','stored/daily',NULL,NULL,NULL,2,'daily.yaml','completed',1,NULL,NULL,1577836803380980,1577836803381028,'','{"order":7}',NULL);
CREATE TABLE jobs (seat INTEGER, id TEXT, summary TEXT NOT NULL, submission TEXT NOT NULL, PRIMARY KEY (seat, id)) STRICT;
INSERT INTO "jobs" VALUES(0,'inbox','{"view":{"id":"inbox","name":"inbox","kind":"flow","status":"running","threading":{"model":"dedicated","chosen":"dedicated","threads":2,"elastic":true,"source":"submission"},"submitted":"2020-01-01T00:00:03.258Z","dead_letters":0,"steps":[]},"sketch":[{"name":"read_file-1","verb":"read_file","inputs":[],"inner":[]},{"name":"dedupe-2","verb":"dedupe","inputs":[[0,null]],"inner":[]},{"name":"scope-3","verb":"scope","inputs":[[1,null]],"inner":[{"name":"scope-3/map-1","verb":"map","inputs":[],"inner":[]}]},{"name":"write_file-4","verb":"write_file","inputs":[[2,null]],"inner":[]}],"is_anonymous":false}','{"order":{"file":"inbox.yaml","files":{"inbox.yaml":"params: {prefix: unset}\nsteps:\n  - read_file: {path: in/*.jsonl, watch: true, settle: 10ms, done_dir: done}\n  - dedupe: .id\n  - scope: {file: label.yaml, params: {prefix: ''${ $params.prefix }''}}\n  - write_file: out.jsonl\n","label.yaml":"steps:\n  - map: ''\"\\($params.prefix)-\\(.id)\"''\n"},"id":"inbox","params":{"prefix":"A"},"input":null,"threading":{"model":"dedicated","threads":null,"elastic":null}},"replays":null}');
INSERT INTO "jobs" VALUES(0,'short','{"view":{"id":"short","name":"short","kind":"flow","status":"finished","threading":{"model":"automatic","chosen":"dynamic","threads":2,"elastic":true,"source":"default"},"reason":"several CPUs are available","submitted":"2020-01-01T00:00:03.269Z","ended":"2020-01-01T00:00:03.291Z","dead_letters":0,"bottleneck":"generate-1","steps":[{"name":"generate-1","received":3,"sent":3,"failed":0,"peak_concurrency":1,"level":2,"running":0,"queued":0,"rate":0.0,"busy_seconds":0.000022792},{"name":"write_file-2","received":3,"sent":3,"failed":0,"peak_concurrency":1,"level":2,"running":0,"queued":0,"rate":0.0,"busy_seconds":0.000029816}]},"sketch":[{"name":"generate-1","verb":"generate","inputs":[],"inner":[]},{"name":"write_file-2","verb":"write_file","inputs":[[0,null]],"inner":[]}],"is_anonymous":false}','{"order":{"file":"short.yaml","files":{"short.yaml":"steps:\n  - generate: 3\n  - write_file: {path: short.jsonl, append: true}\n"},"id":"short","params":{},"input":null,"threading":{"model":null,"threads":null,"elastic":null}},"replays":null}');
INSERT INTO "jobs" VALUES(0,'broken','{"view":{"id":"broken","name":"broken","kind":"flow","status":"failed","threading":{"model":"automatic","chosen":"dynamic","threads":2,"elastic":true,"source":"default"},"reason":"several CPUs are available","submitted":"2020-01-01T00:00:03.309Z","ended":"2020-01-01T00:00:03.338Z","error":"message 0: out of stock (in step `map-2`). To set failed messages aside and go on, give the flow a `dead_letter` file","dead_letters":0,"bottleneck":"map-2","steps":[{"name":"generate-1","received":1,"sent":1,"failed":0,"peak_concurrency":1,"level":2,"running":0,"queued":0,"rate":0.0,"busy_seconds":0.000016437},{"name":"map-2","received":1,"sent":0,"failed":1,"peak_concurrency":1,"level":2,"running":0,"queued":0,"rate":0.0,"busy_seconds":0.000046384}]},"sketch":[{"name":"generate-1","verb":"generate","inputs":[],"inner":[]},{"name":"map-2","verb":"map","inputs":[[0,null]],"inner":[]}],"is_anonymous":false}','{"order":{"file":"broken.yaml","files":{"broken.yaml":"steps:\n  - generate: 1\n  - map: error(\"out of stock\")\n"},"id":"broken","params":{},"input":null,"threading":{"model":null,"threads":null,"elastic":null}},"replays":null}');
INSERT INTO "jobs" VALUES(0,'hourly','{"view":{"id":"hourly","name":"hourly","kind":"flow","status":"cancelled","threading":{"model":"automatic","chosen":"dynamic","threads":2,"elastic":true,"source":"default"},"reason":"several CPUs are available","submitted":"2020-01-01T00:00:03.348Z","ended":"2020-01-01T00:00:03.359Z","dead_letters":0,"bottleneck":"generate-1","steps":[{"name":"generate-1","received":1,"sent":1,"failed":0,"peak_concurrency":1,"level":2,"running":0,"queued":0,"rate":0.0,"busy_seconds":6.123e-6}]},"sketch":[{"name":"generate-1","verb":"generate","inputs":[],"inner":[]}],"is_anonymous":false}','{"order":{"file":"hourly.yaml","files":{"hourly.yaml":"steps:\n  - generate: {every: 1h}\n"},"id":"hourly","params":{},"input":null,"threading":{"model":null,"threads":null,"elastic":null}},"replays":null}');
INSERT INTO "jobs" VALUES(0,'approval','{"view":{"id":"approval","name":"stored/approval","kind":"workflow","status":"running","threading":{"model":"automatic","chosen":"dynamic","threads":2,"elastic":true,"source":"default"},"reason":"several CPUs are available","submitted":"2020-01-01T00:00:03.364Z","dead_letters":0,"steps":[]},"sketch":[],"is_anonymous":false}','{"order":{"file":"approval.yaml","files":{"approval.yaml":"document: {dsl: 1.0.3, namespace: stored, name: approval, version: 1.0.0}\ndo:\n  - hear: {listen: {to: {one: {with: {type: approved}}}}, output: {as: ''$input + {by: .[0]}''}}\n"},"id":"approval","params":{},"input":{"order":7},"threading":{"model":null,"threads":null,"elastic":null}},"replays":null}');
INSERT INTO "jobs" VALUES(0,'daily','{"view":{"id":"daily","name":"stored/daily","kind":"schedule","status":"running","threading":{"model":"automatic","chosen":"dynamic","threads":2,"elastic":true,"source":"default"},"reason":"several CPUs are available","submitted":"2020-01-01T00:00:03.378Z","dead_letters":0,"steps":[]},"sketch":[],"is_anonymous":false}','{"order":{"file":"daily.yaml","files":{"daily.yaml":"document: {dsl: 1.0.3, namespace: stored, name: daily, version: 1.0.0}\nschedule: {every: P1D}\ndo:\n  - echo: {set: ''${ . }''}\n"},"id":"daily","params":{},"input":{"order":7},"threading":{"model":null,"threads":null,"elastic":null}},"replays":null}');
INSERT INTO "jobs" VALUES(0,'ship','{"view":{"id":"ship","name":"stored/ship","kind":"schedule","status":"running","threading":{"model":"automatic","chosen":"dynamic","threads":2,"elastic":true,"source":"default"},"reason":"several CPUs are available","submitted":"2020-01-01T00:00:03.394Z","dead_letters":0,"steps":[]},"sketch":[],"is_anonymous":false}','{"order":{"file":"ship.yaml","files":{"ship.yaml":"document: {dsl: 1.0.3, namespace: stored, name: ship, version: 1.0.0}\nschedule:\n  on:\n    all:\n      - {with: {type: paid}, correlate: {order: {from: .data.order}}}\n      - {with: {type: packed}, correlate: {order: {from: .data.order}}}\ndo:\n  - ship: {set: ''${ map(.by) }''}\n"},"id":"ship","params":{},"input":null,"threading":{"model":null,"threads":null,"elastic":null}},"replays":null}');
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
INSERT INTO "readers" VALUES('schedule Event daily',0);
INSERT INTO "readers" VALUES('schedule Origin daily',0);
INSERT INTO "readers" VALUES('schedule Time daily',1577836803380935);
INSERT INTO "readers" VALUES('schedule Instances daily',1);
INSERT INTO "readers" VALUES('schedule Event ship',1);
INSERT INTO "readers" VALUES('schedule Origin ship',0);
INSERT INTO "readers" VALUES('schedule Time ship',0);
CREATE TABLE shapes (number INTEGER PRIMARY KEY, kind TEXT NOT NULL, extractors TEXT NOT NULL) STRICT;
INSERT INTO "shapes" VALUES(1,'approved','[]');
INSERT INTO "shapes" VALUES(2,'paid','[".data.order"]');
CREATE TABLE shelves (
    kind TEXT, flow TEXT, step TEXT, key TEXT, value TEXT NOT NULL,
    PRIMARY KEY (kind, flow, step, key)
) STRICT;
CREATE TABLE subscriptions (key INTEGER, instance INTEGER, PRIMARY KEY (key, instance)) STRICT, WITHOUT ROWID;
INSERT INTO "subscriptions" VALUES(3632303995530228239,1);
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
