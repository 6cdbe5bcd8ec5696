//! The contracts between the engine and each kind of step.
//!
//! Nothing here knows how steps are planned, scheduled or run.

mod async_operator;
mod call_context;
mod in_flight;
mod operator;
mod scope;
mod sink;
mod source;
mod tuned_calls;

use flyball_pool::control::Outcome;

use crate::error::{MessageError, Retryability};
pub use async_operator::{AsyncOperator, CallFuture, WaitKind};
pub use call_context::{CallContext, LockTarget};
pub use in_flight::{InFlightLimit, InFlightWrite};
pub use operator::{LockNames, Prioritizer, StatefulOperator, Transform};
pub(crate) use scope::InnerSteps;
pub use scope::ScopeRun;
pub use sink::{BatchWriter, Encoder, WriteError, Writer};
pub use source::{Pull, Source, SourceProjection};

/// What a tuned limit learns from an attempt that ended with `error`, or with none.
fn attempt_outcome(error: Option<&MessageError>) -> Outcome {
    match error.map(MessageError::retryability) {
        None => Outcome::Success,
        Some(Retryability::Overloaded) => Outcome::Overloaded,
        Some(Retryability::Permanent | Retryability::Transient) => Outcome::Failed,
    }
}
