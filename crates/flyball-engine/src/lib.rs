//! Runs a graph of steps under any of Flyball's threading models.
//!
//! A [`Graph`] holds steps: a [`Source`], a [`Transform`], a [`StatefulOperator`], an [`AsyncOperator`], or a sink,
//! which is a [`Writer`] or a [`BatchWriter`]. [`Job::start`] places them on the threads of a [`Runtime`] as the
//! [`Threading`] says. `docs/internals/architecture.md` explains how order, back-pressure and acknowledgements work.
//!
//! The modules form layers. Each uses only its own and those above it in this table.
//!
//! | Layer | Modules | Holds |
//! |---|---|---|
//! | Data | `error`, `ack`, `tap`, `message` | What moves through a job |
//! | Machine | `change`, `memory`, `tuner`, `executor`, `limit`, `locks`, `runtime`, `metrics` | Threads, time, memory, locks, tuning and counters |
//! | Contracts | `step` | The traits that steps implement, and what the engine gives them |
//! | Description | `threading`, `graph` | What to run |
//! | Plan | `stage`, `plan` | Where each part of a step runs |
//! | Scheduler | `scheduler` | What runs next; it owns no thread, clock or I/O |
//! | Execution | `execution`, `job` | Running it, and the handle to a run |
//!
//! This crate is a part of the `flyball` program, not an interface for other programs.

mod ack;
mod change;
mod error;
mod execution;
mod executor;
mod graph;
mod job;
mod limit;
mod locks;
mod memory;
mod message;
mod metrics;
mod obstacles;
mod plan;
mod runtime;
mod scheduler;
mod stage;
mod step;
mod tap;
mod threading;
mod tuner;

pub use ack::Ack;
pub use change::{Change, Observer, Setting};
pub use error::{JobError, MessageError, Retryability};
pub use executor::{Executor, GENERAL_POOL, PoolGate, PoolQuota, SharedPool, Task};
pub use graph::{Concurrency, Consistency, Graph, Input, PoolChoice, Port, Step, StepId, Work};
pub use job::{Backpressure, Job};
pub use limit::LimitCause;
pub use locks::{
    DistributedLock, LockClaim, LockParticipant, LockRequest, LockSnapshot, Locks, Permits, Place,
};
pub use memory::Memory;
pub use message::{Batch, Message, OperatorContext, Origin, RepeatState, ScopeData, Sender, Stamp};
pub use metrics::{RunLimit, StepReport, StepSnapshot};
pub use obstacles::FailedAttempts;
pub use runtime::{Permission, PoolRules, QueueRules, Runtime, ThreadRuntime};
pub use scheduler::{BarrierStatus, StopKind};
pub use step::{
    AsyncOperator, Backlog, BarrierListener, BatchWriter, Buffer, BufferStop, CallContext, CallFuture,
    Encoder, InFlight, LockNames, LockTarget, Passage, Prioritizer, Pull, ScopeRun, Source, SourceProjection,
    StatefulOperator, StepTuning, Transform, WaitKind, WriteContext, WriteError, Writer,
};
pub use tap::Tap;
pub use threading::{Layer, Model, Preference, Preferences, Threading};
pub use tuner::{Attempt, ExtraAttempts, Tuner, Verdict};
