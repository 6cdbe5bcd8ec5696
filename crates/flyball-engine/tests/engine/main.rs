//! The engine's promises, on a simulated runtime and on real threads.

mod barriers;
mod batch_sinks;
mod buffer;
mod delivery;
mod growth;
mod locks;
mod models;
mod nesting;
mod pools;
mod random_graphs;
mod simulation;
mod state;
mod steps;
mod tuner;
mod tuning;
