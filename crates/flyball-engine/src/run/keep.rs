//! Runs a keeper.

use super::Dispatch;
use crate::schedule::{Outcome, Output, Parcel};
use crate::{JobError, OperatorContext, Runtime, StatefulOperator};

pub(super) fn keep(
    mut dispatch: Dispatch<'_>,
    keeper: &mut dyn StatefulOperator,
    parcels: Vec<Parcel>,
    is_end: bool,
    runtime: &dyn Runtime,
) -> Outcome {
    let kept = take_all(&mut dispatch, keeper, parcels, runtime).and_then(|()| keeper.release(is_end));
    match kept {
        Ok(released) => {
            let stage = dispatch.station;
            dispatch.calls.extend(released.into_iter().rev().map(|batch| (stage, batch)));
            while let Some((id, mut batch)) = dispatch.calls.pop() {
                let mut turn = OperatorContext::new(dispatch.stage(), &mut batch, usize::MAX);
                turn.origin().decode(&mut turn);
                let results = turn.end();
                dispatch.distribute(id, batch, results);
            }
            dispatch.into_outcome()
        }
        Err(halt) => Output::Halt(halt).into(),
    }
}

fn take_all(
    dispatch: &mut Dispatch<'_>,
    keeper: &mut dyn StatefulOperator,
    parcels: Vec<Parcel>,
    runtime: &dyn Runtime,
) -> Result<(), JobError> {
    let stage = dispatch.stage();
    dispatch.calls.extend(parcels.into_iter().rev().map(|parcel| (parcel.to, parcel.batch)));
    while let Some((id, mut batch)) = dispatch.calls.pop() {
        let mut turn = OperatorContext::new(stage, &mut batch, usize::MAX);
        keeper.take(&mut turn)?;
        let (results, started) = (turn.end(), std::mem::replace(&mut dispatch.now, runtime.now()));
        stage.step.enter(started);
        stage.step.leave(results.taken, started, dispatch.now);
        dispatch.distribute(id, batch, results);
    }
    Ok(())
}
