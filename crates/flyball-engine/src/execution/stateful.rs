//! Runs a stateful operator.
//!
//! It takes all of an assignment's messages, and is then asked for what it can release.

use super::Router;
use crate::error::JobError;
use crate::message::Batch;
use crate::runtime::Runtime;
use crate::scheduler::{Outcome, QueuedBatch};
use crate::step::StatefulOperator;

pub(super) fn run(
    mut router: Router<'_>,
    operator: &mut dyn StatefulOperator,
    batches: Vec<QueuedBatch>,
    is_end: bool,
    runtime: &dyn Runtime,
) -> Outcome {
    if let Err(error) = process_all(&mut router, operator, batches, runtime) {
        return error.into();
    }
    match operator.release(is_end) {
        Ok(released) => send_released(&mut router, released),
        Err(error) => return error.into(),
    }
    router.into_outcome()
}

fn process_all(
    router: &mut Router<'_>,
    operator: &mut dyn StatefulOperator,
    batches: Vec<QueuedBatch>,
    runtime: &dyn Runtime,
) -> Result<(), JobError> {
    let stage = router.head_stage();
    router.push_input(batches);
    while let Some((id, mut batch)) = router.pending.pop() {
        let mut context = stage.begin_invocation(&mut batch, usize::MAX);
        operator.process(&mut context)?;
        let output = stage.end_invocation(context);
        router.record_progress(output.taken, runtime.now());
        router.route(id, batch, output);
    }
    Ok(())
}

fn send_released(router: &mut Router<'_>, released: Vec<Batch>) {
    let stage = router.head_stage();
    for batch in released.into_iter().rev() {
        router.pending.push((router.head, batch));
    }
    while let Some((id, mut batch)) = router.pending.pop() {
        let mut context = stage.begin_invocation(&mut batch, usize::MAX);
        context.origin().decode(&mut context);
        let output = stage.end_invocation(context);
        router.route(id, batch, output);
    }
}
