//! The setting `encoding` of an output. Text is either encoded exactly or refused.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use schemars::JsonSchema;
use serde::Deserialize;

use super::EncodingLabel;
use crate::error::EncodeError;

/// The encoding to write text in.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, with = "String", description = "")]
pub struct OutputEncoding {
    encoding: &'static Encoding,
    // Keeps serde from borrowing it from the input.
    #[serde(skip)]
    name: &'static str,
    /// `encoding_rs` takes ASCII and some ISO sets for the Windows sets that extend them. These bytes are the extension.
    lacks: Option<RangeInclusive<u8>>,
    has_byte_order_mark: bool,
}

impl OutputEncoding {
    /// Whether a file in it has the lines that appending, and flows with no end, rely on.
    pub fn can_be_appended_to(&self) -> bool {
        !self.is_utf16()
    }

    /// Whether its bytes are UTF-8.
    pub fn is_utf8(&self) -> bool {
        self.encoding == UTF_8
    }

    pub(crate) fn is_utf16(&self) -> bool {
        self.encoding == UTF_16LE || self.encoding == UTF_16BE
    }

    pub(crate) fn name(&self) -> &'static str {
        self.name
    }

    pub(crate) fn has_byte_order_mark(&self) -> bool {
        self.has_byte_order_mark
    }

    pub(crate) fn decode<'a>(&self, bytes: &'a [u8]) -> Cow<'a, str> {
        self.encoding.decode_without_bom_handling(bytes).0
    }

    pub(crate) fn encode<'a>(&self, text: &'a str) -> Result<Cow<'a, [u8]>, EncodeError> {
        self.exactly(text).ok_or_else(|| {
            let is_lacking = |character: &char| self.exactly(character.encode_utf8(&mut [0; 4])).is_none();
            let character = text.chars().find(is_lacking).unwrap_or(char::REPLACEMENT_CHARACTER);
            EncodeError::record(format_args!(
                "{} has no `{character}` (U+{:04X}); replace that character, or set another `encoding`",
                self.name,
                u32::from(character)
            ))
        })
    }

    fn exactly<'a>(&self, text: &'a str) -> Option<Cow<'a, [u8]>> {
        if self.is_utf16() {
            let bytes_of = if self.encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
            return Some(text.encode_utf16().flat_map(bytes_of).collect());
        }
        let (bytes, _, has_failed) = self.encoding.encode(text);
        let is_lacking =
            self.lacks.as_ref().is_some_and(|lacks| bytes.iter().any(|byte| lacks.contains(byte)));
        // Some encodings put a similar character in the place of one that they lack.
        (!has_failed && !is_lacking && self.decode(&bytes) == text).then_some(bytes)
    }
}

impl TryFrom<String> for OutputEncoding {
    type Error = String;

    fn try_from(label: String) -> Result<Self, String> {
        let EncodingLabel(encoding) = label.parse()?;
        let label = label.to_lowercase();
        let is_windows = label.contains("125") || label.contains("874");
        let (name, lacks) = match encoding.name() {
            "windows-1252" if label.contains("ascii") || label.contains("ansi") => {
                ("US-ASCII", Some(0x80..=0xFF))
            }
            "windows-1252" if !is_windows => ("ISO-8859-1", Some(0x80..=0x9F)),
            "windows-1254" if !is_windows => ("ISO-8859-9", Some(0x80..=0x9F)),
            "windows-874" if !is_windows => ("TIS-620", Some(0x80..=0x9F)),
            "UTF-16LE" | "UTF-16BE" => ("UTF-16", None),
            name => (name, None),
        };
        let has_byte_order_mark = name == "UTF-16" || (encoding == UTF_8 && label.ends_with("sig"));
        Ok(Self { encoding, name, lacks, has_byte_order_mark })
    }
}
