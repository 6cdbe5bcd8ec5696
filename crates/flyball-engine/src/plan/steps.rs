//! The stages that each kind of step becomes.

use std::num::NonZeroUsize;
use std::sync::Arc;

use parking_lot::Mutex;

use super::buffer::consumption_of;
use super::hints::{ONE_AT_A_TIME, PlacementHints};
use super::join::{AwaitGroup, CollectParts};
use super::{EnclosingScope, Planner, StageInput};
use crate::executor::GENERAL_POOL;
use crate::graph::{Concurrency, Consistency, Graph, Input, Port, Step, StepId, Work};
use crate::limit::ConcurrencyLimit;
use crate::message::HEAD_PORT;
use crate::metrics::StepMetrics;
use crate::stage::{Action, ScopePlan, SinkWriter, StageId};
use crate::step::{
    BatchWriter, Encoder, Source, SourceProjection, StatefulOperator, Turns, WaitKind, Writer,
};
use crate::threading::Model;

/// The most groups that a join waits for at once.
const MAX_GROUPS: NonZeroUsize = NonZeroUsize::new(4096).unwrap();

impl Planner<'_> {
    /// `needed` is the most that it or a step after it needs of barriers.
    pub(super) fn add_step(&mut self, mut step: Step, projection: SourceProjection, needed: Consistency) {
        let wait = if let Work::Async(operator) = &step.work { Some(operator.wait()) } else { None };
        let hints = self.hints(&step, wait);
        let mut inputs = self.stage_inputs(&step.inputs);
        self.add_metrics(&step, wait, &hints);

        let buffer = step.buffer.take().map(|buffer| {
            let consumption = consumption_of(&step, needed == Consistency::Exact);
            self.add_buffer(buffer, consumption, step.buffer_projection(&projection), &inputs, &hints)
        });
        self.buffer_writers.push(buffer.as_ref().map(|buffer| buffer.writer));
        if let Some(buffer) = &buffer {
            inputs = vec![(buffer.reader, Port::Output(0))];
        }

        let is_source = matches!(step.work, Work::Source(_));
        let first = self.stages.len();
        let last = match step.work {
            Work::Source(source) => self.add_source(source, projection, &hints),
            Work::Transform(transform) => self.add_port(Action::Transform(transform), &inputs, &hints),
            Work::Async(operator) => self.add_port(Action::Async(operator), &inputs, &hints),
            Work::Stateful(operator) => self.add_stateful(operator, &inputs, &hints),
            Work::Sink(encoder, writer) => self.add_sink(encoder, writer, &inputs, &hints),
            Work::BatchSink(writer) => self.add_batch_sink(writer, step.concurrency, &inputs, &hints),
            Work::Join(StepId(split)) => self.add_join(self.last_stages[split], &inputs, &hints),
            Work::ScopeInput => self.add_queued(Action::Decode, &[], &hints.for_internal_stage()),
            Work::ScopeOutput => self.add_queued(Action::Gather, &inputs, &hints.for_internal_stage()),
        };
        for stage in &mut self.stages[first..] {
            stage.aligns_barriers = needed > Consistency::None;
        }
        self.stages[first].locks = step.locks;
        self.stages[if is_source { first } else { last }].on_barrier = step.on_barrier;
        if let Some(listener) = buffer.and_then(|buffer| buffer.on_step_barrier) {
            let stage = &mut self.stages[last];
            stage.on_barrier = Some(listener);
            stage.carries_barriers = true;
            stage.reports_consumption = true;
        }
        self.stages[last].scope = step.inner.map(|graph| self.plan_scope(graph, wait, &hints));
        self.stages[last].split = step.has_join.then_some(last);
        let head_ports = usize::from(step.has_join);
        self.stages[last].readers.resize(step.ports + head_ports + 1, Vec::new());
        self.last_stages.push(last);
    }

    fn stage_inputs(&self, inputs: &[Input]) -> Vec<StageInput> {
        let mut stages = Vec::new();
        for &Input(StepId(from), port) in inputs {
            stages.push((self.last_stages[from], port));
            stages.extend(
                self.buffer_writers[from].filter(|_| port == Port::Error).map(|writer| (writer, port)),
            );
        }
        stages
    }

    /// Makes `step` the current one.
    fn add_metrics(&mut self, step: &Step, wait: Option<WaitKind>, hints: &PlacementHints) {
        let is_reported = !matches!(step.work, Work::ScopeInput | Work::ScopeOutput);
        let is_monitored = is_reported && self.runtime.is_monitored();
        let mut metrics = StepMetrics::new(&step.name, is_monitored.then(|| self.runtime.now()));
        metrics.limit_cause = self.limit_cause(step, wait, hints);
        metrics.is_limit_per_run = self.is_in_scope() && wait.is_some() && !hints.has_permits;
        self.step = Arc::new(metrics);
        if is_reported {
            self.steps.push(self.step.clone());
        }
    }

    fn add_source(
        &mut self,
        source: Box<dyn Source>,
        projection: SourceProjection,
        hints: &PlacementHints,
    ) -> StageId {
        let pull = self.add_pull(source, projection);
        self.add_decoder(pull, hints)
    }

    pub(super) fn add_pull(&mut self, source: Box<dyn Source>, projection: SourceProjection) -> StageId {
        let own_thread = self.register_executor(self.new_thread());
        let is_repeatable = source.is_repeatable();
        let is_shared = source.is_shared();
        let pull = self.add_io(Action::Pull(Mutex::new(source), projection), &[], Some(own_thread));
        self.stages[pull].may_shed = is_repeatable;
        self.stages[pull].is_shared_source = is_shared;
        pull
    }

    pub(super) fn add_decoder(&mut self, pull: StageId, hints: &PlacementHints) -> StageId {
        self.add_port(Action::Decode, &[(pull, Port::Output(0))], &hints.for_internal_stage())
    }

    fn add_stateful(
        &mut self,
        operator: Box<dyn StatefulOperator>,
        inputs: &[StageInput],
        hints: &PlacementHints,
    ) -> StageId {
        let action = Action::Stateful { operator: Mutex::new(operator), is_in_scope: self.is_in_scope() };
        let hints = PlacementHints { concurrency: ONE_AT_A_TIME, ordered: true, ..hints.clone() };
        self.add_queued(action, inputs, &hints)
    }

    pub(super) fn add_sink(
        &mut self,
        encoder: Option<Box<dyn Encoder>>,
        writer: Box<dyn Writer>,
        inputs: &[StageInput],
        hints: &PlacementHints,
    ) -> StageId {
        // Locks have to be held while a message is written, not while it is encoded.
        let encoder = if hints.has_locks { None } else { encoder };
        let write = Action::Write {
            is_batch: false,
            max_batch_bytes: 0,
            turns: None,
            writer: Mutex::new(Some(SinkWriter::Stream(writer))),
            has_encoder: encoder.is_some(),
            is_in_scope: self.is_in_scope(),
        };
        let Some(encoder) = encoder else { return self.add_io(write, inputs, None) };
        let encode = self.add_port(Action::Encode(encoder), inputs, hints);
        self.add_io(write, &[(encode, Port::Output(0))], None)
    }

    /// The step's own limit is that on its writes, of which a batch may have several.
    fn add_batch_sink(
        &mut self,
        writer: Box<dyn BatchWriter>,
        concurrency: Option<Concurrency>,
        inputs: &[StageInput],
        hints: &PlacementHints,
    ) -> StageId {
        let max = writer.max_in_flight().max(1);
        let limit = match concurrency.or(writer.overlaps_by_default().then_some(Concurrency::Auto)) {
            Some(Concurrency::Max(limit)) => ConcurrencyLimit::fixed(limit.get().min(max), None),
            Some(Concurrency::Auto) if max > 1 && self.threading.elastic => self.tuned_limit(max, None),
            Some(Concurrency::Auto) => ConcurrencyLimit::fixed(self.threading.threads.min(max), None),
            None => ConcurrencyLimit::fixed(1, None),
        };
        self.step.set_limit(&limit);
        let write = Action::Write {
            is_batch: true,
            max_batch_bytes: writer.max_batch_bytes(),
            turns: (!self.is_in_scope() && !hints.has_locks).then(Turns::default),
            writer: Mutex::new(Some(SinkWriter::Batch(writer.into()))),
            has_encoder: false,
            is_in_scope: self.is_in_scope(),
        };
        self.add_io(write, inputs, None)
    }

    fn add_join(&mut self, split: StageId, inputs: &[StageInput], hints: &PlacementHints) -> StageId {
        // One at a time, so that several results of one part keep their order.
        let collect_hints =
            PlacementHints { concurrency: ONE_AT_A_TIME, has_permits: false, ..hints.clone() };
        self.add_queued(Action::Transform(Box::new(CollectParts(split))), inputs, &collect_hints);

        let await_hints = PlacementHints {
            concurrency: Concurrency::Max(MAX_GROUPS),
            pool: None,
            ..hints.for_internal_stage()
        };
        let heads = (split, Port::Output(HEAD_PORT));
        let id = self.add_queued(Action::Async(Box::new(AwaitGroup)), &[heads], &await_hints);
        self.stages[id].awaits_groups = true;
        self.stages[id].may_shed = false;
        id
    }

    fn plan_scope(&mut self, graph: Graph, wait: Option<WaitKind>, hints: &PlacementHints) -> Arc<ScopePlan> {
        let pool = self.inner_pool(wait, hints);
        let is_tuned = self.step.limit().is_tuned()
            || matches!(wait, Some(WaitKind::Steps { is_tuned: true, .. }))
            || pool.as_ref().is_some_and(|pool| pool.is_tuned())
            || self.is_in_tuned_scope();
        let enclosing = match &pool {
            Some(pool) => EnclosingScope { model: Model::Dynamic, pool: Some(pool.clone()), is_tuned },
            None if hints.model == Model::Dynamic => {
                let pool = hints.scope_pool.clone().unwrap_or_else(|| self.pool(GENERAL_POOL));
                EnclosingScope { model: Model::Dynamic, pool: Some(pool), is_tuned }
            }
            None => EnclosingScope { model: hints.model, pool: None, is_tuned },
        };
        let planner = Planner::new(self.job, self.threading, self.runtime, Some(enclosing));
        let (plan, steps) = planner.plan(graph);
        self.inner_steps.extend(steps);
        Arc::new(ScopePlan { plan, pool, is_pool_named: hints.pool.is_some() })
    }
}
