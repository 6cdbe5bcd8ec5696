//! Settings that are text with `${ }` in it.

use flyball_engine::{Failure, Message, Origin};
use flyball_json::{Needs, Value};
use flyball_yaml::{Expand, Mistake, Scalar};
use schemars::JsonSchema;
use serde::Deserialize;

use super::expression::embedded;
use super::{Compiled, Compiler};

/// Text whose `${ }` may look at the message.
#[derive(Deserialize, JsonSchema)]
#[schemars(inline, with = "String", extend("format" = "template"))]
pub(crate) struct Template(pub Scalar);

/// A compiled template.
pub(crate) enum Pattern {
    /// The same for every message.
    Fixed(Value),
    /// One `${ }` and nothing else, which keeps the type of its value.
    Whole(Compiled),
    Text(Vec<Part>),
}

pub(crate) enum Part {
    Literal(String),
    Filled(Compiled),
}

impl Compiler {
    /// Works out at once each `${ }` that does not depend on the message.
    pub fn pattern(&self, scalar: &Scalar) -> Result<Pattern, Mistake> {
        let text = scalar.text();
        let (mut parts, mut literal, mut at) = (Vec::new(), String::new(), 0);
        while let Some(opening) = text[at..].find("${").map(|found| at + found) {
            literal.push_str(&text[at..opening]);
            let source = embedded(scalar, opening + 2)?;
            at = source.end + 1;
            let whole = opening == 0 && text[at..].trim().is_empty();
            let compiled = self.compile(scalar, source)?;
            let constant = compiled.is_constant().then(|| compiled.single(None)).transpose();
            match constant.map_err(|failure| scalar.mistake_within(opening, failure))? {
                Some(value) if whole => return Ok(Pattern::Fixed(value)),
                None if whole => return Ok(Pattern::Whole(compiled)),
                Some(Value::Null) => return Err(scalar.mistake_within(opening, NULL_IN_TEXT)),
                Some(value) => append(&value, &mut literal),
                None => parts.extend([Part::Literal(std::mem::take(&mut literal)), Part::Filled(compiled)]),
            }
        }
        literal.push_str(&text[at..]);
        if parts.is_empty() {
            return Ok(Pattern::Fixed(literal.into()));
        }
        parts.push(Part::Literal(literal));
        Ok(Pattern::Text(parts))
    }
}

const NULL_IN_TEXT: &str =
    "this `${ }` gives null; set what it reads, or give it a default as in `${ $ENV.NAME // \"default\" }`";

/// Works out the `${ }` of settings outside any flow, which see `$ENV`.
pub fn environment() -> impl Expand {
    Compiler::outside_flows()
}

impl Expand for Compiler {
    fn expand(&self, scalar: &Scalar) -> Result<Option<Value>, Mistake> {
        if !scalar.text().contains("${") {
            return Ok(None);
        }
        match self.pattern(scalar)? {
            Pattern::Fixed(value) => Ok(Some(value)),
            _ => Err(scalar.mistake(
                "this setting is worked out before the run, so it can use `$params` and `$ENV` but not the message",
            )),
        }
    }
}

impl Pattern {
    pub fn needs(&self) -> Needs {
        match self {
            Self::Fixed(_) => Needs::surface(),
            Self::Whole(compiled) => compiled.needs(),
            Self::Text(parts) => parts.iter().fold(Needs::surface(), |needs, part| match part {
                Part::Literal(_) => needs,
                Part::Filled(compiled) => needs.union(&compiled.needs()),
            }),
        }
    }

    /// The text for `message`. Strings stand for themselves, and other values as JSON.
    pub fn text(&self, message: &Message, origin: &dyn Origin) -> Result<String, Failure> {
        self.text_with(message, origin, |value, text| {
            append(value, text);
            Ok(())
        })
    }

    /// Like [`Self::text`], but `insert` adds the values that come from the message.
    pub fn text_with(
        &self,
        message: &Message,
        origin: &dyn Origin,
        insert: impl Fn(&Value, &mut String) -> Result<(), Failure>,
    ) -> Result<String, Failure> {
        let mut text = String::new();
        let fill = |compiled: &Compiled, text: &mut String| insert(&compiled.single(Some((message, origin)))?, text);
        match self {
            Self::Fixed(value) => append(value, &mut text),
            Self::Whole(compiled) => fill(compiled, &mut text)?,
            Self::Text(parts) => {
                for part in parts {
                    match part {
                        Part::Literal(literal) => text.push_str(literal),
                        Part::Filled(compiled) => fill(compiled, &mut text)?,
                    }
                }
            }
        }
        Ok(text)
    }

    /// The text, if it is the same for every message.
    pub fn fixed(&self) -> Option<String> {
        let Self::Fixed(value) = self else { return None };
        Some(value.as_str().map_or_else(|| value.to_string(), String::from))
    }
}

fn append(value: &Value, text: &mut String) {
    match value.as_str() {
        Some(string) => text.push_str(string),
        None => text.push_str(&value.to_string()),
    }
}
