//! What delimited text and workbooks have in common: a header below any title, and columns with types.

mod cells;
pub(super) mod columns;
mod doubts;
pub(super) mod header;
pub(super) mod names;
mod plain;
mod repeats;
mod title;
mod totals;

pub(super) use cells::Header;
pub(super) use columns::Column;
pub(super) use doubts::{Doubt, Doubts};
pub(super) use repeats::RepeatCheck;
pub(super) use totals::TotalsCheck;
pub use totals::is_total_label;
