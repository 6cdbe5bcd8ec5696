//! The pool, through its public interface.

mod auto;
mod backpressure;
mod batches;
mod control;
mod monitors;
mod order;
mod released_names;
mod scopes;
mod shutdown;
mod sizing;
mod support;
mod tasks;
mod threads;
