//! Workbooks. A sheet is first turned into text, with a JSON list of cells for each row, so that it has lines like any file.

mod print;
mod read;
mod sheet;

pub(super) use print::Printing;
pub(super) use read::Framing;
pub(crate) use sheet::rows_of;
