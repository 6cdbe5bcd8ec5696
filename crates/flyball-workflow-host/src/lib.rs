//! Runs workflows on stored state, and connects them to flows.
//!
//! One thread, the host, runs all instances of a process. It works in rounds, each of which is one transaction, and it
//! makes a call only after the state that awaits the call has been committed. It knows no connector: calls go through
//! the [`CallExecutor`] that it is given.
//!
//! | Module | Job |
//! |---|---|
//! | `host` | The thread: rounds, turns, schedules, the index of events, and calls in flight |
//! | `workflows` | What the rest of the process can ask of the host |
//! | `registration` | The instances that one flow has the host run |
//! | `single_instance` | `flyball run` of a workflow |
//! | `verbs` | `workflow`, `signal` and `read_events` |
//!
//! This crate is a part of the `flyball` program, not an interface for other programs.

mod event;
mod executor;
mod file;
mod host;
mod registration;
mod single_instance;
mod time;
mod verbs;
mod workflows;

pub use event::{InvalidEvent, event};
pub use executor::{CallClient, CallExecutor, CallFuture, ProgramExit};
pub use file::WorkflowFile;
pub use host::Fault;
pub use single_instance::{SingleInstanceEnd, SingleInstanceFiles, SingleInstanceRun};
pub use verbs::register;
pub use workflows::{
    ExistingInstance, InstanceError, InstanceRetention, InstanceStatus, Selection, Workflows, describe_wait,
    wait_variables,
};
