//! What delimited text and workbooks have in common: a header below any title, and columns with types.

mod cells;
mod columns;
mod dates;
pub(super) mod header;
mod numbers;
mod title;
mod totals;

use std::sync::Arc;

use flyball_json::Text;
use schemars::JsonSchema;
use serde::Deserialize;

pub(super) use cells::Header;
pub(super) use columns::{Column, is_same};
pub(crate) use columns::{Declared, Type};
pub(crate) use dates::DateOrder;
pub use numbers::DecimalMark;
pub(super) use totals::TotalsWatch;
pub use totals::is_total_label;

#[derive(Clone, Default)]
pub(crate) struct TableInput {
    pub delimiter: Option<Delimiter>,
    pub skip_rows: Option<usize>,
    pub columns: Arc<[(Text, Type)]>,
    pub decimal_mark: Option<DecimalMark>,
    pub date_order: Option<DateOrder>,
    pub sheet: Option<String>,
}

#[derive(Clone, Default)]
pub(crate) struct TableOutput {
    pub columns: Option<Vec<String>>,
    pub delimiter: Option<Delimiter>,
    pub for_spreadsheet: bool,
    pub sheet: Option<String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, with = "String")]
pub(crate) struct Delimiter(pub u8);

impl TryFrom<String> for Delimiter {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.to_ascii_lowercase().as_bytes() {
            b"tab" | b"\\t" => Ok(Self(b'\t')),
            &[byte] if !byte.is_ascii_alphanumeric() && !b"\"\r\n".contains(&byte) => Ok(Self(byte)),
            _ => Err(format!("must be one ASCII sign such as `;`, or `tab`, not `{text}`")),
        }
    }
}
