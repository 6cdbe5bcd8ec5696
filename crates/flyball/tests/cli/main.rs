//! Tests of the `flyball` command, as its users run it.

mod csv;
mod delivery;
mod desk;
mod docs;
mod flows;
mod json;
mod limits;
mod mistakes;
mod pipes;
mod reading;
mod threading;
mod writing;
