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
INSERT INTO flyball.definitions OVERRIDING SYSTEM VALUE VALUES (1, 'b60f5cb9a7b1173b5161eec0b5f6b40c', '{"completed.yaml":"document: {dsl: 1.0.3, namespace: stored, name: completed, version: 1.0.0}\ndo:\n  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}\n  - end: {set: {done: ''${ .order }''}}\n"}');
INSERT INTO flyball.definitions OVERRIDING SYSTEM VALUE VALUES (2, 'a6d5ff97c23ec52189b47f70001c0636', '{"faulted.yaml":"document: {dsl: 1.0.3, namespace: stored, name: faulted, version: 1.0.0}\ndo:\n  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}\n  - read: {run: {shell: {command: cat mended}}, output: {as: ''{text: ., order: $input.order}''}}\n"}');
INSERT INTO flyball.definitions OVERRIDING SYSTEM VALUE VALUES (3, '01ea2d29740c8568776e4772ffc717f8', '{"wait.yaml":"document: {dsl: 1.0.3, namespace: stored, name: wait, version: 1.0.0}\ndo:\n  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}\n  - pause: {wait: PT1H}\n  - end: {set: {waited: ''${ .order }''}}\n"}');
INSERT INTO flyball.definitions OVERRIDING SYSTEM VALUE VALUES (4, '78a34f43e427cac98eb8ec439c72a763', '{"long-wait.yaml":"document: {dsl: 1.0.3, namespace: stored, name: long-wait, version: 1.0.0}\ndo:\n  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}\n  - race:\n      fork:\n        compete: true\n        branches:\n          - century: {do: [pause: {wait: {days: 36500}}, end: {set: {winner: timer}}]}\n          - woken: {do: [hear: {listen: {to: {one: {with: {type: wake}}}}}, end: {set: {winner: event}}]}\n"}');
INSERT INTO flyball.definitions OVERRIDING SYSTEM VALUE VALUES (5, '0198a2ce25ea2c153788bae10ec6b523', '{"listen-one.yaml":"document: {dsl: 1.0.3, namespace: stored, name: listen-one, version: 1.0.0}\ndo:\n  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}\n  - hear:\n      listen: {to: {one: {with: {type: paid}, correlate: {order: {from: .data.order, expect: ''${ .order }''}}}}}\n"}');
INSERT INTO flyball.definitions OVERRIDING SYSTEM VALUE VALUES (6, 'e323933e5c151ab13b8ce0601a67c88e', '{"listen-any.yaml":"document: {dsl: 1.0.3, namespace: stored, name: listen-any, version: 1.0.0}\ndo:\n  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}\n  - hear: {listen: {to: {any: [with: {type: approved}, with: {type: rejected}]}}}\n"}');
INSERT INTO flyball.definitions OVERRIDING SYSTEM VALUE VALUES (7, '25b7b99a5ec6f41736fe5324f98773f0', '{"listen-all.yaml":"document: {dsl: 1.0.3, namespace: stored, name: listen-all, version: 1.0.0}\ndo:\n  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}\n  - hear:\n      listen:\n        to:\n          all:\n            - {with: {type: heat}, correlate: {room: {from: .data.room}}}\n            - {with: {type: damp}, correlate: {room: {from: .data.room}}}\n"}');
INSERT INTO flyball.definitions OVERRIDING SYSTEM VALUE VALUES (8, 'b7a0a08420cec84b36f61d385287349f', '{"listen-until.yaml":"document: {dsl: 1.0.3, namespace: stored, name: listen-until, version: 1.0.0}\ndo:\n  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}\n  - hear: {listen: {to: {any: [with: {type: bid}], until: {one: {with: {type: closed}}}}}}\n"}');
INSERT INTO flyball.definitions OVERRIDING SYSTEM VALUE VALUES (9, '1eaab75da694d687d7bfb6d687d4fc14', '{"listen-foreach.yaml":"document: {dsl: 1.0.3, namespace: stored, name: listen-foreach, version: 1.0.0}\ndo:\n  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}\n  - hear:\n      listen: {to: {any: [with: {type: parcel}], until: length == 3}}\n      foreach:\n        at: at\n        do:\n          - weigh: {listen: {to: {one: {with: {type: weighed}}}}}\n          - label: {set: ''${ [$at, $item, .[0]] }''}\n"}');
INSERT INTO flyball.definitions OVERRIDING SYSTEM VALUE VALUES (10, '466b158059160e8ae1954eece6cf144d', '{"for.yaml":"document: {dsl: 1.0.3, namespace: stored, name: for, version: 1.0.0}\ndo:\n  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}\n  - each:\n      for: {each: colour, at: at, in: ''${ [\"red\", \"green\", \"blue\"] }''}\n      do:\n        - hear:\n            listen: {to: {one: {with: {type: painted}}}}\n            export: {as: ''${ $context | .done += [[$at, $colour, $output[0]]] }''}\n  - end: {set: ''${ $context.done }''}\n"}');
INSERT INTO flyball.definitions OVERRIDING SYSTEM VALUE VALUES (11, '03d30b16f80f1ea4e6130a28b8307bc7', '{"fork.yaml":"document: {dsl: 1.0.3, namespace: stored, name: fork, version: 1.0.0}\ndo:\n  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}\n  - both:\n      fork:\n        branches:\n          - left: {listen: {to: {one: {with: {type: left}}}}}\n          - right: {listen: {to: {one: {with: {type: right}}}}}\n"}');
INSERT INTO flyball.definitions OVERRIDING SYSTEM VALUE VALUES (12, 'fb5cc163a764c58eb96fe6108483cc47', '{"retry.yaml":"document: {dsl: 1.0.3, namespace: stored, name: retry, version: 1.0.0}\ndo:\n  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}\n  - guarded:\n      try:\n        - fail: {run: {shell: {command: ''echo attempt >> attempts; exit 3''}}}\n      catch:\n        retry: {delay: PT1H, backoff: {exponential: {}}, limit: {attempt: {count: 1}}}\n        do:\n          - end: {set: {gave_up: ''${ $error.instance }'', order: ''${ $workflow.input.order }''}}\n"}');
INSERT INTO flyball.definitions OVERRIDING SYSTEM VALUE VALUES (13, '8cd072e84fb90150443866e2e419edb6', '{"do.yaml":"document: {dsl: 1.0.3, namespace: stored, name: do, version: 1.0.0}\ndo:\n  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}\n  - outer:\n      do:\n        - note: {set: {note: kept}, export: {as: ''${ . }''}}\n        - inner:\n            do:\n              - hear: {listen: {to: {one: {with: {type: nested}}}}}\n            output: {as: ''{heard: .[0], input: $input}''}\n      output: {as: ''. + {order: $input.order, context: $context}''}\n"}');
INSERT INTO flyball.definitions OVERRIDING SYSTEM VALUE VALUES (14, '9368828b6676890f5a48fba2482e7527', '{"timeout.yaml":"document: {dsl: 1.0.3, namespace: stored, name: timeout, version: 1.0.0}\ndo:\n  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}\n  - guarded:\n      try:\n        - hear: {listen: {to: {one: {with: {type: never}}}}, timeout: {after: PT1H}}\n      catch:\n        do:\n          - end: {set: ''${ $error | {status, instance} }''}\n"}');
INSERT INTO flyball.definitions OVERRIDING SYSTEM VALUE VALUES (15, 'ad390c5428111f35bf142c03298e6c74', '{"child.yaml":"document: {dsl: 1.0.3, namespace: stored, name: child, version: 1.0.0}\ndo:\n  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}\n  - hear: {listen: {to: {one: {with: {type: built}}}}, output: {as: ''$input + {built: .[0]}''}}\n","parent.yaml":"document: {dsl: 1.0.3, namespace: stored, name: parent, version: 1.0.0}\ndo:\n  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}\n  - delegate:\n      run: {workflow: {namespace: stored, name: child, version: 1.0.0, input: {part: ''${ .order }''}}}\n  - end: {set: {child: ''${ . }''}}\n"}');
INSERT INTO flyball.definitions OVERRIDING SYSTEM VALUE VALUES (16, '56895d8005b70edf0dd6b8eae2f33ea9', '{"run.yaml":"document: {dsl: 1.0.3, namespace: stored, name: run, version: 1.0.0}\ndo:\n  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}\n  - pack:\n      run:\n        shell:\n          command: ''echo $FLYBALL_CALL_ID >> run-ids; until [ -e go ]; do sleep 0.05; done; printf \"packed $1\"''\n          arguments: [''${ .order }'']\n"}');
INSERT INTO flyball.definitions OVERRIDING SYSTEM VALUE VALUES (17, '4596745413379382da539761b3bb9e9f', '{"call.yaml":"document: {dsl: 1.0.3, namespace: stored, name: call, version: 1.0.0}\nuse: {secrets: [service]}\ndo:\n  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}\n  - charge:\n      call: http\n      with: {method: post, endpoint: ''${ $secrets.service + \"/charge\" }'', body: ''${ . }''}\n"}');
INSERT INTO flyball.event_keys VALUES (7701017305794621832, 1);
INSERT INTO flyball.event_keys VALUES (-7546185854506208578, 2);
INSERT INTO flyball.event_keys VALUES (-7546185854506208578, 3);
INSERT INTO flyball.event_keys VALUES (-2884244436247901771, 4);
INSERT INTO flyball.event_keys VALUES (-2884244436247901771, 6);
INSERT INTO flyball.event_keys VALUES (-3282841696354487715, 5);
INSERT INTO flyball.event_keys VALUES (-5171745752488634927, 7);
INSERT INTO flyball.event_keys VALUES (5519508564663142025, 8);
INSERT INTO flyball.events OVERRIDING SYSTEM VALUE VALUES (1, '32 baa2d728812f284881ecb3c403306365 /flyball/damp', 'damp', 1577836812258388, NULL, NULL, 0, NULL, NULL, '{"specversion":"1.0","id":"baa2d728812f284881ecb3c403306365","source":"/flyball/damp","time":"2020-01-01T00:00:12.212Z","type":"damp","data":{"room":1,"percent":80}}');
INSERT INTO flyball.events OVERRIDING SYSTEM VALUE VALUES (2, '32 ae773fd43f0cc64c66bf4ff8b34a455d /flyball/bid', 'bid', 1577836812506408, NULL, NULL, 0, NULL, NULL, '{"specversion":"1.0","id":"ae773fd43f0cc64c66bf4ff8b34a455d","source":"/flyball/bid","time":"2020-01-01T00:00:12.462Z","type":"bid","data":10}');
INSERT INTO flyball.events OVERRIDING SYSTEM VALUE VALUES (3, '32 f049c44dc4e1de5f00b0e120baffd529 /flyball/bid', 'bid', 1577836812570547, NULL, NULL, 0, NULL, NULL, '{"specversion":"1.0","id":"f049c44dc4e1de5f00b0e120baffd529","source":"/flyball/bid","time":"2020-01-01T00:00:12.531Z","type":"bid","data":20}');
INSERT INTO flyball.events OVERRIDING SYSTEM VALUE VALUES (4, '32 c48f76965323dc82073aa03c9d8e086d /flyball/parcel', 'parcel', 1577836812822431, NULL, NULL, 0, NULL, NULL, '{"specversion":"1.0","id":"c48f76965323dc82073aa03c9d8e086d","source":"/flyball/parcel","time":"2020-01-01T00:00:12.773Z","type":"parcel","data":"a"}');
INSERT INTO flyball.events OVERRIDING SYSTEM VALUE VALUES (5, '32 115ff678ee5e56f19d94d5b6ca4da141 /flyball/weighed', 'weighed', 1577836812889448, NULL, NULL, 0, NULL, NULL, '{"specversion":"1.0","id":"115ff678ee5e56f19d94d5b6ca4da141","source":"/flyball/weighed","time":"2020-01-01T00:00:12.847Z","type":"weighed","data":5}');
INSERT INTO flyball.events OVERRIDING SYSTEM VALUE VALUES (6, '32 61eb52adca6a5b91969abad510977e65 /flyball/parcel', 'parcel', 1577836812961676, NULL, NULL, 0, NULL, NULL, '{"specversion":"1.0","id":"61eb52adca6a5b91969abad510977e65","source":"/flyball/parcel","time":"2020-01-01T00:00:12.915Z","type":"parcel","data":"b"}');
INSERT INTO flyball.events OVERRIDING SYSTEM VALUE VALUES (7, '32 7580b35472b11cd5c0213eee7cc9b423 /flyball/painted', 'painted', 1577836813222632, NULL, NULL, 0, NULL, NULL, '{"specversion":"1.0","id":"7580b35472b11cd5c0213eee7cc9b423","source":"/flyball/painted","time":"2020-01-01T00:00:13.190Z","type":"painted","data":"door"}');
INSERT INTO flyball.events OVERRIDING SYSTEM VALUE VALUES (8, '32 64cb4cf9ff71e05eb8eb924828fc1002 /flyball/left', 'left', 1577836813450371, NULL, NULL, 0, NULL, NULL, '{"specversion":"1.0","id":"64cb4cf9ff71e05eb8eb924828fc1002","source":"/flyball/left","time":"2020-01-01T00:00:13.412Z","type":"left","data":"old"}');
INSERT INTO flyball.format VALUES (2);
INSERT INTO flyball.history VALUES (1, 0, 1577836811344631, '[[2,"started"],[0,"started"]]');
INSERT INTO flyball.history VALUES (1, 1, 1577836811361410, '[[0,"completed"],[1,"started"],[1,"completed"],[2,"completed"]]');
INSERT INTO flyball.history VALUES (2, 0, 1577836811447772, '[[2,"started"],[0,"started"]]');
INSERT INTO flyball.history VALUES (2, 1, 1577836811462032, '[[0,"completed"],[1,"started"]]');
INSERT INTO flyball.history VALUES (2, 2, 1577836811477837, '[[1,"faulted"]]');
INSERT INTO flyball.history VALUES (3, 0, 1577836811567477, '[[3,"started"],[0,"started"]]');
INSERT INTO flyball.history VALUES (3, 1, 1577836811585853, '[[0,"completed"],[1,"started"]]');
INSERT INTO flyball.history VALUES (4, 0, 1577836811775253, '[[8,"started"],[0,"started"]]');
INSERT INTO flyball.history VALUES (4, 1, 1577836811792474, '[[0,"completed"],[7,"started"],[3,"started"],[1,"started"],[6,"started"],[4,"started"]]');
INSERT INTO flyball.history VALUES (5, 0, 1577836811898975, '[[2,"started"],[0,"started"]]');
INSERT INTO flyball.history VALUES (5, 1, 1577836811917789, '[[0,"completed"],[1,"started"]]');
INSERT INTO flyball.history VALUES (6, 0, 1577836812098527, '[[2,"started"],[0,"started"]]');
INSERT INTO flyball.history VALUES (6, 1, 1577836812122239, '[[0,"completed"],[1,"started"]]');
INSERT INTO flyball.history VALUES (7, 0, 1577836812348517, '[[2,"started"],[0,"started"]]');
INSERT INTO flyball.history VALUES (7, 1, 1577836812367027, '[[0,"completed"],[1,"started"]]');
INSERT INTO flyball.history VALUES (8, 0, 1577836812662277, '[[2,"started"],[0,"started"]]');
INSERT INTO flyball.history VALUES (8, 1, 1577836812679313, '[[0,"completed"],[1,"started"]]');
INSERT INTO flyball.history VALUES (9, 0, 1577836813060032, '[[5,"started"],[0,"started"]]');
INSERT INTO flyball.history VALUES (9, 1, 1577836813080429, '[[0,"completed"],[4,"started"],[1,"started"]]');
INSERT INTO flyball.history VALUES (9, 2, 1577836813090332, '[[1,"completed"],[2,"started"],[2,"completed"],[1,"started"]]');
INSERT INTO flyball.history VALUES (10, 0, 1577836813334349, '[[5,"started"],[0,"started"]]');
INSERT INTO flyball.history VALUES (10, 1, 1577836813355786, '[[0,"completed"],[3,"started"],[1,"started"],[1,"completed"],[1,"started"]]');
INSERT INTO flyball.history VALUES (11, 0, 1577836813542542, '[[4,"started"],[0,"started"]]');
INSERT INTO flyball.history VALUES (11, 1, 1577836813567257, '[[0,"completed"],[3,"started"],[1,"started"],[2,"started"],[1,"completed"]]');
INSERT INTO flyball.history VALUES (12, 0, 1577836813698599, '[[6,"started"],[0,"started"]]');
INSERT INTO flyball.history VALUES (12, 1, 1577836813718181, '[[0,"completed"],[5,"started"],[1,"started"]]');
INSERT INTO flyball.history VALUES (12, 2, 1577836813729060, '[[1,"faulted"],[5,"retried"]]');
INSERT INTO flyball.history VALUES (13, 0, 1577836813868135, '[[5,"started"],[0,"started"]]');
INSERT INTO flyball.history VALUES (13, 1, 1577836813885989, '[[0,"completed"],[4,"started"],[1,"started"],[1,"completed"],[3,"started"],[2,"started"]]');
INSERT INTO flyball.history VALUES (14, 0, 1577836814040301, '[[6,"started"],[0,"started"]]');
INSERT INTO flyball.history VALUES (14, 1, 1577836814057678, '[[0,"completed"],[5,"started"],[1,"started"]]');
INSERT INTO flyball.history VALUES (15, 0, 1577836814195397, '[[3,"started"],[0,"started"]]');
INSERT INTO flyball.history VALUES (15, 1, 1577836814222178, '[[0,"completed"],[1,"started"]]');
INSERT INTO flyball.history VALUES (16, 1, 1577836814234341, '[[2,"started"],[0,"started"]]');
INSERT INTO flyball.history VALUES (16, 2, 1577836814254042, '[[0,"completed"],[1,"started"]]');
INSERT INTO flyball.history VALUES (17, 0, 1577836814326967, '[[2,"started"],[0,"started"]]');
INSERT INTO flyball.history VALUES (17, 1, 1577836814342048, '[[0,"completed"],[1,"started"]]');
INSERT INTO flyball.history VALUES (18, 0, 1577836814419968, '[[2,"started"],[0,"started"]]');
INSERT INTO flyball.history VALUES (18, 1, 1577836814437821, '[[0,"completed"],[1,"started"]]');
INSERT INTO flyball.instances OVERRIDING SYSTEM VALUE VALUES (1, 'completed', 'stored/completed', NULL, NULL, NULL, 1, 'completed.yaml', 'completed', 2, NULL, NULL, 1577836811344169, 1577836811361583, '', '{"done":7}', NULL);
INSERT INTO flyball.instances OVERRIDING SYSTEM VALUE VALUES (5, 'listen-one', 'stored/listen-one', NULL, NULL, NULL, 5, 'listen-one.yaml', 'waiting', 2, NULL, NULL, 1577836811898760, 1577836811917789, '6918432513714883668', NULL, '{"id":"listen-one","seed":15483836736468862271,"started":1577836811898760,"input":{"is":{"order":7}},"context":{"is":{}},"branches":{"0":{"frames":[{"task":2,"key":15483836736468862271,"entered":2,"started":1577836811898975,"raw_input":{"is":{"order":7}},"progress":{"Do":1}},{"task":1,"key":11490427774999317021,"entered":0,"started":1577836811917789,"raw_input":{"is":{"order":7}},"progress":{"Listen":{"to":{"is_met":[false],"expected":[{"order":"7"}],"learned":{}},"until":null,"cursor":0,"count":0,"item":null,"events":[],"outputs":[]}}}],"next":{"Listen":{"serial":2}}}},"line":[],"serial":2,"marks":[],"parts":[],"ending":null}');
INSERT INTO flyball.instances OVERRIDING SYSTEM VALUE VALUES (2, 'faulted', 'stored/faulted', NULL, NULL, NULL, 2, 'faulted.yaml', 'faulted', 3, NULL, NULL, 1577836811447494, 1577836811477969, '', '{"type":"https://open-workflow-specification.org/spec/1.0.0/errors/runtime","status":500,"title":"Runtime Error","detail":"`sh` exited with code 1: cat: mended: No such file or directory","instance":"/do/1/read"}', '{"id":"faulted","seed":13075075955196473982,"started":1577836811447494,"input":{"is":{"order":7}},"context":{"is":{}},"branches":{"0":{"frames":[{"task":2,"key":13075075955196473982,"entered":2,"started":1577836811447772,"raw_input":{"is":{"order":7}},"progress":{"Do":1}}],"next":{"Enter":{"task":1,"key":12461144674071015812,"input":{"is":{"order":7}}}}}},"line":[0],"serial":2,"marks":[],"parts":[],"ending":{"Err":{"is":{"type":"https://open-workflow-specification.org/spec/1.0.0/errors/runtime","status":500,"title":"Runtime Error","detail":"`sh` exited with code 1: cat: mended: No such file or directory","instance":"/do/1/read"}}}}');
INSERT INTO flyball.instances OVERRIDING SYSTEM VALUE VALUES (3, 'wait', 'stored/wait', NULL, NULL, NULL, 3, 'wait.yaml', 'waiting', 2, 1577840411585854, NULL, 1577836811567142, 1577836811585853, '', NULL, '{"id":"wait","seed":10811920625936865881,"started":1577836811567142,"input":{"is":{"order":7}},"context":{"is":{}},"branches":{"0":{"frames":[{"task":3,"key":10811920625936865881,"entered":2,"started":1577836811567477,"raw_input":{"is":{"order":7}},"progress":{"Do":1}},{"task":1,"key":6276722322087856126,"entered":0,"started":1577836811585853,"raw_input":{"is":{"order":7}},"progress":"None"}],"next":{"Sleep":{"until":1577840411585853,"serial":2}}}},"line":[],"serial":2,"marks":[],"parts":[],"ending":null}');
INSERT INTO flyball.instances OVERRIDING SYSTEM VALUE VALUES (4, 'long-wait', 'stored/long-wait', NULL, NULL, NULL, 4, 'long-wait.yaml', 'waiting', 2, 4731436811792475, NULL, 1577836811774983, 1577836811792474, '4338737985151263010', NULL, '{"id":"long-wait","seed":13777030034371136231,"started":1577836811774983,"input":{"is":{"order":7}},"context":{"is":{}},"branches":{"0":{"frames":[{"task":8,"key":13777030034371136231,"entered":2,"started":1577836811775253,"raw_input":{"is":{"order":7}},"progress":{"Do":1}},{"task":7,"key":10360130795361869942,"entered":2,"started":1577836811792474,"raw_input":{"is":{"order":7}},"progress":{"Fork":[null,null]}}],"next":"Join"},"2":{"parent":[0,0],"frames":[{"task":3,"key":582033842501272516,"entered":1,"started":1577836811792474,"raw_input":{"is":{"order":7}},"progress":{"Do":0}},{"task":1,"key":10007522764685993183,"entered":0,"started":1577836811792474,"raw_input":{"is":{"order":7}},"progress":"None"}],"next":{"Sleep":{"until":4731436811792474,"serial":4}}},"3":{"parent":[0,1],"frames":[{"task":6,"key":6444129185112235092,"entered":1,"started":1577836811792474,"raw_input":{"is":{"order":7}},"progress":{"Do":0}},{"task":4,"key":6220105523931759801,"entered":0,"started":1577836811792474,"raw_input":{"is":{"order":7}},"progress":{"Listen":{"to":{"is_met":[false],"expected":[{}],"learned":{}},"until":null,"cursor":0,"count":0,"item":null,"events":[],"outputs":[]}}}],"next":{"Listen":{"serial":5}}}},"line":[],"serial":5,"marks":[],"parts":[],"ending":null}');
INSERT INTO flyball.instances OVERRIDING SYSTEM VALUE VALUES (6, 'listen-any', 'stored/listen-any', NULL, NULL, NULL, 6, 'listen-any.yaml', 'waiting', 2, NULL, NULL, 1577836812098216, 1577836812122239, '3632303995530228239 7846411786155559387', NULL, '{"id":"listen-any","seed":15413585057616087735,"started":1577836812098216,"input":{"is":{"order":7}},"context":{"is":{}},"branches":{"0":{"frames":[{"task":2,"key":15413585057616087735,"entered":2,"started":1577836812098527,"raw_input":{"is":{"order":7}},"progress":{"Do":1}},{"task":1,"key":15955216496535320035,"entered":0,"started":1577836812122239,"raw_input":{"is":{"order":7}},"progress":{"Listen":{"to":{"is_met":[false,false],"expected":[{},{}],"learned":{}},"until":null,"cursor":0,"count":0,"item":null,"events":[],"outputs":[]}}}],"next":{"Listen":{"serial":2}}}},"line":[],"serial":2,"marks":[],"parts":[],"ending":null}');
INSERT INTO flyball.instances OVERRIDING SYSTEM VALUE VALUES (7, 'listen-all', 'stored/listen-all', NULL, NULL, NULL, 7, 'listen-all.yaml', 'waiting', 3, NULL, NULL, 1577836812343682, 1577836812393903, '-1762819308890693249', NULL, '{"id":"listen-all","seed":1180246419963262912,"started":1577836812343682,"input":{"is":{"order":7}},"context":{"is":{}},"branches":{"0":{"frames":[{"task":2,"key":1180246419963262912,"entered":2,"started":1577836812348517,"raw_input":{"is":{"order":7}},"progress":{"Do":1}},{"task":1,"key":14541959962239455098,"entered":0,"started":1577836812367027,"raw_input":{"is":{"order":7}},"progress":{"Listen":{"to":{"is_met":[false,true],"expected":[{},{}],"learned":{"room":"1"}},"until":null,"cursor":1,"count":1,"item":null,"events":[{"is":{"room":1,"percent":80}}],"outputs":[]}}}],"next":{"Listen":{"serial":3}}}},"line":[],"serial":3,"marks":[[7701017305794621832,0]],"parts":[],"ending":null}');
INSERT INTO flyball.instances OVERRIDING SYSTEM VALUE VALUES (8, 'listen-until', 'stored/listen-until', NULL, NULL, NULL, 8, 'listen-until.yaml', 'waiting', 3, NULL, NULL, 1577836812661817, 1577836812694599, '3685462681097949578 -7546185854506208578', NULL, '{"id":"listen-until","seed":8780176659243641189,"started":1577836812661817,"input":{"is":{"order":7}},"context":{"is":{}},"branches":{"0":{"frames":[{"task":2,"key":8780176659243641189,"entered":2,"started":1577836812662277,"raw_input":{"is":{"order":7}},"progress":{"Do":1}},{"task":1,"key":4973567314597767076,"entered":0,"started":1577836812679313,"raw_input":{"is":{"order":7}},"progress":{"Listen":{"to":{"is_met":[true],"expected":[{}],"learned":{}},"until":{"is_met":[false],"expected":[{}],"learned":{}},"cursor":3,"count":2,"item":null,"events":[{"is":10},{"is":20}],"outputs":[]}}}],"next":{"Listen":{"serial":4}}}},"line":[],"serial":4,"marks":[[-7546185854506208578,2]],"parts":[],"ending":null}');
INSERT INTO flyball.instances OVERRIDING SYSTEM VALUE VALUES (9, 'listen-foreach', 'stored/listen-foreach', NULL, NULL, NULL, 9, 'listen-foreach.yaml', 'waiting', 3, NULL, NULL, 1577836813059756, 1577836813090332, '-3282841696354487715', NULL, '{"id":"listen-foreach","seed":15992670048668574243,"started":1577836813059756,"input":{"is":{"order":7}},"context":{"is":{}},"branches":{"0":{"frames":[{"task":5,"key":15992670048668574243,"entered":2,"started":1577836813060032,"raw_input":{"is":{"order":7}},"progress":{"Do":1}},{"task":4,"key":16306331371960760290,"entered":2,"started":1577836813080429,"raw_input":{"is":{"order":7}},"progress":{"Listen":{"to":{"is_met":[true],"expected":[{}],"learned":{}},"until":null,"cursor":6,"count":2,"item":{"is":"b"},"events":[{"is":"a"},{"is":"b"}],"outputs":[{"is":[0,"a",5]}]}}},{"task":3,"key":17570056071913617425,"entered":1,"started":1577836813090332,"raw_input":{"is":"b"},"progress":{"Do":0}},{"task":1,"key":11604103651454013833,"entered":0,"started":1577836813090332,"raw_input":{"is":"b"},"progress":{"Listen":{"to":{"is_met":[false],"expected":[{}],"learned":{}},"until":null,"cursor":0,"count":0,"item":null,"events":[],"outputs":[]}}}],"next":{"Listen":{"serial":5}}}},"line":[],"serial":5,"marks":[[-2884244436247901771,5],[-3282841696354487715,4]],"parts":[],"ending":null}');
INSERT INTO flyball.instances OVERRIDING SYSTEM VALUE VALUES (10, 'for', 'stored/for', NULL, NULL, NULL, 10, 'for.yaml', 'waiting', 2, NULL, NULL, 1577836813333946, 1577836813355786, '-5171745752488634927', NULL, '{"id":"for","seed":15279209749011573146,"started":1577836813333946,"input":{"is":{"order":7}},"context":{"is":{"done":[[0,"red","door"]]}},"branches":{"0":{"frames":[{"task":5,"key":15279209749011573146,"entered":2,"started":1577836813334349,"raw_input":{"is":{"order":7}},"progress":{"Do":1}},{"task":3,"key":11644089856609407008,"entered":2,"started":1577836813355786,"raw_input":{"is":{"order":7}},"progress":{"For":{"items":{"is":["red","green","blue"]},"index":1}}},{"task":2,"key":8918099322212868153,"entered":1,"started":1577836813355786,"raw_input":{"is":["door"]},"progress":{"Do":0}},{"task":1,"key":8057594853148769571,"entered":0,"started":1577836813355786,"raw_input":{"is":["door"]},"progress":{"Listen":{"to":{"is_met":[false],"expected":[{}],"learned":{}},"until":null,"cursor":0,"count":0,"item":null,"events":[],"outputs":[]}}}],"next":{"Listen":{"serial":3}}}},"line":[],"serial":3,"marks":[[-5171745752488634927,6]],"parts":[],"ending":null}');
INSERT INTO flyball.instances OVERRIDING SYSTEM VALUE VALUES (11, 'fork', 'stored/fork', NULL, NULL, NULL, 11, 'fork.yaml', 'waiting', 3, NULL, NULL, 1577836813542182, 1577836813579244, '3759474139209021075', NULL, '{"id":"fork","seed":11686598518716609012,"started":1577836813542182,"input":{"is":{"order":7}},"context":{"is":{}},"branches":{"0":{"frames":[{"task":4,"key":11686598518716609012,"entered":2,"started":1577836813542542,"raw_input":{"is":{"order":7}},"progress":{"Do":1}},{"task":3,"key":11949617485208177155,"entered":2,"started":1577836813567257,"raw_input":{"is":{"order":7}},"progress":{"Fork":[{"is":["old"]},null]}}],"next":"Join"},"3":{"parent":[0,1],"frames":[{"task":2,"key":3146912180079766795,"entered":0,"started":1577836813567257,"raw_input":{"is":{"order":7}},"progress":{"Listen":{"to":{"is_met":[false],"expected":[{}],"learned":{}},"until":null,"cursor":0,"count":0,"item":null,"events":[],"outputs":[]}}}],"next":{"Listen":{"serial":5}}}},"line":[],"serial":5,"marks":[[5519508564663142025,7]],"parts":[],"ending":null}');
INSERT INTO flyball.instances OVERRIDING SYSTEM VALUE VALUES (13, 'do', 'stored/do', NULL, NULL, NULL, 13, 'do.yaml', 'waiting', 2, NULL, NULL, 1577836813867847, 1577836813885989, '-6483958689664600538', NULL, '{"id":"do","seed":17146153706771456492,"started":1577836813867847,"input":{"is":{"order":7}},"context":{"is":{"note":"kept"}},"branches":{"0":{"frames":[{"task":5,"key":17146153706771456492,"entered":2,"started":1577836813868135,"raw_input":{"is":{"order":7}},"progress":{"Do":1}},{"task":4,"key":1809325021706192066,"entered":2,"started":1577836813885989,"raw_input":{"is":{"order":7}},"progress":{"Do":1}},{"task":3,"key":8459730381143781439,"entered":1,"started":1577836813885989,"raw_input":{"is":{"note":"kept"}},"progress":{"Do":0}},{"task":2,"key":748954193978801012,"entered":0,"started":1577836813885989,"raw_input":{"is":{"note":"kept"}},"progress":{"Listen":{"to":{"is_met":[false],"expected":[{}],"learned":{}},"until":null,"cursor":0,"count":0,"item":null,"events":[],"outputs":[]}}}],"next":{"Listen":{"serial":2}}}},"line":[],"serial":2,"marks":[],"parts":[],"ending":null}');
INSERT INTO flyball.instances OVERRIDING SYSTEM VALUE VALUES (12, 'retry', 'stored/retry', NULL, NULL, NULL, 12, 'retry.yaml', 'waiting', 3, 1577840413729061, NULL, 1577836813698194, 1577836813729060, '', NULL, '{"id":"retry","seed":13625630609638247817,"started":1577836813698194,"input":{"is":{"order":7}},"context":{"is":{}},"branches":{"0":{"frames":[{"task":6,"key":13625630609638247817,"entered":2,"started":1577836813698599,"raw_input":{"is":{"order":7}},"progress":{"Do":1}},{"task":5,"key":6005055563217621979,"entered":0,"started":1577836813718181,"raw_input":{"is":{"order":7}},"progress":{"Try":{"retries":1}}}],"next":{"Sleep":{"until":1577840413729060,"serial":3}}}},"line":[],"serial":3,"marks":[],"parts":[],"ending":null}');
INSERT INTO flyball.instances OVERRIDING SYSTEM VALUE VALUES (14, 'timeout', 'stored/timeout', NULL, NULL, NULL, 14, 'timeout.yaml', 'waiting', 2, 1577840414057679, NULL, 1577836814040080, 1577836814057678, '5175203430319478022', NULL, '{"id":"timeout","seed":97921796576909577,"started":1577836814040080,"input":{"is":{"order":7}},"context":{"is":{}},"branches":{"0":{"frames":[{"task":6,"key":97921796576909577,"entered":2,"started":1577836814040301,"raw_input":{"is":{"order":7}},"progress":{"Do":1}},{"task":5,"key":6192269053083983925,"entered":1,"started":1577836814057678,"raw_input":{"is":{"order":7}},"progress":{"Try":{"retries":0}}},{"task":2,"key":5142434050136129511,"entered":1,"started":1577836814057678,"raw_input":{"is":{"order":7}},"progress":{"Do":0}},{"task":1,"key":4806324253547312955,"entered":0,"started":1577836814057678,"raw_input":{"is":{"order":7}},"timeout":{"at":1577840414057678,"length":3600000000},"progress":{"Listen":{"to":{"is_met":[false],"expected":[{}],"learned":{}},"until":null,"cursor":0,"count":0,"item":null,"events":[],"outputs":[]}}}],"next":{"Listen":{"serial":2}}}},"line":[],"serial":2,"marks":[],"parts":[],"ending":null}');
INSERT INTO flyball.instances OVERRIDING SYSTEM VALUE VALUES (15, 'parent', 'stored/parent', NULL, NULL, NULL, 15, 'parent.yaml', 'waiting', 2, NULL, NULL, 1577836814195059, 1577836814222178, '', NULL, '{"id":"parent","seed":7452134820540599129,"started":1577836814195059,"input":{"is":{"order":7}},"context":{"is":{}},"branches":{"0":{"frames":[{"task":3,"key":7452134820540599129,"entered":2,"started":1577836814195397,"raw_input":{"is":{"order":7}},"progress":{"Do":1}},{"task":1,"key":7828451745015300781,"entered":0,"started":1577836814222178,"raw_input":{"is":{"order":7}},"progress":"None"}],"next":{"Await":{"serial":2,"context":{"is":{}},"answer":null}}}},"line":[],"serial":2,"marks":[],"parts":[],"ending":null}');
INSERT INTO flyball.instances OVERRIDING SYSTEM VALUE VALUES (16, 'parent~2', 'stored/parent', 15, 15, NULL, 15, 'child.yaml', 'waiting', 3, NULL, NULL, 1577836814222178, 1577836814254042, '5952871549062264253', NULL, '{"id":"parent~2","seed":8208002420884342785,"started":1577836814222178,"input":{"is":{"part":7}},"context":{"is":{}},"branches":{"0":{"frames":[{"task":2,"key":8208002420884342785,"entered":2,"started":1577836814234341,"raw_input":{"is":{"part":7}},"progress":{"Do":1}},{"task":1,"key":3805945489947417777,"entered":0,"started":1577836814254042,"raw_input":{"is":{"part":7}},"progress":{"Listen":{"to":{"is_met":[false],"expected":[{}],"learned":{}},"until":null,"cursor":0,"count":0,"item":null,"events":[],"outputs":[]}}}],"next":{"Listen":{"serial":2}}}},"line":[],"serial":2,"marks":[],"parts":[],"ending":null}');
INSERT INTO flyball.instances OVERRIDING SYSTEM VALUE VALUES (17, 'run', 'stored/run', NULL, NULL, NULL, 16, 'run.yaml', 'running', 2, NULL, 757347534696766530, 1577836814326713, 1577836814342048, '', NULL, '{"id":"run","seed":5821550794564769234,"started":1577836814326713,"input":{"is":{"order":7}},"context":{"is":{}},"branches":{"0":{"frames":[{"task":2,"key":5821550794564769234,"entered":2,"started":1577836814326967,"raw_input":{"is":{"order":7}},"progress":{"Do":1}},{"task":1,"key":12711242014305036963,"entered":0,"started":1577836814342048,"raw_input":{"is":{"order":7}},"progress":"None"}],"next":{"Await":{"serial":2,"context":{"is":{}},"answer":null}}}},"line":[],"serial":2,"marks":[],"parts":[],"ending":null}');
INSERT INTO flyball.instances OVERRIDING SYSTEM VALUE VALUES (18, 'call', 'stored/call', NULL, NULL, NULL, 17, 'call.yaml', 'running', 2, NULL, 7901631096919851563, 1577836814419619, 1577836814437821, '', NULL, '{"id":"call","seed":15128383295017564833,"started":1577836814419619,"input":{"is":{"order":7}},"context":{"is":{}},"branches":{"0":{"frames":[{"task":2,"key":15128383295017564833,"entered":2,"started":1577836814419968,"raw_input":{"is":{"order":7}},"progress":{"Do":1}},{"task":1,"key":8883643328132216928,"entered":0,"started":1577836814437821,"raw_input":{"is":{"order":7}},"progress":"None"}],"next":{"Await":{"serial":2,"context":{"is":{}},"answer":null}}}},"line":[],"serial":2,"marks":[],"parts":[],"ending":null}');
INSERT INTO flyball.nodes VALUES (3083485747982524916, 0);
INSERT INTO flyball.nodes VALUES (5478147034513689269, 0);
INSERT INTO flyball.nodes VALUES (2997097014597622861, 0);
INSERT INTO flyball.nodes VALUES (7372624296650162893, 0);
INSERT INTO flyball.nodes VALUES (4748076576711801908, 0);
INSERT INTO flyball.nodes VALUES (3890379692287205149, 0);
INSERT INTO flyball.nodes VALUES (2576535864227485385, 0);
INSERT INTO flyball.nodes VALUES (4745489405234528516, 0);
INSERT INTO flyball.nodes VALUES (8881547988824786775, 0);
INSERT INTO flyball.nodes VALUES (543962306168110041, 0);
INSERT INTO flyball.nodes VALUES (831229282637977463, 0);
INSERT INTO flyball.nodes VALUES (6349926649605375915, 0);
INSERT INTO flyball.nodes VALUES (1012248668243432655, 0);
INSERT INTO flyball.nodes VALUES (757347534696766530, 0);
INSERT INTO flyball.nodes VALUES (7901631096919851563, 0);
INSERT INTO flyball.shapes OVERRIDING SYSTEM VALUE VALUES (1, 'wake', '[]');
INSERT INTO flyball.shapes OVERRIDING SYSTEM VALUE VALUES (2, 'paid', '[".data.order"]');
INSERT INTO flyball.shapes OVERRIDING SYSTEM VALUE VALUES (3, 'approved', '[]');
INSERT INTO flyball.shapes OVERRIDING SYSTEM VALUE VALUES (4, 'rejected', '[]');
INSERT INTO flyball.shapes OVERRIDING SYSTEM VALUE VALUES (5, 'heat', '[]');
INSERT INTO flyball.shapes OVERRIDING SYSTEM VALUE VALUES (6, 'damp', '[]');
INSERT INTO flyball.shapes OVERRIDING SYSTEM VALUE VALUES (7, 'heat', '[".data.room"]');
INSERT INTO flyball.shapes OVERRIDING SYSTEM VALUE VALUES (8, 'closed', '[]');
INSERT INTO flyball.shapes OVERRIDING SYSTEM VALUE VALUES (9, 'bid', '[]');
INSERT INTO flyball.shapes OVERRIDING SYSTEM VALUE VALUES (10, 'parcel', '[]');
INSERT INTO flyball.shapes OVERRIDING SYSTEM VALUE VALUES (11, 'weighed', '[]');
INSERT INTO flyball.shapes OVERRIDING SYSTEM VALUE VALUES (12, 'painted', '[]');
INSERT INTO flyball.shapes OVERRIDING SYSTEM VALUE VALUES (13, 'left', '[]');
INSERT INTO flyball.shapes OVERRIDING SYSTEM VALUE VALUES (14, 'right', '[]');
INSERT INTO flyball.shapes OVERRIDING SYSTEM VALUE VALUES (15, 'nested', '[]');
INSERT INTO flyball.shapes OVERRIDING SYSTEM VALUE VALUES (16, 'never', '[]');
INSERT INTO flyball.shapes OVERRIDING SYSTEM VALUE VALUES (17, 'built', '[]');
INSERT INTO flyball.subscriptions VALUES (4338737985151263010, 4);
INSERT INTO flyball.subscriptions VALUES (6918432513714883668, 5);
INSERT INTO flyball.subscriptions VALUES (3632303995530228239, 6);
INSERT INTO flyball.subscriptions VALUES (7846411786155559387, 6);
INSERT INTO flyball.subscriptions VALUES (-1762819308890693249, 7);
INSERT INTO flyball.subscriptions VALUES (3685462681097949578, 8);
INSERT INTO flyball.subscriptions VALUES (-7546185854506208578, 8);
INSERT INTO flyball.subscriptions VALUES (-3282841696354487715, 9);
INSERT INTO flyball.subscriptions VALUES (-5171745752488634927, 10);
INSERT INTO flyball.subscriptions VALUES (3759474139209021075, 11);
INSERT INTO flyball.subscriptions VALUES (-6483958689664600538, 13);
INSERT INTO flyball.subscriptions VALUES (5175203430319478022, 14);
INSERT INTO flyball.subscriptions VALUES (5952871549062264253, 16);
INSERT INTO flyball.takings VALUES (7, '32 baa2d728812f284881ecb3c403306365 /flyball/damp');
INSERT INTO flyball.takings VALUES (8, '32 ae773fd43f0cc64c66bf4ff8b34a455d /flyball/bid');
INSERT INTO flyball.takings VALUES (8, '32 f049c44dc4e1de5f00b0e120baffd529 /flyball/bid');
INSERT INTO flyball.takings VALUES (9, '32 c48f76965323dc82073aa03c9d8e086d /flyball/parcel');
INSERT INTO flyball.takings VALUES (9, '32 115ff678ee5e56f19d94d5b6ca4da141 /flyball/weighed');
INSERT INTO flyball.takings VALUES (9, '32 61eb52adca6a5b91969abad510977e65 /flyball/parcel');
INSERT INTO flyball.takings VALUES (10, '32 7580b35472b11cd5c0213eee7cc9b423 /flyball/painted');
INSERT INTO flyball.takings VALUES (11, '32 64cb4cf9ff71e05eb8eb924828fc1002 /flyball/left');
SELECT pg_catalog.setval('flyball.bid_numbers', 1, false);
SELECT pg_catalog.setval('flyball.commits', 84, true);
SELECT pg_catalog.setval('flyball.definitions_number_seq', 17, true);
SELECT pg_catalog.setval('flyball.events_number_seq', 8, true);
SELECT pg_catalog.setval('flyball.instances_number_seq', 18, true);
SELECT pg_catalog.setval('flyball.notices_number_seq', 1, false);
SELECT pg_catalog.setval('flyball.shapes_number_seq', 17, true);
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
