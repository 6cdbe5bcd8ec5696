//! Turns a flow file into a graph for the engine. The verbs and the file formats are here.
//!
//! | Module | Job |
//! |---|---|
//! | `flow` | Reads a flow file and wires its steps |
//! | `running` | Looks after a flow from its start to its end |
//! | `verbs` | One file for each verb |
//! | `settings` | The types that settings are written in |
//! | `calls` | HTTP, programs, and the keys `retry`, `timeout`, `repeat` and `once` |
//! | `sql` | Databases and transactions |
//! | `workflows` | Runs workflows on stored state |
//! | `checkpoint`, `memory` | What survives a crash, and the steps that remember |
//! | `replay` | Dead letters on their way back in |
//! | `testing`, `clock` | Flows in a simulation |
//! | `messaging` | Brokers, and HTTP requests that come in |
//! | `input`, `output` | Files and pipes |
//! | `formats` | Records to values and back |
//!
//! This crate is a part of the `flyball` program, not an interface for other programs.

mod calls;
mod checkpoint;
mod clock;
mod cluster;
mod context;
mod enclosed;
mod flow;
mod formats;
mod input;
mod log;
mod memory;
mod messaging;
mod output;
mod progress;
mod replay;
mod running;
mod services;
mod settings;
mod sql;
pub mod testing;
mod verbs;
pub mod web;
mod workflows;

pub use calls::Secrets;
pub use flow::{ConfigErrors, Flow, FlowSummary, GraphView, Submission};
pub use formats::{DecimalMark, is_total_label};
pub use input::{EncodingLabel, Records};
pub use log::{Level, Log, one_line};
pub use progress::Progress;
pub use replay::Letters;
pub use running::{Changes, Outcome, Running, StandaloneRun, TICK, Timed, cpus};
pub use services::Services;
pub use settings::{
    BatchSize, Duration, Limits, Pools, Schedule, ThreadCount, ThreadingSettings, environment,
};
pub use verbs::{OwnVerb, flow_schema, reference};
pub use workflows::{
    InstanceError, Selection, SingleInstanceEnd, SingleInstanceFiles, SingleInstanceRun, Standing,
    WorkflowFile, Workflows, describe_wait, event,
};
