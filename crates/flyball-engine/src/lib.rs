//! Runs a graph of steps under any of Flyball's threading models.
//!
//! A [`Graph`] holds steps of four kinds: a [`Source`], a [`Transform`], a [`Waiter`] and a
//! [`Writer`]. [`Job::start`] places them on the threads of a [`Runtime`] as the [`Threading`] says.
//! `docs/architecture.md` explains how order, back-pressure and acknowledgements work.
//!
//! This crate is a part of the `flyball` program, not an interface for other programs.

mod ack;
mod batch;
mod failure;
mod gate;
mod graph;
mod job;
mod message;
mod pace;
mod plan;
mod run;
mod runtime;
mod schedule;
mod stage;
mod step;
mod tally;
mod threading;
mod threads;
mod timer;
mod turn;

pub use ack::Ack;
pub use batch::Batch;
pub use failure::{Failure, Halt};
pub use gate::Gate;
pub use graph::{PoolChoice, Concurrency, Demand, Graph, Input, Port, Step, StepId, Work};
pub use job::Job;
pub use message::{Message, Origin};
pub use runtime::{Executor, GENERAL_POOL, Runtime, SharedPool, Task};
pub use step::{Encoder, Pending, Pull, Rank, Source, Transform, Waiter, WriteError, Writer};
pub use threading::{Layer, Model, Preference, Preferences, Threading};
pub use tally::{StepReport, StepSnapshot};
pub use threads::{PoolRules, QueueRules, Threads};
pub use timer::Timer;
pub use turn::Turn;
