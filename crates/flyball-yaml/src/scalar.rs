//! The text of a setting, with its position.

use std::fmt::{self, Display};

use serde::de::{Deserialize, Deserializer, Error, SeqAccess, Visitor};

use crate::ConfigError;

/// The name by which a [`Scalar`] asks the reader for its position.
pub(crate) const WITH_POSITION: &str = "flyball_yaml::Scalar";

/// A setting's text as it was written, with `${ }` left in it, and where it was written.
#[derive(Clone, Debug)]
pub struct Scalar {
    pub(crate) text: String,
    pub(crate) start: usize,
}

impl Scalar {
    /// The text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// An error in this scalar as a whole.
    pub fn error(&self, message: impl Display) -> ConfigError {
        ConfigError::at(self.start, message)
    }

    /// An error at the byte `offset` of the text.
    pub fn error_within(&self, offset: usize, message: impl Display) -> ConfigError {
        let prefix = self.text[..self.text.ceil_char_boundary(offset + 1)].into();
        ConfigError { prefix, ..self.error(message) }
    }

    /// Like [`Self::error_within`], for text in another language. It also says what YAML has taken out of it.
    pub fn error_in_code(&self, offset: usize, message: impl Display) -> ConfigError {
        ConfigError { code: Some(self.text.as_str().into()), ..self.error_within(offset, message) }
    }
}

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_tuple_struct(WITH_POSITION, 2, ScalarVisitor)
    }
}

struct ScalarVisitor;

impl<'de> Visitor<'de> for ScalarVisitor {
    type Value = Scalar;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("text")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut parts: A) -> Result<Scalar, A::Error> {
        let text = parts.next_element::<String>()?;
        let start = parts.next_element::<String>()?.and_then(|start| start.parse().ok());
        match (text, start) {
            (Some(text), Some(start)) => Ok(Scalar { text, start }),
            _ => Err(A::Error::custom("has no position")),
        }
    }
}
