//! A server on a free port of this machine, and a client for it.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use flyball_component::{Logger, Network, Registry, Secrets, Services};
use flyball_flow::Environment;
use flyball_server::{HttpServer, Jobs, ListenOptions, ServerOptions};
use flyball_store::{Error, JobStore, Store};
use flyball_workflow::{Action, Program};
use flyball_workflow_host::{CallClient, CallExecutor, CallFuture, ProgramExit, Workflows};
use serde_json::{Value, json};

const TOKEN: &str = "test-token";

pub struct TestServer {
    http: HttpServer,
    jobs: Arc<Jobs>,
    workflows: Workflows,
}

struct NoCalls;

impl CallExecutor for NoCalls {
    fn client(&self, _: &Action, _: Secrets, _: &Network) -> Box<dyn CallClient> {
        panic!("these workflows make no calls")
    }

    fn detach<'a>(&'a self, _: &'a Program, _: &'a str) -> CallFuture<'a, ProgramExit> {
        panic!("these workflows run no programs")
    }

    fn max_detached(&self) -> usize {
        1
    }
}

impl TestServer {
    pub fn start(state: &Path) -> Self {
        Self::try_start(state).unwrap()
    }

    pub fn try_start(state: &Path) -> Result<Self, Error> {
        let store = Store::open(state).unwrap();
        let job_store = wait_for(|| store.job_store().unwrap());
        let services = Services { store: Some(store), is_server: true, ..Services::default() };
        let workflows = Workflows::install(&services, Logger::none(), Arc::new(NoCalls));
        let mut registry = Registry::default();
        flyball_operators::register(&mut registry);
        flyball_workflow_host::register(&mut registry);
        let options = ServerOptions {
            environment: Environment::new(services, registry),
            workflows: workflows.clone(),
            job_store,
            name: "test".into(),
            alerts: Vec::new(),
            retention: Default::default(),
            threading: Default::default(),
            monitors_steps: false,
            log: Logger::none(),
        };
        let listen = ListenOptions { listen: "127.0.0.1:0".into(), token: TOKEN.into(), tls: None };
        let mut server =
            Self { http: HttpServer::bind(listen).unwrap(), jobs: Jobs::new(options).unwrap(), workflows };
        server.jobs.restore()?;
        server.http.serve(server.jobs.clone()).unwrap();
        Ok(server)
    }

    /// The status and the body of the answer. `route` is what follows `/api/v1/`.
    pub fn request(&self, method: &str, route: &str, body: &str) -> (u16, Value) {
        let mut stream = TcpStream::connect(self.http.url.strip_prefix("http://").unwrap()).unwrap();
        let headers = format!("Authorization: Bearer {TOKEN}\r\nContent-Length: {}", body.len());
        write!(stream, "{method} /api/v1/{route} HTTP/1.0\r\n{headers}\r\n\r\n{body}").unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        (head.split(' ').nth(1).unwrap().parse().unwrap(), serde_json::from_str(body).unwrap())
    }

    pub fn get(&self, route: &str) -> Value {
        let (status, body) = self.request("GET", route, "");
        assert_eq!(status, 200, "{body}");
        body
    }

    /// Submits `text` as the file `main.yaml`, and returns the status of the answer.
    pub fn submit(&self, id: &str, text: &str) -> u16 {
        let submission = json!({"file": "main.yaml", "files": {"main.yaml": text}, "id": id});
        self.request("POST", "jobs", &submission.to_string()).0
    }

    pub fn wait_for_status(&self, id: &str, status: &str) -> Value {
        self.wait_until(&format!("jobs/{id}"), |job| job["status"] == status)
    }

    /// The first answer for `route` that `is_wanted`.
    pub fn wait_until(&self, route: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
        wait_for(|| Some(self.get(route)).filter(&is_wanted))
    }
}

impl Drop for TestServer {
    fn drop(&mut self) {
        self.jobs.close(|| false);
        self.workflows.close();
    }
}

/// Works on the stored jobs of a server that has stopped.
pub fn with_job_store<T>(state: &Path, work: impl FnOnce(&JobStore) -> T) -> T {
    let store = Store::open(state).unwrap();
    let result = work(&wait_for(|| store.job_store().unwrap()));
    store.close();
    result
}

fn wait_for<T>(attempt: impl Fn() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(result) = attempt() {
            return result;
        }
        assert!(began.elapsed() < Duration::from_secs(60), "it has not happened in time");
        std::thread::sleep(Duration::from_millis(5));
    }
}
