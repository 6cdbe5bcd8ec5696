//! The settings `delimiter`, `quote`, `escape` and `comment`.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

const MAX_BYTES: usize = 15;

/// The text between the cells of a table.
#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, with = "String", description = "")]
pub struct Delimiter {
    bytes: [u8; MAX_BYTES],
    length: u8,
}

impl Delimiter {
    /// One ASCII character.
    pub const fn ascii(byte: u8) -> Self {
        let mut bytes = [0; MAX_BYTES];
        bytes[0] = byte;
        Self { bytes, length: 1 }
    }

    #[inline]
    pub(crate) fn first(&self) -> u8 {
        self.bytes[0]
    }

    #[inline]
    pub(crate) fn as_byte(&self) -> Option<u8> {
        (self.length == 1).then_some(self.bytes[0])
    }

    #[inline]
    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.bytes[..usize::from(self.length)]
    }

    pub(crate) fn as_str(&self) -> &str {
        str::from_utf8(self.as_bytes()).unwrap_or_default()
    }

    #[inline]
    pub(crate) fn starts(&self, text: &[u8]) -> bool {
        text.first() == Some(&self.first()) && (self.length == 1 || text.starts_with(self.as_bytes()))
    }

    #[inline]
    pub(crate) fn ends(&self, text: &[u8]) -> bool {
        match self.as_byte() {
            Some(byte) => text.last() == Some(&byte),
            None => text.ends_with(self.as_bytes()),
        }
    }
}

impl fmt::Debug for Delimiter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "'{}'", self.as_str().escape_debug())
    }
}

impl TryFrom<String> for Delimiter {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.eq_ignore_ascii_case("tab") || text.eq_ignore_ascii_case("\\t") {
            return Ok(Self::ascii(b'\t'));
        }
        let is_word = text.bytes().all(|byte| byte.is_ascii_alphanumeric());
        if is_word || text.len() > MAX_BYTES || text.contains(['"', '\r', '\n']) {
            return Err(format!("must be a sign such as `;`, a few such as `~|~`, or `tab`, not `{text}`"));
        }
        let mut bytes = [0; MAX_BYTES];
        bytes[..text.len()].copy_from_slice(text.as_bytes());
        Ok(Self { bytes, length: text.len() as u8 })
    }
}

/// The ASCII character that has some role in a table, or `none`.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, with = "String", description = "")]
pub struct Marker(pub(crate) Option<u8>);

impl TryFrom<String> for Marker {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.as_bytes() {
            _ if text.eq_ignore_ascii_case("none") => Ok(Self(None)),
            &[byte] if !byte.is_ascii_whitespace() => Ok(Self(Some(byte))),
            _ => Err(format!("must be one ASCII character, or `none`, not `{text}`")),
        }
    }
}
