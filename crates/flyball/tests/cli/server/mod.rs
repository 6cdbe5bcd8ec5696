//! `flyball serve` and its clients.

mod access;
mod instances;
mod jobs;
mod replacing;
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
        let mut server =
            Self { home: TestDir::new(), dir: TestDir::new(), url: String::new(), process: None };
        server.home.put("settings.yaml", format!("{SETTINGS}\n{more}"));
        server.restart();
        server
    }

    /// Kills it, if it runs.
    fn restart(&mut self) {
        self.process = None;
        self.home.put("log", "");
        let mut command =
            self.home.command(&["serve", "--listen", "0", "--config", "settings.yaml", "--state", "state"]);
        command.env("FLYBALL_TOKEN", TOKEN).env("SHOP_KEY", "hunter2hunter2");
        self.process = Some(Background::new(command.spawn().unwrap()));
        self.url = self.home.await_log(" server: ").rsplit(' ').next().unwrap().into();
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

    fn signal(&self, kind: &str, data: &str) {
        self.call(&["signal", kind, "--data", data]).ok();
    }
}
