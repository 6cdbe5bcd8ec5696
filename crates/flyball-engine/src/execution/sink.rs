//! Runs a sink's writer on its I/O thread.
//!
//! No message of an assignment is acknowledged until all of them are written and flushed.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::Router;
use crate::ack::Ack;
use crate::error::JobError;
use crate::message::{Batch, Message, OperatorOutput, Origin};
use crate::runtime::Runtime;
use crate::scheduler::{Outcome, QueuedBatch};
use crate::stage::{Action, SinkWriter, Stage};
use crate::step::{BatchWriter, InFlightLimit, WriteError, Writer};

/// A sink's counts if its writer fails the job, and with it all the messages of the assignment.
struct CountsIfLost {
    received: u64,
    sent: u64,
    failed: u64,
}

impl CountsIfLost {
    fn of(stage: &Stage, batches: &[QueuedBatch]) -> Self {
        let size =
            |batch: &Batch| batch.encoded.as_ref().map_or(batch.messages.len(), |text| text.message_count);
        let messages = batches.iter().map(|queued| size(&queued.batch) as u64).sum::<u64>();
        // An encoder has counted them as received already.
        let has_encoder = matches!(stage.action, Action::Write { has_encoder: true, .. });
        Self {
            received: stage.step.received.load(Relaxed) + if has_encoder { 0 } else { messages },
            sent: stage.step.sent.load(Relaxed),
            failed: stage.step.failed.load(Relaxed) + messages,
        }
    }

    fn apply(self, stage: &Stage) {
        stage.step.received.fetch_max(self.received, Relaxed);
        stage.step.sent.store(self.sent, Relaxed);
        stage.step.failed.fetch_max(self.failed, Relaxed);
    }
}

pub(super) fn write(
    mut router: Router<'_>,
    batches: Vec<QueuedBatch>,
    runtime: &Arc<dyn Runtime>,
) -> Outcome {
    let unflushed: Vec<_> = batches.iter().map(|queued| queued.batch.ack.share()).collect();
    let stage = router.head_stage();
    with_writer(stage, |writer| {
        let counts = CountsIfLost::of(stage, &batches);
        let written = match writer {
            SinkWriter::Stream(writer) => write_stream(&mut router, &mut **writer, batches, &**runtime),
            SinkWriter::Batch(writer) => write_batch(&mut router, &mut **writer, batches, runtime),
        };
        if matches!(written, Err(JobError::Fatal(_))) {
            counts.apply(stage);
        }
        written?;
        unflushed.into_iter().for_each(Ack::settle);
        Ok(router.into_outcome())
    })
}

pub(super) fn finish(stage: &Stage) -> Outcome {
    with_writer(stage, |writer| {
        if let Some(writer) = writer.as_stream() {
            writer.finish()?;
        }
        Ok(Outcome::default())
    })
}

fn with_writer(stage: &Stage, work: impl FnOnce(&mut SinkWriter) -> Result<Outcome, JobError>) -> Outcome {
    let Action::Write { writer, .. } = &stage.action else { return Outcome::default() };
    let mut writer = writer.lock();
    let Some(writer) = writer.as_mut() else { return JobError::Cancelled.into() };
    work(writer).unwrap_or_else(Outcome::from)
}

fn write_batch(
    router: &mut Router<'_>,
    writer: &mut dyn BatchWriter,
    batches: Vec<QueuedBatch>,
    runtime: &Arc<dyn Runtime>,
) -> Result<(), JobError> {
    let stage = router.head_stage();
    let limit = InFlightLimit::new(stage.step.clone(), runtime.clone(), writer.max_in_flight() > 1);
    let messages: Vec<_> = unencoded_messages(&batches).collect();
    let outcomes = writer.write_batch(&messages, &limit)?;
    assert_eq!(outcomes.len(), messages.len(), "a batch writer gives one outcome for each message");

    let mut outcomes = outcomes.into_iter();
    process_all(router, batches, &**runtime, |batch| {
        let mut context = stage.begin_invocation(batch, usize::MAX);
        while let Some(message) = context.take() {
            match outcomes.next().expect("the outcomes have been counted") {
                Ok(None) => context.send(0, message),
                Ok(Some(value)) => context.send(0, message.result(0, value)),
                Err(error) => context.fail(&message, error),
            }
        }
        Ok(stage.end_invocation(context))
    })
}

fn write_stream(
    router: &mut Router<'_>,
    writer: &mut dyn Writer,
    batches: Vec<QueuedBatch>,
    runtime: &dyn Runtime,
) -> Result<(), JobError> {
    let stage = router.head_stage();
    process_all(router, batches, runtime, |batch| match batch.encoded.take() {
        Some(encoded) => {
            writer.write_encoded(&encoded.bytes)?;
            Ok(pass_on_encoded(stage, batch, encoded.message_count))
        }
        None => write_each(stage, writer, batch),
    })?;
    writer.flush()
}

/// Counts the `written` messages as sent. `batch` still has them only if a later step reads them.
fn pass_on_encoded(stage: &Stage, batch: &mut Batch, written: usize) -> OperatorOutput {
    let freed = written - batch.messages.len();
    stage.step.sent.fetch_add(freed as u64, Relaxed);
    let mut context = stage.begin_invocation(batch, usize::MAX);
    // They were sampled when they were encoded.
    context.skip_sampling();
    while let Some(message) = context.take() {
        context.send(0, message);
    }
    stage.end_invocation(context)
}

fn write_each(stage: &Stage, writer: &mut dyn Writer, batch: &mut Batch) -> Result<OperatorOutput, JobError> {
    let mut context = stage.begin_invocation(batch, usize::MAX);
    while let Some(message) = context.take() {
        match writer.write(&message, context.origin()) {
            Ok(()) => context.send(0, message),
            Err(WriteError::Message(error)) => context.fail(&message, error),
            Err(WriteError::Job(error)) => return Err(error),
        }
    }
    Ok(stage.end_invocation(context))
}

fn unencoded_messages(batches: &[QueuedBatch]) -> impl Iterator<Item = (&Message, &dyn Origin)> {
    let unencoded = batches.iter().map(|queued| &queued.batch).filter(|batch| batch.encoded.is_none());
    unencoded.flat_map(|batch| batch.messages.iter().map(|message| (message, &*batch.origin)))
}

/// Calls `process` until it has taken every message, in order, and routes its output.
fn process_all(
    router: &mut Router<'_>,
    batches: Vec<QueuedBatch>,
    runtime: &dyn Runtime,
    mut process: impl FnMut(&mut Batch) -> Result<OperatorOutput, JobError>,
) -> Result<(), JobError> {
    let has_encoder = matches!(router.head_stage().action, Action::Write { has_encoder: true, .. });
    router.push_input(batches);
    while let Some((id, mut batch)) = router.pending.pop() {
        let output = process(&mut batch)?;
        if !has_encoder {
            router.record_progress(output.taken, runtime.now());
        }
        router.route(id, batch, output);
    }
    Ok(())
}
