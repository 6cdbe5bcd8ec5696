//! An error in a setting, and the wording of the errors that serde raises.

use std::fmt::{self, Display};

use serde::de::{Expected, Unexpected};

/// Something wrong at one location in a [`Document`](crate::Document).
#[derive(Clone, Debug)]
pub struct ConfigError {
    /// The byte that the node starts at. None until it is known which setting a message is about.
    pub(crate) start: Option<usize>,
    /// For an error inside a scalar, its text up to and including the wrong character.
    pub(crate) prefix: String,
    /// For an error in code, all of that code.
    pub(crate) code: Option<Box<str>>,
    pub(crate) message: String,
}

impl ConfigError {
    pub(crate) fn at(start: usize, message: impl Display) -> Self {
        Self { start: Some(start), prefix: String::new(), code: None, message: message.to_string() }
    }

    /// Makes a message such as "must be a number" one about the setting `name`.
    pub(crate) fn about(self, name: &str, start: usize) -> Self {
        if self.start.is_some() { self } else { Self::at(start, format_args!("{name} {}", self.message)) }
    }
}

impl Display for ConfigError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for ConfigError {}

impl serde::de::Error for ConfigError {
    /// `message` continues a sentence that starts with the setting's name.
    fn custom<T: Display>(message: T) -> Self {
        Self { start: None, prefix: String::new(), code: None, message: message.to_string() }
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        let expected = match expected.to_string() {
            number if number.starts_with("a nonzero") => "1 or more".into(),
            other => other,
        };
        match found {
            Unexpected::Unsigned(number) => Self::custom(format_args!("must be {expected}, not {number}")),
            found => Self::custom(format_args!("must be {expected}, not {found}")),
        }
    }

    fn invalid_value(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::invalid_type(found, expected)
    }

    fn unknown_variant(written: &str, names: &'static [&'static str]) -> Self {
        Self::custom(format_args!(
            "cannot be `{written}`; {}",
            crate::suggest(written, names.iter().copied())
        ))
    }

    fn missing_field(field: &'static str) -> Self {
        Self::custom(format_args!("needs the setting `{field}`"))
    }
}
