//! A process with workflows, whose calls go nowhere.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use flyball_component::{Level, Logger, Network, Secrets, Services};
use flyball_engine::MessageError;
use flyball_json::Value;
use flyball_store::Store;
use flyball_workflow::{Action, Call, Program};
use flyball_workflow_host::{CallClient, CallExecutor, CallFuture, ProgramExit, WorkflowFile, Workflows};
use flyball_yaml::Files;

/// Answers a request with its URL, except that `/down` fails and `/slow` never answers.
#[derive(Clone, Default)]
pub struct FakeExecutor {
    /// The id of each call, and the first word of each detached program.
    seen: Arc<Mutex<Vec<String>>>,
}

pub struct Process {
    pub services: Services,
    pub workflows: Workflows,
    executor: FakeExecutor,
    log: Arc<Mutex<Vec<String>>>,
}

impl CallExecutor for FakeExecutor {
    fn client(&self, _: &Action, _: Secrets, _: &Network) -> Box<dyn CallClient> {
        Box::new(self.clone())
    }

    fn detach<'a>(&'a self, program: &'a Program, _: &'a str) -> CallFuture<'a, ProgramExit> {
        self.seen.lock().unwrap().push(program.words[0].clone());
        Box::pin(async { Ok(Box::pin(async {}) as ProgramExit) })
    }

    fn max_detached(&self) -> usize {
        1
    }
}

impl CallClient for FakeExecutor {
    fn max_in_flight(&self) -> usize {
        4
    }

    fn call<'a>(&'a self, call: &'a Call) -> CallFuture<'a, Value> {
        self.seen.lock().unwrap().push(call.id.clone());
        Box::pin(async {
            let Action::Http { url, .. } = &call.action else { panic!("only requests are awaited") };
            match url.rsplit('/').next() {
                Some("down") => Err(MessageError::new("connection", 502, "nobody answers")),
                Some("slow") => std::future::pending().await,
                _ => Ok(url.as_str().into()),
            }
        })
    }
}

impl Process {
    pub fn new(state: Option<&Path>) -> Self {
        Self::start(state, false)
    }

    pub fn server(state: &Path) -> Self {
        Self::start(Some(state), true)
    }

    fn start(state: Option<&Path>, is_server: bool) -> Self {
        let store = state.map(|state| Store::open(state).unwrap());
        let services = Services { store, is_server, ..Services::default() };
        let executor = FakeExecutor::default();
        let log = Arc::<Mutex<Vec<String>>>::default();
        let lines = log.clone();
        let logger = Logger::to_lines(Level::Info, move |line| lines.lock().unwrap().push(line.to_string()));
        let workflows = Workflows::install(&services, logger, Arc::new(executor.clone()));
        Self { services, workflows, executor, log }
    }

    /// The workflow `test/order`, with these keys after its `document`.
    pub fn load(&self, body: &str) -> Arc<WorkflowFile> {
        let files = Files::given(&BTreeMap::from([("order.yaml".into(), workflow_text(body))]));
        let path = Path::new("order.yaml");
        WorkflowFile::load(path, &files.open(path).unwrap(), &files, &self.services.limits).unwrap()
    }

    pub fn calls(&self) -> Vec<String> {
        self.executor.seen.lock().unwrap().clone()
    }

    pub fn log(&self) -> Vec<String> {
        self.log.lock().unwrap().clone()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.workflows.close();
    }
}

pub fn workflow_text(body: &str) -> String {
    format!("document: {{dsl: 1.0.3, namespace: test, name: order, version: 1.0.0}}\n{body}\n")
}

pub fn json(text: &str) -> Value {
    text.parse().unwrap()
}

pub fn wait_until(condition: impl Fn() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < Duration::from_secs(60), "the condition has not come true");
        std::thread::sleep(Duration::from_millis(2));
    }
}
