//! The setting `delimiter`.

use schemars::JsonSchema;
use serde::Deserialize;

/// The ASCII character between the cells of a table.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, with = "String", description = "")]
pub struct Delimiter(pub u8);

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
