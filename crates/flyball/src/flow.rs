//! A flow that a Rust program runs.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use flyball_component::{Level, Logger, Services, Verb};
use flyball_flow::{ConfigErrors, FinishedRun, Pools, Submission};
use flyball_store::Store;
use flyball_yaml::Document;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tracing::subscriber::NoSubscriber;

use crate::extension::function_verb;
use crate::registry::Registry;
use crate::setup::Setup;

/// A flow that is yet to be run.
#[must_use = "a flow does nothing until it is run"]
pub struct Flow {
    path: PathBuf,
    text: Option<String>,
    params: Vec<(String, String)>,
    registry: Option<Registry>,
    functions: Vec<Verb>,
    state: Option<(PathBuf, String)>,
    must_stop: Arc<AtomicBool>,
}

/// What a flow has done.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// In the order of the flow, with the steps inside others last.
    pub steps: Vec<StepReport>,
    /// How many messages have gone to its `dead_letter` file.
    pub dead_letters: u64,
}

/// What one step has done.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StepReport {
    /// Its name.
    pub name: String,
    /// Messages that it has dealt with.
    pub received: u64,
    /// Messages that it has sent on.
    pub sent: u64,
    /// Messages that have failed in it.
    pub failed: u64,
    /// The most messages that were in progress in it at once.
    pub peak_concurrency: usize,
}

/// Why a flow has not come to its end. It displays as the message of `flyball run`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Error {
    /// The flow or its state cannot be used. Nothing has run.
    Invalid(String),
    /// It has stopped on its way.
    Failed(String),
}

impl Flow {
    /// The flow in `text`, which is YAML or JSON. The files that it refers to are found from the working directory.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: Some(text.into()), ..Self::open("flow") }
    }

    /// The flow in the file at `path`.
    pub fn open(path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            text: None,
            params: Vec::new(),
            registry: None,
            functions: Vec::new(),
            state: None,
            must_stop: Arc::default(),
        }
    }

    /// Changes a parameter, as `--set` does.
    pub fn set(mut self, name: impl Into<String>, value: impl ToString) -> Self {
        self.params.push((name.into(), value.to_string()));
        self
    }

    /// Keeps checkpoints in a folder or at a `postgres://` address, as `--state` and `--id` do.
    pub fn state(self, location: impl Into<PathBuf>, id: impl Into<String>) -> Self {
        Self { state: Some((location.into(), id.into())), ..self }
    }

    /// Has the flow stop once `flag` is set, as at a first signal.
    pub fn stop_on(self, flag: Arc<AtomicBool>) -> Self {
        Self { must_stop: flag, ..self }
    }

    /// Gives it the verbs and formats of `registry`, in place of Flyball's own.
    pub fn registry(self, registry: Registry) -> Self {
        Self { registry: Some(registry), ..self }
    }

    /// Adds the verb `name`, which computes. It runs on many of the pool's threads at once, so it must not wait.
    ///
    /// Its result replaces the message, unless the step names a field for it in `into`. An error or a panic fails the
    /// message, as does one that is no `I`.
    pub fn verb<I, O, E>(
        mut self,
        name: &'static str,
        function: impl Fn(I) -> Result<O, E> + Send + Sync + 'static,
    ) -> Self
    where
        I: DeserializeOwned,
        O: Serialize,
        E: fmt::Display,
    {
        self.functions.push(function_verb(name, false, function));
        self
    }

    /// Like [`Self::verb`], for a function that may wait. It gets threads apart from the pool's. Its step takes one message at
    /// a time unless it has `concurrency`, and `auto` finds the best number.
    pub fn blocking_verb<I, O, E>(
        mut self,
        name: &'static str,
        function: impl Fn(I) -> Result<O, E> + Send + Sync + 'static,
    ) -> Self
    where
        I: DeserializeOwned,
        O: Serialize,
        E: fmt::Display,
    {
        self.functions.push(function_verb(name, true, function));
        self
    }

    /// Finds all that is wrong with it, as `flyball check` does. Nothing runs, and its state is not opened.
    ///
    /// # Errors
    ///
    /// An [`Error::Invalid`] with a line for each error.
    pub fn check(&self) -> Result<(), Error> {
        let setup = self.setup(Services::default(), &Logger::none());
        self.load(&setup, Logger::none()).map(drop).map_err(|ConfigErrors(errors)| {
            Error::Invalid(Vec::from_iter(errors.iter().map(ToString::to_string)).join("\n"))
        })
    }

    /// Runs it to its end. The log goes to the program's `tracing` subscriber, with the target `flyball`, or to
    /// standard error if there is none.
    ///
    /// # Errors
    ///
    /// If it is invalid, or stops before its end. Dead letters are no error; the report counts them.
    pub fn run(self) -> Result<Report, Error> {
        let log = program_log();
        let store =
            self.state.as_ref().map(|(location, _)| Store::open(location)).transpose().map_err(invalid)?;
        let setup = self.setup(Services { store, ..Services::default() }, &log);
        let flow = self.load(&setup, log.clone()).map_err(invalid)?;
        if let Some(dead_letters) = flow.claim().map_err(invalid)? {
            return Ok(Report { steps: Vec::new(), dead_letters });
        }
        setup.wait_out_outages(flow.summary.is_open_ended(), self.must_stop.clone(), &log);
        let FinishedRun { outcome, summary, steps } =
            flow.run_to_end(&setup.environment, log, || self.must_stop.load(Relaxed));
        if let Some(reason) = outcome.failure(&summary) {
            return Err(Error::Failed(reason));
        }
        let steps = steps.into_iter().map(|step| {
            let flyball_engine::StepReport { name, received, sent, failed, peak_concurrency, .. } = step;
            StepReport { name, received, sent, failed, peak_concurrency }
        });
        Ok(Report { steps: steps.collect(), dead_letters: outcome.dead_letters })
    }

    fn setup(&self, services: Services, log: &Logger) -> Setup {
        let Registry(mut registry) = self.registry.clone().unwrap_or_default();
        for function in &self.functions {
            registry.add_verb(function.clone());
        }
        Setup::new(registry, services, Pools::default(), log)
    }

    fn load(&self, setup: &Setup, log: Logger) -> Result<flyball_flow::Flow, ConfigErrors> {
        let document = match &self.text {
            Some(text) => Document::parse("flow", text)?,
            None => Document::open(&self.path)?,
        };
        let mut submission = Submission { params: self.params.clone(), log, ..Submission::default() };
        if let Some((_, id)) = &self.state {
            submission.id = id.clone();
        }
        flyball_flow::Flow::load(&self.path, document, &setup.environment, submission)
    }
}

fn invalid(reason: impl ToString) -> Error {
    Error::Invalid(reason.to_string())
}

/// No subscriber is installed here, since that is for the program to do.
fn program_log() -> Logger {
    let dispatch = tracing::dispatcher::get_default(Clone::clone);
    if dispatch.is::<NoSubscriber>() {
        Logger::to_lines(Level::Info, |line| eprintln!("{line}"))
    } else {
        Logger::new(dispatch)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Invalid(reason) | Self::Failed(reason)) = self;
        formatter.write_str(reason)
    }
}

impl std::error::Error for Error {}
