//! The public API, against real databases.

#[macro_use]
mod fixture;

mod addresses;
mod connections;
mod cursors;
mod dialects;
mod queries;
mod reads;
mod servers;
mod transactions;
mod upserts;
mod values;
mod writes;
