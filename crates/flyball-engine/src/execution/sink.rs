//! Runs a sink's writer on its I/O thread.
//!
//! No message of an assignment is acknowledged until all of them are written and flushed.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use super::{Router, Runner};
use crate::ack::Ack;
use crate::error::JobError;
use crate::message::{Batch, Message, OperatorOutput, Origin};
use crate::runtime::Runtime;
use crate::scheduler::{Outcome, QueuedBatch, Ticket};
use crate::stage::{Action, SinkWriter, Stage};
use crate::step::{BatchWriter, StepTuning, WriteContext, WriteError, Writer};

/// A stream's counts if its writer fails the job, and with it all the messages of the assignment.
struct CountsIfLost {
    received: u64,
    sent: u64,
    failed: u64,
}

impl CountsIfLost {
    fn of(stage: &Stage, messages: u64) -> Self {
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

impl Runner {
    pub(super) fn write(
        &self,
        ticket: &Ticket,
        mut router: Router<'_>,
        batches: Vec<QueuedBatch>,
    ) -> Outcome {
        let stage = router.head_stage();
        let Action::Write { writer, turns, .. } = &stage.action else { unreachable!("only sinks write") };
        let unflushed: Vec<_> = batches.iter().map(|queued| queued.batch.ack.share()).collect();
        // Taken first, so that the next batch does not wait for good if this one finds no writer.
        let turn = turns.as_ref().map(|turns| turns.take(ticket.number));
        let mut writer = writer.lock();
        let written = match writer.as_mut() {
            None => Err(JobError::Cancelled),
            Some(SinkWriter::Stream(writer)) => {
                write_stream(&mut router, &mut **writer, batches, &*self.runtime)
            }
            Some(SinkWriter::Batch(shared)) => {
                let shared = shared.clone();
                drop(writer);
                let is_stopped = || self.scheduler.lock().has_ended(ticket.stage);
                let context = WriteContext {
                    tuning: StepTuning::new(
                        stage.step.clone(),
                        self.runtime.clone(),
                        shared.max_in_flight() > 1,
                    ),
                    turn,
                    turn_came: OnceLock::new(),
                    is_job_stopped: &is_stopped,
                    has_error_reader: stage.readers.last().is_some_and(|readers| !readers.is_empty()),
                };
                write_batch(&mut router, &*shared, batches, context, &*self.runtime)
            }
        };
        if let Err(error) = written {
            return error.into();
        }
        unflushed.into_iter().for_each(Ack::settle);
        router.into_outcome()
    }
}

pub(super) fn finish(stage: &Stage) -> Outcome {
    let Action::Write { writer, .. } = &stage.action else { return Outcome::default() };
    let finished = match writer.lock().as_mut() {
        Some(writer) => writer.as_stream().map_or(Ok(()), Writer::finish),
        None => Err(JobError::Cancelled),
    };
    finished.map_or_else(Outcome::from, |()| Outcome::default())
}

fn write_batch(
    router: &mut Router<'_>,
    writer: &dyn BatchWriter,
    batches: Vec<QueuedBatch>,
    write_context: WriteContext<'_>,
    runtime: &dyn Runtime,
) -> Result<(), JobError> {
    let stage = router.head_stage();
    let messages: Vec<_> = unencoded_messages(&batches).collect();
    let outcomes = writer.write_batch(&messages, &write_context).inspect_err(|error| {
        if matches!(error, JobError::Fatal(_)) {
            stage.step.received.fetch_add(messages.len() as u64, Relaxed);
            stage.step.failed.fetch_add(messages.len() as u64, Relaxed);
        }
    })?;
    assert_eq!(outcomes.len(), messages.len(), "a batch writer gives one outcome for each message");
    // The wait for the batch before is that one's time.
    router.now = write_context.turn_came.get().copied().unwrap_or(router.now);

    let mut outcomes = outcomes.into_iter();
    process_all(router, batches, runtime, |batch| {
        let mut context = stage.begin_invocation(batch, usize::MAX);
        while let Some(message) = context.take() {
            match outcomes.next().expect("the outcomes have been counted") {
                Ok(None) => context.send(0, message),
                Ok(Some(value)) => context.send(0, message.result(0, value)),
                Err(error) => context.fail(&message, error),
            }
        }
        Ok(stage.end_invocation(context))
    })?;
    if let Some(turn) = write_context.turn.filter(|_| !router.has_error()) {
        turn.finish();
    }
    Ok(())
}

fn write_stream(
    router: &mut Router<'_>,
    writer: &mut dyn Writer,
    batches: Vec<QueuedBatch>,
    runtime: &dyn Runtime,
) -> Result<(), JobError> {
    let stage = router.head_stage();
    let counts = CountsIfLost::of(stage, batches.iter().map(|queued| queued.batch.len() as u64).sum());
    let written = process_all(router, batches, runtime, |batch| match batch.encoded.take() {
        Some(encoded) => {
            writer.write_encoded(&encoded.bytes)?;
            Ok(pass_on_encoded(stage, batch, encoded.message_count))
        }
        None => write_each(stage, writer, batch),
    });
    let flushed = written.and_then(|()| writer.flush());
    if matches!(flushed, Err(JobError::Fatal(_))) {
        counts.apply(stage);
    }
    flushed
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
