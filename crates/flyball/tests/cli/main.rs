//! Tests of the `flyball` command, as its users run it.

mod advise;
mod csv;
mod delivery;
mod desk;
mod docs;
mod flows;
mod json;
mod limits;
mod mistakes;
mod pipes;
mod pools;
mod reading;
mod threading;
mod writing;
