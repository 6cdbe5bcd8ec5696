//! Takes the outside world out of a flow while that is read.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use flyball_engine::{
    Ack, Batch, JobError, OperatorContext, Origin, Pull, Source, SourceProjection, Step, Transform, WaitKind,
    Work,
};
use flyball_json::{Object, Value};
use flyball_yaml::{ConfigError, Node, Scalar, suggest};
use parking_lot::Mutex;

use super::case::{Case, MockEvent};
use super::stub::{Script, Stub};
use crate::clock::Clock;
use crate::context::Context;
use crate::flow::{Declared, Silence};
use crate::input::basic_meta;

type Record = Arc<Mutex<Vec<Value>>>;

/// What stands in for the sources, calls and writers of a flow, and what has been heard of its steps.
pub struct TestHarness {
    inputs: Vec<(Option<Scalar>, Vec<MockEvent>)>,
    scripts: Vec<(Scalar, Arc<Script>)>,
    /// The names of all steps that could have a stub.
    steps: Mutex<Vec<String>>,
    records: BTreeMap<String, Record>,
    clock: Clock,
}

struct MockSource {
    cues: VecDeque<MockEvent>,
    sent: u64,
    clock: Clock,
}

struct Given(Object);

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

    /// What the step that is being read does in place of `work`. A writer only passes its messages on.
    pub(crate) fn cast(&self, work: Work, verb: &'static str, context: &mut Context) -> Work {
        let script = self
            .scripts
            .iter()
            .find(|(name, _)| name.text() == context.step)
            .map(|(_, script)| script.clone());
        let wait = if let Work::Async(waiter) = &work { waiter.wait() } else { WaitKind::Turn };
        if !matches!(work, Work::Source(_)) {
            self.steps.lock().push(context.step.clone());
        }
        match work {
            Work::Source(_) => Work::Source(self.source(&context.step, true)),
            _ if script.is_some() || matches!(wait, WaitKind::Call { .. }) => {
                (context.inner, context.inner_sketch) = (None, Vec::new());
                let into =
                    context.settings.get("into").and_then(|into| into.read("`into`", &context.compiler).ok());
                let wait = if let WaitKind::Steps { has_effects, .. } = wait {
                    WaitKind::Call { has_effects, most: 1000 }
                } else {
                    wait
                };
                Work::Async(Box::new(Stub { script, into, wait, verb, step: context.step.clone() }))
            }
            Work::Sink(..) => Work::Transform(Box::new(Recorder(Record::default()))),
            work => work,
        }
    }

    /// With `is_own`, it also gets an input that has no name.
    pub(crate) fn source(&self, step: &str, is_own: bool) -> Box<dyn Source> {
        match self.inputs.iter().find(|(name, _)| name.as_ref().map_or(is_own, |name| name.text() == step)) {
            Some((_, cues)) => {
                Box::new(MockSource { cues: cues.clone().into(), sent: 0, clock: self.clock.clone() })
            }
            None => Box::new(Silence),
        }
    }

    pub(crate) fn recorder(&self, name: &str) -> Work {
        Work::Transform(Box::new(Recorder(self.records[name].clone())))
    }

    /// A step that reads each port that the case expects something of.
    pub(crate) fn listeners(&self) -> Vec<Declared> {
        let listener = |port: &String| {
            let (name, node) = (format!("expect {port}"), Node::text(port));
            let input = Some(Vec::from_iter(node.scalar()));
            Declared {
                input,
                ..Declared::new(Step::new(&name, self.recorder(port)), "expect", name.clone(), &node)
            }
        };
        self.records.keys().filter(|name| *name != "dead_letter").map(listener).collect()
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

    pub(super) fn heard(&self, name: &str) -> Vec<Value> {
        self.records[name].lock().clone()
    }
}

impl Source for MockSource {
    fn pull(&mut self, _demand: &SourceProjection, now: Instant) -> Result<Pull, JobError> {
        Ok(match self.cues.pop_front() {
            None => Pull::End,
            Some(MockEvent::Wait(time)) => Pull::Later(now + time),
            Some(MockEvent::Send { message, meta: given }) => {
                let mut meta = basic_meta(0, self.sent, self.clock.now());
                given.iter().for_each(|(key, value)| meta.insert(key.clone(), value.clone()));
                self.sent += 1;
                Pull::Batch(Batch::new(Arc::new(Given(meta)), [message].into_iter(), Ack::new(drop)))
            }
        })
    }
}

impl Origin for Given {
    fn meta(&self, _record: u32) -> Object {
        self.0.clone()
    }

    fn place(&self, _record: u32) -> String {
        format!("message {}", self.0.get(&"index".into()).unwrap_or(&Value::Null))
    }
}

impl Transform for Recorder {
    fn apply(&self, turn: &mut OperatorContext<'_>) {
        while let Some(message) = turn.take() {
            self.0.lock().push(message.value().clone());
            turn.send(0, message);
        }
    }
}
