//! The stages of a buffer: a sink for the steps before it, and a source for its step.

use std::sync::Arc;

use super::hints::PlacementHints;
use super::{Planner, StageInput};
use crate::graph::{Concurrency, Step, Work};
use crate::metrics::StepMetrics;
use crate::stage::{BufferLink, Consumption, StageId};
use crate::step::{BarrierListener, Buffer, BufferStop, SourceProjection};

pub(super) struct PlannedBuffer {
    /// The stage by whose `error` port a message leaves that the buffer cannot hold.
    pub writer: StageId,
    /// The stage that the step reads.
    pub reader: StageId,
    /// Present if the step's own stage is where barriers start.
    pub on_step_barrier: Option<BarrierListener>,
}

/// `leads_to_state` is whether `step` or one after it has state in checkpoints.
pub(super) fn consumption_of(step: &Step, leads_to_state: bool) -> Consumption {
    // Its results have to leave all at once, and it must have no state of its own.
    let may_be_overtaken = match &step.work {
        Work::Async(operator) => !operator.repeats() && step.on_barrier.is_none(),
        work => matches!(work, Work::BatchSink(_)),
    };
    match (may_be_overtaken, leads_to_state) {
        (true, true) => Consumption::Left,
        (false, true) => Consumption::Read,
        (_, false) => Consumption::Done,
    }
}

impl Planner<'_> {
    pub(super) fn add_buffer(
        &mut self,
        buffer: Buffer,
        consumption: Consumption,
        projection: SourceProjection,
        inputs: &[StageInput],
        hints: &PlacementHints,
    ) -> PlannedBuffer {
        let Buffer { encoder, writer, on_write_barrier, reader, on_read_barrier, backlog } = buffer;
        // The step's own settings and counts are not those of its buffer.
        let hints = PlacementHints {
            concurrency: Concurrency::Auto,
            ordered: true,
            pool: None,
            ..hints.for_internal_stage()
        };
        let metrics = Arc::new(StepMetrics::new(&self.step.name, None));
        let step_metrics = std::mem::replace(&mut self.step, metrics);

        let writer = self.add_sink(Some(encoder), writer, inputs, &hints);
        self.stages[writer].on_barrier = Some(on_write_barrier);
        self.stages[writer].fills = Some(backlog.clone());

        let pull = self.add_pull(reader, projection);
        let stage = &mut self.stages[pull];
        stage.carries_barriers = consumption == Consumption::Read;
        stage.may_shed = backlog.at_stop() == BufferStop::Keep;
        stage.buffer = Some(BufferLink { backlog, consumption });
        let mut on_step_barrier = Some(on_read_barrier);
        if consumption != Consumption::Left {
            stage.on_barrier = on_step_barrier.take();
        }
        let reader = self.add_decoder(pull, &hints);
        self.step = step_metrics;
        PlannedBuffer { writer, reader, on_step_barrier }
    }
}
