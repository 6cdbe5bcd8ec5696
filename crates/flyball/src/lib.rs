//! Runs a Flyball flow inside a Rust program, with steps of the program's own.
//!
//! ```
#![doc = include_str!("../examples/embed.rs")]
//! ```

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use flyball_engine::{Preference, ThreadRuntime};
use flyball_steps::{Level, Limits, Log, OwnVerb, Pools, Services, StandaloneRun, Submission};
use flyball_store::Store;
use flyball_yaml::Document;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A flow that is yet to be run.
#[must_use = "a flow does nothing until it is run"]
pub struct Flow {
    path: PathBuf,
    text: Option<String>,
    params: Vec<(String, String)>,
    verbs: Vec<OwnVerb>,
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

struct StandardError;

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
            verbs: Vec::new(),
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

    /// Adds the verb `name`, which computes. It runs on many of the pool's threads at once, so it must not wait.
    ///
    /// Its result replaces the message, unless the step names a field for it in `into`. An error or a panic fails the
    /// message, as does one that is no `I`.
    pub fn verb<I, O, E>(
        self,
        name: &'static str,
        function: impl Fn(I) -> Result<O, E> + Send + Sync + 'static,
    ) -> Self
    where
        I: DeserializeOwned,
        O: Serialize,
        E: fmt::Display,
    {
        self.with_verb(name, false, function)
    }

    /// Like [`Self::verb`], for a function that may wait. It gets threads apart from the pool's. Its step takes one message at
    /// a time unless it has `concurrency`, and `auto` finds the best number.
    pub fn blocking_verb<I, O, E>(
        self,
        name: &'static str,
        function: impl Fn(I) -> Result<O, E> + Send + Sync + 'static,
    ) -> Self
    where
        I: DeserializeOwned,
        O: Serialize,
        E: fmt::Display,
    {
        self.with_verb(name, true, function)
    }

    fn with_verb<I: DeserializeOwned, O: Serialize, E: fmt::Display>(
        mut self,
        name: &'static str,
        blocks: bool,
        function: impl Fn(I) -> Result<O, E> + Send + Sync + 'static,
    ) -> Self {
        let function = Arc::new(move |message: &flyball_json::Value| {
            let input = serde_json::from_str(&message.to_string())
                .map_err(|error| format!("`{name}` cannot take this message: {error}"))?;
            let output = serde_json::to_string(&function(input).map_err(|error| error.to_string())?)
                .map_err(|error| error.to_string())?;
            output.parse().map_err(|error| format!("the result of `{name}` cannot be used: {error}"))
        });
        self.verbs.insert(0, OwnVerb { name, blocks, function });
        self
    }

    /// Runs it to its end. The log goes to standard error.
    ///
    /// # Errors
    ///
    /// If it is invalid, or stops before its end. Dead letters are no error; the report counts them.
    pub fn run(self) -> Result<Report, Error> {
        let store =
            self.state.as_ref().map(|(location, _)| Store::open(location)).transpose().map_err(invalid)?;
        let services = Services::new(store, Limits::default(), Pools::default(), Arc::new(StandardError));
        let outcome = self.run_with(&services);
        services.workflows.close();
        outcome
    }

    fn run_with(self, services: &Services) -> Result<Report, Error> {
        let Self { path, text, params, verbs: own_verbs, state, must_stop } = self;
        let document = text
            .map_or_else(|| Document::open(&path), |text| Document::parse("flow", &text))
            .map_err(invalid)?;
        let mut submission =
            Submission { params, own_verbs, log: Arc::new(StandardError), ..Submission::default() };
        submission.id = state.map_or(submission.id, |(_, id)| id);
        let flow = flyball_steps::Flow::load(&path, document, services, submission).map_err(invalid)?;
        if let Some(dead_letters) = flow.claim().map_err(invalid)? {
            return Ok(Report { steps: Vec::new(), dead_letters });
        }
        let (threading, runtime) = (
            flow.decide_threading(Preference::default(), Preference::default()),
            Arc::new(ThreadRuntime::default()),
        );
        let (run, mut is_stopping) =
            (StandaloneRun::start(flow, &threading, runtime, services, Arc::new(StandardError)), false);
        while run.goes_on() {
            if must_stop.load(Relaxed) && !std::mem::replace(&mut is_stopping, true) {
                run.running.stop();
            }
        }
        let (outcome, outline) = (run.running.finish(), &run.running.outline);
        let steps = outline.steps(&run.running.job.report()).into_iter().map(|step| {
            let flyball_engine::StepReport { name, received, sent, failed, peak_concurrency, .. } = step;
            StepReport { name, received, sent, failed, peak_concurrency }
        });
        outcome
            .failure(outline)
            .map_or(Ok(Report { steps: steps.collect(), dead_letters: outcome.dead_letters }), |reason| {
                Err(Error::Failed(reason))
            })
    }
}

fn invalid(reason: impl ToString) -> Error {
    Error::Invalid(reason.to_string())
}

impl Log for StandardError {
    fn write(&self, level: Level, source: &str, text: &str) {
        if level > Level::Debug {
            eprintln!("{level} {}: {}", flyball_steps::one_line(source), flyball_steps::one_line(text));
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Invalid(reason) | Self::Failed(reason)) = self;
        formatter.write_str(reason)
    }
}

impl std::error::Error for Error {}
