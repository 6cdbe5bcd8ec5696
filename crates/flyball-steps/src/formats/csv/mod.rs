//! Tables of delimited text.
//!
//! The `csv` crate reads any bytes as some table, so one missing quote silently merges rows. Here it is an
//! error in one row.

mod cells;
mod heading;
mod print;
mod read;
mod sample;
mod title;

use schemars::JsonSchema;
use serde::Deserialize;

pub(super) use print::Printing;
pub(super) use read::Framing;

#[derive(Clone, Copy, Default)]
pub(crate) struct TableInput {
    pub delimiter: Option<Delimiter>,
    pub skip_rows: Option<usize>,
}

#[derive(Clone, Default)]
pub(crate) struct TableOutput {
    pub columns: Option<Vec<String>>,
    pub delimiter: Option<Delimiter>,
    pub for_spreadsheet: bool,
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
