//! Tests of the `flyball` command, as its users run it.

mod advise;
mod commands;
mod csv;
mod delivery;
mod desk;
mod docs;
mod flows;
mod http;
mod json;
mod limits;
mod mistakes;
mod pipes;
mod pools;
mod reading;
mod retries;
mod service;
mod threading;
mod writing;
