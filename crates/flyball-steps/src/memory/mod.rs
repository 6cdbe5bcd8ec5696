//! The steps that remember: what they hold, its limit, and how it gets into checkpoints.

mod hold;
mod seen;

use std::collections::BTreeMap;
use std::sync::Arc;

use bytesize::ByteSize;
use flyball_engine::{Ack, Batch, JobError, OperatorContext, Origin, StatefulOperator, Work};
use flyball_json::{Object, Value};
use flyball_workflow::Time;
use flyball_yaml::ConfigError;

use crate::checkpoint::StateHandle;
use crate::clock::Clock;
use crate::context::Context;
use crate::messaging::Traffic;
pub(crate) use hold::{Held, Hold};
pub(crate) use seen::Seen;

const MAX_PER_BATCH: usize = 1024;

/// What one verb remembers. It reads no clock.
pub(crate) trait Memory: Send + 'static {
    /// Whether its saved values stay after a run has succeeded. One that holds messages back cannot be inside a step.
    const OUTLASTS_RUN: bool = false;
    /// How to make it remember less.
    const ADVICE: &str;

    fn take(&mut self, turn: &mut OperatorContext<'_>, now: Time, released: &mut Vec<Released>);

    /// Releases what is due by `now`, which at the end is for ever.
    fn release(&mut self, _now: Time, _released: &mut Vec<Released>) {}

    fn due(&self) -> Option<Time> {
        None
    }

    fn bytes(&self) -> usize;

    fn save(&mut self, locker: &StateHandle);

    fn restore(&mut self, saved: BTreeMap<String, Value>, inherited: &Ack, locker: &StateHandle, now: Time);
}

/// A message that leaves, and those that it completes.
pub(crate) struct Released {
    pub value: Value,
    pub meta: Object,
    pub acks: Vec<Ack>,
}

struct Remembering<M> {
    memory: M,
    locker: StateHandle,
    /// Until the memory has been restored.
    inherited: Option<Ack>,
    released: Vec<Released>,
    most_bytes: usize,
    step: String,
    traffic: Arc<Traffic>,
    clock: Clock,
    /// The count of requests to release everything that it has answered.
    urged: u64,
}

struct Metas(Vec<Object>);

pub(crate) fn keeper<M: Memory>(verb: &str, memory: M, context: &Context) -> Result<Work, ConfigError> {
    if context.nesting.is_inside_step() && !M::OUTLASTS_RUN {
        return Err(context.settings.error(format_args!("`{verb}` gathers several messages, and the steps inside a step see one; move it out, or use `join`")));
    }
    let locker = context.locker(verb, M::OUTLASTS_RUN)?;
    let mut needs = context.checkpoints.needs.lock();
    needs.remembers = true;
    needs.is_cumulative |= M::OUTLASTS_RUN;
    Ok(Work::Stateful(Box::new(Remembering {
        memory,
        locker,
        inherited: Some(if M::OUTLASTS_RUN { Ack::new(drop) } else { context.checkpoints.inherited_share() }),
        released: Vec::new(),
        most_bytes: context.services.limits.held(),
        step: context.step.clone(),
        traffic: context.traffic.clone(),
        clock: context.services.clock.clone(),
        urged: 0,
    })))
}

/// The same text for values that jq finds equal.
pub(crate) fn identity(value: &Value) -> String {
    let inner = |value| flyball_json::with_stack(|| identity(value));
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(inner).collect::<Vec<_>>().join(",")),
        Value::Object(fields) => {
            let mut pairs: Vec<_> = fields
                .iter()
                .map(|(key, value)| format!("{}:{}", Value::from(key.clone()), inner(value)))
                .collect();
            pairs.sort();
            format!("{{{}}}", pairs.join(","))
        }
        _ => value.to_trimmed_json(),
    }
}

impl<M: Memory> Remembering<M> {
    fn restore(&mut self) {
        if let Some(inherited) = self.inherited.take() {
            self.memory.restore(
                self.locker.take_saved(),
                &inherited,
                &self.locker,
                self.clock.now().as_microsecond(),
            );
            inherited.settle();
        }
    }
}

impl<M: Memory> StatefulOperator for Remembering<M> {
    fn take(&mut self, turn: &mut OperatorContext<'_>) -> Result<(), JobError> {
        self.restore();
        let now = self.clock.now().as_microsecond();
        self.memory.release(now, &mut self.released);
        self.memory.take(turn, now, &mut self.released);
        if self.memory.bytes() > self.most_bytes {
            let (step, limit) = (&self.step, ByteSize(self.most_bytes as u64));
            return Err(JobError::Fatal(format!(
                "`{step}` holds more than the limit of {limit}; {}, or raise `limits.held`",
                M::ADVICE
            )));
        }
        Ok(())
    }

    fn release(&mut self, is_end: bool) -> Result<Vec<Batch>, JobError> {
        self.restore();
        let is_urged = std::mem::replace(&mut self.urged, self.traffic.urgings()) != self.urged;
        self.memory.release(
            if is_end || is_urged { Time::MAX } else { self.clock.now().as_microsecond() },
            &mut self.released,
        );
        let (mut released, mut batches) =
            (std::mem::take(&mut self.released).into_iter().peekable(), Vec::new());
        while released.peek().is_some() {
            let (mut values, mut metas, mut all_acks) = (Vec::new(), Vec::new(), Vec::new());
            for Released { value, meta, acks } in released.by_ref().take(MAX_PER_BATCH) {
                values.push(value);
                metas.push(meta);
                all_acks.extend(acks);
            }
            batches.push(Batch::new(Arc::new(Metas(metas)), values.into_iter(), Ack::joined(all_acks)));
        }
        Ok(batches)
    }

    fn is_due(&self) -> bool {
        let is_inherited = self.inherited.is_some() && !M::OUTLASTS_RUN;
        is_inherited
            || self.urged != self.traffic.urgings()
            || self.memory.due().is_some_and(|due| self.clock.has_passed(due))
    }

    fn checkpoint(&mut self) {
        if self.inherited.is_none() && self.locker.is_active() {
            self.memory.save(&self.locker);
        }
    }
}

impl Origin for Metas {
    fn meta(&self, record: u32) -> Object {
        self.0[record as usize].clone()
    }

    fn place(&self, record: u32) -> String {
        let meta = Value::from(self.meta(record));
        match (meta.field("file"), meta.field("line")) {
            (Some(file), Some(line)) => format!("{}:{line}", file.to_text()),
            _ => format!("message {}", meta.field("index").unwrap_or(&Value::Null)),
        }
    }
}
