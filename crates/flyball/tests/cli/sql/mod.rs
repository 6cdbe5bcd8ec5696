//! The SQL verbs, on SQLite and on real servers.

#[macro_use]
mod database;

mod batches;
mod outages;
mod rows;
mod servers;
mod transactions;
