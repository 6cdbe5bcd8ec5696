//! The SQL verbs, on SQLite and on real servers.

#[macro_use]
pub mod database;

mod batches;
mod exactly_once;
mod outages;
mod rows;
mod servers;
mod transactions;
