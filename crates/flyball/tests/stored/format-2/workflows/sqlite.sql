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
INSERT INTO "definitions" VALUES(1,'b60f5cb9a7b1173b5161eec0b5f6b40c','{"completed.yaml":"document: {dsl: 1.0.3, namespace: stored, name: completed, version: 1.0.0}\ndo:\n  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}\n  - end: {set: {done: ''${ .order }''}}\n"}');
INSERT INTO "definitions" VALUES(2,'a6d5ff97c23ec52189b47f70001c0636','{"faulted.yaml":"document: {dsl: 1.0.3, namespace: stored, name: faulted, version: 1.0.0}\ndo:\n  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}\n  - read: {run: {shell: {command: cat mended}}, output: {as: ''{text: ., order: $input.order}''}}\n"}');
INSERT INTO "definitions" VALUES(3,'01ea2d29740c8568776e4772ffc717f8','{"wait.yaml":"document: {dsl: 1.0.3, namespace: stored, name: wait, version: 1.0.0}\ndo:\n  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}\n  - pause: {wait: PT1H}\n  - end: {set: {waited: ''${ .order }''}}\n"}');
INSERT INTO "definitions" VALUES(4,'78a34f43e427cac98eb8ec439c72a763','{"long-wait.yaml":"document: {dsl: 1.0.3, namespace: stored, name: long-wait, version: 1.0.0}\ndo:\n  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}\n  - race:\n      fork:\n        compete: true\n        branches:\n          - century: {do: [pause: {wait: {days: 36500}}, end: {set: {winner: timer}}]}\n          - woken: {do: [hear: {listen: {to: {one: {with: {type: wake}}}}}, end: {set: {winner: event}}]}\n"}');
INSERT INTO "definitions" VALUES(5,'0198a2ce25ea2c153788bae10ec6b523','{"listen-one.yaml":"document: {dsl: 1.0.3, namespace: stored, name: listen-one, version: 1.0.0}\ndo:\n  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}\n  - hear:\n      listen: {to: {one: {with: {type: paid}, correlate: {order: {from: .data.order, expect: ''${ .order }''}}}}}\n"}');
INSERT INTO "definitions" VALUES(6,'e323933e5c151ab13b8ce0601a67c88e','{"listen-any.yaml":"document: {dsl: 1.0.3, namespace: stored, name: listen-any, version: 1.0.0}\ndo:\n  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}\n  - hear: {listen: {to: {any: [with: {type: approved}, with: {type: rejected}]}}}\n"}');
INSERT INTO "definitions" VALUES(7,'25b7b99a5ec6f41736fe5324f98773f0','{"listen-all.yaml":"document: {dsl: 1.0.3, namespace: stored, name: listen-all, version: 1.0.0}\ndo:\n  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}\n  - hear:\n      listen:\n        to:\n          all:\n            - {with: {type: heat}, correlate: {room: {from: .data.room}}}\n            - {with: {type: damp}, correlate: {room: {from: .data.room}}}\n"}');
INSERT INTO "definitions" VALUES(8,'b7a0a08420cec84b36f61d385287349f','{"listen-until.yaml":"document: {dsl: 1.0.3, namespace: stored, name: listen-until, version: 1.0.0}\ndo:\n  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}\n  - hear: {listen: {to: {any: [with: {type: bid}], until: {one: {with: {type: closed}}}}}}\n"}');
INSERT INTO "definitions" VALUES(9,'1eaab75da694d687d7bfb6d687d4fc14','{"listen-foreach.yaml":"document: {dsl: 1.0.3, namespace: stored, name: listen-foreach, version: 1.0.0}\ndo:\n  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}\n  - hear:\n      listen: {to: {any: [with: {type: parcel}], until: length == 3}}\n      foreach:\n        at: at\n        do:\n          - weigh: {listen: {to: {one: {with: {type: weighed}}}}}\n          - label: {set: ''${ [$at, $item, .[0]] }''}\n"}');
INSERT INTO "definitions" VALUES(10,'466b158059160e8ae1954eece6cf144d','{"for.yaml":"document: {dsl: 1.0.3, namespace: stored, name: for, version: 1.0.0}\ndo:\n  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}\n  - each:\n      for: {each: colour, at: at, in: ''${ [\"red\", \"green\", \"blue\"] }''}\n      do:\n        - hear:\n            listen: {to: {one: {with: {type: painted}}}}\n            export: {as: ''${ $context | .done += [[$at, $colour, $output[0]]] }''}\n  - end: {set: ''${ $context.done }''}\n"}');
INSERT INTO "definitions" VALUES(11,'03d30b16f80f1ea4e6130a28b8307bc7','{"fork.yaml":"document: {dsl: 1.0.3, namespace: stored, name: fork, version: 1.0.0}\ndo:\n  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}\n  - both:\n      fork:\n        branches:\n          - left: {listen: {to: {one: {with: {type: left}}}}}\n          - right: {listen: {to: {one: {with: {type: right}}}}}\n"}');
INSERT INTO "definitions" VALUES(12,'fb5cc163a764c58eb96fe6108483cc47','{"retry.yaml":"document: {dsl: 1.0.3, namespace: stored, name: retry, version: 1.0.0}\ndo:\n  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}\n  - guarded:\n      try:\n        - fail: {run: {shell: {command: ''echo attempt >> attempts; exit 3''}}}\n      catch:\n        retry: {delay: PT1H, backoff: {exponential: {}}, limit: {attempt: {count: 1}}}\n        do:\n          - end: {set: {gave_up: ''${ $error.instance }'', order: ''${ $workflow.input.order }''}}\n"}');
INSERT INTO "definitions" VALUES(13,'8cd072e84fb90150443866e2e419edb6','{"do.yaml":"document: {dsl: 1.0.3, namespace: stored, name: do, version: 1.0.0}\ndo:\n  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}\n  - outer:\n      do:\n        - note: {set: {note: kept}, export: {as: ''${ . }''}}\n        - inner:\n            do:\n              - hear: {listen: {to: {one: {with: {type: nested}}}}}\n            output: {as: ''{heard: .[0], input: $input}''}\n      output: {as: ''. + {order: $input.order, context: $context}''}\n"}');
INSERT INTO "definitions" VALUES(14,'9368828b6676890f5a48fba2482e7527','{"timeout.yaml":"document: {dsl: 1.0.3, namespace: stored, name: timeout, version: 1.0.0}\ndo:\n  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}\n  - guarded:\n      try:\n        - hear: {listen: {to: {one: {with: {type: never}}}}, timeout: {after: PT1H}}\n      catch:\n        do:\n          - end: {set: ''${ $error | {status, instance} }''}\n"}');
INSERT INTO "definitions" VALUES(15,'ad390c5428111f35bf142c03298e6c74','{"child.yaml":"document: {dsl: 1.0.3, namespace: stored, name: child, version: 1.0.0}\ndo:\n  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}\n  - hear: {listen: {to: {one: {with: {type: built}}}}, output: {as: ''$input + {built: .[0]}''}}\n","parent.yaml":"document: {dsl: 1.0.3, namespace: stored, name: parent, version: 1.0.0}\ndo:\n  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}\n  - delegate:\n      run: {workflow: {namespace: stored, name: child, version: 1.0.0, input: {part: ''${ .order }''}}}\n  - end: {set: {child: ''${ . }''}}\n"}');
INSERT INTO "definitions" VALUES(16,'56895d8005b70edf0dd6b8eae2f33ea9','{"run.yaml":"document: {dsl: 1.0.3, namespace: stored, name: run, version: 1.0.0}\ndo:\n  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}\n  - pack:\n      run:\n        shell:\n          command: ''echo $FLYBALL_CALL_ID >> run-ids; until [ -e go ]; do sleep 0.05; done; printf \"packed $1\"''\n          arguments: [''${ .order }'']\n"}');
INSERT INTO "definitions" VALUES(17,'4596745413379382da539761b3bb9e9f','{"call.yaml":"document: {dsl: 1.0.3, namespace: stored, name: call, version: 1.0.0}\nuse: {secrets: [service]}\ndo:\n  - begin: {run: {shell: {command: touch began}}, output: {as: $input}}\n  - charge:\n      call: http\n      with: {method: post, endpoint: ''${ $secrets.service + \"/charge\" }'', body: ''${ . }''}\n"}');
CREATE TABLE event_keys (key INTEGER, event INTEGER, PRIMARY KEY (key, event)) STRICT, WITHOUT ROWID;
INSERT INTO "event_keys" VALUES(7701017305794621832,1);
INSERT INTO "event_keys" VALUES(-7546185854506208578,2);
INSERT INTO "event_keys" VALUES(-7546185854506208578,3);
INSERT INTO "event_keys" VALUES(-2884244436247901771,4);
INSERT INTO "event_keys" VALUES(-3282841696354487715,5);
INSERT INTO "event_keys" VALUES(-2884244436247901771,6);
INSERT INTO "event_keys" VALUES(-5171745752488634927,7);
INSERT INTO "event_keys" VALUES(5519508564663142025,8);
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
INSERT INTO "events" VALUES(1,'32 2a8ac1730c7580b12b5bb559f94b5ecc /flyball/damp','damp',1577836803817766,NULL,NULL,0,NULL,NULL,'{"specversion":"1.0","id":"2a8ac1730c7580b12b5bb559f94b5ecc","source":"/flyball/damp","time":"2020-01-01T00:00:03.811Z","type":"damp","data":{"room":1,"percent":80}}');
INSERT INTO "events" VALUES(2,'32 958a155323f16d5d0b8d01107c6a79c9 /flyball/bid','bid',1577836803905794,NULL,NULL,0,NULL,NULL,'{"specversion":"1.0","id":"958a155323f16d5d0b8d01107c6a79c9","source":"/flyball/bid","time":"2020-01-01T00:00:03.896Z","type":"bid","data":10}');
INSERT INTO "events" VALUES(3,'32 5cb8c8cfd9256e3e42ecf66d62ff31c5 /flyball/bid','bid',1577836803929706,NULL,NULL,0,NULL,NULL,'{"specversion":"1.0","id":"5cb8c8cfd9256e3e42ecf66d62ff31c5","source":"/flyball/bid","time":"2020-01-01T00:00:03.921Z","type":"bid","data":20}');
INSERT INTO "events" VALUES(4,'32 b7218f311f0acdde7fcba3c190fe6f50 /flyball/parcel','parcel',1577836803999268,NULL,NULL,0,NULL,NULL,'{"specversion":"1.0","id":"b7218f311f0acdde7fcba3c190fe6f50","source":"/flyball/parcel","time":"2020-01-01T00:00:03.996Z","type":"parcel","data":"a"}');
INSERT INTO "events" VALUES(5,'32 ceb87ba3cc325acc03def617b776f663 /flyball/weighed','weighed',1577836804014839,NULL,NULL,0,NULL,NULL,'{"specversion":"1.0","id":"ceb87ba3cc325acc03def617b776f663","source":"/flyball/weighed","time":"2020-01-01T00:00:04.012Z","type":"weighed","data":5}');
INSERT INTO "events" VALUES(6,'32 14c4cf91c72d2b04ca833a656336e63f /flyball/parcel','parcel',1577836804043623,NULL,NULL,0,NULL,NULL,'{"specversion":"1.0","id":"14c4cf91c72d2b04ca833a656336e63f","source":"/flyball/parcel","time":"2020-01-01T00:00:04.032Z","type":"parcel","data":"b"}');
INSERT INTO "events" VALUES(7,'32 36142f3715c301aa54965b1e9e256486 /flyball/painted','painted',1577836804145613,NULL,NULL,0,NULL,NULL,'{"specversion":"1.0","id":"36142f3715c301aa54965b1e9e256486","source":"/flyball/painted","time":"2020-01-01T00:00:04.136Z","type":"painted","data":"door"}');
INSERT INTO "events" VALUES(8,'32 46ccdab1f1ae6293d126b3fe7fe153f0 /flyball/left','left',1577836804248354,NULL,NULL,0,NULL,NULL,'{"specversion":"1.0","id":"46ccdab1f1ae6293d126b3fe7fe153f0","source":"/flyball/left","time":"2020-01-01T00:00:04.246Z","type":"left","data":"old"}');
CREATE TABLE history (
    instance INTEGER, turn INTEGER, time INTEGER NOT NULL, notes TEXT NOT NULL,
    PRIMARY KEY (instance, turn)
) STRICT, WITHOUT ROWID;
INSERT INTO "history" VALUES(1,0,1577836803596731,'[[2,"started"],[0,"started"]]');
INSERT INTO "history" VALUES(1,1,1577836803600968,'[[0,"completed"],[1,"started"],[1,"completed"],[2,"completed"]]');
INSERT INTO "history" VALUES(2,0,1577836803608337,'[[2,"started"],[0,"started"]]');
INSERT INTO "history" VALUES(2,1,1577836803611628,'[[0,"completed"],[1,"started"]]');
INSERT INTO "history" VALUES(2,2,1577836803613853,'[[1,"faulted"]]');
INSERT INTO "history" VALUES(3,0,1577836803623966,'[[3,"started"],[0,"started"]]');
INSERT INTO "history" VALUES(3,1,1577836803626998,'[[0,"completed"],[1,"started"]]');
INSERT INTO "history" VALUES(4,0,1577836803666486,'[[8,"started"],[0,"started"]]');
INSERT INTO "history" VALUES(4,1,1577836803669601,'[[0,"completed"],[7,"started"],[3,"started"],[1,"started"],[6,"started"],[4,"started"]]');
INSERT INTO "history" VALUES(5,0,1577836803708750,'[[2,"started"],[0,"started"]]');
INSERT INTO "history" VALUES(5,1,1577836803713095,'[[0,"completed"],[1,"started"]]');
INSERT INTO "history" VALUES(6,0,1577836803745841,'[[2,"started"],[0,"started"]]');
INSERT INTO "history" VALUES(6,1,1577836803750665,'[[0,"completed"],[1,"started"]]');
INSERT INTO "history" VALUES(7,0,1577836803843390,'[[2,"started"],[0,"started"]]');
INSERT INTO "history" VALUES(7,1,1577836803857592,'[[0,"completed"],[1,"started"]]');
INSERT INTO "history" VALUES(8,0,1577836803958829,'[[2,"started"],[0,"started"]]');
INSERT INTO "history" VALUES(8,1,1577836803966914,'[[0,"completed"],[1,"started"]]');
INSERT INTO "history" VALUES(9,0,1577836804079462,'[[5,"started"],[0,"started"]]');
INSERT INTO "history" VALUES(9,1,1577836804109964,'[[0,"completed"],[4,"started"],[1,"started"],[1,"completed"],[2,"started"],[2,"completed"],[1,"started"]]');
INSERT INTO "history" VALUES(10,0,1577836804168487,'[[5,"started"],[0,"started"]]');
INSERT INTO "history" VALUES(10,1,1577836804182894,'[[0,"completed"],[3,"started"],[1,"started"],[1,"completed"],[1,"started"]]');
INSERT INTO "history" VALUES(11,0,1577836804273478,'[[4,"started"],[0,"started"]]');
INSERT INTO "history" VALUES(11,1,1577836804283150,'[[0,"completed"],[3,"started"],[1,"started"],[2,"started"],[1,"completed"]]');
INSERT INTO "history" VALUES(12,0,1577836804345884,'[[6,"started"],[0,"started"]]');
INSERT INTO "history" VALUES(12,1,1577836804355336,'[[0,"completed"],[5,"started"],[1,"started"]]');
INSERT INTO "history" VALUES(12,2,1577836804363123,'[[1,"faulted"],[5,"retried"]]');
INSERT INTO "history" VALUES(13,0,1577836804421258,'[[5,"started"],[0,"started"]]');
INSERT INTO "history" VALUES(13,1,1577836804433870,'[[0,"completed"],[4,"started"],[1,"started"],[1,"completed"],[3,"started"],[2,"started"]]');
INSERT INTO "history" VALUES(14,0,1577836804498235,'[[6,"started"],[0,"started"]]');
INSERT INTO "history" VALUES(14,1,1577836804510851,'[[0,"completed"],[5,"started"],[1,"started"]]');
INSERT INTO "history" VALUES(15,0,1577836804549946,'[[3,"started"],[0,"started"]]');
INSERT INTO "history" VALUES(15,1,1577836804560045,'[[0,"completed"],[1,"started"]]');
INSERT INTO "history" VALUES(16,1,1577836804565770,'[[2,"started"],[0,"started"]]');
INSERT INTO "history" VALUES(16,2,1577836804578767,'[[0,"completed"],[1,"started"]]');
INSERT INTO "history" VALUES(17,0,1577836804605791,'[[2,"started"],[0,"started"]]');
INSERT INTO "history" VALUES(17,1,1577836804613696,'[[0,"completed"],[1,"started"]]');
INSERT INTO "history" VALUES(18,0,1577836804649840,'[[2,"started"],[0,"started"]]');
INSERT INTO "history" VALUES(18,1,1577836804664865,'[[0,"completed"],[1,"started"]]');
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
INSERT INTO "instances" VALUES(1,'completed','stored/completed',NULL,NULL,NULL,1,'completed.yaml','completed',2,NULL,NULL,1577836803596666,1577836803601023,'','{"done":7}',NULL);
INSERT INTO "instances" VALUES(2,'faulted','stored/faulted',NULL,NULL,NULL,2,'faulted.yaml','faulted',3,NULL,NULL,1577836803608295,1577836803613886,'','{"type":"https://open-workflow-specification.org/spec/1.0.0/errors/runtime","status":500,"title":"Runtime Error","detail":"`sh` exited with code 1: cat: mended: No such file or directory","instance":"/do/1/read"}','{"id":"faulted","seed":1897862128424951469,"started":1577836803608295,"input":{"is":{"order":7}},"context":{"is":{}},"branches":{"0":{"frames":[{"task":2,"key":1897862128424951469,"entered":2,"started":1577836803608337,"raw_input":{"is":{"order":7}},"progress":{"Do":1}}],"next":{"Enter":{"task":1,"key":4637871370946758557,"input":{"is":{"order":7}}}}}},"line":[0],"serial":2,"marks":[],"parts":[],"ending":{"Err":{"is":{"type":"https://open-workflow-specification.org/spec/1.0.0/errors/runtime","status":500,"title":"Runtime Error","detail":"`sh` exited with code 1: cat: mended: No such file or directory","instance":"/do/1/read"}}}}');
INSERT INTO "instances" VALUES(3,'wait','stored/wait',NULL,NULL,NULL,3,'wait.yaml','waiting',2,1577840403626999,NULL,1577836803623916,1577836803626998,'',NULL,'{"id":"wait","seed":11746356804704271915,"started":1577836803623916,"input":{"is":{"order":7}},"context":{"is":{}},"branches":{"0":{"frames":[{"task":3,"key":11746356804704271915,"entered":2,"started":1577836803623966,"raw_input":{"is":{"order":7}},"progress":{"Do":1}},{"task":1,"key":7186861824861212100,"entered":0,"started":1577836803626998,"raw_input":{"is":{"order":7}},"progress":"None"}],"next":{"Sleep":{"until":1577840403626998,"serial":2}}}},"line":[],"serial":2,"marks":[],"parts":[],"ending":null}');
INSERT INTO "instances" VALUES(4,'long-wait','stored/long-wait',NULL,NULL,NULL,4,'long-wait.yaml','waiting',2,4731436803669602,NULL,1577836803666435,1577836803669601,'4338737985151263010',NULL,'{"id":"long-wait","seed":13210728921337405629,"started":1577836803666435,"input":{"is":{"order":7}},"context":{"is":{}},"branches":{"0":{"frames":[{"task":8,"key":13210728921337405629,"entered":2,"started":1577836803666486,"raw_input":{"is":{"order":7}},"progress":{"Do":1}},{"task":7,"key":5824780668427131125,"entered":2,"started":1577836803669601,"raw_input":{"is":{"order":7}},"progress":{"Fork":[null,null]}}],"next":"Join"},"2":{"parent":[0,0],"frames":[{"task":3,"key":3416518291715463656,"entered":1,"started":1577836803669601,"raw_input":{"is":{"order":7}},"progress":{"Do":0}},{"task":1,"key":15152161731496084927,"entered":0,"started":1577836803669601,"raw_input":{"is":{"order":7}},"progress":"None"}],"next":{"Sleep":{"until":4731436803669601,"serial":4}}},"3":{"parent":[0,1],"frames":[{"task":6,"key":5841155555667901251,"entered":1,"started":1577836803669601,"raw_input":{"is":{"order":7}},"progress":{"Do":0}},{"task":4,"key":12388841381370408375,"entered":0,"started":1577836803669601,"raw_input":{"is":{"order":7}},"progress":{"Listen":{"to":{"is_met":[false],"expected":[{}],"learned":{}},"until":null,"cursor":0,"count":0,"item":null,"events":[],"outputs":[]}}}],"next":{"Listen":{"serial":5}}}},"line":[],"serial":5,"marks":[],"parts":[],"ending":null}');
INSERT INTO "instances" VALUES(5,'listen-one','stored/listen-one',NULL,NULL,NULL,5,'listen-one.yaml','waiting',2,NULL,NULL,1577836803708679,1577836803713095,'6918432513714883668',NULL,'{"id":"listen-one","seed":10670121008008477884,"started":1577836803708679,"input":{"is":{"order":7}},"context":{"is":{}},"branches":{"0":{"frames":[{"task":2,"key":10670121008008477884,"entered":2,"started":1577836803708750,"raw_input":{"is":{"order":7}},"progress":{"Do":1}},{"task":1,"key":5363718959750587324,"entered":0,"started":1577836803713095,"raw_input":{"is":{"order":7}},"progress":{"Listen":{"to":{"is_met":[false],"expected":[{"order":"7"}],"learned":{}},"until":null,"cursor":0,"count":0,"item":null,"events":[],"outputs":[]}}}],"next":{"Listen":{"serial":2}}}},"line":[],"serial":2,"marks":[],"parts":[],"ending":null}');
INSERT INTO "instances" VALUES(6,'listen-any','stored/listen-any',NULL,NULL,NULL,6,'listen-any.yaml','waiting',2,NULL,NULL,1577836803745783,1577836803750665,'3632303995530228239 7846411786155559387',NULL,'{"id":"listen-any","seed":526035932104619513,"started":1577836803745783,"input":{"is":{"order":7}},"context":{"is":{}},"branches":{"0":{"frames":[{"task":2,"key":526035932104619513,"entered":2,"started":1577836803745841,"raw_input":{"is":{"order":7}},"progress":{"Do":1}},{"task":1,"key":15366168043899114534,"entered":0,"started":1577836803750665,"raw_input":{"is":{"order":7}},"progress":{"Listen":{"to":{"is_met":[false,false],"expected":[{},{}],"learned":{}},"until":null,"cursor":0,"count":0,"item":null,"events":[],"outputs":[]}}}],"next":{"Listen":{"serial":2}}}},"line":[],"serial":2,"marks":[],"parts":[],"ending":null}');
INSERT INTO "instances" VALUES(7,'listen-all','stored/listen-all',NULL,NULL,NULL,7,'listen-all.yaml','waiting',2,NULL,NULL,1577836803843331,1577836803857592,'-1762819308890693249',NULL,'{"id":"listen-all","seed":7373481307361714101,"started":1577836803843331,"input":{"is":{"order":7}},"context":{"is":{}},"branches":{"0":{"frames":[{"task":2,"key":7373481307361714101,"entered":2,"started":1577836803843390,"raw_input":{"is":{"order":7}},"progress":{"Do":1}},{"task":1,"key":11673848263474902479,"entered":0,"started":1577836803857592,"raw_input":{"is":{"order":7}},"progress":{"Listen":{"to":{"is_met":[false,true],"expected":[{},{}],"learned":{"room":"1"}},"until":null,"cursor":1,"count":1,"item":null,"events":[{"is":{"room":1,"percent":80}}],"outputs":[]}}}],"next":{"Listen":{"serial":3}}}},"line":[],"serial":3,"marks":[[7701017305794621832,0]],"parts":[],"ending":null}');
INSERT INTO "instances" VALUES(8,'listen-until','stored/listen-until',NULL,NULL,NULL,8,'listen-until.yaml','waiting',2,NULL,NULL,1577836803958748,1577836803966914,'3685462681097949578 -7546185854506208578',NULL,'{"id":"listen-until","seed":2449115077642042237,"started":1577836803958748,"input":{"is":{"order":7}},"context":{"is":{}},"branches":{"0":{"frames":[{"task":2,"key":2449115077642042237,"entered":2,"started":1577836803958829,"raw_input":{"is":{"order":7}},"progress":{"Do":1}},{"task":1,"key":931357351652673180,"entered":0,"started":1577836803966914,"raw_input":{"is":{"order":7}},"progress":{"Listen":{"to":{"is_met":[true],"expected":[{}],"learned":{}},"until":{"is_met":[false],"expected":[{}],"learned":{}},"cursor":3,"count":2,"item":null,"events":[{"is":10},{"is":20}],"outputs":[]}}}],"next":{"Listen":{"serial":4}}}},"line":[],"serial":4,"marks":[[-7546185854506208578,2]],"parts":[],"ending":null}');
INSERT INTO "instances" VALUES(9,'listen-foreach','stored/listen-foreach',NULL,NULL,NULL,9,'listen-foreach.yaml','waiting',2,NULL,NULL,1577836804079386,1577836804109964,'-3282841696354487715',NULL,'{"id":"listen-foreach","seed":8674265549035199035,"started":1577836804079386,"input":{"is":{"order":7}},"context":{"is":{}},"branches":{"0":{"frames":[{"task":5,"key":8674265549035199035,"entered":2,"started":1577836804079462,"raw_input":{"is":{"order":7}},"progress":{"Do":1}},{"task":4,"key":1346455082039177872,"entered":2,"started":1577836804109964,"raw_input":{"is":{"order":7}},"progress":{"Listen":{"to":{"is_met":[true],"expected":[{}],"learned":{}},"until":null,"cursor":6,"count":2,"item":{"is":"b"},"events":[{"is":"a"},{"is":"b"}],"outputs":[{"is":[0,"a",5]}]}}},{"task":3,"key":15502949189252551492,"entered":1,"started":1577836804109964,"raw_input":{"is":"b"},"progress":{"Do":0}},{"task":1,"key":3720982045740729203,"entered":0,"started":1577836804109964,"raw_input":{"is":"b"},"progress":{"Listen":{"to":{"is_met":[false],"expected":[{}],"learned":{}},"until":null,"cursor":0,"count":0,"item":null,"events":[],"outputs":[]}}}],"next":{"Listen":{"serial":5}}}},"line":[],"serial":5,"marks":[[-2884244436247901771,5],[-3282841696354487715,4]],"parts":[],"ending":null}');
INSERT INTO "instances" VALUES(10,'for','stored/for',NULL,NULL,NULL,10,'for.yaml','waiting',2,NULL,NULL,1577836804168412,1577836804182894,'-5171745752488634927',NULL,'{"id":"for","seed":17114441563350664843,"started":1577836804168412,"input":{"is":{"order":7}},"context":{"is":{"done":[[0,"red","door"]]}},"branches":{"0":{"frames":[{"task":5,"key":17114441563350664843,"entered":2,"started":1577836804168487,"raw_input":{"is":{"order":7}},"progress":{"Do":1}},{"task":3,"key":17173587547535305790,"entered":2,"started":1577836804182894,"raw_input":{"is":{"order":7}},"progress":{"For":{"items":{"is":["red","green","blue"]},"index":1}}},{"task":2,"key":1167694729958119813,"entered":1,"started":1577836804182894,"raw_input":{"is":["door"]},"progress":{"Do":0}},{"task":1,"key":2998296015523174993,"entered":0,"started":1577836804182894,"raw_input":{"is":["door"]},"progress":{"Listen":{"to":{"is_met":[false],"expected":[{}],"learned":{}},"until":null,"cursor":0,"count":0,"item":null,"events":[],"outputs":[]}}}],"next":{"Listen":{"serial":3}}}},"line":[],"serial":3,"marks":[[-5171745752488634927,6]],"parts":[],"ending":null}');
INSERT INTO "instances" VALUES(11,'fork','stored/fork',NULL,NULL,NULL,11,'fork.yaml','waiting',2,NULL,NULL,1577836804273329,1577836804283150,'3759474139209021075',NULL,'{"id":"fork","seed":2309830753585266898,"started":1577836804273329,"input":{"is":{"order":7}},"context":{"is":{}},"branches":{"0":{"frames":[{"task":4,"key":2309830753585266898,"entered":2,"started":1577836804273478,"raw_input":{"is":{"order":7}},"progress":{"Do":1}},{"task":3,"key":2283001045521854031,"entered":2,"started":1577836804283150,"raw_input":{"is":{"order":7}},"progress":{"Fork":[{"is":["old"]},null]}}],"next":"Join"},"3":{"parent":[0,1],"frames":[{"task":2,"key":1176135400093109738,"entered":0,"started":1577836804283150,"raw_input":{"is":{"order":7}},"progress":{"Listen":{"to":{"is_met":[false],"expected":[{}],"learned":{}},"until":null,"cursor":0,"count":0,"item":null,"events":[],"outputs":[]}}}],"next":{"Listen":{"serial":5}}}},"line":[],"serial":5,"marks":[[5519508564663142025,7]],"parts":[],"ending":null}');
INSERT INTO "instances" VALUES(12,'retry','stored/retry',NULL,NULL,NULL,12,'retry.yaml','waiting',3,1577840404363124,NULL,1577836804345780,1577836804363123,'',NULL,'{"id":"retry","seed":13463773084850087824,"started":1577836804345780,"input":{"is":{"order":7}},"context":{"is":{}},"branches":{"0":{"frames":[{"task":6,"key":13463773084850087824,"entered":2,"started":1577836804345884,"raw_input":{"is":{"order":7}},"progress":{"Do":1}},{"task":5,"key":6261180848250180382,"entered":0,"started":1577836804355336,"raw_input":{"is":{"order":7}},"progress":{"Try":{"retries":1}}}],"next":{"Sleep":{"until":1577840404363123,"serial":3}}}},"line":[],"serial":3,"marks":[],"parts":[],"ending":null}');
INSERT INTO "instances" VALUES(13,'do','stored/do',NULL,NULL,NULL,13,'do.yaml','waiting',2,NULL,NULL,1577836804421173,1577836804433870,'-6483958689664600538',NULL,'{"id":"do","seed":14184613335840143561,"started":1577836804421173,"input":{"is":{"order":7}},"context":{"is":{"note":"kept"}},"branches":{"0":{"frames":[{"task":5,"key":14184613335840143561,"entered":2,"started":1577836804421258,"raw_input":{"is":{"order":7}},"progress":{"Do":1}},{"task":4,"key":7651985678308696027,"entered":2,"started":1577836804433870,"raw_input":{"is":{"order":7}},"progress":{"Do":1}},{"task":3,"key":6866048972724072652,"entered":1,"started":1577836804433870,"raw_input":{"is":{"note":"kept"}},"progress":{"Do":0}},{"task":2,"key":16065211317089423474,"entered":0,"started":1577836804433870,"raw_input":{"is":{"note":"kept"}},"progress":{"Listen":{"to":{"is_met":[false],"expected":[{}],"learned":{}},"until":null,"cursor":0,"count":0,"item":null,"events":[],"outputs":[]}}}],"next":{"Listen":{"serial":2}}}},"line":[],"serial":2,"marks":[],"parts":[],"ending":null}');
INSERT INTO "instances" VALUES(14,'timeout','stored/timeout',NULL,NULL,NULL,14,'timeout.yaml','waiting',2,1577840404510852,NULL,1577836804498160,1577836804510851,'5175203430319478022',NULL,'{"id":"timeout","seed":14494510443181696967,"started":1577836804498160,"input":{"is":{"order":7}},"context":{"is":{}},"branches":{"0":{"frames":[{"task":6,"key":14494510443181696967,"entered":2,"started":1577836804498235,"raw_input":{"is":{"order":7}},"progress":{"Do":1}},{"task":5,"key":14431453741133878787,"entered":1,"started":1577836804510851,"raw_input":{"is":{"order":7}},"progress":{"Try":{"retries":0}}},{"task":2,"key":9693560497217132330,"entered":1,"started":1577836804510851,"raw_input":{"is":{"order":7}},"progress":{"Do":0}},{"task":1,"key":16485681833796776796,"entered":0,"started":1577836804510851,"raw_input":{"is":{"order":7}},"timeout":{"at":1577840404510851,"length":3600000000},"progress":{"Listen":{"to":{"is_met":[false],"expected":[{}],"learned":{}},"until":null,"cursor":0,"count":0,"item":null,"events":[],"outputs":[]}}}],"next":{"Listen":{"serial":2}}}},"line":[],"serial":2,"marks":[],"parts":[],"ending":null}');
INSERT INTO "instances" VALUES(15,'parent','stored/parent',NULL,NULL,NULL,15,'parent.yaml','waiting',2,NULL,NULL,1577836804549873,1577836804560045,'',NULL,'{"id":"parent","seed":14525891359396135154,"started":1577836804549873,"input":{"is":{"order":7}},"context":{"is":{}},"branches":{"0":{"frames":[{"task":3,"key":14525891359396135154,"entered":2,"started":1577836804549946,"raw_input":{"is":{"order":7}},"progress":{"Do":1}},{"task":1,"key":3735852711621957227,"entered":0,"started":1577836804560045,"raw_input":{"is":{"order":7}},"progress":"None"}],"next":{"Await":{"serial":2,"context":{"is":{}},"answer":null}}}},"line":[],"serial":2,"marks":[],"parts":[],"ending":null}');
INSERT INTO "instances" VALUES(16,'parent~2','stored/parent',15,15,NULL,15,'child.yaml','waiting',3,NULL,NULL,1577836804560045,1577836804578767,'5952871549062264253',NULL,'{"id":"parent~2","seed":7719264663561698323,"started":1577836804560045,"input":{"is":{"part":7}},"context":{"is":{}},"branches":{"0":{"frames":[{"task":2,"key":7719264663561698323,"entered":2,"started":1577836804565770,"raw_input":{"is":{"part":7}},"progress":{"Do":1}},{"task":1,"key":2362723329162655424,"entered":0,"started":1577836804578767,"raw_input":{"is":{"part":7}},"progress":{"Listen":{"to":{"is_met":[false],"expected":[{}],"learned":{}},"until":null,"cursor":0,"count":0,"item":null,"events":[],"outputs":[]}}}],"next":{"Listen":{"serial":2}}}},"line":[],"serial":2,"marks":[],"parts":[],"ending":null}');
INSERT INTO "instances" VALUES(17,'run','stored/run',NULL,NULL,NULL,16,'run.yaml','running',2,NULL,5492360735033016795,1577836804605735,1577836804613696,'',NULL,'{"id":"run","seed":17128043645503104384,"started":1577836804605735,"input":{"is":{"order":7}},"context":{"is":{}},"branches":{"0":{"frames":[{"task":2,"key":17128043645503104384,"entered":2,"started":1577836804605791,"raw_input":{"is":{"order":7}},"progress":{"Do":1}},{"task":1,"key":8775798176332168166,"entered":0,"started":1577836804613696,"raw_input":{"is":{"order":7}},"progress":"None"}],"next":{"Await":{"serial":2,"context":{"is":{}},"answer":null}}}},"line":[],"serial":2,"marks":[],"parts":[],"ending":null}');
INSERT INTO "instances" VALUES(18,'call','stored/call',NULL,NULL,NULL,17,'call.yaml','running',2,NULL,7900788284643447357,1577836804649762,1577836804664865,'',NULL,'{"id":"call","seed":823177127465996465,"started":1577836804649762,"input":{"is":{"order":7}},"context":{"is":{}},"branches":{"0":{"frames":[{"task":2,"key":823177127465996465,"entered":2,"started":1577836804649840,"raw_input":{"is":{"order":7}},"progress":{"Do":1}},{"task":1,"key":15481153003034870252,"entered":0,"started":1577836804664865,"raw_input":{"is":{"order":7}},"progress":"None"}],"next":{"Await":{"serial":2,"context":{"is":{}},"answer":null}}}},"line":[],"serial":2,"marks":[],"parts":[],"ending":null}');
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
INSERT INTO "shapes" VALUES(1,'wake','[]');
INSERT INTO "shapes" VALUES(2,'paid','[".data.order"]');
INSERT INTO "shapes" VALUES(3,'approved','[]');
INSERT INTO "shapes" VALUES(4,'rejected','[]');
INSERT INTO "shapes" VALUES(5,'heat','[]');
INSERT INTO "shapes" VALUES(6,'damp','[]');
INSERT INTO "shapes" VALUES(7,'heat','[".data.room"]');
INSERT INTO "shapes" VALUES(8,'closed','[]');
INSERT INTO "shapes" VALUES(9,'bid','[]');
INSERT INTO "shapes" VALUES(10,'parcel','[]');
INSERT INTO "shapes" VALUES(11,'weighed','[]');
INSERT INTO "shapes" VALUES(12,'painted','[]');
INSERT INTO "shapes" VALUES(13,'left','[]');
INSERT INTO "shapes" VALUES(14,'right','[]');
INSERT INTO "shapes" VALUES(15,'nested','[]');
INSERT INTO "shapes" VALUES(16,'never','[]');
INSERT INTO "shapes" VALUES(17,'built','[]');
CREATE TABLE shelves (
    kind TEXT, flow TEXT, step TEXT, key TEXT, value TEXT NOT NULL,
    PRIMARY KEY (kind, flow, step, key)
) STRICT;
CREATE TABLE subscriptions (key INTEGER, instance INTEGER, PRIMARY KEY (key, instance)) STRICT, WITHOUT ROWID;
INSERT INTO "subscriptions" VALUES(-7546185854506208578,8);
INSERT INTO "subscriptions" VALUES(-6483958689664600538,13);
INSERT INTO "subscriptions" VALUES(-5171745752488634927,10);
INSERT INTO "subscriptions" VALUES(-3282841696354487715,9);
INSERT INTO "subscriptions" VALUES(-1762819308890693249,7);
INSERT INTO "subscriptions" VALUES(3632303995530228239,6);
INSERT INTO "subscriptions" VALUES(3685462681097949578,8);
INSERT INTO "subscriptions" VALUES(3759474139209021075,11);
INSERT INTO "subscriptions" VALUES(4338737985151263010,4);
INSERT INTO "subscriptions" VALUES(5175203430319478022,14);
INSERT INTO "subscriptions" VALUES(5952871549062264253,16);
INSERT INTO "subscriptions" VALUES(6918432513714883668,5);
INSERT INTO "subscriptions" VALUES(7846411786155559387,6);
CREATE TABLE takings (instance INTEGER, identity TEXT, PRIMARY KEY (instance, identity)) STRICT, WITHOUT ROWID;
INSERT INTO "takings" VALUES(7,'32 2a8ac1730c7580b12b5bb559f94b5ecc /flyball/damp');
INSERT INTO "takings" VALUES(8,'32 5cb8c8cfd9256e3e42ecf66d62ff31c5 /flyball/bid');
INSERT INTO "takings" VALUES(8,'32 958a155323f16d5d0b8d01107c6a79c9 /flyball/bid');
INSERT INTO "takings" VALUES(9,'32 14c4cf91c72d2b04ca833a656336e63f /flyball/parcel');
INSERT INTO "takings" VALUES(9,'32 b7218f311f0acdde7fcba3c190fe6f50 /flyball/parcel');
INSERT INTO "takings" VALUES(9,'32 ceb87ba3cc325acc03def617b776f663 /flyball/weighed');
INSERT INTO "takings" VALUES(10,'32 36142f3715c301aa54965b1e9e256486 /flyball/painted');
INSERT INTO "takings" VALUES(11,'32 46ccdab1f1ae6293d126b3fe7fe153f0 /flyball/left');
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
INSERT INTO "sqlite_sequence" VALUES('events',8);
COMMIT;
