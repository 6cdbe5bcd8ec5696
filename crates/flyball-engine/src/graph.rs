//! The graph: a job's steps, their settings and their connections.
//!
//! A step can only read from steps that were added before it, so there are no cycles.

use std::num::NonZeroUsize;
use std::sync::Arc;

use flyball_json::Projection;

use crate::step::{
    AsyncOperator, BarrierListener, BatchWriter, Buffer, Encoder, LockNames, Prioritizer, Source,
    SourceProjection, StatefulOperator, Transform, Writer,
};
use crate::threading::Model;

/// Steps and the connections between them.
#[derive(Default)]
pub struct Graph {
    pub(crate) steps: Vec<Step>,
}

/// A step's position in its graph.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StepId(pub(crate) usize);

/// One step, and how it wants to be run.
#[non_exhaustive]
pub struct Step {
    /// Its name in errors, reports and thread names.
    pub name: String,
    /// What it does.
    pub work: Work,
    /// How many output ports it has besides `error`.
    pub ports: usize,
    /// The ports that it reads. A source has none.
    pub inputs: Vec<Input>,
    /// Its own threading model, in place of the job's.
    pub model: Option<Model>,
    /// The capacity of a queue and thread of its own.
    pub queue: Option<NonZeroUsize>,
    /// The most messages in progress at once, in place of the model's default.
    pub concurrency: Option<Concurrency>,
    /// Whether its output keeps the order of its input.
    pub ordered: bool,
    /// The pool that runs it under any model.
    pub pool: Option<PoolChoice>,
    /// The locks that a message holds while it is in the step.
    pub locks: Option<Box<dyn LockNames>>,
    /// For an asynchronous operator, the steps that [`CallContext::run_steps`](crate::CallContext::run_steps) runs.
    /// The first is a [`Work::ScopeInput`] and the last a [`Work::ScopeOutput`].
    pub inner: Option<Graph>,
    /// Present if it, or a step inside it, has state in checkpoints.
    pub on_barrier: Option<BarrierListener>,
    /// How much that state depends on where a barrier is.
    pub consistency: Consistency,
    /// A queue in front of it that does not hold up the steps before it.
    pub buffer: Option<Buffer>,
    /// Whether it is a split whose parts a join gathers.
    pub(crate) has_join: bool,
}

/// How much a step's state depends on where a barrier is among its messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Consistency {
    /// It only has to have had the messages before the barrier.
    None,
    /// It must not have had later ones, but knows an earlier one that comes again.
    Idempotent,
    /// It has to be of exactly the messages before the barrier.
    Exact,
}

/// A pool that a step names.
#[derive(Clone)]
pub struct PoolChoice {
    /// The pool's name.
    pub name: String,
    /// The order of its queue, if that is not first in, first out.
    pub rank: Option<Arc<dyn Prioritizer>>,
}

/// The kinds of step.
pub enum Work {
    /// Brings messages in.
    Source(Box<dyn Source>),
    /// Computes.
    Transform(Box<dyn Transform>),
    /// Remembers.
    Stateful(Box<dyn StatefulOperator>),
    /// Waits.
    Async(Box<dyn AsyncOperator>),
    /// Takes messages out, and passes each on once it is written.
    Sink(Option<Box<dyn Encoder>>, Box<dyn Writer>),
    /// Takes messages out a batch at a time, and passes each on once it is written.
    BatchSink(Box<dyn BatchWriter>),
    /// Gathers what comes of the [parts](crate::OperatorContext::send_parts) of each message of this step into a list.
    Join(StepId),
    /// Sends the message that the steps inside a step are run for.
    ScopeInput,
    /// Takes their results.
    ScopeOutput,
}

/// A port of an earlier step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Input(pub StepId, pub Port);

/// An output port.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Port {
    /// One of the step's own, counted from 0.
    Output(usize),
    /// Where failed messages leave.
    Error,
}

/// The most messages that a step has in progress at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Concurrency {
    /// The runtime decides.
    Auto,
    /// This many.
    Max(NonZeroUsize),
}

impl Work {
    /// Whether it takes messages out.
    pub fn is_sink(&self) -> bool {
        matches!(self, Self::Sink(..) | Self::BatchSink(_))
    }
}

impl Step {
    /// A step with one output port and default settings.
    pub fn new(name: impl Into<String>, work: Work) -> Self {
        Self {
            name: name.into(),
            work,
            ports: 1,
            inputs: Vec::new(),
            model: None,
            queue: None,
            concurrency: None,
            ordered: true,
            pool: None,
            locks: None,
            inner: None,
            on_barrier: None,
            consistency: Consistency::Exact,
            buffer: None,
            has_join: false,
        }
    }

    /// What it needs of the steps before it, given what later steps need of its output.
    fn needs(&self, downstream: &Projection, with_json: bool) -> Projection {
        match &self.buffer {
            Some(buffer) if with_json && buffer.encoder.copies_json() => Projection::surface(),
            Some(buffer) => buffer.encoder.needs(),
            None => self.work_needs(downstream, with_json),
        }
    }

    /// What it needs of its buffer's reader.
    pub(crate) fn buffer_projection(&self, downstream: &SourceProjection) -> SourceProjection {
        SourceProjection {
            with_json: self.work_needs(&downstream.with_json, true),
            without_json: self.work_needs(&downstream.without_json, false),
        }
    }

    fn work_needs(&self, downstream: &Projection, with_json: bool) -> Projection {
        if self.locks.is_some() {
            return Projection::all();
        }
        match &self.work {
            Work::Transform(transform) => transform.needs(downstream),
            Work::Sink(Some(encoder), _) if with_json && encoder.copies_json() => downstream.clone(),
            Work::Sink(Some(encoder), _) => encoder.needs().union(downstream),
            _ => Projection::all(),
        }
    }
}

impl Graph {
    /// Adds a step. Panics if it reads a port that the graph does not have.
    pub fn add(&mut self, step: Step) -> StepId {
        for &Input(StepId(from), port) in &step.inputs {
            if let Port::Output(port) = port {
                assert!(port < self.steps[from].ports, "no such port");
            }
        }
        if let Work::Join(StepId(split)) = step.work {
            self.steps[split].has_join = true;
        }
        self.steps.push(step);
        StepId(self.steps.len() - 1)
    }

    /// Whether any step waits for time or for the outside world.
    pub fn waits(&self) -> bool {
        self.steps.iter().any(|step| matches!(step.work, Work::Async(_)))
    }

    /// Whether any step may change the outside world.
    pub fn has_effects(&self) -> bool {
        self.steps.iter().any(|step| match &step.work {
            Work::Async(operator) => operator.wait().has_effects(),
            work => work.is_sink() || matches!(work, Work::Stateful(_)),
        })
    }

    /// For each step, what the steps after it need of its output.
    pub(crate) fn projections(&self) -> Vec<SourceProjection> {
        let both = self.downstream_needs(true).into_iter().zip(self.downstream_needs(false));
        both.map(|(with_json, without_json)| SourceProjection { with_json, without_json }).collect()
    }

    /// For each step, the most that it, or one that its messages reach with no buffer between, needs of barriers.
    pub(crate) fn needed_consistency(&self) -> Vec<Consistency> {
        let mut needed = vec![Consistency::None; self.steps.len()];
        for (index, step) in self.steps.iter().enumerate().rev() {
            if step.on_barrier.is_some() {
                needed[index] = needed[index].max(step.consistency);
            }
            let of_inputs = if step.buffer.is_some() { Consistency::Exact } else { needed[index] };
            for &Input(StepId(from), _) in &step.inputs {
                needed[from] = needed[from].max(of_inputs);
            }
        }
        needed
    }

    fn downstream_needs(&self, with_json: bool) -> Vec<Projection> {
        let mut downstream = vec![Projection::surface(); self.steps.len()];
        for (index, step) in self.steps.iter().enumerate().rev() {
            let needs = step.needs(&downstream[index], with_json);
            for &Input(StepId(from), port) in &step.inputs {
                // A failed message is made whole again, so readers of `error` need nothing in advance.
                if port != Port::Error {
                    downstream[from] = downstream[from].union(&needs);
                }
            }
        }
        downstream
    }
}
