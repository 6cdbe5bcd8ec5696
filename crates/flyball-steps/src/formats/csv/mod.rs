//! Tables of delimited text.
//!
//! The `csv` crate reads any bytes as some table, so one missing quote silently merges rows. Here it is an
//! error in one row.

mod cells;
mod heading;
mod print;
mod read;
mod sample;

pub(super) use print::Printing;
pub(super) use read::Framing;
