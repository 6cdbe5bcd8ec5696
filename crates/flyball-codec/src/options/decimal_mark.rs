//! Numbers as spreadsheets spell them.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;

use super::currency::without_currency;

/// What stands between a number's whole part and its fraction.
#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, with = "String")]
pub enum DecimalMark {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

impl DecimalMark {
    /// The number that `text` is with this mark, in JSON's syntax. The other mark, spaces and apostrophes may stand
    /// between thousands.
    pub fn read(self, text: &str) -> Option<String> {
        let (is_negative, text) = without_signs(text)?;
        let (mark, other) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let (text, exponent) = text.split_at(text.find(['e', 'E']).unwrap_or(text.len()));
        let (whole, fraction) = text.split_once(mark).unwrap_or((text, ""));
        let groups = Vec::from_iter(
            whole.split(|sign: char| sign == other || sign.is_whitespace() || "'’".contains(sign)),
        );
        let is_grouped_well = match &groups[..] {
            [first, middle @ .., last] => {
                // In India, only the last group has three digits.
                let are_even = [2, 3]
                    .iter()
                    .any(|&size| first.len() <= size && middle.iter().all(|group| group.len() == size));
                are_even && !first.is_empty() && !first.starts_with('0') && last.len() == 3
            }
            _ => true,
        };
        let whole = groups.concat();
        let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
        let is_valid = is_grouped_well
            && is_digits(&whole)
            && is_digits(fraction)
            && whole.len() + fraction.len() > 0
            && (exponent.is_empty() || exponent[1..].parse::<i16>().is_ok());
        let whole = Some(whole.trim_start_matches('0')).filter(|whole| !whole.is_empty()).unwrap_or("0");
        let is_zero = whole == "0" && fraction.bytes().all(|digit| digit == b'0');
        let sign = if is_negative && !is_zero { "-" } else { "" };
        let point = if fraction.is_empty() { "" } else { "." };
        is_valid.then(|| [sign, whole, point, fraction, exponent].concat())
    }

    /// The mark, if only one makes `text` a number.
    pub fn evident_in(text: &str) -> Option<Self> {
        match (Self::Point.read(text), Self::Comma.read(text)) {
            (Some(_), None) => Some(Self::Point),
            (None, Some(_)) => Some(Self::Comma),
            _ => None,
        }
    }
}

/// Takes off a currency, and a minus in front, behind or as brackets. Says whether there was a minus.
fn without_signs(text: &str) -> Option<(bool, &str)> {
    let text = without_dash_for_cents(without_currency(text));
    let in_brackets = || text.strip_prefix('(')?.strip_suffix(')');
    let negated = text.strip_prefix(['-', '−', '–']).or(text.strip_suffix('-')).or_else(in_brackets);
    let rest = without_currency(negated.or(text.strip_prefix('+')).unwrap_or(text));
    let rest = without_dash_for_cents(rest);
    (!rest.is_empty()).then_some((negated.is_some(), rest))
}

/// A dash right after the decimal mark, as in `12,-`, says that there are no cents.
fn without_dash_for_cents(text: &str) -> &str {
    let rest = text.trim_end_matches(['-', '−', '–', '—']);
    let is_after_mark = rest
        .strip_suffix([',', '.'])
        .is_some_and(|whole| whole.ends_with(|sign: char| sign.is_ascii_digit()));
    if is_after_mark { rest } else { text }
}

impl FromStr for DecimalMark {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match &*text.to_lowercase() {
            "point" | "dot" | "." => Ok(Self::Point),
            "comma" | "," => Ok(Self::Comma),
            _ => Err(format!("must be `point` or `comma`, not `{text}`")),
        }
    }
}

impl TryFrom<String> for DecimalMark {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}
