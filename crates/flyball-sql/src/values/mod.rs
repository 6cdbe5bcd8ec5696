//! What the three databases share in turning values into cells and back.

mod cell;
mod digits;
mod iso_time;
mod time_text;

use base64::prelude::{BASE64_STANDARD, Engine};
pub(crate) use cell::{Cell, ColumnType};
pub(crate) use digits::Digits;
use flyball_json::{Number, Text, Value};
pub(crate) use iso_time::IsoTime;
pub(crate) use time_text::split_long_year;

/// The keys of a result's rows. A name that comes again gets `_2`, `_3`…
pub(crate) fn distinct_names(names: impl Iterator<Item = impl AsRef<str>>) -> Vec<Text> {
    let mut names: Vec<Text> = names.map(|name| name.as_ref().into()).collect();
    for position in 1..names.len() {
        if names[..position].contains(&names[position]) {
            let mut numbered = (2..).map(|number| Text::from(format!("{}_{number}", names[position])));
            names[position] = numbered.find(|name| !names.contains(name)).unwrap_or_default();
        }
    }
    names
}

pub(crate) fn base64(bytes: &[u8]) -> Value {
    BASE64_STANDARD.encode(bytes).into()
}

/// Text, or base64 if the bytes are not UTF-8.
pub(crate) fn text_or_base64(bytes: &[u8]) -> Value {
    str::from_utf8(bytes).map_or_else(|_| base64(bytes), Value::from)
}

/// The value that `bytes` spell as JSON, or else their text.
pub(crate) fn json_or_text(bytes: &[u8]) -> Value {
    str::from_utf8(bytes).ok().and_then(|json| json.parse().ok()).unwrap_or_else(|| text_or_base64(bytes))
}

/// JSON has no numbers for NaN and the infinities, so they come as PostgreSQL spells them.
pub(crate) fn double(float: f64) -> Value {
    match float {
        _ if float.is_nan() => "NaN".into(),
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        _ => float.into(),
    }
}

/// Goes through the shortest digits, so that 0.1 does not become 0.10000000149011612.
pub(crate) fn single(float: f32) -> Value {
    let short = float.to_string().parse().unwrap_or(f64::NAN);
    // Rounding twice would turn 7.038531e-26 into its neighbour.
    double(if short as f32 == float { short } else { float.into() })
}

/// A column of truth values may still hold other numbers, which are kept.
pub(crate) fn truth(whole: i64) -> Value {
    if matches!(whole, 0 | 1) { Value::Bool(whole == 1) } else { whole.into() }
}

/// The arguments that a database without their type gets as text, so that `select $1` can give them back.
pub(crate) struct TextArgs(Vec<(String, Value)>);

impl TextArgs {
    pub fn new<'a>(args: impl IntoIterator<Item = &'a Value>) -> Self {
        let is_sent_as_text = |arg: &&Value| {
            matches!(arg, Value::Array(_) | Value::Object(_) | Value::Number(Number::Literal(_)))
        };
        Self(args.into_iter().filter(is_sent_as_text).map(|arg| (arg.to_string(), arg.clone())).collect())
    }

    /// The value of text in a column that no table declares.
    pub fn value_of(&self, bytes: &[u8]) -> Value {
        let arg = self.0.iter().find(|(text, _)| text.as_bytes() == bytes);
        arg.map_or_else(|| text_or_base64(bytes), |(_, arg)| arg.clone())
    }
}
