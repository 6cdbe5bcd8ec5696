//! Runs a writer on its I/O thread.

use std::sync::atomic::Ordering::Relaxed;

use super::Dispatch;
use crate::schedule::{Outcome, Output, Parcel};
use crate::stage::{Action, Stage};
use crate::{Batch, JobError, OperatorContext, Runtime, WriteError, Writer};

pub(super) fn write(mut dispatch: Dispatch<'_>, parcels: Vec<Parcel>, runtime: &dyn Runtime) -> Outcome {
    // These shares hold the acknowledgements back until the flush has succeeded.
    let unflushed: Vec<_> = parcels.iter().map(|parcel| parcel.batch.ack.share()).collect();
    with_writer(dispatch.stage(), |writer| {
        let plain = parcels.iter().map(|parcel| &parcel.batch).filter(|batch| batch.encoded.is_none());
        writer.preview(
            &mut plain.flat_map(|batch| batch.messages.iter().map(|message| (message, &*batch.origin))),
        )?;
        dispatch.calls.extend(parcels.into_iter().rev().map(|parcel| (parcel.to, parcel.batch)));
        while let Some((id, mut batch)) = dispatch.calls.pop() {
            let stage = dispatch.stage();
            let results = write_batch(stage, writer, &mut batch)?;
            if matches!(stage.action, Action::Write { first: true, .. }) {
                let started = std::mem::replace(&mut dispatch.now, runtime.now());
                stage.step.enter(started);
                stage.step.leave(results.taken, started, dispatch.now);
            }
            dispatch.distribute(id, batch, results);
        }
        writer.flush()?;
        unflushed.into_iter().for_each(crate::Ack::settle);
        Ok(dispatch.into_outcome())
    })
}

fn write_batch(
    stage: &Stage,
    writer: &mut dyn Writer,
    batch: &mut Batch,
) -> Result<crate::turn::Results, JobError> {
    let written = batch.encoded.take();
    if let Some(encoded) = &written {
        writer.write_encoded(&encoded.bytes)?;
        stage.step.sent.fetch_add((encoded.messages - batch.messages.len()) as u64, Relaxed);
    }
    let mut turn = OperatorContext::new(stage, batch, usize::MAX);
    // What has been encoded was sampled then.
    turn.is_tapped &= written.is_none();
    while let Some(message) = turn.take() {
        match if written.is_some() { Ok(()) } else { writer.write(&message, turn.origin()) } {
            Ok(()) => turn.send(0, writer.result().map(|value| message.result(0, value)).unwrap_or(message)),
            Err(WriteError::Message(failure)) => turn.fail(&message, failure),
            Err(WriteError::Halt(halt)) => return Err(halt),
        }
    }
    Ok(turn.end())
}

pub(super) fn finish(stage: &Stage) -> Outcome {
    with_writer(stage, |writer| writer.finish().map(|()| Outcome::default()))
}

fn with_writer(
    stage: &Stage,
    work: impl FnOnce(&mut (dyn Writer + 'static)) -> Result<Outcome, JobError>,
) -> Outcome {
    let Action::Write { writer, .. } = &stage.action else { return Outcome::default() };
    let outcome = writer.lock().as_deref_mut().map_or(Err(JobError::Cancelled), work);
    outcome.unwrap_or_else(|halt| Output::Halt(halt).into())
}
