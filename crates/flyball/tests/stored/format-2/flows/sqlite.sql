PRAGMA application_id = 1181514082;
PRAGMA user_version = 2;
PRAGMA foreign_keys = OFF;
BEGIN TRANSACTION;
CREATE TABLE bids (
    name TEXT, number INTEGER, node INTEGER NOT NULL REFERENCES nodes (node) ON DELETE CASCADE,
    PRIMARY KEY (name, number)
) STRICT;
CREATE TABLE checkpoints (run TEXT, step TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (run, step, key)) STRICT;
INSERT INTO "checkpoints" VALUES('12 dedupe-named default','','run','{"run":1,"seed":11016863831234918172,"fingerprint":"63a69646b01f13e52ea0f450d86b95af","inputs":{"keys.jsonl":"54 1000000000.0 2be6f0ae08c1a08a"},"phase":"finished","dead_letters":0,"publications":[]}');
INSERT INTO "checkpoints" VALUES('12 dedupe-named default','dedupe: {"key":".id"} #add1e771','00000001-00001577836800714958-04ed0157','"WPGYjwIlzWVNM1bY7SsFsA=="');
INSERT INTO "checkpoints" VALUES('12 dedupe-named default','dedupe: {"key":".id"} #add1e771','00000001-00001577836800715546-ace42300','"4TiHTS5+1Pj6Omge8isFsL5LMPf6X0p/nl9sg/MrBbA="');
INSERT INTO "checkpoints" VALUES('19 dedupe-named-within default','','run','{"run":1,"seed":8934352744723217177,"fingerprint":"a695acab2b870686e6d0d088c85ae12b","inputs":{"keys.jsonl":"54 1000000000.0 2be6f0ae08c1a08a"},"phase":"finished","dead_letters":0,"publications":[]}');
INSERT INTO "checkpoints" VALUES('19 dedupe-named-within default','dedupe: {"key":".id","within":"36500d"} #fa23a47e','00000001-00001577836800741769-3433db82','"WPGYjwIlzWVNM1bYixWAAA=="');
INSERT INTO "checkpoints" VALUES('19 dedupe-named-within default','dedupe: {"key":".id","within":"36500d"} #fa23a47e','00000001-00001577836800742187-46008fea','"4TiHTS5+1Pj6OmgeixWAAL5LMPf6X0p/nl9sg4sVgAA="');
INSERT INTO "checkpoints" VALUES('14 dedupe-unnamed default','','run','{"run":1,"seed":14539055659816794139,"fingerprint":"54a8102f3b78040b5d2781bb47a537ce","inputs":{"keys.jsonl":"54 1000000000.0 2be6f0ae08c1a08a"},"phase":"finished","dead_letters":0,"publications":[]}');
INSERT INTO "checkpoints" VALUES('14 dedupe-unnamed default','dedupe: .id #38de8bdc','00000001-00001577836800777718-e5b181e9','"WPGYjwIlzWVNM1bYYS4FsA=="');
INSERT INTO "checkpoints" VALUES('14 dedupe-unnamed default','dedupe: .id #38de8bdc','00000001-00001577836800779911-41e7aa84','"4TiHTS5+1Pj6Omgedy4FsL5LMPf6X0p/nl9sg3cuBbA="');
INSERT INTO "checkpoints" VALUES('21 dedupe-unnamed-within default','','run','{"run":1,"seed":17749009877075004799,"fingerprint":"5636922bcc4747475eb19ce64d87f5e2","inputs":{"keys.jsonl":"54 1000000000.0 2be6f0ae08c1a08a"},"phase":"finished","dead_letters":0,"publications":[]}');
INSERT INTO "checkpoints" VALUES('21 dedupe-unnamed-within default','dedupe: {"key":".id","within":"36500d"} #fa23a47e','00000001-00001577836800813693-3a723713','"WPGYjwIlzWVNM1bYixWAAA=="');
INSERT INTO "checkpoints" VALUES('21 dedupe-unnamed-within default','dedupe: {"key":".id","within":"36500d"} #fa23a47e','00000001-00001577836800817853-c805fcd2','"4TiHTS5+1Pj6OmgeixWAAL5LMPf6X0p/nl9sg4sVgAA="');
INSERT INTO "checkpoints" VALUES('14 dedupe-expired default','','run','{"run":1,"seed":4827320740241481098,"fingerprint":"6e05e9ef5de7df828c724a5d217ae8c6","inputs":{"keys.jsonl":"54 1000000000.0 2be6f0ae08c1a08a"},"phase":"finished","dead_letters":0,"publications":[]}');
INSERT INTO "checkpoints" VALUES('14 dedupe-expired default','dedupe: {"key":".id","within":"1h"} #cd502b9a','00000001-00001577836800857745-f8ab0a3a','"WPGYjwIlzWVNM1bYhhkrrQ=="');
INSERT INTO "checkpoints" VALUES('14 dedupe-expired default','dedupe: {"key":".id","within":"1h"} #cd502b9a','00000001-00001577836800858605-c5ff9bcf','"4TiHTS5+1Pj6Omgeihkrrb5LMPf6X0p/nl9sg4oZK60="');
INSERT INTO "checkpoints" VALUES('4 once default','','run','{"run":1,"seed":17273384772777079877,"fingerprint":"023583b85b3b58807c7a1d9d7f6ccea7","inputs":{"keys.jsonl":"54 1000000000.0 2be6f0ae08c1a08a"},"phase":"finished","dead_letters":0,"publications":[]}');
INSERT INTO "checkpoints" VALUES('4 copy default','','run','{"run":1,"seed":8691295970099683631,"fingerprint":"0c0ea60a87c92ff2c2986cd403f489d3","inputs":{"orders.csv":"172 1000000000.0 c9cdd9c2f7e98b08"},"phase":"running","dead_letters":0,"publications":[]}');
INSERT INTO "checkpoints" VALUES('4 copy default','read_file: orders.csv #807cee4e','orders.csv','{"identity":"172 1000000000.0 c9cdd9c2f7e98b08","records":9,"has_flaw":false}');
INSERT INTO "checkpoints" VALUES('4 copy default','write_file: copy/csv/out.csv #a9788057','copy/csv/out.csv','{"length":59,"first":{"n":null,"by":null},"has_records":true}');
INSERT INTO "checkpoints" VALUES('4 copy default','write_file: copy/json/out.json #7ddc3aac','copy/json/out.json','{"length":180,"first":null,"has_records":true}');
INSERT INTO "checkpoints" VALUES('4 copy default','write_file: copy/appended/out.jsonl #01bbc9b3','copy/appended/out.jsonl','{"length":171,"first":null,"has_records":true}');
INSERT INTO "checkpoints" VALUES('8 generate default','','run','{"run":1,"seed":16823708876604265674,"fingerprint":"59e952681654bec165eceda9ee2b7c6c","inputs":{},"phase":"running","dead_letters":0,"publications":[]}');
INSERT INTO "checkpoints" VALUES('8 generate default','generate #dd34a268','position','{"next":9,"tick":null}');
INSERT INTO "checkpoints" VALUES('8 generate default','write_file: generate/out.jsonl #a169eaa8','generate/out.jsonl','{"length":171,"first":null,"has_records":true}');
INSERT INTO "checkpoints" VALUES('11 drop-folder default','','run','{"run":1,"seed":10891773798850615348,"fingerprint":"ead8c02f63269ba21e61b2d84c1a816e","inputs":{},"phase":"running","dead_letters":0,"publications":[]}');
INSERT INTO "checkpoints" VALUES('11 drop-folder default','read_file: drop/*.csv #5c5b0471','drop/a.csv','{"identity":"6 1000000000.0 0500478fba4efbae","records":null,"has_flaw":false}');
INSERT INTO "checkpoints" VALUES('11 drop-folder default','write_file: dropped.jsonl #a250c956','dropped.jsonl','{"length":250,"first":null,"has_records":true}');
INSERT INTO "checkpoints" VALUES('11 drop-folder default','read_file: drop/*.csv #5c5b0471','drop/b.csv','{"identity":"168 1000000000.0 d2d39824db9ab612","records":11,"has_flaw":false}');
INSERT INTO "checkpoints" VALUES('4 held default','','run','{"run":1,"seed":5349656966548387043,"fingerprint":"743a7e30250a51bffb8342dd569dc792","inputs":{},"phase":"running","dead_letters":0,"publications":[]}');
INSERT INTO "checkpoints" VALUES('4 held default','read_file: held/*.jsonl #7b3403b0','held/a.jsonl','{"identity":"66 1000000000.0 8ebb89af4487e134","records":null,"has_flaw":false}');
INSERT INTO "checkpoints" VALUES('4 held default','aggregate: {"key":".shop","size":3} #52de101b','00000000000000000000','["\"x\"",null,{"n":0,"shop":"x"},{"id":"9a32dd1199219ac5-0","time":"2020-01-01T00:00:03.103Z","index":0,"file":"held/a.jsonl","line":1},1577836803104099]');
INSERT INTO "checkpoints" VALUES('4 held default','aggregate: {"within":"1h"} #d4b37f12','00000000000000000000','["",null,{"n":0,"shop":"x"},{"id":"9a32dd1199219ac5-0","time":"2020-01-01T00:00:03.103Z","index":0,"file":"held/a.jsonl","line":1},1577836803104050]');
INSERT INTO "checkpoints" VALUES('4 held default','resequence: .n #6853efe5','last ','0');
INSERT INTO "checkpoints" VALUES('4 held default','write_file: ordered.jsonl #6f8d3049','ordered.jsonl','{"length":21,"first":null,"has_records":true}');
INSERT INTO "checkpoints" VALUES('4 held default','aggregate: {"key":".shop","size":3} #52de101b','00000000000000000001','["\"y\"",null,{"n":2,"shop":"y"},{"id":"ab43ed47e520953b-1","time":"2020-01-01T00:00:03.103Z","index":1,"file":"held/a.jsonl","line":2},1577836803106655]');
INSERT INTO "checkpoints" VALUES('4 held default','aggregate: {"key":".shop","size":3} #52de101b','00000000000000000002','["\"x\"",null,{"n":4,"shop":"x"},{},1577836803106678]');
INSERT INTO "checkpoints" VALUES('4 held default','aggregate: {"within":"1h"} #d4b37f12','00000000000000000001','["",null,{"n":2,"shop":"y"},{},1577836803106650]');
INSERT INTO "checkpoints" VALUES('4 held default','aggregate: {"within":"1h"} #d4b37f12','00000000000000000002','["",null,{"n":4,"shop":"x"},{},1577836803106675]');
INSERT INTO "checkpoints" VALUES('4 held default','resequence: .n #6853efe5','00000000000000000001','["",2,{"n":2,"shop":"y"},{"id":"ab43ed47e520953b-1","time":"2020-01-01T00:00:03.103Z","index":1,"file":"held/a.jsonl","line":2},1577836803106636]');
INSERT INTO "checkpoints" VALUES('4 held default','resequence: .n #6853efe5','00000000000000000002','["",4,{"n":4,"shop":"x"},{"id":"7651840c51b6c493-2","time":"2020-01-01T00:00:03.106Z","index":2,"file":"held/a.jsonl","line":3},1577836803106671]');
CREATE TABLE definitions (number INTEGER PRIMARY KEY, hash TEXT NOT NULL UNIQUE, files TEXT NOT NULL) STRICT;
INSERT INTO "definitions" VALUES(1,'9fe8c0c09bfd44f072bb84489d7715c3','{"order.yaml":"document: {dsl: 1.0.3, namespace: stored, name: order, version: 1.0.0}\ndo:\n  - hear:\n      listen: {to: {one: {with: {type: paid}, correlate: {order: {from: .data, expect: ''${ . }''}}}}}\n  - tell: {emit: {event: {with: {type: shipped, data: ''${ .[0] }''}}}}\n  - end: {set: ''${ .data }''}\n"}');
CREATE TABLE event_keys (key INTEGER, event INTEGER, PRIMARY KEY (key, event)) STRICT, WITHOUT ROWID;
INSERT INTO "event_keys" VALUES(-5060012550420000391,1);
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
INSERT INTO "events" VALUES(1,'32 25e1c5271079bd26a2e30e602ec8f0a9 /flyball/paid','paid',1577836800925535,NULL,NULL,0,NULL,NULL,'{"specversion":"1.0","id":"25e1c5271079bd26a2e30e602ec8f0a9","source":"/flyball/paid","time":"2020-01-01T00:00:00.916Z","type":"paid","data":0}');
INSERT INTO "events" VALUES(2,'18 89a94f0acff0b3d6-2 /stored/order/1.0.0','shipped',1577836800958517,1,1,0,NULL,NULL,'{"specversion":"1.0","id":"89a94f0acff0b3d6-2","source":"/stored/order/1.0.0","time":"2020-01-01T00:00:00.958Z","type":"shipped","data":0}');
CREATE TABLE history (
    instance INTEGER, turn INTEGER, time INTEGER NOT NULL, notes TEXT NOT NULL,
    PRIMARY KEY (instance, turn)
) STRICT, WITHOUT ROWID;
INSERT INTO "history" VALUES(1,0,1577836800958517,'[[3,"started"],[0,"started"],[0,"completed"],[1,"started"],[1,"completed"],[2,"started"],[2,"completed"],[3,"completed"]]');
INSERT INTO "history" VALUES(2,0,1577836800965512,'[[3,"started"],[0,"started"]]');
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
INSERT INTO "instances" VALUES(1,'order-0','stored/order',NULL,NULL,'stored/order 1',1,'order.yaml','completed',1,NULL,NULL,1577836800958478,1577836800959212,'','0',NULL);
INSERT INTO "instances" VALUES(2,'order-1','stored/order',NULL,NULL,'stored/order 1',1,'order.yaml','waiting',1,NULL,NULL,1577836800965499,1577836800965512,'-6639179453402956078',NULL,'{"id":"order-1","seed":2549863231265749033,"started":1577836800965499,"input":{"is":1},"context":{"is":{}},"branches":{"0":{"frames":[{"task":3,"key":2549863231265749033,"entered":1,"started":1577836800965512,"raw_input":{"is":1},"progress":{"Do":0}},{"task":0,"key":16142182364904399029,"entered":0,"started":1577836800965512,"raw_input":{"is":1},"progress":{"Listen":{"to":{"is_met":[false],"expected":[{"order":"1"}],"learned":{}},"until":null,"cursor":0,"count":0,"item":null,"events":[],"outputs":[]}}}],"next":{"Listen":{"serial":1}}}},"line":[],"serial":1,"marks":[],"parts":[],"ending":null}');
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
INSERT INTO "readers" VALUES('shop/read_events-4/default',2);
CREATE TABLE shapes (number INTEGER PRIMARY KEY, kind TEXT NOT NULL, extractors TEXT NOT NULL) STRICT;
INSERT INTO "shapes" VALUES(1,'paid','[".data"]');
CREATE TABLE shelves (
    kind TEXT, flow TEXT, step TEXT, key TEXT, value TEXT NOT NULL,
    PRIMARY KEY (kind, flow, step, key)
) STRICT;
INSERT INTO "shelves" VALUES('once','once','send','1','[{"code":0,"stdout":"old","stderr":""}]');
INSERT INTO "shelves" VALUES('once','once','send','"two"','[{"code":0,"stdout":"old","stderr":""}]');
INSERT INTO "shelves" VALUES('once','once','send','{"b":1.5,"a":"é"}','[{"code":0,"stdout":"old","stderr":""}]');
INSERT INTO "shelves" VALUES('position','cursor','by-id','default','{"column":"id","cursor":{"position":4,"floor":-96000000000e-9,"window":[[1,"12d8acf1d90233540ff0b625f98cfb81",1],[2,"3276584ce06232207d9497b020fbc418",1],[4,"6b262aa92c69382ba4010c657115c7dd",1]],"ids_repeat":false}}');
INSERT INTO "shelves" VALUES('position','cursor','read_sql-4','default','{"column":"placed","cursor":{"position":"2001-01-01T00:00:04Z","floor":"2000-12-31T23:59:04","window":[["2001-01-01T00:00:01Z","1ea32e39aeb240a70ff0b625f98cfb81",1],["2001-01-01T00:00:02Z","0df4a79d3c581ba37d9497b020fbc418",1],["2001-01-01T00:00:04Z","c062297bed76957ba4010c657115c7dd",1]],"ids_repeat":false}}');
CREATE TABLE subscriptions (key INTEGER, instance INTEGER, PRIMARY KEY (key, instance)) STRICT, WITHOUT ROWID;
INSERT INTO "subscriptions" VALUES(-6639179453402956078,2);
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
INSERT INTO "sqlite_sequence" VALUES('events',2);
INSERT INTO "sqlite_sequence" VALUES('notices',1);
COMMIT;
