//! Runs a graph of steps under any of Flyball's threading models.
//!
//! A [`Graph`] holds steps of five kinds: a [`Source`], a [`Transform`], a [`StatefulOperator`], a [`AsyncOperator`] and a
//! [`Writer`]. [`Job::start`] places them on the threads of a [`Runtime`] as the [`Threading`] says.
//! `docs/architecture.md` explains how order, back-pressure and acknowledgements work.
//!
//! This crate is a part of the `flyball` program, not an interface for other programs.

mod ack;
mod backpressure;
mod batch;
mod call_context;
mod change;
mod failure;
mod gate;
mod graph;
mod group;
mod handover;
mod in_flight;
mod job;
mod join;
mod level;
mod locks;
mod message;
mod pace;
mod plan;
mod run;
mod runtime;
mod schedule;
mod share;
mod stage;
mod step;
mod tally;
mod tap;
mod threading;
mod threads;
mod turn;

pub use ack::Ack;
pub use backpressure::Backpressure;
pub use batch::Batch;
pub use call_context::{CallContext, Resource};
pub use change::{Change, Observer, Setting};
pub use failure::{JobError, MessageError, Retryability};
pub use gate::Gate;
pub use graph::{Concurrency, Graph, Input, PoolChoice, Port, SourceProjection, Step, StepId, Work};
pub use in_flight::{InFlightLimit, InFlightWrite};
pub use job::{Epoch, Job};
pub use locks::{Claim, DistributedLock, LockParticipant, LockRequest, LockSnapshot, Locks, Permits};
pub use message::{Message, Origin, ScopeData};
pub use run::Unit;
pub use runtime::{Executor, GENERAL_POOL, Runtime, SharedPool, Task};
pub use schedule::Stop;
pub use share::Share;
pub use step::{
    AsyncOperator, BatchWriter, CallFuture, Encoder, LockNames, Pull, Rank, Source, StatefulOperator,
    Transform, WaitKind, WriteError, Writer,
};
pub use tally::{StepReport, StepSnapshot};
pub use tap::Tap;
pub use threading::{Layer, Model, Preference, Preferences, Threading};
pub use threads::{PoolRules, QueueRules, ThreadRuntime};
pub use turn::OperatorContext;
