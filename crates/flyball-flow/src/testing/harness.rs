//! Takes the outside world out of a flow while that is read.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use flyball_component::clock::Clock;
use flyball_component::state::{StateHandle, StateKind};
use flyball_component::{BuildContext, Verb};
use flyball_engine::{OperatorContext, Source, Transform, WaitKind, Work};
use flyball_json::Value;
use flyball_yaml::{ConfigError, Scalar, suggest};
use parking_lot::Mutex;

use super::case::Case;
use super::script::Script;
use super::source::{Feed, MockSource};
use super::stub::{self, Stub, effect_of};
use crate::load::{CrashFacts, EmptySource, Mocks};
use crate::trial::Trial;

const MAX_STUB_CONCURRENCY: usize = 1000;

type Record = Arc<Mutex<Vec<Value>>>;

/// What stands in for the sources, calls and sinks of a flow, and what its steps have sent. It outlasts a crash.
pub(super) struct TestHarness {
    inputs: Vec<(Option<Scalar>, Arc<Feed>)>,
    scripts: Vec<(Scalar, Arc<Script<stub::Error>>)>,
    /// The names of all steps that could have a stub.
    steps: Mutex<Vec<String>>,
    records: BTreeMap<String, Record>,
    /// What each sink without a stub has been given.
    written: Mutex<BTreeMap<String, Written>>,
    has_task_graph: AtomicBool,
    clock: Clock,
    trial: Arc<Trial>,
}

#[derive(Default)]
struct Written {
    record: Record,
    is_file: bool,
    /// How many messages it had at the last checkpoint.
    saved: usize,
}

/// Keeps its messages, and passes them on.
struct Recorder {
    record: Record,
    /// The name of the sink that it stands in for. That of a port has none.
    sink: Option<String>,
    trial: Arc<Trial>,
}

impl TestHarness {
    pub(super) fn new(case: &Case, clock: Clock, trial: Arc<Trial>) -> Result<Self, ConfigError> {
        let scripts =
            case.stubs.iter().map(|(name, node)| Ok((name.clone(), Arc::new(Script::read(node, &clock)?))));
        let names = case.expected.iter().map(|(name, _)| name.text()).chain(["dead_letter"]);
        let records = names.map(|name| (name.into(), Record::default())).collect();
        let inputs = case.inputs.iter().map(|(name, events)| (name.clone(), Feed::new(events.clone())));
        Ok(Self {
            inputs: inputs.collect(),
            scripts: scripts.collect::<Result<_, ConfigError>>()?,
            steps: Mutex::default(),
            records,
            written: Mutex::default(),
            has_task_graph: AtomicBool::new(false),
            clock,
            trial,
        })
    }

    /// With `is_own`, it also gets an input that has no name.
    fn feed(&self, step: &str, is_own: bool) -> Option<Arc<Feed>> {
        let is_for_step = |name: &Option<Scalar>| name.as_ref().map_or(is_own, |name| name.text() == step);
        self.inputs.iter().find(|(name, _)| is_for_step(name)).map(|(_, feed)| feed.clone())
    }

    fn source(&self, feed: Option<Arc<Feed>>, state: Option<(StateHandle, bool)>) -> Box<dyn Source> {
        match feed {
            Some(feed) => Box::new(MockSource::new(feed, state, self.clock.clone(), self.trial.clone())),
            None => Box::new(EmptySource),
        }
    }

    fn sink(&self, step: &str, is_file: bool) -> Work {
        let mut written = self.written.lock();
        let record =
            written.entry(step.into()).or_insert(Written { is_file, ..Written::default() }).record.clone();
        Work::Transform(Box::new(Recorder { record, sink: Some(step.into()), trial: self.trial.clone() }))
    }

    pub(super) fn is_file(&self, sink: &str) -> bool {
        self.written.lock().get(sink).is_some_and(|written| written.is_file)
    }

    pub(super) fn has_task_graph(&self) -> bool {
        self.has_task_graph.load(Ordering::Relaxed)
    }

    pub(super) fn note_checkpoint(&self) {
        for written in self.written.lock().values_mut() {
            written.saved = written.record.lock().len();
        }
    }

    /// Takes back what `sink` has been given since the last checkpoint.
    pub(super) fn roll_back(&self, sink: &str) {
        if let Some(written) = self.written.lock().get(sink) {
            written.record.lock().truncate(written.saved);
        }
    }

    /// Has all messages come again, as those of a finite source do unless a checkpoint is past them.
    pub(super) fn forget_acknowledgements(&self) {
        self.inputs.iter().for_each(|(_, feed)| feed.forget_acknowledgements());
    }

    /// Takes all that ports have sent and sinks have been given so far, by their names.
    pub(super) fn take_messages(&self) -> BTreeMap<String, Vec<Value>> {
        let written = self.written.lock();
        let all = self.records.iter().chain(written.iter().map(|(name, sink)| (name, &sink.record)));
        all.map(|(name, record)| (name.clone(), std::mem::take(&mut *record.lock()))).collect()
    }

    fn recorder(&self, name: &str, is_sink: bool) -> Work {
        let record = self.records[name].clone();
        Work::Transform(Box::new(Recorder {
            record,
            sink: is_sink.then(|| name.into()),
            trial: self.trial.clone(),
        }))
    }

    pub(super) fn check_stubs(&self) -> Result<(), ConfigError> {
        let steps = self.steps.lock();
        let Some((name, _)) =
            self.scripts.iter().find(|(name, _)| !steps.iter().any(|step| step == name.text()))
        else {
            return Ok(());
        };
        Err(name.error(format_args!(
            "no step that can have a stub is named `{}`; {}",
            name.text(),
            suggest(name.text(), steps.iter().map(String::as_str))
        )))
    }

    pub(super) fn recorded(&self, name: &str) -> Vec<Value> {
        self.records[name].lock().clone()
    }
}

impl Mocks for TestHarness {
    fn replacement(
        &self,
        work: &Work,
        verb: &Verb,
        facts: CrashFacts,
        context: &BuildContext<'_>,
    ) -> Option<Work> {
        if matches!(work, Work::Source(_)) {
            let state = context.state_for(StateKind::Position, Some(("input", context.step)));
            let feed = self.feed(context.step, true);
            return Some(Work::Source(self.source(feed, Some((state, facts.is_replayable())))));
        }
        self.steps.lock().push(context.step.into());
        let script = self
            .scripts
            .iter()
            .find(|(name, _)| name.text() == context.step)
            .map(|(_, script)| script.clone());
        let wait = if let Work::Async(operator) = work { operator.wait() } else { WaitKind::Sequential };
        if script.is_none() && !matches!(wait, WaitKind::Call { .. }) {
            self.has_task_graph.fetch_or(verb.name == "task_graph", Ordering::Relaxed);
            // A sink only passes its messages on.
            return work.is_sink().then(|| self.sink(context.step, facts.writes_files()));
        }
        let into = context.settings.get("into").and_then(|into| into.read("`into`", context.compiler).ok());
        let wait = match wait {
            WaitKind::Steps { has_effects, .. } => {
                WaitKind::Call { has_effects, max_concurrency: MAX_STUB_CONCURRENCY }
            }
            other => other,
        };
        Some(Work::Async(Box::new(Stub {
            script,
            into,
            wait,
            verb: verb.clone(),
            step: context.step.into(),
            trial: self.trial.clone(),
        })))
    }

    fn side_output(&self, name: &str) -> Box<dyn Source> {
        self.source(self.feed(name, false), None)
    }

    fn dead_letter_recorder(&self) -> Work {
        self.recorder("dead_letter", true)
    }

    fn port_recorders(&self) -> Vec<(String, Work)> {
        let ports = self.records.keys().filter(|name| *name != "dead_letter");
        ports.map(|port| (port.clone(), self.recorder(port, false))).collect()
    }

    fn trial(&self) -> Arc<Trial> {
        self.trial.clone()
    }
}

impl Transform for Recorder {
    fn apply(&self, input: &mut OperatorContext<'_>) {
        while let Some(message) = input.take() {
            // The task in which the crash comes runs to its end, but must leave no trace.
            if !self.trial.is_down() {
                self.record.lock().push(message.value().clone());
            }
            if let Some(sink) = &self.sink {
                self.trial.make(&effect_of(sink, &message, input.origin()));
            }
            input.send(0, message);
        }
    }
}
