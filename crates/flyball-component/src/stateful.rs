//! Steps that remember. The runtime gives them the time, bounds their memory, and saves and restores them.

use std::sync::Arc;

use bytesize::ByteSize;
use flyball_engine::{Ack, Batch, JobError, OperatorContext, Origin, StatefulOperator, Work};
use flyball_json::{Object, Value};
use flyball_yaml::ConfigError;

use crate::built::Built;
use crate::clock::Clock;
use crate::component::BuildContext;
use crate::flow_info::FlowInfo;
use crate::state::{Rows, StateHandle, StateKind};

const MAX_PER_BATCH: usize = 1024;

/// A time in microseconds since 1970, or a length of time in microseconds.
pub type Micros = i64;

/// What one verb remembers. It reads no clock, and one thread at a time runs it, in the order of input.
pub trait Stateful: Send + 'static {
    /// [`StateKind::Messages`] if it holds messages back, and otherwise [`StateKind::Keys`].
    const KIND: StateKind;

    /// The settings that its state is meaningless without.
    const IDENTITY: &[&str];

    /// How to make it remember less.
    const ADVICE: &str;

    /// Takes all messages from `input`. It sends or fails each there, or holds it with a share of the acknowledgement.
    fn process(&mut self, input: &mut OperatorContext<'_>, now: Micros, released: &mut Vec<Released>);

    /// Releases what is due by `now`, which at the end of input is [`Micros::MAX`].
    fn release(&mut self, _now: Micros, _released: &mut Vec<Released>) {}

    /// When it next has something to release.
    fn due(&self) -> Option<Micros> {
        None
    }

    /// About how much memory it takes.
    fn bytes(&self) -> usize;

    /// Puts what has changed since the last call into `state`.
    fn save(&mut self, state: &StateHandle);

    /// Called once, before all else. A message that is held again takes a share of `ack`.
    fn restore(
        &mut self,
        saved: Rows,
        ack: &Ack,
        state: &StateHandle,
        now: Micros,
    ) -> Result<(), DamagedState>;
}

/// A saved row that cannot be read, by its key.
#[derive(Debug, thiserror::Error)]
#[error("its saved value `{0}` cannot be read")]
pub struct DamagedState(pub String);

/// A message that leaves after it was held.
pub struct Released {
    /// Its value.
    pub value: Value,
    /// Its `$meta`.
    pub meta: Object,
    /// Those of the messages that it completes.
    pub acks: Vec<Ack>,
}

struct Operator<S> {
    inner: S,
    state: StateHandle,
    /// Present until the state has been restored.
    restored_ack: Option<Ack>,
    released: Vec<Released>,
    max_bytes: usize,
    step: String,
    flow: Arc<FlowInfo>,
    clock: Clock,
    seen_flush_requests: u64,
}

struct ReleasedOrigin(Vec<Object>);

/// The step that runs `inner`.
pub fn build<S: Stateful>(inner: S, context: &BuildContext<'_>) -> Result<Built, ConfigError> {
    let holds_messages = S::KIND == StateKind::Messages;
    if holds_messages && context.nesting.is_inner {
        return Err(context.settings.error(format_args!(
            "`{}` gathers several messages, and the steps inside a step see one; move it out, or use `join`",
            context.verb
        )));
    }
    let operator = Operator {
        inner,
        state: context.state(S::KIND, S::IDENTITY)?,
        restored_ack: Some(if holds_messages { context.flow.state.restored_ack() } else { Ack::new(drop) }),
        released: Vec::new(),
        max_bytes: context.services().limits.held(),
        step: context.step.into(),
        flow: context.flow.info.clone(),
        clock: context.services().clock.clone(),
        seen_flush_requests: 0,
    };
    Ok(Built::new(Work::Stateful(Box::new(operator))))
}

/// A length of time in microseconds.
pub fn micros(duration: std::time::Duration) -> Micros {
    duration.as_micros() as Micros
}

/// The same text for values that jq finds equal.
pub fn canonical_key(value: &Value) -> String {
    let inner = |value| flyball_json::with_stack(|| canonical_key(value));
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(inner).collect::<Vec<_>>().join(",")),
        Value::Object(fields) => {
            let pairs =
                fields.iter().map(|(key, value)| format!("{}:{}", Value::from(key.clone()), inner(value)));
            let mut pairs = Vec::from_iter(pairs);
            pairs.sort();
            format!("{{{}}}", pairs.join(","))
        }
        _ => value.to_trimmed_json(),
    }
}

impl<S: Stateful> Operator<S> {
    fn now(&self) -> Micros {
        self.clock.now().as_microsecond()
    }

    fn restore(&mut self) -> Result<(), JobError> {
        let Some(ack) = self.restored_ack.take() else { return Ok(()) };
        let now = self.now();
        self.inner.restore(self.state.take_saved(), &ack, &self.state, now).map_err(|damage| {
            let step = &self.step;
            JobError::Fatal(format!(
                "the state of `{step}` is damaged: {damage}; `flyball state forget` drops it"
            ))
        })?;
        ack.settle();
        Ok(())
    }
}

impl<S: Stateful> StatefulOperator for Operator<S> {
    fn process(&mut self, input: &mut OperatorContext<'_>) -> Result<(), JobError> {
        self.restore()?;
        let now = self.now();
        self.inner.release(now, &mut self.released);
        self.inner.process(input, now, &mut self.released);
        if self.inner.bytes() > self.max_bytes {
            let limit = ByteSize(self.max_bytes as u64);
            return Err(JobError::Fatal(format!(
                "`{}` holds more than the limit of {limit}; {}, or raise `limits.held`",
                self.step,
                S::ADVICE
            )));
        }
        Ok(())
    }

    fn release(&mut self, is_end: bool) -> Result<Vec<Batch>, JobError> {
        self.restore()?;
        let flush_requests = self.flow.flush_requests();
        let flush_requested = flush_requests != self.seen_flush_requests;
        self.seen_flush_requests = flush_requests;
        let until = if is_end || flush_requested { Micros::MAX } else { self.now() };
        self.inner.release(until, &mut self.released);

        let mut released = std::mem::take(&mut self.released).into_iter().peekable();
        let mut batches = Vec::new();
        while released.peek().is_some() {
            batches.push(batch_of(released.by_ref().take(MAX_PER_BATCH)));
        }
        Ok(batches)
    }

    fn is_due(&self) -> bool {
        let may_restore_messages = self.restored_ack.is_some() && S::KIND == StateKind::Messages;
        may_restore_messages
            || self.seen_flush_requests != self.flow.flush_requests()
            || self.inner.due().is_some_and(|due| self.clock.has_passed(due))
    }

    fn checkpoint(&mut self) {
        if self.restored_ack.is_none() && self.state.is_active() {
            self.inner.save(&self.state);
        }
    }
}

fn batch_of(released: impl Iterator<Item = Released>) -> Batch {
    let mut values = Vec::new();
    let mut metas = Vec::new();
    let mut acks = Vec::new();
    for message in released {
        values.push(message.value);
        metas.push(message.meta);
        acks.extend(message.acks);
    }
    Batch::new(Arc::new(ReleasedOrigin(metas)), values.into_iter(), Ack::joined(acks))
}

impl Origin for ReleasedOrigin {
    fn meta(&self, record: u32) -> Object {
        self.0[record as usize].clone()
    }

    fn location(&self, record: u32) -> String {
        let meta = Value::from(self.meta(record));
        match (meta.field("file"), meta.field("line")) {
            (Some(file), Some(line)) => format!("{}:{line}", file.to_text()),
            _ => format!("message {}", meta.field("index").unwrap_or(&Value::Null)),
        }
    }
}
