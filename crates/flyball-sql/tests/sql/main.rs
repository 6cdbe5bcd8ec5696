//! The public API, against real databases.

#[macro_use]
mod fixture;

mod addresses;
mod connections;
mod copies;
mod cursors;
mod dialects;
mod queries;
mod reads;
mod refusals;
mod servers;
mod strictness;
mod transactions;
mod upserts;
mod values;
mod writes;
