//! `flyball serve` and its clients.

mod access;
mod alerts;
mod applying;
mod backup;
mod instances;
mod jobs;
mod replacing;
mod replicas;
mod requests;
mod restarts;
mod retention;
mod roles;
mod schedules;
mod sharing;
mod stored;
mod taps;

use std::io::Read;
use std::process::Command;

use reqwest::blocking::{Client, RequestBuilder};
use serde_json::Value;

use crate::test_dir::{Background, Run, TestDir, eventually, json_lines};

const TOKEN: &str = "a-token-for-tests";
const SETTINGS: &str = "log: {file: log}\nlimits: {request: 64KiB}";

/// It has its own folder, apart from that of its clients.
struct Server {
    home: TestDir,
    dir: TestDir,
    url: String,
    process: Option<Background>,
    /// The argument of `--state`.
    state: String,
}

fn http() -> Client {
    flyball_component::tls::install_crypto_provider();
    Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}

fn answer(request: RequestBuilder) -> (u16, String) {
    let (mut response, mut text) = (request.send().unwrap(), String::new());
    response.read_to_string(&mut text).unwrap();
    (response.status().as_u16(), text)
}

/// A workflow with these further keys.
fn workflow(rest: &str) -> String {
    format!("document: {{dsl: 1.0.3, namespace: test, name: main, version: 1.0.0}}\n{rest}\n")
}

impl Server {
    fn start() -> Self {
        Self::with_settings("")
    }

    fn with_settings(more: &str) -> Self {
        Self::on_state("state", more)
    }

    fn on_state(state: &str, more: &str) -> Self {
        let mut server = Self {
            home: TestDir::new(),
            dir: TestDir::new(),
            url: String::new(),
            process: None,
            state: state.into(),
        };
        server.home.put("settings.yaml", format!("{SETTINGS}\n{more}"));
        server.restart();
        server
    }

    /// Kills it, if it runs.
    fn restart(&mut self) {
        self.process = None;
        self.home.put("log", "").put("secrets/FILE_KEY", "swordfish-swordfish\n");
        let mut command = self.home.command(&[
            "serve",
            "--listen",
            "0",
            "--config",
            "settings.yaml",
            "--state",
            &self.state,
        ]);
        command
            .env("FLYBALL_TOKEN", TOKEN)
            .env("SHOP_KEY", "hunter2hunter2")
            .env("FLYBALL_SECRETS", "secrets");
        self.process = Some(Background::new(command.spawn().unwrap()));
        self.url = self.home.await_log(" server: the token").rsplit(' ').next().unwrap().into();
    }

    fn stop(&mut self) {
        self.process.take().unwrap().stop().ok();
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.dir.command(arguments);
        command.env("FLYBALL_SERVER", &self.url).env("FLYBALL_TOKEN", TOKEN);
        command
    }

    fn call(&self, arguments: &[&str]) -> Run {
        Run::of(self.command(arguments).spawn().unwrap())
    }

    fn try_submit(&self, id: &str, text: &str, flags: &[&str]) -> Run {
        self.dir.put("flow.yaml", text);
        self.call(&[&["submit", "flow.yaml", "--id", id, "--json"], flags].concat())
    }

    #[track_caller]
    fn submit(&self, id: &str, text: &str, flags: &[&str]) -> Value {
        json_lines(&self.try_submit(id, text, flags).ok()).remove(0)
    }

    fn request(&self, method: &str, path: &str) -> RequestBuilder {
        http().request(method.parse().unwrap(), format!("{}{path}", self.url)).bearer_auth(TOKEN)
    }

    #[track_caller]
    fn get(&self, path: &str) -> Value {
        serde_json::from_str(&answer(self.request("GET", &format!("/api/v1/{path}"))).1).unwrap()
    }

    #[track_caller]
    fn await_status(&self, path: &str, status: &str) -> Value {
        eventually(|| self.get(path)["status"] == status);
        self.get(path)
    }

    /// The URL of the job's `read_http`.
    fn http_url(&self, id: &str) -> String {
        self.home.await_log(&format!("{id}/read_http-1: listening")).rsplit(' ').next().unwrap().into()
    }

    fn metrics(&self) -> String {
        answer(self.request("GET", "/metrics")).1
    }

    /// Whether any file of its state has `text`.
    fn has_stored(&self, text: &str) -> bool {
        let files = self.home.list("state").into_iter().filter(|name| name.starts_with("state.db"));
        let mut contents = files.map(|name| std::fs::read(self.home.path(&format!("state/{name}"))).unwrap());
        contents.any(|bytes| String::from_utf8_lossy(&bytes).contains(text))
    }

    fn signal(&self, kind: &str, data: &str) {
        self.call(&["signal", kind, "--data", data]).ok();
    }
}
