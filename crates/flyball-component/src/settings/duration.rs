use std::str::FromStr;

use jiff::{Span, SpanRelativeTo};
use schemars::JsonSchema;
use serde::Deserialize;

/// A century, so that no deadline overflows.
const LONGEST: std::time::Duration = std::time::Duration::from_hours(100 * 366 * 24);

/// A length of time with its unit, such as `250ms`, `30s` or `2h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, with = "String", extend("format" = "duration"))]
pub struct Duration(pub std::time::Duration);

impl FromStr for Duration {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let spelled = text.trim().to_lowercase();
        // A computed number may have an exponent, or more digits than a span can.
        let (number, unit) = spelled.split_at(spelled.trim_end_matches(char::is_alphabetic).len());
        let duration = match number.trim().parse::<f64>() {
            Ok(0.0) if unit.is_empty() => Some(Default::default()),
            Ok(number) => span(&format!("1{unit}"))
                .and_then(|unit| std::time::Duration::try_from_secs_f64(unit.as_secs_f64() * number).ok()),
            Err(_) => span(&spelled),
        };
        let duration = duration.filter(|&duration| duration < LONGEST);
        duration
            .map(Self)
            .ok_or_else(|| format!("must be a duration such as `250ms`, `30s` or `2h`, not `{text}`"))
    }
}

fn span(text: &str) -> Option<std::time::Duration> {
    let signed = text.parse().and_then(|span: Span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    signed.ok()?.try_into().ok()
}

impl TryFrom<String> for Duration {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}
