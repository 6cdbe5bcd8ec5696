//! Graphs of tasks: the verb `task_graph`, what it saves, and the timeline of a run.
//!
//! This crate is a part of the `flyball` program, not an interface for other programs.

mod graph;
mod saved;
mod schedule;
mod step;
mod timeline;

use flyball_component::Registry;

pub use saved::SavedGraph;
pub use timeline::Timeline;

/// Adds this crate's verb.
pub fn register(registry: &mut Registry) {
    registry.add::<step::TaskGraph>();
}
