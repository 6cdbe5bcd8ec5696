//! Programs: the verb `run`, and the child processes behind it, which workflows use too.

mod process;
mod run;
mod watchdog;

use flyball_component::Registry;
pub use process::{ProcessOutput, max_in_flight, run, spawn_error, stdin_bytes};

pub(crate) fn register(registry: &mut Registry) {
    registry.add::<run::Run>();
}
