//! Reads a flow file: builds each step through the registry, and wires them into a graph.
//!
//! Loading touches nothing outside the process. It goes on after an error, so that all are found.

mod buffers;
mod builder;
mod declarations;
mod file;
mod flow;
mod groups;
mod guarantees;
mod inner;
mod keys;
mod mocks;
mod params;
mod placeholders;
mod reentry;
mod replica;
mod step;
mod summary;
mod view;
mod wiring;

pub(crate) use file::FlowFile;
pub use file::JobSettings;
pub use flow::{ConfigErrors, Flow, Submission};
pub use guarantees::{CrashFacts, Guarantee, WriterGuarantee};
pub(crate) use keys::CommonKeys;
pub(crate) use mocks::{EmptySource, Mocks};
pub use placeholders::{Placeholders, find_placeholders, placeholder_behind};
pub use replica::ReplicaFacts;
pub use summary::FlowSummary;
pub use view::GraphView;
