//! Turns a flow file into a graph for the engine. The verbs and the file formats are here.
//!
//! | Module | Job |
//! |---|---|
//! | `flow` | Reads a flow file and wires its steps |
//! | `verbs` | One file for each verb |
//! | `settings` | The types that settings are written in |
//! | `calls` | HTTP, programs, and the keys `retry`, `timeout`, `repeat` and `once` |
//! | `sql` | Databases and transactions |
//! | `workflows` | Runs workflows on stored state |
//! | `checkpoint`, `memory` | What survives a crash, and the steps that remember |
//! | `replay` | Dead letters on their way back in |
//! | `messaging` | Brokers, and HTTP requests that come in |
//! | `input`, `output` | Files and pipes |
//! | `formats` | Records to values and back |
//!
//! This crate is a part of the `flyball` program, not an interface for other programs.

mod calls;
mod checkpoint;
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
mod settings;
mod sql;
mod verbs;
mod workflows;

pub use checkpoint::{Checkpoints, Ending};
pub use flow::{Flow, Outline, Submission};
pub use input::{EncodingLabel, Records};
pub use log::{Level, Log};
pub use progress::Progress;
pub use replay::Letters;
pub use settings::{
    BatchSize, Duration, Limits, Pools, Schedule, ThreadCount, ThreadingSettings, environment,
};
pub use verbs::reference;
pub use workflows::{Solo, SoloEnd, SoloFiles, WorkflowFile, Workflows};
