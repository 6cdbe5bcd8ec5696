//! Flyball in a Rust program: runs flows, and adds verbs and formats to them.
//!
//! | To | Use |
//! |---|---|
//! | Run a flow, maybe with functions as verbs | [`Flow`] |
//! | Add a source, a sink, a stateful step or a format | [`extension`], and a [`Registry`] |
//! | Make a `flyball` command that has those | [`main`] |
//!
//! ```
#![doc = include_str!("../examples/embed.rs")]
//! ```

mod cli;
pub mod extension;
mod flow;
mod registry;
mod setup;
mod workflow_calls;
mod workflow_testing;

pub use cli::main;
pub use flow::{Error, Flow, Report, StepReport};
pub use registry::Registry;
