//! Tests of the `flyball` command, as its users run it.

mod advise;
mod bulk;
mod commands;
mod csv;
mod delivery;
mod desk;
mod docs;
mod fan_out;
mod flows;
mod http;
mod json;
mod limits;
mod locks;
mod mistakes;
mod once;
mod pipes;
mod pools;
mod reading;
mod retries;
mod service;
mod sql;
mod threading;
mod workflows;
mod writing;
