//! `flyball serve`.

use reqwest::blocking::Client;

use super::proxy::{Fate, Proxy};
use super::{BACK, WAITING, WORKFLOW, ask, drop_in, numbers, postgres, url};
use crate::test_dir::{Background, Run, TestDir, eventually, steps};

const TOKEN: &str = "a-token-for-tests";

struct Server {
    dir: TestDir,
    url: String,
    process: Background,
}

impl Server {
    fn start(state: &str) -> Self {
        let dir = TestDir::new();
        dir.put("settings.yaml", "log: {file: log}");
        let mut command =
            dir.command(&["serve", "--listen", "0", "--config", "settings.yaml", "--state", state]);
        let process = Background::new(command.env("FLYBALL_TOKEN", TOKEN).spawn().unwrap());
        let url = dir.await_log(" server: ").rsplit(' ').next().unwrap().into();
        Self { dir, url, process }
    }

    fn call(&self, arguments: &[&str]) -> Run {
        let mut command = self.dir.command(arguments);
        Run::of(command.env("FLYBALL_SERVER", &self.url).env("FLYBALL_TOKEN", TOKEN).spawn().unwrap())
    }

    fn status(&self, path: &str) -> u16 {
        flyball_component::tls::install_crypto_provider();
        let client = Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        client.get(format!("{}{path}", self.url)).bearer_auth(TOKEN).send().unwrap().status().as_u16()
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_server_refuses_requests_during_an_outage_and_then_goes_on_with_its_jobs() {
    let mut database = postgres();
    let server = Server::start(&url(&database));
    let dir = &server.dir;
    let read = "read_file: {path: 'in/*.jsonl', watch: true, settle: 0s}";
    let flow = steps(&[read, "workflow: {file: w.yaml, id: '${ . }'}", "map: .n", "write_file: done"]);
    drop_in(dir.put("w.yaml", WORKFLOW).put("flow.yaml", flow), 1);
    server.call(&["submit", "flow.yaml", "--id", "orders"]).ok();
    eventually(|| numbers(dir, "done") == [1]);

    database.kill();
    assert_eq!(server.status("/api/v1/instances"), 503);
    drop_in(dir, 2);
    dir.await_log(WAITING);
    assert_eq!(
        ["/healthz", "/readyz", "/api/v1/jobs", "/metrics"].map(|path| server.status(path)),
        [503, 503, 503, 200]
    );
    server.call(&["jobs"]).fails(1, &["the state cannot be used"]);

    database.restart();
    dir.await_log(BACK);
    eventually(|| server.status("/healthz") == 200 && numbers(dir, "done") == [1, 2]);
    server.call(&["submit", "flow.yaml", "--id", "orders"]).ok();
    drop_in(dir, 3);
    eventually(|| numbers(dir, "done") == [1, 2, 3]);
    assert_eq!(numbers(dir, "called"), [1, 2, 3]);

    database.kill();
    eventually(|| server.status("/healthz") == 503);
    assert!(server.process.stop().code.is_some());
    database.restart();
    assert!(Server::start(&url(&database)).call(&["jobs"]).ok().contains("running"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_server_whose_jobs_another_has_taken_over_ends() {
    let database = postgres();
    let proxy = Proxy::to(&database);
    let old = Server::start(&proxy.url);
    old.dir.put("flow.yaml", steps(&["generate: {every: 100ms}", "write_file: done"]));
    old.call(&["submit", "flow.yaml", "--id", "ticks"]).ok();
    proxy.set(|_, _| Fate::Cut);
    eventually(|| ask(&database, "select count(*) from pg_locks where locktype = 'advisory'") == "0");

    let new = Server::start(&url(&database));
    proxy.set(|_, _| Fate::Pass);
    old.process.wait().fails(1, &["another process has taken over the jobs of this server"]);
    assert!(ask(&database, "select summary from flyball.jobs").contains("running"));
    assert!(new.call(&["jobs"]).ok().contains("running"));
    new.process.stop().ok();
}
