//! `call` and `run`.

use serde_json::json;

use super::{fault, list, named, parsed, workflow};
use crate::service::{Service, answer, json};
use crate::test_dir::{Run, TestDir, eventually};

fn http(service: &Service, path: &str, more: &str) -> String {
    format!("call: http, with: {{method: get, endpoint: '{}{path}', {more}}}", service.url)
}

#[test]
fn values_stay_values_in_a_request() {
    let service = Service::start(|_| json(json!({"ok": true})));
    let more = "query: {q: '${ .name }', tag: [a, b]}, headers: {X-Count: 2}, body: {n: '${ .name }'}";
    let call = http(&service, "/pets/{name}/{none}", more).replace("get", "post");
    assert_eq!(TestDir::new().output(&["set: {name: a/b&c}", &call]), json!({"ok": true}));
    let request = &service.requests()[0];
    assert_eq!([&*request.method, &request.target], ["POST", "/pets/a%2Fb%26c/?q=a%2Fb%26c&tag=a&tag=b"]);
    assert_eq!([&*request.headers["x-count"], &request.body], ["2", r#"{"n":"a/b&c"}"#]);
}

#[test]
fn a_redirect_is_an_error_unless_it_is_allowed() {
    let service = Service::start(|request| {
        if request.target == "/old" { answer(302, &["location: /new"], "") } else { answer(200, &[], "hi") }
    });
    assert_eq!(fault(TestDir::new().run(&workflow(&[&http(&service, "/old", "")]), &[]))["status"], 302);
    assert_eq!(TestDir::new().output(&[&http(&service, "/old", "redirect: true, output: raw")]), "aGk=");
}

#[test]
fn a_retried_call_keeps_its_id_and_the_next_has_another() {
    let service = Service::start(|request| answer(if request.repeats == 0 { 500 } else { 200 }, &[], ""));
    let attempt = format!("try: {}, catch: {{retry: {{delay: PT0S}}}}", list(&[&http(&service, "/", "")]));
    TestDir::new().output(&[&format!("for: {{in: '[1, 2]'}}, do: {}", list(&[&attempt]))]);
    let keys: Vec<_> =
        service.requests().iter().map(|request| request.headers["idempotency-key"].clone()).collect();
    assert!(keys.len() == 3 && keys[0] == keys[1] && keys[1] != keys[2], "{keys:?}");
}

#[test]
fn secrets_come_from_the_environment_and_stay_out_of_errors_and_the_state() {
    let service = Service::start(|request| match &*request.target {
        "/oauth2/token" => json(json!({"access_token": "issued"})),
        _ => answer(403, &[], &format!("{} hunter2222", request.headers["authorization"])),
    });
    let run = |policy: &str, secret: Option<&str>| {
        let call = format!(
            "call: http, with: {{method: get, endpoint: {{uri: '{}/', authentication: {{use: main}}}}}}",
            service.url
        );
        let dir = TestDir::new();
        dir.put(
            "w.yaml",
            named(
                "main",
                &format!(
                    "use: {{secrets: [key], authentications: {{main: {policy}}}}}\ndo: {}",
                    list(&[&call])
                ),
            ),
        );
        let mut command = dir.command(&["run", "w.yaml", "--state", "state"]);
        let error = fault(Run::of(
            command.envs(secret.map(|secret| ("FLYBALL_SECRET_KEY", secret))).spawn().unwrap(),
        ));
        let stored =
            dir.list("state").into_iter().filter_map(|file| std::fs::read(dir.path("state").join(file)).ok());
        assert!(
            !stored
                .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
                .any(|text| text.contains("hunter2222"))
        );
        error
    };
    let bearer = "{bearer: {token: '${ $secrets.key }'}}";
    assert!(run(bearer, Some("hunter2222"))["detail"].as_str().unwrap().ends_with("Bearer *** ***"));
    assert!(run(bearer, None)["type"].as_str().unwrap().ends_with("/authorization"));
    let settings = json!({"authority": service.url, "client": {"id": "shop", "secret": "hunter2222"}});
    run("{oauth2: {use: key}}", Some(&settings.to_string()));
    assert_eq!(service.requests().last().unwrap().headers["authorization"], "Bearer issued");
}

#[test]
fn an_openapi_operation_gets_its_parameters_in_their_places() {
    let (dir, service) = (TestDir::new(), Service::start(|_| json(json!(1))));
    let api = json!({
        "openapi": "3.0.0",
        "servers": [{"url": format!("{}/{{version}}", service.url), "variables": {"version": {"default": "v3"}}}],
        "components": {"parameters": {"id": {"name": "id", "in": "path"}}},
        "paths": {"/pets/{id}": {
            "parameters": [{"$ref": "#/components/parameters/id"}],
            "put": {"operationId": "rename", "requestBody": {}, "parameters": [{"name": "why", "in": "query"}, {"name": "X-By", "in": "header"}]},
        }},
    });
    dir.put("api.json", api.to_string());
    let call =
        |more| format!("call: openapi, with: {{document: {{endpoint: api.json}}, operationId: {more}}}");
    dir.output(&[&call("rename, parameters: {id: a b, why: [x, y], X-By: me, name: Rex}")]);
    let request = &service.requests()[0];
    assert_eq!(
        [&*request.target, &request.headers["x-by"], &request.body],
        ["/v3/pets/a%20b?why=x&why=y", "me", r#"{"name":"Rex"}"#]
    );
    dir.run(&workflow(&[&call("renam")]), &[]).fails(1, &["did you mean `rename`"]);
    dir.run(&workflow(&[&call("rename")]), &[]).fails(1, &["needs the parameter `id`"]);
}

#[test]
fn a_shell_gets_arguments_input_and_environment_as_data() {
    let dir = TestDir::new();
    let shell = r#"run: {shell: {command: 'printf "%s|" "$1" "${MODE}"; cat; exit 3', arguments: ['${ .text }'], environment: {MODE: 007x}, stdin: '${ .text }'}, return: all}"#;
    let output = dir.output(&["set: {text: '$(touch hit)'}", shell]);
    assert_eq!(output, json!({"code": 3, "stdout": "$(touch hit)|007x|$(touch hit)", "stderr": ""}));
    assert_eq!(dir.output(&["run: {shell: {command: echo, arguments: [a;b, 2]}}"]), "a;b 2\n");
    dir.run(&workflow(&["run: {shell: {command: 'echo broken >&2; false'}}"]), &[])
        .fails(1, &["code 1: broken"]);
}

#[test]
fn a_program_that_is_not_awaited_outlives_the_run() {
    let dir = TestDir::new();
    let detached = "run: {shell: {command: 'for _ in $(seq 6000); do [ -e go ] && break; sleep 0.01; done; touch done'}, await: false}";
    assert_eq!(dir.output(&["set: '5'", detached]), 5);
    dir.put("go", "");
    eventually(|| dir.path("done").exists());
}

#[test]
#[ignore = "needs python3 and node"]
fn scripts_run_in_python_and_javascript() {
    let dir = TestDir::new();
    dir.put("hello.py", "import sys; print(sys.argv[1], sys.stdin.read())");
    let script = |more| {
        parsed(dir.run(&workflow(&[&format!("run: {{script: {{arguments: [a], stdin: b, {more}}}}}")]), &[]))
    };
    assert_eq!(script("language: python, source: {endpoint: hello.py}"), "a b\n");
    assert_eq!(
        script(
            r#"language: js, code: 'import fs from "fs"; console.log(process.argv[2], fs.readFileSync(0, "utf8"))'"#
        ),
        "a b\n"
    );
    assert_eq!(script(r#"language: js, code: 'console.log(require("path").sep)'"#), "/\n");
}
