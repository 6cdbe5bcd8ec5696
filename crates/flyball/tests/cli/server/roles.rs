//! Named tokens, their roles, and the audit log.

use std::io::Read;

use serde_json::{Value, json};

use super::{Server, answer, http, workflow};
use crate::test_dir::{Run, eventually, json_lines};

const ROLES: [&str; 3] = ["viewer", "operator", "admin"];

impl Server {
    pub fn new_token(&self, name: &str, role: &str) -> String {
        self.call(&["token", "create", name, "--role", role]).ok().trim_end().into()
    }

    pub fn ask_as(&self, token: &str, method: &str, path: &str) -> (u16, String) {
        answer(http().request(method.parse().unwrap(), format!("{}{path}", self.url)).bearer_auth(token))
    }

    fn call_as(&self, token: &str, arguments: &[&str]) -> Run {
        Run::of(self.command(arguments).env("FLYBALL_TOKEN", token).spawn().unwrap())
    }
}

/// As the manual has it. A route that is new needs an admin until it is listed here.
fn least_role(method: &str, path: &str) -> &'static str {
    let last = path.rsplit('/').next().unwrap();
    match (method, last) {
        ("GET", "jobs" | "{id}" | "changes" | "instances" | "pools" | "locks") => "viewer",
        ("GET", "dead-letters" | "tap") => "operator",
        ("POST", "cancel" | "restart" | "replay" | "resume" | "terminate" | "events") => "operator",
        _ => "admin",
    }
}

#[test]
fn every_route_is_denied_to_each_role_below_its_own() {
    let server = Server::start();
    let tokens = ROLES.map(|role| server.new_token(role, role));
    let mut routes = Vec::new();
    for (path, operations) in server.get("openapi.json")["paths"].as_object().unwrap() {
        for (method, operation) in operations.as_object().unwrap() {
            let method = method.to_uppercase();
            assert_eq!(operation["x-role"], least_role(&method, path), "{method} {path}");
            routes.push((method, path.clone()));
        }
    }
    assert!(routes.len() >= 21, "{routes:?}");
    let pages = [
        "jobs",
        "jobs/{id}",
        "jobs/{id}/dead-letters",
        "pools",
        "locks",
        "instances",
        "instances/{id}",
        "submit",
    ];
    routes.extend(pages.map(|page| ("GET".into(), format!("/console/{page}"))));

    for (method, path) in &routes {
        let least = ROLES.iter().position(|role| *role == least_role(method, path)).unwrap();
        let status = |token: &str| server.ask_as(token, method, &path.replace("{id}", "none")).0;
        assert_eq!([status("wrong"), status("flyball_wrong")], [401, 401], "{method} {path}");
        for (rank, token) in tokens.iter().enumerate() {
            let status = status(token);
            let is_as_it_should_be =
                if rank < least { status == 403 } else { [200, 400, 404].contains(&status) };
            assert!(is_as_it_should_be, "{} got {status} for {method} {path}", ROLES[rank]);
        }
    }
    assert_eq!(
        [
            server.ask_as(&tokens[2], "DELETE", "/api/v1/audit").0,
            server.ask_as(&tokens[2], "GET", "/api/v1/x").0
        ],
        [405, 404]
    );
}

#[test]
fn a_viewer_sees_how_an_instance_stands_but_none_of_its_data() {
    let server = Server::start();
    server.dir.put("input.json", r#"{"card": "4111-data"}"#);
    let listens = workflow(
        "do: [{wait: {listen: {to: {one: {with: {type: paid}, correlate: {c: {from: .data, expect: '${ .card }'}}}}}}}]",
    );
    server.submit("order", &listens, &["--input", "input.json"]);
    server.await_status("instances/order", "waiting");
    let [viewer, operator] = ["viewer", "operator"].map(|role| server.new_token(role, role));
    for path in ["/api/v1/instances/order", "/console/instances/order"] {
        let [seen, all] = [&viewer, &operator].map(|token| server.ask_as(token, "GET", path).1);
        assert!(seen.contains("waiting") && !seen.contains("4111") && all.contains("4111"), "{seen}");
    }
}

#[test]
fn a_token_is_stored_as_a_hash_and_ends_when_it_is_revoked_or_expires() {
    let mut server = Server::start();
    let token = server.new_token("ann", "operator");
    server.call(&["token", "create", "ann", "--role", "admin"]).fails(1, &["a token `ann` already"]);
    server.restart();
    assert!(server.has_stored("ann") && !server.has_stored(&token[8..]));
    let listed = server.call(&["token", "list"]).ok();
    assert!(listed.contains("operator") && !listed.contains(&token), "{listed}");

    server.submit("ticks", "steps: [generate: {every: 10ms}]", &[]);
    let url = format!("{}/api/v1/jobs/ticks/tap?step=generate-1", server.url);
    let mut tap = http().get(url).bearer_auth(&token).send().unwrap();
    tap.read_exact(&mut [0]).unwrap();
    server.call(&["token", "revoke", "ann"]).ok();
    server.call_as(&token, &["jobs"]).fails(2, &["revoked"]);
    tap.read_to_end(&mut Vec::new()).unwrap();

    let brief = server.call(&["token", "create", "brief", "--role", "viewer", "--expires", "100ms"]).ok();
    eventually(|| server.ask_as(brief.trim(), "GET", "/api/v1/jobs").1.contains("expired"));
}

#[test]
fn the_audit_log_says_who_did_what_and_who_was_refused() {
    let mut server = Server::start();
    let [viewer, operator] =
        [("vic", "viewer"), ("olga", "operator")].map(|(name, role)| server.new_token(name, role));
    server.submit("a b", "steps: [generate: {every: 1h}]", &[]);
    server.call_as(&viewer, &["jobs"]).ok();
    server.call_as(&viewer, &["cancel", "a b"]).fails(1, &["403", "needs the role operator"]);
    server.call_as(&operator, &["cancel", "a b"]).ok();
    server.call_as(&operator, &["signal", "paid"]).ok();
    server.stop();
    server.restart();
    let entries = json_lines(&server.call(&["audit", "--json"]).ok());
    let brief =
        entries.iter().map(|entry| json!([entry["who"], entry["action"], entry["subject"], entry["status"]]));
    let expected = json!([
        ["(server)", "create token", "vic (viewer)", 201],
        ["(server)", "create token", "olga (operator)", 201],
        ["(server)", "submit", "a b", 201],
        ["vic", "cancel", "a b", 403],
        ["olga", "cancel", "a b", 200],
        ["olga", "signal", "paid", 202],
    ]);
    assert_eq!(Value::from_iter(brief), expected);
}
