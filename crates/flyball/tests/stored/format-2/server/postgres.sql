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
INSERT INTO flyball.checkpoints VALUES ('5 inbox inbox', '', 'run', '{"run":1,"seed":1680380370264797555,"fingerprint":"6622800b90ce56fbd01b05ff94e15aa5","inputs":{},"phase":"running","dead_letters":0,"publications":[]}');
INSERT INTO flyball.checkpoints VALUES ('5 short short', '', 'run', '{"run":1,"seed":7945276342090538559,"fingerprint":"4feb4a1d59f3738542f56721bfcd6997","inputs":{},"phase":"finished","dead_letters":0,"publications":[]}');
INSERT INTO flyball.checkpoints VALUES ('6 broken broken', '', 'run', '{"run":1,"seed":1286460043540028486,"fingerprint":"0b4f8e55ee342fdd3cdef797dfbf60ed","inputs":{},"phase":"failed","dead_letters":0,"publications":[]}');
INSERT INTO flyball.checkpoints VALUES ('6 hourly hourly', '', 'run', '{"run":1,"seed":8545859553324150142,"fingerprint":"5f507de292ad917cbf39976759da927c","inputs":{},"phase":"running","dead_letters":0,"publications":[]}');
INSERT INTO flyball.checkpoints VALUES ('6 hourly hourly', 'generate #dd34a268', 'position', '{"next":1,"tick":null}');
INSERT INTO flyball.checkpoints VALUES ('5 inbox inbox', 'read_file: in/*.jsonl #b0b77f08', 'in/a.jsonl', '{"identity":"10 1000000000.0 7ddc56260a9787c5","records":null,"has_flaw":false}');
INSERT INTO flyball.checkpoints VALUES ('5 inbox inbox', 'dedupe: .id #38de8bdc', '00000001-00001577836810172833-4f1c2b53', '"WPGYjwIlzWVNM1bYYJ0GsA=="');
INSERT INTO flyball.checkpoints VALUES ('5 inbox inbox', 'write_file: out.jsonl #acd0fb8a', 'out.jsonl', '{"length":6,"first":null,"has_records":true}');
INSERT INTO flyball.definitions OVERRIDING SYSTEM VALUE VALUES (1, 'da4440827a73e9b9fcd573f9e8c4bde1', '{"approval.yaml":"document: {dsl: 1.0.3, namespace: stored, name: approval, version: 1.0.0}\ndo:\n  - hear: {listen: {to: {one: {with: {type: approved}}}}, output: {as: ''$input + {by: .[0]}''}}\n"}');
INSERT INTO flyball.definitions OVERRIDING SYSTEM VALUE VALUES (2, '5859f72283db21552fab63b1fc064483', '{"daily.yaml":"document: {dsl: 1.0.3, namespace: stored, name: daily, version: 1.0.0}\nschedule: {every: P1D}\ndo:\n  - echo: {set: ''${ . }''}\n"}');
INSERT INTO flyball.events OVERRIDING SYSTEM VALUE VALUES (1, '32 faa3f65eb55a4a4905e8f65b2c0f80a6 /flyball/packed', 'packed', 1577836810413960, NULL, NULL, 0, NULL, NULL, '{"specversion":"1.0","id":"faa3f65eb55a4a4905e8f65b2c0f80a6","source":"/flyball/packed","time":"2020-01-01T00:00:10.404Z","type":"packed","data":{"order":1,"by":"Dock B"}}');
INSERT INTO flyball.format VALUES (2);
INSERT INTO flyball.history VALUES (1, 0, 1577836810274136, '[[1,"started"],[0,"started"]]');
INSERT INTO flyball.history VALUES (2, 0, 1577836810324743, '[[1,"started"],[0,"started"],[0,"completed"],[1,"completed"]]');
INSERT INTO flyball.instances OVERRIDING SYSTEM VALUE VALUES (1, 'approval', 'stored/approval', NULL, NULL, NULL, 1, 'approval.yaml', 'waiting', 1, NULL, NULL, 1577836810273826, 1577836810274136, '3632303995530228239', NULL, '{"id":"approval","seed":708484129135477267,"started":1577836810273826,"input":{"is":{"order":7}},"context":{"is":{}},"branches":{"0":{"frames":[{"task":1,"key":708484129135477267,"entered":1,"started":1577836810274136,"raw_input":{"is":{"order":7}},"progress":{"Do":0}},{"task":0,"key":15319945339993126052,"entered":0,"started":1577836810274136,"raw_input":{"is":{"order":7}},"progress":{"Listen":{"to":{"is_met":[false],"expected":[{}],"learned":{}},"until":null,"cursor":0,"count":0,"item":null,"events":[],"outputs":[]}}}],"next":{"Listen":{"serial":1}}}},"line":[],"serial":1,"marks":[],"parts":[],"ending":null}');
INSERT INTO flyball.instances OVERRIDING SYSTEM VALUE VALUES (2, 'daily-1', 'stored/daily', NULL, NULL, NULL, 2, 'daily.yaml', 'completed', 1, NULL, NULL, 1577836810324637, 1577836810324824, '', '{"order":7}', NULL);
INSERT INTO flyball.jobs VALUES (0, 'inbox', '{"view":{"id":"inbox","name":"inbox","kind":"flow","status":"running","threading":{"model":"dedicated","chosen":"dedicated","threads":2,"elastic":true,"source":"submission"},"submitted":"2020-01-01T00:00:09.939Z","dead_letters":0,"steps":[]},"sketch":[{"name":"read_file-1","verb":"read_file","inputs":[],"inner":[]},{"name":"dedupe-2","verb":"dedupe","inputs":[[0,null]],"inner":[]},{"name":"scope-3","verb":"scope","inputs":[[1,null]],"inner":[{"name":"scope-3/map-1","verb":"map","inputs":[],"inner":[]}]},{"name":"write_file-4","verb":"write_file","inputs":[[2,null]],"inner":[]}],"is_anonymous":false}', '{"order":{"file":"inbox.yaml","files":{"inbox.yaml":"params: {prefix: unset}\nsteps:\n  - read_file: {path: in/*.jsonl, watch: true, settle: 10ms, done_dir: done}\n  - dedupe: .id\n  - scope: {file: label.yaml, params: {prefix: ''${ $params.prefix }''}}\n  - write_file: out.jsonl\n","label.yaml":"steps:\n  - map: ''\"\\($params.prefix)-\\(.id)\"''\n"},"id":"inbox","params":{"prefix":"A"},"input":null,"threading":{"model":"dedicated","threads":null,"elastic":null}},"replays":null}');
INSERT INTO flyball.jobs VALUES (0, 'short', '{"view":{"id":"short","name":"short","kind":"flow","status":"finished","threading":{"model":"automatic","chosen":"dynamic","threads":2,"elastic":true,"source":"default"},"reason":"several CPUs are available","submitted":"2020-01-01T00:00:09.989Z","ended":"2020-01-01T00:00:10.063Z","dead_letters":0,"bottleneck":"write_file-2","steps":[{"name":"generate-1","received":3,"sent":3,"failed":0,"peak_concurrency":1,"level":2,"running":0,"queued":0,"rate":0.0,"busy_seconds":0.00003434},{"name":"write_file-2","received":3,"sent":3,"failed":0,"peak_concurrency":1,"level":2,"running":0,"queued":0,"rate":0.0,"busy_seconds":0.000037562}]},"sketch":[{"name":"generate-1","verb":"generate","inputs":[],"inner":[]},{"name":"write_file-2","verb":"write_file","inputs":[[0,null]],"inner":[]}],"is_anonymous":false}', '{"order":{"file":"short.yaml","files":{"short.yaml":"steps:\n  - generate: 3\n  - write_file: {path: short.jsonl, append: true}\n"},"id":"short","params":{},"input":null,"threading":{"model":null,"threads":null,"elastic":null}},"replays":null}');
INSERT INTO flyball.jobs VALUES (0, 'broken', '{"view":{"id":"broken","name":"broken","kind":"flow","status":"failed","threading":{"model":"automatic","chosen":"dynamic","threads":2,"elastic":true,"source":"default"},"reason":"several CPUs are available","submitted":"2020-01-01T00:00:10.106Z","ended":"2020-01-01T00:00:10.149Z","error":"message 0: out of stock (in step `map-2`). To set failed messages aside and go on, give the flow a `dead_letter` file","dead_letters":0,"bottleneck":"map-2","steps":[{"name":"generate-1","received":1,"sent":1,"failed":0,"peak_concurrency":1,"level":2,"running":0,"queued":0,"rate":0.0,"busy_seconds":7.294e-6},{"name":"map-2","received":1,"sent":0,"failed":1,"peak_concurrency":1,"level":2,"running":0,"queued":0,"rate":0.0,"busy_seconds":0.000061829}]},"sketch":[{"name":"generate-1","verb":"generate","inputs":[],"inner":[]},{"name":"map-2","verb":"map","inputs":[[0,null]],"inner":[]}],"is_anonymous":false}', '{"order":{"file":"broken.yaml","files":{"broken.yaml":"steps:\n  - generate: 1\n  - map: error(\"out of stock\")\n"},"id":"broken","params":{},"input":null,"threading":{"model":null,"threads":null,"elastic":null}},"replays":null}');
INSERT INTO flyball.jobs VALUES (0, 'hourly', '{"view":{"id":"hourly","name":"hourly","kind":"flow","status":"cancelled","threading":{"model":"automatic","chosen":"dynamic","threads":2,"elastic":true,"source":"default"},"reason":"several CPUs are available","submitted":"2020-01-01T00:00:10.192Z","ended":"2020-01-01T00:00:10.243Z","dead_letters":0,"bottleneck":"generate-1","steps":[{"name":"generate-1","received":1,"sent":1,"failed":0,"peak_concurrency":1,"level":2,"running":0,"queued":0,"rate":0.0,"busy_seconds":6.353e-6}]},"sketch":[{"name":"generate-1","verb":"generate","inputs":[],"inner":[]}],"is_anonymous":false}', '{"order":{"file":"hourly.yaml","files":{"hourly.yaml":"steps:\n  - generate: {every: 1h}\n"},"id":"hourly","params":{},"input":null,"threading":{"model":null,"threads":null,"elastic":null}},"replays":null}');
INSERT INTO flyball.jobs VALUES (0, 'approval', '{"view":{"id":"approval","name":"stored/approval","kind":"workflow","status":"running","threading":{"model":"automatic","chosen":"dynamic","threads":2,"elastic":true,"source":"default"},"reason":"several CPUs are available","submitted":"2020-01-01T00:00:10.261Z","dead_letters":0,"steps":[]},"sketch":[],"is_anonymous":false}', '{"order":{"file":"approval.yaml","files":{"approval.yaml":"document: {dsl: 1.0.3, namespace: stored, name: approval, version: 1.0.0}\ndo:\n  - hear: {listen: {to: {one: {with: {type: approved}}}}, output: {as: ''$input + {by: .[0]}''}}\n"},"id":"approval","params":{},"input":{"order":7},"threading":{"model":null,"threads":null,"elastic":null}},"replays":null}');
INSERT INTO flyball.jobs VALUES (0, 'daily', '{"view":{"id":"daily","name":"stored/daily","kind":"schedule","status":"running","threading":{"model":"automatic","chosen":"dynamic","threads":2,"elastic":true,"source":"default"},"reason":"several CPUs are available","submitted":"2020-01-01T00:00:10.318Z","dead_letters":0,"steps":[]},"sketch":[],"is_anonymous":false}', '{"order":{"file":"daily.yaml","files":{"daily.yaml":"document: {dsl: 1.0.3, namespace: stored, name: daily, version: 1.0.0}\nschedule: {every: P1D}\ndo:\n  - echo: {set: ''${ . }''}\n"},"id":"daily","params":{},"input":{"order":7},"threading":{"model":null,"threads":null,"elastic":null}},"replays":null}');
INSERT INTO flyball.jobs VALUES (0, 'ship', '{"view":{"id":"ship","name":"stored/ship","kind":"schedule","status":"running","threading":{"model":"automatic","chosen":"dynamic","threads":2,"elastic":true,"source":"default"},"reason":"several CPUs are available","submitted":"2020-01-01T00:00:10.366Z","dead_letters":0,"steps":[]},"sketch":[],"is_anonymous":false}', '{"order":{"file":"ship.yaml","files":{"ship.yaml":"document: {dsl: 1.0.3, namespace: stored, name: ship, version: 1.0.0}\nschedule:\n  on:\n    all:\n      - {with: {type: paid}, correlate: {order: {from: .data.order}}}\n      - {with: {type: packed}, correlate: {order: {from: .data.order}}}\ndo:\n  - ship: {set: ''${ map(.by) }''}\n"},"id":"ship","params":{},"input":null,"threading":{"model":null,"threads":null,"elastic":null}},"replays":null}');
INSERT INTO flyball.nodes VALUES (3596323735038897458, 0);
INSERT INTO flyball.readers VALUES ('schedule Event daily', 0);
INSERT INTO flyball.readers VALUES ('schedule Origin daily', 0);
INSERT INTO flyball.readers VALUES ('schedule Time daily', 1577836810324277);
INSERT INTO flyball.readers VALUES ('schedule Instances daily', 1);
INSERT INTO flyball.readers VALUES ('schedule Origin ship', 0);
INSERT INTO flyball.readers VALUES ('schedule Time ship', 0);
INSERT INTO flyball.readers VALUES ('schedule Event ship', 1);
INSERT INTO flyball.shapes OVERRIDING SYSTEM VALUE VALUES (1, 'approved', '[]');
INSERT INTO flyball.shapes OVERRIDING SYSTEM VALUE VALUES (2, 'paid', '[".data.order"]');
INSERT INTO flyball.subscriptions VALUES (3632303995530228239, 1);
SELECT pg_catalog.setval('flyball.bid_numbers', 1, false);
SELECT pg_catalog.setval('flyball.commits', 6, true);
SELECT pg_catalog.setval('flyball.definitions_number_seq', 2, true);
SELECT pg_catalog.setval('flyball.events_number_seq', 1, true);
SELECT pg_catalog.setval('flyball.instances_number_seq', 2, true);
SELECT pg_catalog.setval('flyball.notices_number_seq', 1, false);
SELECT pg_catalog.setval('flyball.shapes_number_seq', 2, true);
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
