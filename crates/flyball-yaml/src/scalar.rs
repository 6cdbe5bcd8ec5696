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

    /// A mistake in this scalar as a whole.
    pub fn error(&self, message: impl Display) -> ConfigError {
        ConfigError::at(self.start, message)
    }

    /// A mistake at the byte `offset` of the text.
    pub fn error_within(&self, offset: usize, message: impl Display) -> ConfigError {
        let lead = self.text[..self.text.ceil_char_boundary(offset + 1)].into();
        ConfigError { lead, ..self.error(message) }
    }

    /// Like [`Self::error_within`], for text in another language. It also says what YAML has taken out of it.
    pub fn error_in_code(&self, offset: usize, message: impl Display) -> ConfigError {
        ConfigError { code: Some(self.text.as_str().into()), ..self.error_within(offset, message) }
    }
}

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_tuple_struct(WITH_POSITION, 2, Parts)
    }
}

struct Parts;

impl<'de> Visitor<'de> for Parts {
    type Value = Scalar;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("text")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut parts: A) -> Result<Scalar, A::Error> {
        let (text, start) = (parts.next_element::<String>()?, parts.next_element::<String>()?);
        let scalar =
            text.zip(start.and_then(|start| start.parse().ok())).map(|(text, start)| Scalar { text, start });
        scalar.ok_or_else(|| A::Error::custom("has no position"))
    }
}
