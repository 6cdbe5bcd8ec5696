-- What load.yaml and order.yaml have stored in format 1. It is never changed.
PRAGMA application_id = 1181514082;
PRAGMA user_version = 1;
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE shelves (
    kind TEXT, flow TEXT, step TEXT, key TEXT, value TEXT NOT NULL,
    PRIMARY KEY (kind, flow, step, key)
) STRICT;
INSERT INTO shelves VALUES('once','load','send','1','[{"code":0,"stdout":"first\n","stderr":""}]');
INSERT INTO shelves VALUES('once','load','send','2','[{"code":0,"stdout":"second\n","stderr":""}]');
CREATE TABLE checkpoints (run TEXT, step TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (run, step, key)) STRICT;
INSERT INTO checkpoints VALUES('4 load default','','run','{"run":1,"seed":17768963387975174216,"fingerprint":"5910dc08934a74d05a26a01528aecd7a","inputs":{"in.jsonl":"89 1798275214.815118559 8a7c7c30d650743d"},"phase":"finished","dead_letters":0,"publications":[]}');
INSERT INTO checkpoints VALUES('4 load default','dedupe: .key #d4da3f66','00000001-00001798275238250500-593fee4b','"vksw9/pfSn+eX2yDKV6R7w=="');
INSERT INTO checkpoints VALUES('4 load default','dedupe: .key #d4da3f66','00000001-00001798275238271677-57d9c117','"+oUiuAXR7gZMKRQU/F6R7w=="');
CREATE TABLE nodes (node INTEGER NOT NULL UNIQUE, expires INTEGER NOT NULL) STRICT;
CREATE TABLE bids (
    name TEXT, number INTEGER, node INTEGER NOT NULL REFERENCES nodes (node) ON DELETE CASCADE,
    PRIMARY KEY (name, number)
) STRICT;
CREATE TABLE definitions (number INTEGER PRIMARY KEY, hash TEXT NOT NULL UNIQUE, files TEXT NOT NULL) STRICT;
INSERT INTO definitions VALUES(1,'f6449baf52e865f3a86ef2737e8e5152','{"order.yaml":"document: {dsl: 1.0.3, namespace: shop, name: order, version: 1.0.0}\ndo:\n  - remember:\n      set: {order: ''${ .order }''}\n      export: {as: ''${ . }''}\n  - parcels:\n      for: {each: parcel, in: ''${ [1, 2] }''}\n      do:\n        - both:\n            fork:\n              branches:\n                - label: {set: {parcel: ''${ $parcel }''}}\n                - guarded:\n                    try:\n                      - scan:\n                          listen:\n                            to: {one: {with: {type: scanned}, correlate: {order: {from: .data.order, expect: ''${ $context.order }''}}}}\n                    catch: {do: [{lost: {set: {lost: true}}}]}\n            export: {as: ''${ $context | .scans += [$output] }''}\n  - finish: {set: ''${ $context }''}\n"}');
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
INSERT INTO instances VALUES(1,'default','shop/order',NULL,NULL,NULL,1,'order.yaml','waiting',2,NULL,NULL,1798275214937304,1798275214983103,'4385523590165851388',NULL,'{"id":"default","seed":4403130945432348912,"started":1798275214937304,"input":{"is":{"order":7}},"context":{"is":{"order":7,"scans":[[{"parcel":1},[{"order":7,"dock":"A"}]]]}},"branches":{"0":{"frames":[{"task":11,"key":4403130945432348912,"entered":2,"started":1798275214937505,"raw_input":{"is":{"order":7}},"progress":{"Do":1}},{"task":9,"key":13625535039584633392,"entered":2,"started":1798275214937505,"raw_input":{"is":{"order":7}},"progress":{"For":{"items":{"is":[1,2]},"index":1}}},{"task":8,"key":4764173137639775492,"entered":1,"started":1798275214983103,"raw_input":{"is":[{"parcel":1},[{"order":7,"dock":"A"}]]},"progress":{"Do":0}},{"task":7,"key":13623593649688339326,"entered":2,"started":1798275214983103,"raw_input":{"is":[{"parcel":1},[{"order":7,"dock":"A"}]]},"progress":{"Fork":[{"is":{"parcel":2}},null]}}],"next":"Join"},"5":{"parent":[0,1],"frames":[{"task":6,"key":8031450565049802779,"entered":1,"started":1798275214983103,"raw_input":{"is":[{"parcel":1},[{"order":7,"dock":"A"}]]},"progress":{"Try":{"retries":0}}},{"task":3,"key":1364299221495102837,"entered":1,"started":1798275214983103,"raw_input":{"is":[{"parcel":1},[{"order":7,"dock":"A"}]]},"progress":{"Do":0}},{"task":2,"key":9358606325557763591,"entered":0,"started":1798275214983103,"raw_input":{"is":[{"parcel":1},[{"order":7,"dock":"A"}]]},"progress":{"Listen":{"to":{"is_met":[false],"expected":[{"order":"7"}],"learned":{}},"until":null,"cursor":0,"count":0,"item":null,"events":[],"outputs":[]}}}],"next":{"Listen":{"serial":6}}}},"line":[],"serial":6,"marks":[[4385523590165851388,0]],"parts":[],"ending":null}');
CREATE TABLE parts (instance INTEGER, part INTEGER, value TEXT NOT NULL, PRIMARY KEY (instance, part)) STRICT;
CREATE TABLE history (
    instance INTEGER, turn INTEGER, time INTEGER NOT NULL, notes TEXT NOT NULL,
    PRIMARY KEY (instance, turn)
) STRICT, WITHOUT ROWID;
INSERT INTO history VALUES(1,0,1798275214937505,'[[11,"started"],[0,"started"],[0,"completed"],[9,"started"],[7,"started"],[1,"started"],[1,"completed"],[6,"started"],[2,"started"]]');
INSERT INTO history VALUES(1,1,1798275214983103,'[[2,"completed"],[6,"completed"],[7,"completed"],[7,"started"],[1,"started"],[1,"completed"],[6,"started"],[2,"started"]]');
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
INSERT INTO events VALUES(1,'1 1 /dock','scanned',1798275214965111,NULL,NULL,1,NULL,NULL,'{"type":"scanned","source":"/dock","id":"1","data":{"order":7,"dock":"A"}}');
CREATE TABLE shapes (number INTEGER PRIMARY KEY, kind TEXT NOT NULL, extractors TEXT NOT NULL) STRICT;
INSERT INTO shapes VALUES(1,'scanned','[".data.order"]');
CREATE TABLE event_keys (key INTEGER, event INTEGER, PRIMARY KEY (key, event)) STRICT, WITHOUT ROWID;
INSERT INTO event_keys VALUES(4385523590165851388,1);
CREATE TABLE subscriptions (key INTEGER, instance INTEGER, PRIMARY KEY (key, instance)) STRICT, WITHOUT ROWID;
INSERT INTO subscriptions VALUES(4385523590165851388,1);
CREATE TABLE takings (instance INTEGER, identity TEXT, PRIMARY KEY (instance, identity)) STRICT, WITHOUT ROWID;
INSERT INTO takings VALUES(1,'1 1 /dock');
CREATE TABLE notices (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    channel TEXT NOT NULL,
    node INTEGER NOT NULL,      -- the process that has read it, or 0
    batch INTEGER NOT NULL,     -- that process's count of its reads
    body TEXT NOT NULL
) STRICT;
CREATE TABLE readers (name TEXT PRIMARY KEY, event INTEGER NOT NULL) STRICT;
DELETE FROM sqlite_sequence;
INSERT INTO sqlite_sequence VALUES('events',1);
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
COMMIT;
