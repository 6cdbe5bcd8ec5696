//! The stages that each kind of step becomes.

use std::num::NonZeroUsize;
use std::sync::Arc;

use parking_lot::Mutex;

use super::crew::Wishes;
use super::{Inherited, Planner};
use crate::join::{Close, Collect};
use crate::level::Level;
use crate::stage::{Action, HEAD_PORT, Inside, SinkWriter, StageId};
use crate::tally::Tally;
use crate::{
    BatchWriter, Concurrency, Encoder, GENERAL_POOL, Graph, Input, Model, Port, Source, SourceProjection,
    Step, StepId, WaitKind, Work, Writer,
};

/// The most groups that a join waits for at once.
const MAX_GROUPS: NonZeroUsize = NonZeroUsize::new(4096).unwrap();

impl Planner<'_> {
    pub(super) fn add_step(&mut self, step: Step, demand: SourceProjection) {
        let wait = if let Work::Async(waiter) = &step.work { Some(waiter.wait()) } else { None };
        let wishes = self.wishes(&step, wait);
        let inputs: Vec<_> =
            step.inputs.iter().map(|&Input(StepId(from), port)| (self.exits[from], port)).collect();
        let is_listed = !matches!(step.work, Work::ScopeInput | Work::ScopeOutput);
        let monitored_from = (is_listed && self.runtime.is_monitored()).then(|| self.runtime.now());
        self.step = Arc::new(Tally::new(step.name, monitored_from));
        self.steps.extend(is_listed.then(|| self.step.clone()));

        let entrance = self.stages.len();
        let exit = match step.work {
            Work::Source(source) => self.add_source(source, demand, wishes.clone()),
            Work::Transform(transform) => self.add_port(Action::Transform(transform), &inputs, &wishes),
            Work::Async(waiter) => self.add_port(Action::Wait(waiter), &inputs, &wishes),
            Work::Stateful(keeper) => {
                let keep = Action::Keep { keeper: Mutex::new(keeper), is_inner: self.inherited.is_some() };
                let in_turn = Wishes {
                    concurrency: Concurrency::Max(NonZeroUsize::MIN),
                    ordered: true,
                    ..wishes.clone()
                };
                self.add_queued(keep, &inputs, &in_turn)
            }
            // Locks have to be held while a message is written, not while it is encoded.
            Work::Sink(encoder, writer) => {
                self.add_sink(encoder.filter(|_| !wishes.has_locks), writer, &inputs, &wishes)
            }
            Work::BatchSink(writer) => self.add_batch_sink(writer, step.concurrency, &inputs),
            Work::Join(StepId(split)) => self.add_join(self.exits[split], &inputs, wishes.clone()),
            Work::ScopeInput => self.add_queued(Action::Decode, &[], &wishes.clone().without_thread()),
            Work::ScopeOutput => self.add_queued(Action::Gather, &inputs, &wishes.clone().without_thread()),
        };
        self.stages[entrance].locks = step.locks;
        self.stages[exit].inside = step.inner.map(|graph| self.inside(graph, wait, &wishes));
        self.stages[exit].split = step.is_joined.then_some(exit);
        self.stages[exit].readers.resize(step.ports + usize::from(step.is_joined) + 1, Vec::new());
        self.exits.push(exit);
    }

    fn wishes(&self, step: &Step, wait: Option<WaitKind>) -> Wishes {
        let own = self.threading.for_step(step.model);
        let inherited = self.inherited.as_ref().filter(|_| own.is_none());
        let model = own.or(inherited.map(|inherited| inherited.model)).unwrap_or(self.threading.chosen);
        let has_locks = step.locks.is_some();
        Wishes {
            model,
            queue: step.queue,
            concurrency: step.concurrency.unwrap_or(Wishes::usual_concurrency(model, wait)),
            ordered: step.ordered,
            pool: step.pool.clone(),
            home: inherited.and_then(|inherited| inherited.home.clone()),
            has_locks,
            has_places: if self.inherited.is_some() { step.concurrency.is_some() } else { has_locks },
        }
    }

    fn add_source(&mut self, source: Box<dyn Source>, demand: SourceProjection, wishes: Wishes) -> StageId {
        let own_thread = self.executor(self.thread());
        let (is_repeatable, is_shared) = (source.is_repeatable(), source.is_shared());
        let pull = self.add_io(Action::Pull(Mutex::new(source), demand), &[], Some(own_thread));
        (self.stages[pull].may_shed, self.stages[pull].is_shared_source) = (is_repeatable, is_shared);
        self.add_port(Action::Decode, &[(pull, Port::Output(0))], &wishes.without_thread())
    }

    fn add_sink(
        &mut self,
        encoder: Option<Box<dyn Encoder>>,
        writer: Box<dyn Writer>,
        inputs: &[(StageId, Port)],
        wishes: &Wishes,
    ) -> StageId {
        let (first, is_inner) = (encoder.is_none(), self.inherited.is_some());
        let write = Action::Write {
            appetite: writer.appetite(),
            writer: Mutex::new(Some(SinkWriter::Stream(writer))),
            first,
            is_inner,
        };
        match encoder.map(|encoder| self.add_port(Action::Encode(encoder), inputs, wishes)) {
            Some(encode) => self.add_io(write, &[(encode, Port::Output(0))], None),
            None => self.add_io(write, inputs, None),
        }
    }

    /// The stage takes one batch at a time. The step's own level is the limit on the writes of that batch.
    fn add_batch_sink(
        &mut self,
        writer: Box<dyn BatchWriter>,
        concurrency: Option<Concurrency>,
        inputs: &[(StageId, Port)],
    ) -> StageId {
        let max = writer.max_in_flight().max(1);
        let limit = match concurrency {
            Some(Concurrency::Max(limit)) => Level::fixed(limit.get().min(max), None),
            Some(Concurrency::Auto) if max > 1 && self.threading.elastic => {
                Level::tuned(max, self.runtime.now(), None)
            }
            Some(Concurrency::Auto) => Level::fixed(self.threading.threads.min(max), None),
            None => Level::fixed(1, None),
        };
        self.step.set_level(&limit);
        let write = Action::Write {
            appetite: writer.max_batch_bytes(),
            writer: Mutex::new(Some(SinkWriter::Batch(writer))),
            first: true,
            is_inner: self.inherited.is_some(),
        };
        self.add_io(write, inputs, None)
    }

    fn add_join(&mut self, split: StageId, inputs: &[(StageId, Port)], wishes: Wishes) -> StageId {
        // One at a time, so that several results of one part keep their order.
        let in_turn =
            Wishes { concurrency: Concurrency::Max(NonZeroUsize::MIN), has_places: false, ..wishes.clone() };
        self.add_queued(Action::Transform(Box::new(Collect(split))), inputs, &in_turn);
        let many =
            Wishes { concurrency: Concurrency::Max(MAX_GROUPS), pool: None, ..wishes.without_thread() };
        let close =
            self.add_queued(Action::Wait(Box::new(Close)), &[(split, Port::Output(HEAD_PORT))], &many);
        (self.stages[close].is_counted, self.stages[close].may_shed) = (false, false);
        close
    }

    fn inside(&mut self, graph: Graph, wait: Option<WaitKind>, wishes: &Wishes) -> Arc<Inside> {
        let pool = wishes.inner_pool(wait, self.threading, self.runtime);
        let model = if pool.is_some() { Model::Dynamic } else { wishes.model };
        let general = || self.runtime.pool(GENERAL_POOL, self.threading.threads).executor;
        let home =
            (model == Model::Dynamic).then(|| pool.clone().or(wishes.home.clone()).unwrap_or_else(general));
        let planner = Planner::new(self.job, self.threading, self.runtime, Some(Inherited { model, home }));
        let (plan, steps) = planner.plan(graph);
        self.inner_steps.extend(steps);
        Arc::new(Inside { plan, pool, is_pool_named: wishes.pool.is_some() })
    }
}

impl Wishes {
    /// For a stage that is no port of the user's, and so gets no thread, lock or place of its own.
    fn without_thread(self) -> Self {
        let model = if self.model == Model::Dedicated { Model::Manual } else { self.model };
        Self { model, queue: None, has_locks: false, has_places: false, ..self }
    }
}
