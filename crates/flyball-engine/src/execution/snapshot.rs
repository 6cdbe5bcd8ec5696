//! Has a step save its state for a barrier.
//!
//! The steps inside a step save theirs with it, while it has no message.

use crate::error::JobError;
use crate::scheduler::{Outcome, Output};
use crate::stage::{Action, SinkWriter, Stage, with_inner_stages};

pub(super) fn take(stage: &Stage, barrier: u64) -> Outcome {
    for stage in with_inner_stages(std::slice::from_ref(stage)) {
        if let Err(error) = save(stage) {
            return error.into();
        }
    }
    stage.announce_barrier(barrier);
    Output::Barrier(barrier).into()
}

fn save(stage: &Stage) -> Result<(), JobError> {
    match &stage.action {
        Action::Stateful { operator, .. } => operator.lock().checkpoint(),
        Action::Write { writer, .. } => {
            if let Some(writer) = writer.lock().as_mut().and_then(SinkWriter::as_stream) {
                writer.checkpoint()?;
            }
        }
        _ => {}
    }
    Ok(())
}
