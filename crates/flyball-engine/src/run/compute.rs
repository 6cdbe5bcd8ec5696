//! Runs a queued stage and the inline stages after it, as plain calls.

use std::sync::Arc;

use parking_lot::Mutex;

use super::Dispatch;
use crate::batch::Encoded;
use crate::message::Detached;
use crate::pace::ASSIGNMENT_TIME;
use crate::schedule::{Outcome, Parcel};
use crate::stage::{Action, Placement, StageId};
use crate::{Batch, Encoder, OperatorContext, Runtime};

/// An assignment hands back the rest of its work once its output weighs this much.
const MAX_OUTPUT_BYTES: usize = 1 << 20;
/// Encoded text goes to the writer in pieces of about this size at most.
const MAX_ENCODED_BYTES: usize = 256 << 10;

pub(super) fn compute(mut dispatch: Dispatch<'_>, parcels: Vec<Parcel>, runtime: &dyn Runtime) -> Outcome {
    dispatch.calls.extend(parcels.into_iter().rev().map(|parcel| (parcel.to, parcel.batch)));
    let deadline = dispatch.now + 2 * ASSIGNMENT_TIME;
    while let Some((id, batch)) = dispatch.calls.pop() {
        let stage = &dispatch.stages[id];
        let gate = if let Placement::Inline { gate } = &stage.placement { gate.as_ref() } else { None };
        let alone = gate.map(Mutex::lock);
        stage.step.enter(dispatch.now);
        let taken = call(&mut dispatch, id, batch);
        let now = runtime.now();
        let started = std::mem::replace(&mut dispatch.now, now);
        stage.step.leave(taken, started, now);
        drop(alone);

        stage.pace.learn(taken, now - started);
        // What is handed back is shared out among the threads, which is how one batch that turns out
        // to be slow, or to hold many messages, comes to use them all.
        let too_much = |(next, batch): &(StageId, Batch)| {
            batch.len() >= 2 * dispatch.stages[*next].pace.per_assignment()
        };
        let enough = now >= deadline || dispatch.parcel_bytes >= MAX_OUTPUT_BYTES;
        if dispatch.halt.is_none() && (enough || dispatch.calls.last().is_some_and(too_much)) {
            break;
        }
    }
    dispatch.into_outcome()
}

/// Gives a stage one turn, and says how many messages it took.
fn call(dispatch: &mut Dispatch<'_>, id: StageId, mut batch: Batch) -> usize {
    let stage = &dispatch.stages[id];
    if let Action::Encode(encoder) = &stage.action {
        return encode(dispatch, id, &**encoder, batch);
    }
    let mut turn = OperatorContext::new(stage, &mut batch, stage.pace.per_turn());
    match &stage.action {
        Action::Transform(transform) => transform.apply(&mut turn),
        _ => turn.origin().decode(&mut turn),
    }
    let results = turn.end();
    let taken = results.taken;
    dispatch.distribute(id, batch, results);
    taken
}

fn encode(dispatch: &mut Dispatch<'_>, id: StageId, encoder: &dyn Encoder, mut batch: Batch) -> usize {
    let stage = &dispatch.stages[id];
    let writer = stage.readers[0][0];
    let allowance = stage.pace.per_turn().min(batch.len());
    let (mut bytes, mut count) = (Vec::new(), 0);
    for message in batch.messages.range(..allowance) {
        let length = bytes.len();
        if length >= MAX_ENCODED_BYTES || !encoder.encode(message, &*batch.origin, &mut bytes) {
            bytes.truncate(length);
            break;
        }
        count += 1;
        if count == 1 {
            bytes.reserve((bytes.len() * (allowance - 1) * 5 / 4).min(MAX_ENCODED_BYTES));
        }
    }

    if stage.step.taps.is_wanted() {
        batch.messages.range(..count).all(|message| stage.step.taps.offer(message, &*batch.origin));
    }
    // When the first message is declined, its neighbours probably would be too.
    let taken = if count == 0 { allowance } else { count };
    let mut output = batch.derive(Default::default());
    if count > 0 && dispatch.stages[writer].readers[0].is_empty() {
        // Nothing reads the messages again, so free them here, where they are in the cache.
        batch.messages.drain(..taken);
        output.origin = Arc::new(Detached::default());
    } else {
        output.messages.extend(batch.messages.drain(..taken));
    }
    output.encoded = (count > 0).then_some(Encoded { bytes, messages: count });
    dispatch.send(writer, output);
    dispatch.keep_rest(dispatch.calls.len(), id, batch);
    taken
}
