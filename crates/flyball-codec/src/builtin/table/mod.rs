//! What delimited text and workbooks have in common: a header below any title, and columns with types.

mod cells;
pub(super) mod columns;
pub(super) mod header;
mod title;
mod totals;

pub(super) use cells::Header;
pub(super) use columns::Column;
pub(super) use totals::TotalsCheck;
pub use totals::is_total_label;
