//! Runs a graph of steps under any of Flyball's threading models.
//!
//! A [`Graph`] holds steps of five kinds: a [`Source`], a [`Transform`], a [`Keeper`], a [`Waiter`] and a
//! [`Writer`]. [`Job::start`] places them on the threads of a [`Runtime`] as the [`Threading`] says.
//! `docs/architecture.md` explains how order, back-pressure and acknowledgements work.
//!
//! This crate is a part of the `flyball` program, not an interface for other programs.

mod ack;
mod attendant;
mod batch;
mod change;
mod failure;
mod gate;
mod graph;
mod group;
mod handover;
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
mod strain;
mod tally;
mod tap;
mod threading;
mod threads;
mod turn;

pub use ack::Ack;
pub use attendant::{Attendant, Want};
pub use batch::Batch;
pub use change::{Change, Observer, Setting};
pub use failure::{Failure, Halt, Outlook};
pub use gate::Gate;
pub use graph::{Concurrency, Demand, Graph, Input, PoolChoice, Port, Step, StepId, Work};
pub use job::{Epoch, Job};
pub use locks::{Arbiter, Bid, Claim, LockSnapshot, Locks, Party, Places};
pub use message::{Enclosure, Message, Origin};
pub use run::Unit;
pub use runtime::{Executor, GENERAL_POOL, Runtime, SharedPool, Task};
pub use schedule::Stop;
pub use share::Share;
pub use step::{
    Encoder, Keeper, LockNames, Pending, Pull, Rank, Source, Transform, Wait, Waiter, WriteError, Writer,
};
pub use strain::Strain;
pub use tally::{StepReport, StepSnapshot};
pub use tap::Tap;
pub use threading::{Layer, Model, Preference, Preferences, Threading};
pub use threads::{PoolRules, QueueRules, Threads};
pub use turn::Turn;
