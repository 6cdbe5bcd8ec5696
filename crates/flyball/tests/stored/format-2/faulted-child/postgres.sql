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
INSERT INTO flyball.definitions OVERRIDING SYSTEM VALUE VALUES (1, 'df68b50419cb94eb9d5e139406995325', '{"fulfil.yaml":"document: {dsl: 1.0.3, namespace: shop, name: fulfil, version: 1.0.0}\ndo:\n  - charge: {run: {shell: {command: ''echo $1 >> charges'', arguments: [''${ .order }'']}}}\n  - ship: {run: {shell: {command: cat mended}}}\n","sale.yaml":"document: {dsl: 1.0.3, namespace: shop, name: sale, version: 1.0.0}\ndo:\n  - fulfil: {run: {workflow: {namespace: shop, name: fulfil, version: 1.0.0, input: {order: 7}}}}\n"}');
INSERT INTO flyball.format VALUES (2);
INSERT INTO flyball.history VALUES (1, 0, 1577836801163989, '[[1,"started"],[0,"started"]]');
INSERT INTO flyball.history VALUES (2, 1, 1577836801200171, '[[2,"started"],[0,"started"]]');
INSERT INTO flyball.history VALUES (2, 2, 1577836801229096, '[[0,"completed"],[1,"started"]]');
INSERT INTO flyball.history VALUES (2, 3, 1577836801253519, '[[1,"faulted"]]');
INSERT INTO flyball.history VALUES (1, 1, 1577836801266636, '[[0,"faulted"]]');
INSERT INTO flyball.instances OVERRIDING SYSTEM VALUE VALUES (2, 'sale~1', 'shop/sale', 1, 1, NULL, 1, 'fulfil.yaml', 'faulted', 4, NULL, NULL, 1577836801163989, 1577836801257721, '', '{"type":"https://open-workflow-specification.org/spec/1.0.0/errors/runtime","status":500,"title":"Runtime Error","detail":"`sh` exited with code 1: cat: mended: No such file or directory","instance":"/do/1/ship"}', '{"id":"sale~1","seed":16453884150316642269,"started":1577836801163989,"input":{"is":{"order":7}},"context":{"is":{}},"branches":{"0":{"frames":[{"task":2,"key":16453884150316642269,"entered":2,"started":1577836801200171,"raw_input":{"is":{"order":7}},"progress":{"Do":1}}],"next":{"Enter":{"task":1,"key":5371605249484036478,"input":{"is":""}}}}},"line":[0],"serial":2,"marks":[],"parts":[],"ending":{"Err":{"is":{"type":"https://open-workflow-specification.org/spec/1.0.0/errors/runtime","status":500,"title":"Runtime Error","detail":"`sh` exited with code 1: cat: mended: No such file or directory","instance":"/do/1/ship"}}}}');
INSERT INTO flyball.instances OVERRIDING SYSTEM VALUE VALUES (1, 'sale', 'shop/sale', NULL, NULL, NULL, 1, 'sale.yaml', 'faulted', 2, NULL, NULL, 1577836801163273, 1577836801267138, '', '{"type":"https://open-workflow-specification.org/spec/1.0.0/errors/runtime","status":500,"title":"Runtime Error","detail":"`sh` exited with code 1: cat: mended: No such file or directory","instance":"/do/1/ship"}', '{"id":"sale","seed":5461871181760188096,"started":1577836801163273,"input":{"is":{}},"context":{"is":{}},"branches":{"0":{"frames":[{"task":1,"key":5461871181760188096,"entered":1,"started":1577836801163989,"raw_input":{"is":{}},"progress":{"Do":0}}],"next":{"Enter":{"task":0,"key":9181287255222798787,"input":{"is":{}}}}}},"line":[0],"serial":1,"marks":[],"parts":[],"ending":{"Err":{"is":{"type":"https://open-workflow-specification.org/spec/1.0.0/errors/runtime","status":500,"title":"Runtime Error","detail":"`sh` exited with code 1: cat: mended: No such file or directory","instance":"/do/1/ship"}}}}');
SELECT pg_catalog.setval('flyball.bid_numbers', 1, false);
SELECT pg_catalog.setval('flyball.commits', 6, true);
SELECT pg_catalog.setval('flyball.definitions_number_seq', 1, true);
SELECT pg_catalog.setval('flyball.events_number_seq', 1, false);
SELECT pg_catalog.setval('flyball.instances_number_seq', 2, true);
SELECT pg_catalog.setval('flyball.notices_number_seq', 1, false);
SELECT pg_catalog.setval('flyball.shapes_number_seq', 1, false);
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
