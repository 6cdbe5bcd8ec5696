//! Runs a writer on its I/O thread.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::Dispatch;
use crate::schedule::{Outcome, Output, Parcel};
use crate::stage::{Action, SinkWriter, Stage};
use crate::turn::Results;
use crate::{
    Ack, Batch, BatchWriter, InFlightLimit, JobError, Message, OperatorContext, Origin, Runtime, WriteError,
    Writer,
};

pub(super) fn write(mut dispatch: Dispatch<'_>, parcels: Vec<Parcel>, runtime: &Arc<dyn Runtime>) -> Outcome {
    // These shares hold the acknowledgements back until the flush has succeeded.
    let unflushed: Vec<_> = parcels.iter().map(|parcel| parcel.batch.ack.share()).collect();
    with_writer(dispatch.stage(), |writer| {
        match writer {
            SinkWriter::Stream(writer) => write_stream(&mut dispatch, &mut **writer, parcels, &**runtime)?,
            SinkWriter::Batch(writer) => write_batch(&mut dispatch, &mut **writer, parcels, runtime)?,
        }
        unflushed.into_iter().for_each(Ack::settle);
        Ok(dispatch.into_outcome())
    })
}

fn write_batch(
    dispatch: &mut Dispatch<'_>,
    writer: &mut dyn BatchWriter,
    parcels: Vec<Parcel>,
    runtime: &Arc<dyn Runtime>,
) -> Result<(), JobError> {
    let stage = dispatch.stage();
    let limit = InFlightLimit::new(stage.step.clone(), runtime.clone(), writer.max_in_flight() > 1);
    let messages: Vec<_> = unencoded_messages(&parcels).collect();
    let outcomes = writer.write_batch(&messages, &limit)?;
    assert_eq!(outcomes.len(), messages.len(), "a batch writer gives one outcome for each message");

    let mut outcomes = outcomes.into_iter();
    pass_on(dispatch, parcels, &**runtime, |batch| {
        let mut turn = OperatorContext::new(stage, batch, usize::MAX);
        while let Some(message) = turn.take() {
            match outcomes.next().expect("the outcomes have been counted") {
                Ok(None) => turn.send(0, message),
                Ok(Some(value)) => turn.send(0, message.result(0, value)),
                Err(error) => turn.fail(&message, error),
            }
        }
        Ok(turn.end())
    })
}

fn write_stream(
    dispatch: &mut Dispatch<'_>,
    writer: &mut dyn Writer,
    parcels: Vec<Parcel>,
    runtime: &dyn Runtime,
) -> Result<(), JobError> {
    let stage = dispatch.stage();
    writer.preview(&mut unencoded_messages(&parcels))?;
    pass_on(dispatch, parcels, runtime, |batch| write_each(stage, writer, batch))?;
    writer.flush()
}

fn write_each(stage: &Stage, writer: &mut dyn Writer, batch: &mut Batch) -> Result<Results, JobError> {
    let written = batch.encoded.take();
    if let Some(encoded) = &written {
        writer.write_encoded(&encoded.bytes)?;
        stage.step.sent.fetch_add((encoded.messages - batch.messages.len()) as u64, Relaxed);
    }
    let mut turn = OperatorContext::new(stage, batch, usize::MAX);
    // What has been encoded was sampled then.
    turn.is_tapped &= written.is_none();
    while let Some(message) = turn.take() {
        let result = if written.is_some() { Ok(()) } else { writer.write(&message, turn.origin()) };
        match result {
            Ok(()) => {
                let message = writer.result().map(|value| message.result(0, value)).unwrap_or(message);
                turn.send(0, message);
            }
            Err(WriteError::Message(failure)) => turn.fail(&message, failure),
            Err(WriteError::Halt(halt)) => return Err(halt),
        }
    }
    Ok(turn.end())
}

fn unencoded_messages(parcels: &[Parcel]) -> impl Iterator<Item = (&Message, &dyn Origin)> {
    let batches = parcels.iter().map(|parcel| &parcel.batch).filter(|batch| batch.encoded.is_none());
    batches.flat_map(|batch| batch.messages.iter().map(|message| (message, &*batch.origin)))
}

/// Calls `process` until it has taken every message, in order, and sends on its results.
fn pass_on(
    dispatch: &mut Dispatch<'_>,
    parcels: Vec<Parcel>,
    runtime: &dyn Runtime,
    mut process: impl FnMut(&mut Batch) -> Result<Results, JobError>,
) -> Result<(), JobError> {
    let stage = dispatch.stage();
    dispatch.calls.extend(parcels.into_iter().rev().map(|parcel| (parcel.to, parcel.batch)));
    while let Some((id, mut batch)) = dispatch.calls.pop() {
        let results = process(&mut batch)?;
        if matches!(stage.action, Action::Write { first: true, .. }) {
            let started = std::mem::replace(&mut dispatch.now, runtime.now());
            stage.step.enter(started);
            stage.step.leave(results.taken, started, dispatch.now);
        }
        dispatch.distribute(id, batch, results);
    }
    Ok(())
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
    let outcome = writer.lock().as_mut().map_or(Err(JobError::Cancelled), work);
    outcome.unwrap_or_else(|halt| Output::Halt(halt).into())
}
