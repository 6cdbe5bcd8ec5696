//! The setting `encoding`.

use std::str::FromStr;

use encoding_rs::Encoding;
use serde::Deserialize;

/// The name of a text encoding.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct EncodingLabel(pub(crate) &'static Encoding);

impl EncodingLabel {
    /// The standard name, such as `windows-1252`.
    pub fn name(self) -> &'static str {
        self.0.name()
    }
}

impl FromStr for EncodingLabel {
    type Err = String;

    fn from_str(label: &str) -> Result<Self, String> {
        let find = |label: &str| Encoding::for_label_no_replacement(label.as_bytes());
        // Python spells some of them `latin-1` and `utf-8-sig`.
        let simplified = label.to_lowercase().replace("-sig", "").replace(['-', '_'], "");
        match find(label).or_else(|| find(&simplified)) {
            Some(encoding) => Ok(Self(encoding)),
            None => Err(format!(
                "cannot be `{label}`; use a label such as `windows-1252`, `iso-8859-15`, `shift_jis` or `utf-16le`"
            )),
        }
    }
}

impl TryFrom<String> for EncodingLabel {
    type Error = String;

    fn try_from(label: String) -> Result<Self, String> {
        label.parse()
    }
}
