//! The format of a message's body.
//!
//! One body is one message in every format. A table or JSON Lines is the list of its records.

use std::sync::Arc;

use flyball_codec::{Format, FormatError, Formats, WriteOptions, decode_body, encode_body_with_meta};
use flyball_engine::MessageError;
use flyball_json::{Object, Projection, Reader, Style, Value};
use flyball_yaml::{ConfigError, suggest};

use crate::component::BuildContext;
use crate::destination::unwritable;

const JSON_TYPE: &str = "application/json";
const TEXT_TYPE: &str = "text/plain";

/// The media type that goes with each extension of files.
const MEDIA_TYPES: [(&str, &str); 5] = [
    ("json", JSON_TYPE),
    ("jsonl", "application/x-ndjson"),
    ("csv", "text/csv"),
    ("tsv", "text/tab-separated-values"),
    ("xml", "application/xml"),
];

/// A step's setting `format`. The default is JSON.
#[derive(Clone, Default)]
pub struct BodyFormat(Kind);

#[derive(Clone, Default)]
enum Kind {
    /// Apart from the registered formats, so that one parser can serve a whole batch.
    #[default]
    Json,
    Text,
    Registered(Arc<dyn Format>),
}

/// Why a body cannot be decoded.
#[derive(Clone, Debug, thiserror::Error)]
pub enum BodyError {
    /// JSON and text have to be UTF-8.
    #[error("the body is not UTF-8 text")]
    NotUtf8,
    /// It is not text in the charset with this name, which its sender has declared.
    #[error("the body is not {0} text")]
    NotInCharset(&'static str),
    /// It is not in its format.
    #[error("the body is not valid {format}: {reason}")]
    Invalid {
        /// The format's name, in upper case.
        format: String,
        /// What is wrong, and where.
        reason: String,
    },
}

/// Why a name cannot be the `format` of bodies.
#[derive(Clone, Debug, thiserror::Error)]
pub enum BodyFormatError {
    /// This program has no format with the name.
    #[error("`format` {0}")]
    Unknown(FormatError),
    /// The format is only for files, for this reason.
    #[error("{0}")]
    Unsuitable(&'static str),
}

impl BodyFormat {
    /// Any JSON value.
    pub const JSON: Self = Self(Kind::Json);

    /// A string as it is. Other values are written as JSON.
    pub const TEXT: Self = Self(Kind::Text);

    /// Checks the setting `format`.
    pub fn from_setting(name: Option<&str>, context: &BuildContext<'_>) -> Result<Self, ConfigError> {
        let Some(name) = name else { return Ok(Self::JSON) };
        Self::named(name, &context.flow.registry.formats).map_err(|error| context.error("format", error))
    }

    /// `json`, `text`, or any of `formats` that is not binary. Case does not matter.
    pub fn named(name: &str, formats: &Formats) -> Result<Self, BodyFormatError> {
        if name.eq_ignore_ascii_case("json") {
            return Ok(Self::JSON);
        }
        if name.eq_ignore_ascii_case("text") {
            return Ok(Self::TEXT);
        }
        match formats.get(name) {
            Ok(format) => match format.capabilities().binary {
                Some(reason) => Err(BodyFormatError::Unsuitable(reason)),
                None => Ok(Self(Kind::Registered(format))),
            },
            Err(FormatError::UnknownName { name, .. }) => {
                let advice = suggest(&name, choices(formats));
                Err(BodyFormatError::Unknown(FormatError::UnknownName { name, advice }))
            }
            Err(error) => Err(BodyFormatError::Unknown(error)),
        }
    }

    /// The value of `body`. JSON is quicker if the bodies of a batch share `json`.
    pub fn decode(&self, body: &[u8], json: &mut Reader) -> Result<Value, BodyError> {
        let text = || str::from_utf8(body).map_err(|_| BodyError::NotUtf8);
        match &self.0 {
            Kind::Json => {
                let text = text()?.trim_start_matches('\u{FEFF}');
                json.read(text, &Projection::all()).map_err(|error| BodyError::invalid("json", error))
            }
            Kind::Text => Ok(text()?.into()),
            Kind::Registered(format) => {
                decode_body(&**format, body).map_err(|error| BodyError::invalid(format.name(), error))
            }
        }
    }

    /// The body for `value`. `meta` gives the message's `$meta`, in which XML looks up prefixes.
    pub fn encode(&self, value: &Value, meta: &dyn Fn() -> Object) -> Result<Vec<u8>, MessageError> {
        match (&self.0, value) {
            (Kind::Text, Value::String(text)) => Ok(text.as_bytes().to_vec()),
            (Kind::Json | Kind::Text, _) => {
                let mut body = Vec::new();
                flyball_json::write(value, Style::AsRead, &mut body).map_err(unwritable)?;
                Ok(body)
            }
            (Kind::Registered(format), _) => {
                encode_body_with_meta(&**format, &WriteOptions::default(), value, meta).map_err(unwritable)
            }
        }
    }

    /// The media type of its bodies. A registered format has that of its files' extension, or else `text/plain`.
    pub fn content_type(&self) -> &'static str {
        match &self.0 {
            Kind::Json => JSON_TYPE,
            Kind::Text => TEXT_TYPE,
            Kind::Registered(format) => {
                let known = MEDIA_TYPES.iter().find(|(extension, _)| format.extensions().contains(extension));
                known.map_or(TEXT_TYPE, |&(_, media_type)| media_type)
            }
        }
    }
}

impl BodyError {
    fn invalid(format: &str, reason: impl ToString) -> Self {
        Self::Invalid { format: format.to_uppercase(), reason: reason.to_string() }
    }
}

/// The names that [`BodyFormat::named`] accepts.
fn choices(formats: &Formats) -> Vec<&str> {
    let mut names = vec!["json", "text"];
    for name in formats.names() {
        let is_text = formats.get(name).is_ok_and(|format| format.capabilities().binary.is_none());
        if is_text && !names.contains(&name) {
            names.push(name);
        }
    }
    names
}
