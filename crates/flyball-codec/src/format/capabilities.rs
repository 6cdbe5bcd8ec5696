//! What a format declares about itself.

use crate::error::SettingError;

/// Each setting that only some formats have, what it is for, and a format that has it.
const SETTINGS: [(&str, &str, &str); 19] = [
    ("columns", "tables", "csv"),
    ("skip_rows", "tables", "csv"),
    ("decimal_mark", "tables", "csv"),
    ("date_order", "tables", "csv"),
    ("for_spreadsheet", "tables", "csv"),
    ("delimiter", "tables", "csv"),
    ("header", "tables", "csv"),
    ("header_rows", "tables", "csv"),
    ("nulls", "tables", "csv"),
    ("short_rows", "tables", "csv"),
    ("earliest_year", "tables", "csv"),
    ("quote", "tables", "csv"),
    ("escape", "tables", "csv"),
    ("comment", "tables", "csv"),
    ("sheet", "workbooks", "xlsx"),
    ("record", "XML and for reading JSON", "xml"),
    ("root", "XML", "xml"),
    ("lists", "XML", "xml"),
    ("namespaces", "XML", "xml"),
];

/// What callers may rely on. Each restriction is the message for a user who runs into it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Capabilities {
    /// The settings that apply, such as `delimiter`, by their names in a flow file.
    pub settings: &'static [&'static str],
    /// Set if its bytes are not text, so that a field of a message cannot hold them.
    pub binary: Option<&'static str>,
    /// Set if records cannot be added to a finished output.
    pub cannot_append: Option<&'static str>,
    /// Set if nothing is written before the end of the input. Such an output cannot go on from a checkpoint.
    pub needs_end: Option<&'static str>,
}

impl Capabilities {
    /// Refuses the first setting that `is_given` but only means something for other formats.
    pub fn check_settings(&self, is_given: impl Fn(&str) -> bool) -> Result<(), SettingError> {
        for (key, purpose, format) in SETTINGS {
            if !self.settings.contains(&key) && is_given(key) {
                let message = format!("`{key}` is for {purpose}; remove it, or set `format: {format}`");
                return Err(SettingError { key, message });
            }
        }
        Ok(())
    }
}
