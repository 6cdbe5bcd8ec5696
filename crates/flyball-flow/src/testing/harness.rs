//! Takes the outside world out of a flow while that is read.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use flyball_component::clock::Clock;
use flyball_component::meta::basic_meta;
use flyball_component::{BuildContext, Verb};
use flyball_engine::{
    Ack, Batch, JobError, OperatorContext, Origin, Pull, Source, SourceProjection, Transform, WaitKind, Work,
};
use flyball_json::{Object, Value};
use flyball_yaml::{ConfigError, Scalar, suggest};
use parking_lot::Mutex;

use super::case::{Case, MockEvent};
use super::stub::{Script, Stub};
use crate::load::{EmptySource, Mocks};

const MAX_STUB_CONCURRENCY: usize = 1000;

type Record = Arc<Mutex<Vec<Value>>>;

/// What stands in for the sources, calls and sinks of a flow, and what its steps have sent.
pub(super) struct TestHarness {
    inputs: Vec<(Option<Scalar>, Vec<MockEvent>)>,
    scripts: Vec<(Scalar, Arc<Script>)>,
    /// The names of all steps that could have a stub.
    steps: Mutex<Vec<String>>,
    records: BTreeMap<String, Record>,
    clock: Clock,
}

struct MockSource {
    events: VecDeque<MockEvent>,
    sent: u64,
    clock: Clock,
}

struct MockOrigin(Object);

struct Recorder(Record);

impl TestHarness {
    pub(super) fn new(case: &Case, clock: Clock) -> Result<Self, ConfigError> {
        let scripts =
            case.stubs.iter().map(|(name, node)| Ok((name.clone(), Arc::new(Script::read(node, &clock)?))));
        let names = case.expected.iter().map(|(name, _)| name.text()).chain(["dead_letter"]);
        let records = names.map(|name| (name.into(), Record::default())).collect();
        Ok(Self {
            inputs: case.inputs.clone(),
            scripts: scripts.collect::<Result<_, ConfigError>>()?,
            steps: Mutex::default(),
            records,
            clock,
        })
    }

    /// With `is_own`, it also gets an input that has no name.
    fn source(&self, step: &str, is_own: bool) -> Box<dyn Source> {
        match self.inputs.iter().find(|(name, _)| name.as_ref().map_or(is_own, |name| name.text() == step)) {
            Some((_, events)) => {
                Box::new(MockSource { events: events.clone().into(), sent: 0, clock: self.clock.clone() })
            }
            None => Box::new(EmptySource),
        }
    }

    fn recorder(&self, name: &str) -> Work {
        Work::Transform(Box::new(Recorder(self.records[name].clone())))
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
    fn replacement(&self, work: &Work, verb: &Verb, context: &BuildContext<'_>) -> Option<Work> {
        if matches!(work, Work::Source(_)) {
            return Some(Work::Source(self.source(context.step, true)));
        }
        self.steps.lock().push(context.step.into());
        let script = self
            .scripts
            .iter()
            .find(|(name, _)| name.text() == context.step)
            .map(|(_, script)| script.clone());
        let wait = if let Work::Async(operator) = work { operator.wait() } else { WaitKind::Sequential };
        if script.is_none() && !matches!(wait, WaitKind::Call { .. }) {
            // A sink only passes its messages on.
            return work.is_sink().then(|| Work::Transform(Box::new(Recorder(Record::default()))));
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
        })))
    }

    fn side_output(&self, name: &str) -> Box<dyn Source> {
        self.source(name, false)
    }

    fn dead_letter_recorder(&self) -> Work {
        self.recorder("dead_letter")
    }

    fn port_recorders(&self) -> Vec<(String, Work)> {
        let ports = self.records.keys().filter(|name| *name != "dead_letter");
        ports.map(|port| (port.clone(), self.recorder(port))).collect()
    }
}

impl Source for MockSource {
    fn pull(&mut self, _projection: &SourceProjection, now: Instant) -> Result<Pull, JobError> {
        Ok(match self.events.pop_front() {
            None => Pull::End,
            Some(MockEvent::Wait(time)) => Pull::Later(now + time),
            Some(MockEvent::Send { message, meta: given }) => {
                let mut meta = basic_meta(0, self.sent, self.clock.now());
                given.iter().for_each(|(key, value)| meta.insert(key.clone(), value.clone()));
                self.sent += 1;
                Pull::Batch(Batch::new(Arc::new(MockOrigin(meta)), [message].into_iter(), Ack::new(drop)))
            }
        })
    }
}

impl Origin for MockOrigin {
    fn meta(&self, _record: u32) -> Object {
        self.0.clone()
    }

    fn location(&self, _record: u32) -> String {
        format!("message {}", self.0.get(&"index".into()).unwrap_or(&Value::Null))
    }
}

impl Transform for Recorder {
    fn apply(&self, input: &mut OperatorContext<'_>) {
        while let Some(message) = input.take() {
            self.0.lock().push(message.value().clone());
            input.send(0, message);
        }
    }
}
