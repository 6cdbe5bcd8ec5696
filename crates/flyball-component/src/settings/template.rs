//! Settings that are text with `${ }` in it.

use std::borrow::Cow;

use flyball_engine::{Message, MessageError, Origin};
use flyball_json::{Projection, Value};
use flyball_yaml::{ConfigError, Expand, Scalar};
use schemars::JsonSchema;
use serde::Deserialize;

use super::expression::embedded;
use super::{Compiled, Compiler};

const NULL_IN_TEXT: &str =
    "this `${ }` gives null; set what it reads, or give it a default as in `${ $ENV.NAME // \"default\" }`";

/// Text whose `${ }` may look at the message.
#[derive(Deserialize, JsonSchema)]
#[schemars(inline, with = "String", extend("format" = "template"))]
pub struct Template(pub Scalar);

/// A compiled template. One that is a single `${ }` keeps the type of its value.
pub struct Pattern(Vec<Part>);

/// A piece of a [`Pattern`].
pub enum Part {
    /// Text outside any `${ }`.
    Literal(String),
    /// A `${ }` that is the same for every message.
    Constant(Value),
    /// A `${ }` that depends on the message.
    Dynamic(Compiled),
}

/// A value that is about to go into text.
pub struct Insertion<'a> {
    /// The value.
    pub value: &'a Value,
    /// Whether it is the same for every message, and so the author of the flow has chosen it.
    pub is_constant: bool,
}

impl Compiler {
    /// Works out at once each `${ }` that does not depend on the message.
    pub fn pattern(&self, scalar: &Scalar) -> Result<Pattern, ConfigError> {
        let text = scalar.text();
        let mut parts = Vec::new();
        let mut at = 0;
        while let Some(opening) = text[at..].find("${").map(|found| at + found) {
            parts.extend((opening > at).then(|| Part::Literal(text[at..opening].into())));
            let source = embedded(scalar, opening + 2)?;
            // A YAML block ends in a line break that nobody means.
            let is_whole = opening == 0 && text[source.end + 1..].trim().is_empty();
            at = if is_whole { text.len() } else { source.end + 1 };
            let compiled = self.compile(scalar, source, flyball_jq::Program::compile)?;
            let constant = compiled.is_constant().then(|| compiled.single(None)).transpose();
            parts.push(match constant.map_err(|failure| scalar.error_within(opening, failure))? {
                Some(Value::Null) if !is_whole => return Err(scalar.error_within(opening, NULL_IN_TEXT)),
                Some(value) => Part::Constant(value),
                None => Part::Dynamic(compiled),
            });
        }
        parts.extend((at < text.len()).then(|| Part::Literal(text[at..].into())));
        Ok(Pattern(parts))
    }
}

/// Works out the `${ }` of settings outside any flow, which see `$ENV`.
pub fn environment() -> impl Expand {
    Compiler::outside_flows()
}

impl Expand for Compiler {
    fn expand(&self, scalar: &Scalar) -> Result<Option<Value>, ConfigError> {
        let message = "this setting is worked out before the run, so it can use `$params` and `$ENV` but not the message";
        let expand = || self.pattern(scalar)?.constant().ok_or_else(|| scalar.error(message));
        scalar.text().contains("${").then(expand).transpose()
    }
}

impl Pattern {
    /// Its pieces, in order.
    pub fn parts(&self) -> &[Part] {
        &self.0
    }

    /// The parts of a message that it can look at.
    pub fn needs(&self) -> Projection {
        self.0.iter().fold(Projection::surface(), |needs, part| match part {
            Part::Dynamic(compiled) => needs.union(&compiled.needs()),
            _ => needs,
        })
    }

    /// The value, if it is the same for every message.
    pub fn constant(&self) -> Option<Value> {
        match self.parts() {
            [Part::Constant(value)] => Some(value.clone()),
            _ => self.fixed().map(Into::into),
        }
    }

    /// The text, if it is the same for every message.
    pub fn fixed(&self) -> Option<String> {
        self.is_fixed().then(|| self.text_with(None, append).ok())?
    }

    /// Whether it is the same for every message.
    pub fn is_fixed(&self) -> bool {
        !self.0.iter().any(|part| matches!(part, Part::Dynamic(_)))
    }

    /// The value for `message`.
    pub fn value(&self, message: &Message, origin: &dyn Origin) -> Result<Value, MessageError> {
        match self.parts() {
            [Part::Constant(value)] => Ok(value.clone()),
            [Part::Dynamic(compiled)] => compiled.single(Some((message, origin))),
            _ => self.text(message, origin).map(Into::into),
        }
    }

    /// The text for `message`. Strings stand for themselves, and other values as JSON.
    pub fn text(&self, message: &Message, origin: &dyn Origin) -> Result<String, MessageError> {
        self.text_with(Some((message, origin)), append)
    }

    /// Like [`Self::text`], but null fails. `setting` names the text in that failure.
    pub fn required_text(
        &self,
        setting: &str,
        message: &Message,
        origin: &dyn Origin,
    ) -> Result<String, MessageError> {
        self.text_with(Some((message, origin)), |insertion, text| {
            insertion.require(setting).and_then(|()| append(insertion, text))
        })
    }

    /// Like [`Self::text`], but `insert` adds the value of each `${ }`.
    pub fn text_with(
        &self,
        message: Option<(&Message, &dyn Origin)>,
        insert: impl Fn(Insertion<'_>, &mut String) -> Result<(), MessageError>,
    ) -> Result<String, MessageError> {
        let mut text = String::new();
        for part in &self.0 {
            match part {
                Part::Literal(literal) => text.push_str(literal),
                Part::Constant(value) => insert(Insertion { value, is_constant: true }, &mut text)?,
                Part::Dynamic(compiled) => {
                    insert(Insertion { value: &compiled.single(message)?, is_constant: false }, &mut text)?
                }
            }
        }
        Ok(text)
    }
}

impl Insertion<'_> {
    /// A string as it is, and any other value as JSON.
    pub fn text(&self) -> Cow<'_, str> {
        self.value.to_text()
    }

    /// Fails if the value is null. `setting` names the text in that error.
    pub fn require(&self, setting: &str) -> Result<(), MessageError> {
        match self.value {
            Value::Null => Err(MessageError::new(
                "expression",
                400,
                format_args!(
                    "a `${{ }}` in `{setting}` gave null; check the field's name, or add `// \"default\"`"
                ),
            )),
            _ => Ok(()),
        }
    }
}

/// A string as it is, and any other value as JSON.
fn append(insertion: Insertion<'_>, text: &mut String) -> Result<(), MessageError> {
    text.push_str(&insertion.text());
    Ok(())
}
