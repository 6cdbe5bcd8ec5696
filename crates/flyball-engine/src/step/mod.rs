//! The contracts between the engine and each kind of step.
//!
//! Nothing here knows how steps are planned, scheduled or run.

mod async_operator;
mod back_off;
mod barrier;
mod buffer;
mod call_context;
mod operator;
mod scope;
mod sink;
mod source;
mod tuning;
mod write_context;

pub use async_operator::{AsyncOperator, CallFuture, WaitKind};
pub use barrier::{BarrierListener, Passage};
pub use buffer::{Backlog, Buffer, BufferStop};
pub use call_context::{CallContext, LockTarget};
pub use operator::{LockNames, Prioritizer, StatefulOperator, Transform};
pub(crate) use scope::InnerSteps;
pub use scope::ScopeRun;
pub use sink::{BatchWriter, Encoder, WriteError, Writer};
pub use source::{Pull, Source, SourceProjection};
pub use tuning::{InFlight, StepTuning};
pub(crate) use write_context::Turns;
pub use write_context::WriteContext;
