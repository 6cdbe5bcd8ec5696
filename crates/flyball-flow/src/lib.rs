//! Turns a flow file into a running job. It knows verbs only through a registry and what they declare.
//!
//! | Module | Job |
//! |---|---|
//! | `load` | Reads a flow file, builds its steps and wires them |
//! | `settings` | The keys `pools`, `restart`, `threading` and `synchronized` |
//! | `policy` | The keys `retry`, `timeout`, `repeat` and `once`, and sinks inside transactions |
//! | `checkpoint` | Goes on from a checkpoint, takes new ones, and shows and drops saved state |
//! | `running` | Looks after a flow from its start to its end |
//! | `replay` | Dead letters on their way back in |
//! | `testing` | Flows in a simulation |
//! | `schema`, `reference` | The JSON Schema of flows, and the reference page of verbs |
//!
//! This crate is a part of the `flyball` program, not an interface for other programs.

mod checkpoint;
mod environment;
mod load;
mod policy;
mod reference;
mod replay;
mod running;
mod schema;
mod settings;
pub mod testing;
mod trial;

pub use checkpoint::{ForgetError, SavedState, StateFilter, clear_run, forget_state, list_state};
pub use environment::Environment;
pub use load::{
    ConfigErrors, CrashFacts, Flow, FlowSummary, GraphView, Guarantee, JobSettings, Placeholders,
    ReplicaFacts, Submission, WriterGuarantee, find_placeholders, placeholder_behind,
};
pub use reference::reference;
pub use replay::{DeadLetters, LetterIndex, LetterOwner, OwnLetters, ReplayError};
pub use running::{ChangeLog, FinishedRun, Outcome, Running, StandaloneRun, TICK, TimedChange, cpus};
pub use schema::flow_schema;
pub use settings::{Pools, Restart, ThreadCount, ThreadingSettings};
