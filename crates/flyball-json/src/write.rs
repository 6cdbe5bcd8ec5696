//! Values to compact JSON.

use std::fmt;

use crate::decimal::Decimal;
use crate::scan::{end_of_plain_text, is_plain};
use crate::stack::every_few_levels;
use crate::{MAX_DEPTH, Number, Value};

/// How to spell what JSON can spell in more than one way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Numbers stay exactly as they were read.
    AsRead,
    /// As jq's `tojson`: `100e-2` becomes `1.00`, and the character DEL is escaped.
    Jq,
}

/// A value is nested deeper than [`MAX_DEPTH`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TooDeep;

impl fmt::Display for TooDeep {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the value is nested deeper than the limit of {MAX_DEPTH} levels")
    }
}

impl std::error::Error for TooDeep {}

/// Appends `value` to `out` as compact JSON. After an error, `out` holds a part of it.
#[inline]
pub fn write(value: &Value, style: Style, out: &mut Vec<u8>) -> Result<(), TooDeep> {
    write_nested(value, style, 0, out)
}

#[inline]
fn write_nested(value: &Value, style: Style, depth: usize, out: &mut Vec<u8>) -> Result<(), TooDeep> {
    match value {
        Value::Null => out.extend_from_slice(b"null"),
        Value::Bool(true) => out.extend_from_slice(b"true"),
        Value::Bool(false) => out.extend_from_slice(b"false"),
        Value::Number(number) => write_number(number, style, out),
        Value::String(text) => write_string(text, style, out),
        _ if depth == MAX_DEPTH => return Err(TooDeep),
        _ => every_few_levels(depth, || write_container(value, style, depth + 1, out))?,
    }
    Ok(())
}

fn write_container(value: &Value, style: Style, depth: usize, out: &mut Vec<u8>) -> Result<(), TooDeep> {
    if let Value::Object(fields) = value {
        out.push(b'{');
        for (position, (key, value)) in fields.iter().enumerate() {
            if position > 0 {
                out.push(b',');
            }
            write_string(key, style, out);
            out.push(b':');
            write_nested(value, style, depth, out)?;
        }
        out.push(b'}');
    } else if let Value::Array(items) = value {
        out.push(b'[');
        for (position, item) in items.iter().enumerate() {
            if position > 0 {
                out.push(b',');
            }
            write_nested(item, style, depth, out)?;
        }
        out.push(b']');
    }
    Ok(())
}

/// Appends `text` to `out` as a JSON string.
#[inline]
pub fn write_string(text: &str, style: Style, out: &mut Vec<u8>) {
    out.push(b'"');
    match style {
        Style::AsRead if is_plain(text.as_bytes()) => out.extend_from_slice(text.as_bytes()),
        Style::AsRead => write_escaped(text.as_bytes(), out),
        Style::Jq => {
            for (position, part) in text.split('\x7f').enumerate() {
                if position > 0 {
                    out.extend_from_slice(b"\\u007f");
                }
                write_escaped(part.as_bytes(), out);
            }
        }
    }
    out.push(b'"');
}

#[inline]
fn write_escaped(mut rest: &[u8], out: &mut Vec<u8>) {
    loop {
        let (plain, special) = rest.split_at(end_of_plain_text(rest, 0));
        out.extend_from_slice(plain);
        let Some((&byte, after)) = special.split_first() else { return };
        match byte {
            b'"' | b'\\' => out.extend_from_slice(&[b'\\', byte]),
            b'\n' => out.extend_from_slice(b"\\n"),
            b'\r' => out.extend_from_slice(b"\\r"),
            b'\t' => out.extend_from_slice(b"\\t"),
            0x08 => out.extend_from_slice(b"\\b"),
            0x0c => out.extend_from_slice(b"\\f"),
            _ => {
                let hex = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)];
                out.extend_from_slice(&[b'\\', b'u', b'0', b'0', hex(byte >> 4), hex(byte & 15)]);
            }
        }
        rest = after;
    }
}

/// Appends `number` to `out`. As in jq, NaN is `null` and an infinity is the largest float.
#[inline]
pub fn write_number(number: &Number, style: Style, out: &mut Vec<u8>) {
    match number {
        Number::Int(whole) => out.extend_from_slice(itoa::Buffer::new().format(*whole).as_bytes()),
        Number::Float(float) => write_float(*float, out),
        Number::Literal(literal) if style == Style::Jq && literal.contains(['e', 'E']) => {
            let decimal = Decimal::new(literal);
            let plain = decimal.exponent <= 0 && decimal.point() > -6;
            write_decimal(&decimal, (!plain).then_some(('E', 1)), out);
        }
        Number::Literal(literal) => out.extend_from_slice(literal.as_bytes()),
    }
}

fn write_float(float: f64, out: &mut Vec<u8>) {
    if float.is_nan() {
        return out.extend_from_slice(b"null");
    }
    let mut buffer = zmij::Buffer::new();
    let shortest = buffer.format_finite(float.clamp(f64::MIN, f64::MAX));
    if float == 0.0 || (1e-4..1e15).contains(&float.abs()) {
        return out.extend_from_slice(shortest.strip_suffix(".0").unwrap_or(shortest).as_bytes());
    }
    let mut decimal = Decimal::new(shortest);
    while decimal.digits.ends_with('0') {
        decimal.digits.pop();
        decimal.exponent += 1;
    }
    let plain = decimal.exponent <= 15 && decimal.point() > -4;
    write_decimal(&decimal, (!plain).then_some(('e', 2)), out);
}

/// `scientific` gives the exponent's letter and its minimum number of digits.
fn write_decimal(decimal: &Decimal, scientific: Option<(char, usize)>, out: &mut Vec<u8>) {
    let digits = if decimal.digits.is_empty() { "0" } else { &decimal.digits };
    let point = digits.len() as i64 + decimal.exponent;
    let zeros = |count: i64| "0".repeat(count as usize);
    let spelled = match scientific {
        Some((letter, width)) => {
            let (first, rest) = digits.split_at(1);
            let dot = if rest.is_empty() { "" } else { "." };
            format!("{first}{dot}{rest}{letter}{:+0width$}", point - 1, width = width + 1)
        }
        None if decimal.exponent >= 0 => format!("{digits}{}", zeros(decimal.exponent)),
        None if point <= 0 => format!("0.{}{digits}", zeros(-point)),
        None => format!("{}.{}", &digits[..point as usize], &digits[point as usize..]),
    };
    if decimal.negative {
        out.push(b'-');
    }
    out.extend_from_slice(spelled.as_bytes());
}

impl fmt::Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut json = Vec::new();
        if write(self, Style::AsRead, &mut json).is_err() {
            json.extend_from_slice(b"...");
        }
        formatter.write_str(&String::from_utf8_lossy(&json))
    }
}
