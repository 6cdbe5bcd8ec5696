use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;

use super::{Server, TOKEN, answer, http};
use crate::test_dir::{Background, Run, TestDir, eventually, json_lines};

#[test]
fn every_route_of_the_api_and_every_page_needs_the_token() {
    let server = Server::start();
    let description = server.get("openapi.json");
    let paths = description["paths"].as_object().unwrap();
    let operations = paths.iter().flat_map(|(path, item)| {
        item.as_object().unwrap().keys().map(move |method| (method.to_uppercase(), path.as_str()))
    });
    let others = ["/api/v1/openapi.json", "/console/jobs", "/console/pools", "/api/v2"]
        .map(|path| ("GET".into(), path));
    assert!(paths.len() > 10);
    for (method, path) in operations.chain(others) {
        let request = || {
            http().request(method.parse().unwrap(), format!("{}{}", server.url, path.replace("{id}", "x")))
        };
        let attempts = [
            request(),
            request().bearer_auth(&TOKEN[1..]),
            request().header("cookie", format!("token={TOKEN}")),
        ];
        assert_eq!(attempts.map(|request| answer(request).0), [401; 3], "{method} {path}");
    }
    Run::of(server.command(&["jobs"]).env("FLYBALL_TOKEN", "wrong").spawn().unwrap())
        .fails(2, &["401", "FLYBALL_TOKEN"]);
    assert_eq!(answer(server.request("POST", "/api/v1/jobs").body(" ".repeat(70_000))).0, 413);
}

#[test]
fn other_sites_can_neither_call_it_nor_frame_it() {
    let server = Server::start();
    let get = |path: &str| http().get(format!("{}{path}", server.url));
    let preflight =
        server.request("OPTIONS", "/api/v1/jobs").header("origin", "http://shop.example").send().unwrap();
    assert!(preflight.headers().keys().all(|name| !name.as_str().starts_with("access-control")));
    let shell = get("/").send().unwrap();
    assert!(
        shell.status() == 200
            && shell.headers()["content-security-policy"]
                .to_str()
                .unwrap()
                .contains("frame-ancestors 'none'")
    );
    assert_eq!(
        [get("/healthz"), get("/metrics"), get("/metrics").header("host", "shop.example")]
            .map(|request| answer(request).0),
        [200, 200, 401]
    );
}

#[test]
fn a_server_without_a_token_makes_one_that_local_clients_find() {
    let (home, elsewhere) = (TestDir::new(), TestDir::new());
    home.put("settings.yaml", "log: {file: log}");
    let command = |dir: &TestDir, arguments: &[&str]| {
        let mut command = dir.command(arguments);
        command
            .env_remove("FLYBALL_TOKEN")
            .env_remove("FLYBALL_SERVER")
            .env("XDG_STATE_HOME", home.path("own"));
        command
    };
    let server = Background::new(
        command(&home, &["serve", "--listen", "0", "--config", "settings.yaml"]).spawn().unwrap(),
    );
    let (line, token) = (home.await_log("listening on"), home.read(".flyball/token"));
    assert!(token.len() > 40 && !line.contains(token.trim()));
    assert_eq!(home.path(".flyball/token").metadata().unwrap().permissions().mode() & 0o077, 0);
    Run::of(command(&home, &["jobs"]).spawn().unwrap()).ok();
    let from_elsewhere = || {
        Run::of(
            command(&elsewhere, &["jobs"])
                .env("FLYBALL_SERVER", line.rsplit(' ').next().unwrap())
                .spawn()
                .unwrap(),
        )
    };
    from_elsewhere().ok();
    server.stop().ok();
    from_elsewhere().fails(1, &["no server answers", "flyball serve"]);
}

#[test]
fn it_speaks_tls_with_the_given_certificate() {
    let (dir, certified) =
        (TestDir::new(), rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap());
    dir.put("cert.pem", certified.cert.pem())
        .put("key.pem", certified.signing_key.serialize_pem())
        .put("settings.yaml", "log: {file: log}");
    let serve = |key| {
        dir.command(&[
            "serve",
            "--listen",
            "0",
            "--config",
            "settings.yaml",
            "--tls-cert",
            "cert.pem",
            "--tls-key",
            key,
        ])
        .spawn()
        .unwrap()
    };
    Run::of(serve("cert.pem")).fails(2, &["cannot be used for TLS"]);
    let _server = Background::new(serve("key.pem"));
    dir.await_log("listening on https://127.0.0.1:");
    Run::of(dir.command(&["jobs"]).env("SSL_CERT_FILE", "cert.pem").spawn().unwrap()).ok();
    Run::of(dir.command(&["jobs"]).spawn().unwrap()).fails(1, &["certificate"]);
}

#[test]
fn the_console_of_one_run_shows_it_and_takes_no_jobs() {
    let dir = TestDir::new();
    let mut child = dir
        .put("ticks.yaml", "steps: [generate: {every: 5ms}]")
        .command(&["run", "ticks.yaml", "--console"])
        .env_remove("FLYBALL_TOKEN")
        .spawn()
        .unwrap();
    let mut line = String::new();
    BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut line).unwrap();
    let (run, (url, token)) =
        (Background::new(child), line.trim().rsplit(' ').next().unwrap().split_once("#token=").unwrap());
    let get = |path: &str| answer(http().get(format!("{url}{path}")).bearer_auth(token)).1;
    eventually(|| json_lines(&get("api/v1/jobs/ticks"))[0]["steps"][0]["rate"].as_f64() > Some(0.0));
    assert!(get("console/jobs/ticks").contains("<svg"));
    assert_eq!(answer(http().post(format!("{url}api/v1/jobs/ticks/cancel")).bearer_auth(token)).0, 409);
    run.stop().ok();
}
