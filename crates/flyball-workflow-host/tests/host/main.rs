//! The host through its public interface, with a fake executor in place of the outside world.

mod fake;
mod flows;
mod instances;
mod server;
