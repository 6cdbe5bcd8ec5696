use std::path::Path;
use std::sync::Arc;

use flyball_component::{Built, Level, Logger, Registry, Role, Services, Verb};
use flyball_engine::{OperatorContext, Transform};
use flyball_flow::{Environment, Flow, Submission};
use flyball_store::Store;
use flyball_yaml::Document;
use parking_lot::Mutex;
use tempfile::TempDir;

/// The operators, and the verb `collect`, with state in a folder.
pub struct Fixture {
    pub registry: Registry,
    pub store: Store,
    pub log: Arc<Mutex<Vec<String>>>,
    collected: Arc<Mutex<Vec<String>>>,
    _folder: TempDir,
}

pub struct Collect(pub Arc<Mutex<Vec<String>>>);

impl Transform for Collect {
    fn apply(&self, input: &mut OperatorContext<'_>) {
        while let Some(message) = input.take() {
            self.0.lock().push(message.value().to_string());
            input.send(0, message);
        }
    }
}

impl Fixture {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let collected = Arc::<Mutex<Vec<String>>>::default();
        let mut registry = Registry::default();
        flyball_operators::register(&mut registry);
        let shared = collected.clone();
        registry.add_verb(Verb::new::<()>("collect", Role::Sink, move |_| {
            Ok(Built::transform(Collect(shared.clone())))
        }));
        Self {
            registry,
            store: Store::open(folder.path()).unwrap(),
            log: Arc::default(),
            collected,
            _folder: folder,
        }
    }

    fn environment(&self) -> Environment {
        Environment::new(
            Services { store: Some(self.store.clone()), ..Services::default() },
            self.registry.clone(),
        )
    }

    /// The error has a line for each error in the flow.
    pub fn load(&self, text: &str, params: &[(&str, &str)]) -> Result<Flow, String> {
        let lines = self.log.clone();
        let submission = Submission {
            params: params.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
            log: Logger::to_lines(Level::Warn, move |line| lines.lock().push(line.message)),
            ..Submission::default()
        };
        let flow = Flow::load(
            Path::new("flow"),
            Document::parse("flow", text).unwrap(),
            &self.environment(),
            submission,
        );
        flow.map_err(|errors| Vec::from_iter(errors.0.iter().map(ToString::to_string)).join("\n"))
    }

    /// Runs these steps and then `collect`, and gives what that has got, sorted.
    pub fn run(&self, steps: &str) -> Result<String, String> {
        let flow = self.load(&format!("steps: [{steps}, collect: {{}}]"), &[])?;
        if flow.claim().map_err(|error| error.to_string())?.is_some() {
            return Ok("done already".into());
        }
        let finished = flow.run_to_end(&self.environment(), Logger::none(), || false);
        let mut collected = std::mem::take(&mut *self.collected.lock());
        collected.sort();
        finished.outcome.problem(&finished.summary).map_or(Ok(collected.join(" ")), Err)
    }
}
