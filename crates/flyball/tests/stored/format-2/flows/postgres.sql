SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA flyball;
CREATE SEQUENCE flyball.bid_numbers
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE flyball.bids (
    name text NOT NULL,
    number bigint NOT NULL,
    node bigint NOT NULL
);
CREATE TABLE flyball.checkpoints (
    run text NOT NULL,
    step text NOT NULL,
    key text NOT NULL,
    value text NOT NULL
);
CREATE SEQUENCE flyball.commits
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE TABLE flyball.definitions (
    number bigint NOT NULL,
    hash text NOT NULL,
    files text NOT NULL
);
ALTER TABLE flyball.definitions ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME flyball.definitions_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE flyball.event_keys (
    key bigint NOT NULL,
    event bigint NOT NULL
);
CREATE TABLE flyball.events (
    number bigint NOT NULL,
    identity text NOT NULL,
    kind text NOT NULL,
    "time" bigint NOT NULL,
    emitter bigint,
    family bigint,
    audience bigint NOT NULL,
    expires bigint,
    channel text,
    body text
);
ALTER TABLE flyball.events ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME flyball.events_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE flyball.format (
    version bigint
);
CREATE TABLE flyball.history (
    instance bigint NOT NULL,
    turn bigint NOT NULL,
    "time" bigint NOT NULL,
    notes text NOT NULL
);
CREATE TABLE flyball.instances (
    number bigint NOT NULL,
    id text NOT NULL,
    workflow text NOT NULL,
    root bigint,
    parent bigint,
    channel text,
    definition bigint NOT NULL,
    file text NOT NULL,
    status text NOT NULL,
    turns bigint NOT NULL,
    due bigint,
    node bigint,
    started bigint NOT NULL,
    updated bigint NOT NULL,
    keys text NOT NULL,
    outcome text,
    state text
);
ALTER TABLE flyball.instances ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME flyball.instances_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE flyball.jobs (
    seat bigint NOT NULL,
    id text NOT NULL,
    summary text NOT NULL,
    submission text NOT NULL
);
CREATE TABLE flyball.nodes (
    node bigint NOT NULL,
    expires bigint NOT NULL
);
CREATE TABLE flyball.notices (
    number bigint NOT NULL,
    channel text NOT NULL,
    node bigint NOT NULL,
    batch bigint NOT NULL,
    body text NOT NULL
);
ALTER TABLE flyball.notices ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME flyball.notices_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE flyball.parts (
    instance bigint NOT NULL,
    part bigint NOT NULL,
    value text NOT NULL
);
CREATE TABLE flyball.readers (
    name text NOT NULL,
    event bigint NOT NULL
);
CREATE TABLE flyball.shapes (
    number bigint NOT NULL,
    kind text NOT NULL,
    extractors text NOT NULL
);
ALTER TABLE flyball.shapes ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME flyball.shapes_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE flyball.shelves (
    kind text NOT NULL,
    flow text NOT NULL,
    step text NOT NULL,
    key text NOT NULL,
    value text NOT NULL
);
CREATE TABLE flyball.subscriptions (
    key bigint NOT NULL,
    instance bigint NOT NULL
);
CREATE TABLE flyball.takings (
    instance bigint NOT NULL,
    identity text NOT NULL
);
INSERT INTO flyball.checkpoints VALUES ('12 dedupe-named default', 'dedupe: {"key":".id"} #add1e771', '00000001-00001577836805109933-10af1cd0', '"WPGYjwIlzWVNM1bYm9cFsA=="');
INSERT INTO flyball.checkpoints VALUES ('14 dedupe-expired default', 'dedupe: {"key":".id","within":"1h"} #cd502b9a', '00000001-00001577836805437844-838fab54', '"WPGYjwIlzWVNM1bYIG0rrQ=="');
INSERT INTO flyball.checkpoints VALUES ('12 dedupe-named default', 'dedupe: {"key":".id"} #add1e771', '00000001-00001577836805110451-08963227', '"4TiHTS5+1Pj6OmgeoNcFsL5LMPf6X0p/nl9sg6DXBbA="');
INSERT INTO flyball.checkpoints VALUES ('4 copy default', 'write_file: copy/csv/out.csv #a9788057', 'copy/csv/out.csv', '{"length":59,"first":{"n":null,"by":null},"has_records":true}');
INSERT INTO flyball.checkpoints VALUES ('12 dedupe-named default', '', 'run', '{"run":1,"seed":10197442251895499751,"fingerprint":"63a69646b01f13e52ea0f450d86b95af","inputs":{"keys.jsonl":"54 1000000000.0 2be6f0ae08c1a08a"},"phase":"finished","dead_letters":0,"publications":[]}');
INSERT INTO flyball.checkpoints VALUES ('19 dedupe-named-within default', 'dedupe: {"key":".id","within":"36500d"} #fa23a47e', '00000001-00001577836805201704-4ecd18ea', '"WPGYjwIlzWVNM1bYixWAAA=="');
INSERT INTO flyball.checkpoints VALUES ('4 copy default', 'write_file: copy/json/out.json #7ddc3aac', 'copy/json/out.json', '{"length":180,"first":null,"has_records":true}');
INSERT INTO flyball.checkpoints VALUES ('4 copy default', 'write_file: copy/appended/out.jsonl #01bbc9b3', 'copy/appended/out.jsonl', '{"length":171,"first":null,"has_records":true}');
INSERT INTO flyball.checkpoints VALUES ('14 dedupe-expired default', 'dedupe: {"key":".id","within":"1h"} #cd502b9a', '00000001-00001577836805438466-147c4bfa', '"4TiHTS5+1Pj6OmgeI20rrb5LMPf6X0p/nl9sgyNtK60="');
INSERT INTO flyball.checkpoints VALUES ('19 dedupe-named-within default', 'dedupe: {"key":".id","within":"36500d"} #fa23a47e', '00000001-00001577836805202206-ab645c2a', '"4TiHTS5+1Pj6OmgeixWAAL5LMPf6X0p/nl9sg4sVgAA="');
INSERT INTO flyball.checkpoints VALUES ('8 generate default', '', 'run', '{"run":1,"seed":4908019383056097997,"fingerprint":"59e952681654bec165eceda9ee2b7c6c","inputs":{},"phase":"running","dead_letters":0,"publications":[]}');
INSERT INTO flyball.checkpoints VALUES ('19 dedupe-named-within default', '', 'run', '{"run":1,"seed":4764057331288485729,"fingerprint":"a695acab2b870686e6d0d088c85ae12b","inputs":{"keys.jsonl":"54 1000000000.0 2be6f0ae08c1a08a"},"phase":"finished","dead_letters":0,"publications":[]}');
INSERT INTO flyball.checkpoints VALUES ('14 dedupe-unnamed default', 'dedupe: .id #38de8bdc', '00000001-00001577836805293738-404dd7b1', '"WPGYjwIlzWVNM1bYyd4FsA=="');
INSERT INTO flyball.checkpoints VALUES ('14 dedupe-expired default', '', 'run', '{"run":1,"seed":285995142210319601,"fingerprint":"6e05e9ef5de7df828c724a5d217ae8c6","inputs":{"keys.jsonl":"54 1000000000.0 2be6f0ae08c1a08a"},"phase":"finished","dead_letters":0,"publications":[]}');
INSERT INTO flyball.checkpoints VALUES ('14 dedupe-unnamed default', 'dedupe: .id #38de8bdc', '00000001-00001577836805295211-ec1e0897', '"4TiHTS5+1Pj6Omge194FsL5LMPf6X0p/nl9sg9jeBbA="');
INSERT INTO flyball.checkpoints VALUES ('14 dedupe-unnamed default', '', 'run', '{"run":1,"seed":10687188374802339029,"fingerprint":"54a8102f3b78040b5d2781bb47a537ce","inputs":{"keys.jsonl":"54 1000000000.0 2be6f0ae08c1a08a"},"phase":"finished","dead_letters":0,"publications":[]}');
INSERT INTO flyball.checkpoints VALUES ('21 dedupe-unnamed-within default', 'dedupe: {"key":".id","within":"36500d"} #fa23a47e', '00000001-00001577836805358304-17d86b2c', '"WPGYjwIlzWVNM1bYixWAAA=="');
INSERT INTO flyball.checkpoints VALUES ('21 dedupe-unnamed-within default', 'dedupe: {"key":".id","within":"36500d"} #fa23a47e', '00000001-00001577836805358722-8dd47d6a', '"4TiHTS5+1Pj6OmgeixWAAL5LMPf6X0p/nl9sg4sVgAA="');
INSERT INTO flyball.checkpoints VALUES ('11 drop-folder default', 'read_file: drop/*.csv #5c5b0471', 'drop/b.csv', '{"identity":"168 1000000000.0 d2d39824db9ab612","records":11,"has_flaw":false}');
INSERT INTO flyball.checkpoints VALUES ('21 dedupe-unnamed-within default', '', 'run', '{"run":1,"seed":1144725421710748586,"fingerprint":"5636922bcc4747475eb19ce64d87f5e2","inputs":{"keys.jsonl":"54 1000000000.0 2be6f0ae08c1a08a"},"phase":"finished","dead_letters":0,"publications":[]}');
INSERT INTO flyball.checkpoints VALUES ('11 drop-folder default', 'write_file: dropped.jsonl #a250c956', 'dropped.jsonl', '{"length":250,"first":null,"has_records":true}');
INSERT INTO flyball.checkpoints VALUES ('4 once default', '', 'run', '{"run":1,"seed":9565218542388865073,"fingerprint":"023583b85b3b58807c7a1d9d7f6ccea7","inputs":{"keys.jsonl":"54 1000000000.0 2be6f0ae08c1a08a"},"phase":"finished","dead_letters":0,"publications":[]}');
INSERT INTO flyball.checkpoints VALUES ('4 copy default', '', 'run', '{"run":1,"seed":4186787300353025996,"fingerprint":"0c0ea60a87c92ff2c2986cd403f489d3","inputs":{"orders.csv":"172 1000000000.0 c9cdd9c2f7e98b08"},"phase":"running","dead_letters":0,"publications":[]}');
INSERT INTO flyball.checkpoints VALUES ('4 held default', '', 'run', '{"run":1,"seed":1085058565326921412,"fingerprint":"743a7e30250a51bffb8342dd569dc792","inputs":{},"phase":"running","dead_letters":0,"publications":[]}');
INSERT INTO flyball.checkpoints VALUES ('4 copy default', 'read_file: orders.csv #807cee4e', 'orders.csv', '{"identity":"172 1000000000.0 c9cdd9c2f7e98b08","records":9,"has_flaw":false}');
INSERT INTO flyball.checkpoints VALUES ('4 held default', 'aggregate: {"key":".shop","size":3} #52de101b', '00000000000000000000', '["\"x\"",null,{"n":0,"shop":"x"},{"id":"9a32dd1199219ac5-0","time":"2020-01-01T00:00:08.704Z","index":0,"file":"held/a.jsonl","line":1},1577836808717594]');
INSERT INTO flyball.checkpoints VALUES ('4 held default', 'aggregate: {"within":"1h"} #d4b37f12', '00000000000000000000', '["",null,{"n":0,"shop":"x"},{"id":"9a32dd1199219ac5-0","time":"2020-01-01T00:00:08.704Z","index":0,"file":"held/a.jsonl","line":1},1577836808717509]');
INSERT INTO flyball.checkpoints VALUES ('8 generate default', 'generate #dd34a268', 'position', '{"next":9,"tick":null}');
INSERT INTO flyball.checkpoints VALUES ('8 generate default', 'write_file: generate/out.jsonl #a169eaa8', 'generate/out.jsonl', '{"length":171,"first":null,"has_records":true}');
INSERT INTO flyball.checkpoints VALUES ('11 drop-folder default', '', 'run', '{"run":1,"seed":17209823523350831903,"fingerprint":"ead8c02f63269ba21e61b2d84c1a816e","inputs":{},"phase":"running","dead_letters":0,"publications":[]}');
INSERT INTO flyball.checkpoints VALUES ('4 held default', 'read_file: held/*.jsonl #7b3403b0', 'held/a.jsonl', '{"identity":"66 1000000000.0 8ebb89af4487e134","records":null,"has_flaw":false}');
INSERT INTO flyball.checkpoints VALUES ('11 drop-folder default', 'read_file: drop/*.csv #5c5b0471', 'drop/a.csv', '{"identity":"6 1000000000.0 0500478fba4efbae","records":null,"has_flaw":false}');
INSERT INTO flyball.checkpoints VALUES ('4 held default', 'resequence: .n #6853efe5', 'last ', '0');
INSERT INTO flyball.checkpoints VALUES ('4 held default', 'write_file: ordered.jsonl #6f8d3049', 'ordered.jsonl', '{"length":21,"first":null,"has_records":true}');
INSERT INTO flyball.checkpoints VALUES ('4 held default', 'aggregate: {"key":".shop","size":3} #52de101b', '00000000000000000001', '["\"y\"",null,{"n":2,"shop":"y"},{"id":"ab43ed47e520953b-1","time":"2020-01-01T00:00:08.705Z","index":1,"file":"held/a.jsonl","line":2},1577836808719652]');
INSERT INTO flyball.checkpoints VALUES ('4 held default', 'aggregate: {"key":".shop","size":3} #52de101b', '00000000000000000002', '["\"x\"",null,{"n":4,"shop":"x"},{},1577836808719766]');
INSERT INTO flyball.checkpoints VALUES ('4 held default', 'aggregate: {"within":"1h"} #d4b37f12', '00000000000000000001', '["",null,{"n":2,"shop":"y"},{},1577836808719644]');
INSERT INTO flyball.checkpoints VALUES ('4 held default', 'aggregate: {"within":"1h"} #d4b37f12', '00000000000000000002', '["",null,{"n":4,"shop":"x"},{},1577836808719764]');
INSERT INTO flyball.checkpoints VALUES ('4 held default', 'resequence: .n #6853efe5', '00000000000000000001', '["",2,{"n":2,"shop":"y"},{"id":"ab43ed47e520953b-1","time":"2020-01-01T00:00:08.705Z","index":1,"file":"held/a.jsonl","line":2},1577836808719623]');
INSERT INTO flyball.checkpoints VALUES ('4 held default', 'resequence: .n #6853efe5', '00000000000000000002', '["",4,{"n":4,"shop":"x"},{"id":"7651840c51b6c493-2","time":"2020-01-01T00:00:08.719Z","index":2,"file":"held/a.jsonl","line":3},1577836808719757]');
INSERT INTO flyball.definitions OVERRIDING SYSTEM VALUE VALUES (1, '9fe8c0c09bfd44f072bb84489d7715c3', '{"order.yaml":"document: {dsl: 1.0.3, namespace: stored, name: order, version: 1.0.0}\ndo:\n  - hear:\n      listen: {to: {one: {with: {type: paid}, correlate: {order: {from: .data, expect: ''${ . }''}}}}}\n  - tell: {emit: {event: {with: {type: shipped, data: ''${ .[0] }''}}}}\n  - end: {set: ''${ .data }''}\n"}');
INSERT INTO flyball.event_keys VALUES (-5060012550420000391, 1);
INSERT INTO flyball.events OVERRIDING SYSTEM VALUE VALUES (1, '32 4005ec454c62b94d3b8311e137ec6241 /flyball/paid', 'paid', 1577836805635099, NULL, NULL, 0, NULL, NULL, '{"specversion":"1.0","id":"4005ec454c62b94d3b8311e137ec6241","source":"/flyball/paid","time":"2020-01-01T00:00:05.591Z","type":"paid","data":0}');
INSERT INTO flyball.events OVERRIDING SYSTEM VALUE VALUES (2, '18 c1ade1ccee47250d-2 /stored/order/1.0.0', 'shipped', 1577836805739400, 1, 1, 0, NULL, NULL, '{"specversion":"1.0","id":"c1ade1ccee47250d-2","source":"/stored/order/1.0.0","time":"2020-01-01T00:00:05.739Z","type":"shipped","data":0}');
INSERT INTO flyball.format VALUES (2);
INSERT INTO flyball.history VALUES (1, 0, 1577836805739400, '[[3,"started"],[0,"started"],[0,"completed"],[1,"started"],[1,"completed"],[2,"started"],[2,"completed"],[3,"completed"]]');
INSERT INTO flyball.history VALUES (2, 0, 1577836805754441, '[[3,"started"],[0,"started"]]');
INSERT INTO flyball.instances OVERRIDING SYSTEM VALUE VALUES (1, 'order-0', 'stored/order', NULL, NULL, 'stored/order 1', 1, 'order.yaml', 'completed', 1, NULL, NULL, 1577836805738853, 1577836805743947, '', '0', NULL);
INSERT INTO flyball.instances OVERRIDING SYSTEM VALUE VALUES (2, 'order-1', 'stored/order', NULL, NULL, 'stored/order 1', 1, 'order.yaml', 'waiting', 1, NULL, NULL, 1577836805754337, 1577836805754441, '-6639179453402956078', NULL, '{"id":"order-1","seed":12038686776099658870,"started":1577836805754337,"input":{"is":1},"context":{"is":{}},"branches":{"0":{"frames":[{"task":3,"key":12038686776099658870,"entered":1,"started":1577836805754441,"raw_input":{"is":1},"progress":{"Do":0}},{"task":0,"key":5598068316416983036,"entered":0,"started":1577836805754441,"raw_input":{"is":1},"progress":{"Listen":{"to":{"is_met":[false],"expected":[{"order":"1"}],"learned":{}},"until":null,"cursor":0,"count":0,"item":null,"events":[],"outputs":[]}}}],"next":{"Listen":{"serial":1}}}},"line":[],"serial":1,"marks":[],"parts":[],"ending":null}');
INSERT INTO flyball.nodes VALUES (5208876487678696241, 0);
INSERT INTO flyball.nodes VALUES (2641891766198735565, 0);
INSERT INTO flyball.nodes VALUES (3344013370679067880, 0);
INSERT INTO flyball.nodes VALUES (5289941255684301019, 0);
INSERT INTO flyball.readers VALUES ('shop/read_events-4/default', 2);
INSERT INTO flyball.shapes OVERRIDING SYSTEM VALUE VALUES (1, 'paid', '[".data"]');
INSERT INTO flyball.shelves VALUES ('once', 'once', 'send', '1', '[{"code":0,"stdout":"old","stderr":""}]');
INSERT INTO flyball.shelves VALUES ('once', 'once', 'send', '"two"', '[{"code":0,"stdout":"old","stderr":""}]');
INSERT INTO flyball.shelves VALUES ('once', 'once', 'send', '{"b":1.5,"a":"é"}', '[{"code":0,"stdout":"old","stderr":""}]');
INSERT INTO flyball.shelves VALUES ('position', 'cursor', 'by-id', 'default', '{"column":"id","cursor":{"position":4,"floor":-96000000000e-9,"window":[[1,"12d8acf1d90233540ff0b625f98cfb81",1],[2,"3276584ce06232207d9497b020fbc418",1],[4,"6b262aa92c69382ba4010c657115c7dd",1]],"ids_repeat":false}}');
INSERT INTO flyball.shelves VALUES ('position', 'cursor', 'read_sql-4', 'default', '{"column":"placed","cursor":{"position":"2001-01-01T00:00:04Z","floor":"2000-12-31T23:59:04","window":[["2001-01-01T00:00:01Z","1ea32e39aeb240a70ff0b625f98cfb81",1],["2001-01-01T00:00:02Z","0df4a79d3c581ba37d9497b020fbc418",1],["2001-01-01T00:00:04Z","c062297bed76957ba4010c657115c7dd",1]],"ids_repeat":false}}');
INSERT INTO flyball.subscriptions VALUES (-6639179453402956078, 2);
SELECT pg_catalog.setval('flyball.bid_numbers', 3, true);
SELECT pg_catalog.setval('flyball.commits', 15, true);
SELECT pg_catalog.setval('flyball.definitions_number_seq', 2, true);
SELECT pg_catalog.setval('flyball.events_number_seq', 2, true);
SELECT pg_catalog.setval('flyball.instances_number_seq', 2, true);
SELECT pg_catalog.setval('flyball.notices_number_seq', 1, true);
SELECT pg_catalog.setval('flyball.shapes_number_seq', 1, true);
ALTER TABLE ONLY flyball.bids
    ADD CONSTRAINT bids_pkey PRIMARY KEY (name, number);
ALTER TABLE ONLY flyball.checkpoints
    ADD CONSTRAINT checkpoints_pkey PRIMARY KEY (run, step, key);
ALTER TABLE ONLY flyball.definitions
    ADD CONSTRAINT definitions_hash_key UNIQUE (hash);
ALTER TABLE ONLY flyball.definitions
    ADD CONSTRAINT definitions_pkey PRIMARY KEY (number);
ALTER TABLE ONLY flyball.event_keys
    ADD CONSTRAINT event_keys_pkey PRIMARY KEY (key, event);
ALTER TABLE ONLY flyball.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (number);
ALTER TABLE ONLY flyball.history
    ADD CONSTRAINT history_pkey PRIMARY KEY (instance, turn);
ALTER TABLE ONLY flyball.instances
    ADD CONSTRAINT instances_id_workflow_key UNIQUE (id, workflow);
ALTER TABLE ONLY flyball.instances
    ADD CONSTRAINT instances_pkey PRIMARY KEY (number);
ALTER TABLE ONLY flyball.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (seat, id);
ALTER TABLE ONLY flyball.nodes
    ADD CONSTRAINT nodes_node_key UNIQUE (node);
ALTER TABLE ONLY flyball.notices
    ADD CONSTRAINT notices_pkey PRIMARY KEY (number);
ALTER TABLE ONLY flyball.parts
    ADD CONSTRAINT parts_pkey PRIMARY KEY (instance, part);
ALTER TABLE ONLY flyball.readers
    ADD CONSTRAINT readers_pkey PRIMARY KEY (name);
ALTER TABLE ONLY flyball.shapes
    ADD CONSTRAINT shapes_pkey PRIMARY KEY (number);
ALTER TABLE ONLY flyball.shelves
    ADD CONSTRAINT shelves_pkey PRIMARY KEY (kind, flow, step, key);
ALTER TABLE ONLY flyball.subscriptions
    ADD CONSTRAINT subscriptions_pkey PRIMARY KEY (key, instance);
ALTER TABLE ONLY flyball.takings
    ADD CONSTRAINT takings_pkey PRIMARY KEY (instance, identity);
CREATE INDEX bids_by_node ON flyball.bids USING btree (node, number);
CREATE INDEX event_keys_by_event ON flyball.event_keys USING btree (event);
CREATE INDEX events_by_expiry ON flyball.events USING btree (expires) WHERE (expires IS NOT NULL);
CREATE INDEX events_by_family ON flyball.events USING btree (family, number) WHERE (family IS NOT NULL);
CREATE UNIQUE INDEX events_by_identity ON flyball.events USING btree (identity, audience) WHERE (emitter IS NULL);
CREATE INDEX instances_by_due ON flyball.instances USING btree (workflow, due) WHERE (due IS NOT NULL);
CREATE INDEX instances_by_node ON flyball.instances USING btree (workflow, node) WHERE (node IS NOT NULL);
CREATE INDEX instances_by_parent ON flyball.instances USING btree (parent) WHERE ((parent IS NOT NULL) AND (outcome IS NULL));
CREATE INDEX instances_by_root ON flyball.instances USING btree (root) WHERE ((root IS NOT NULL) AND (outcome IS NULL));
CREATE INDEX notices_by_channel ON flyball.notices USING btree (channel, node, batch, number);
ALTER TABLE ONLY flyball.bids
    ADD CONSTRAINT bids_node_fkey FOREIGN KEY (node) REFERENCES flyball.nodes(node) ON DELETE CASCADE;
