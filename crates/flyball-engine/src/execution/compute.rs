//! Runs an operator chain: a queued stage and the inline stages after it, as plain calls.
//!
//! An assignment is bounded in time and in output, and hands back the work that it does not get to.

use std::collections::VecDeque;
use std::sync::Arc;

use super::Router;
use crate::message::{Batch, DetachedOrigin, Encoded};
use crate::runtime::Runtime;
use crate::scheduler::{Outcome, QueuedBatch};
use crate::stage::{Action, Placement, StageId, TARGET_ASSIGNMENT_TIME};
use crate::step::Encoder;

/// An assignment hands back the rest of its work once its output weighs this much.
const MAX_OUTPUT_BYTES: usize = 1 << 20;
/// Encoded text goes to the writer in pieces of about this size at most.
const MAX_ENCODED_BYTES: usize = 256 << 10;

pub(super) fn run(mut router: Router<'_>, batches: Vec<QueuedBatch>, runtime: &dyn Runtime) -> Outcome {
    router.push_input(batches);
    let deadline = router.now + 2 * TARGET_ASSIGNMENT_TIME;
    while let Some((id, batch)) = router.pending.pop() {
        let stage = &router.stages[id];
        let guard = match &stage.placement {
            Placement::Inline { mutex: Some(mutex) } => Some(mutex.lock()),
            _ => None,
        };
        let started = router.now;
        stage.step.enter(started);
        let taken = match &stage.action {
            Action::Encode(encoder) => encode(&mut router, id, &**encoder, batch),
            _ => invoke(&mut router, id, batch),
        };
        router.now = runtime.now();
        stage.step.leave(taken, started, router.now);
        drop(guard);

        stage.batch_sizer.record(taken, router.now - started);
        // What is handed back is shared out among the threads, which is how one batch that turns out
        // to be slow, or to hold many messages, comes to use them all.
        let has_done_enough = router.now >= deadline || router.output_bytes >= MAX_OUTPUT_BYTES;
        if !router.has_error() && (has_done_enough || is_next_batch_too_large(&router)) {
            break;
        }
    }
    router.into_outcome()
}

fn is_next_batch_too_large(router: &Router<'_>) -> bool {
    let Some((id, batch)) = router.pending.last() else { return false };
    batch.len() >= 2 * router.stages[*id].batch_sizer.per_assignment()
}

/// Invokes a transform or a decoder once, and says how many messages it took.
fn invoke(router: &mut Router<'_>, id: StageId, mut batch: Batch) -> usize {
    let stage = &router.stages[id];
    let mut context = stage.begin_invocation(&mut batch, stage.batch_sizer.per_invocation());
    match &stage.action {
        Action::Transform(transform) => transform.apply(&mut context),
        _ => context.origin().decode(&mut context),
    }
    let output = stage.end_invocation(context);
    let taken = output.taken;
    router.route(id, batch, output);
    taken
}

/// Encodes the front of a batch for the writer, and says how many messages it took.
fn encode(router: &mut Router<'_>, id: StageId, encoder: &dyn Encoder, mut batch: Batch) -> usize {
    let stage = &router.stages[id];
    let writer = stage.readers[0][0];
    let max_messages = stage.batch_sizer.per_invocation().min(batch.len());
    let encoded = encode_front(encoder, &batch, max_messages);

    if stage.step.taps.want_samples() {
        for message in batch.messages.range(..encoded.message_count) {
            if !stage.step.taps.offer(&message.whole(&*batch.origin)) {
                break;
            }
        }
    }

    // When the first message is declined, its neighbours probably would be too.
    let is_declined = encoded.message_count == 0;
    let taken = if is_declined { max_messages } else { encoded.message_count };
    let is_passed_on = !router.stages[writer].readers[0].is_empty();
    let mut output = batch.derive(VecDeque::new());
    if is_declined || is_passed_on {
        output.messages.extend(batch.messages.drain(..taken));
    } else {
        // Nothing reads the messages again, so free them here, where they are in the cache.
        batch.messages.drain(..taken);
        output.origin = Arc::new(DetachedOrigin::default());
    }
    if !is_declined {
        output.encoded = Some(encoded);
    }
    router.send(writer, output);
    router.keep_rest(router.pending.len(), id, batch);
    taken
}

/// Stops at the first message that the encoder declines.
fn encode_front(encoder: &dyn Encoder, batch: &Batch, max_messages: usize) -> Encoded {
    let mut bytes = Vec::new();
    let mut message_count = 0;
    for message in batch.messages.range(..max_messages) {
        let length = bytes.len();
        if length >= MAX_ENCODED_BYTES || !encoder.encode(message, &*batch.origin, &mut bytes) {
            bytes.truncate(length);
            break;
        }
        message_count += 1;
        if message_count == 1 {
            let estimated_rest = bytes.len() * (max_messages - 1) * 5 / 4;
            bytes.reserve(estimated_rest.min(MAX_ENCODED_BYTES));
        }
    }
    Encoded { bytes, message_count }
}
