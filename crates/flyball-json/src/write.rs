//! Values to compact JSON.

use std::fmt;

use crate::decimal::Decimal;
use crate::scan::{copy_plain_text, special};
use crate::stack::every_few_levels;
use crate::{MAX_DEPTH, Number, Text, Value, digits};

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

fn write_nested(value: &Value, style: Style, depth: usize, out: &mut Vec<u8>) -> Result<(), TooDeep> {
    match value {
        Value::Null => out.extend_from_slice(b"null"),
        Value::Bool(true) => out.extend_from_slice(b"true"),
        Value::Bool(false) => out.extend_from_slice(b"false"),
        Value::Number(number) => write_number(number, style, out),
        Value::String(text) => write_string(text, style, out),
        _ if depth == MAX_DEPTH => return Err(TooDeep),
        _ => return every_few_levels(depth, || write_container(value, style, depth + 1, out)),
    }
    Ok(())
}

#[inline(never)]
fn write_container(value: &Value, style: Style, depth: usize, out: &mut Vec<u8>) -> Result<(), TooDeep> {
    match value {
        Value::Object(fields) => match fields.as_slice() {
            Some(fields) => write_fields(fields.iter().map(|(key, value)| (key, value)), style, depth, out),
            None => write_fields(fields.iter(), style, depth, out),
        },
        list => {
            let mut before = b'[';
            for item in list.items() {
                let start = out.len();
                let room = make_room(out);
                room[0] = before;
                before = b',';
                let written = put_scalar(item, style, &mut room[1..]);
                out.truncate(start + 1 + written.unwrap_or(0));
                if written.is_none() {
                    write_nested(item, style, depth, out)?;
                }
            }
            close(before, b']', out);
            Ok(())
        }
    }
}

#[inline(always)]
fn write_fields<'a>(
    fields: impl Iterator<Item = (&'a Text, &'a Value)>,
    style: Style,
    depth: usize,
    out: &mut Vec<u8>,
) -> Result<(), TooDeep> {
    let mut before = b'{';
    for (key, value) in fields {
        let start = out.len();
        let room = make_room(out);
        room[0] = before;
        before = b',';
        if let Some(length) = put_text(key, style, &mut room[1..]) {
            room[1 + length] = b':';
            let written = put_scalar(value, style, &mut room[2 + length..]);
            out.truncate(start + 2 + length + written.unwrap_or(0));
            if written.is_some() {
                continue;
            }
        } else {
            out.truncate(start + 1);
            write_string(key, style, out);
            out.push(b':');
        }
        write_nested(value, style, depth, out)?;
    }
    close(before, b'}', out);
    Ok(())
}

/// `before` is what a next child would have had before it, which is the opener if there was none.
#[inline(always)]
fn close(before: u8, closer: u8, out: &mut Vec<u8>) {
    if before != b',' {
        out.push(before);
    }
    out.push(closer);
}

/// Appends room for a short key and a short value. Copies of a fixed size into it need no call and no check.
#[inline(always)]
fn make_room(out: &mut Vec<u8>) -> &mut [u8; 48] {
    out.extend_from_slice(&[0; 48]);
    out.last_chunk_mut().expect("it has just been added")
}

/// Puts a short text that needs no escapes at the start of `room`, and gives its length with the quotes.
#[inline(always)]
fn put_text(text: &Text, style: Style, room: &mut [u8]) -> Option<usize> {
    let (bytes, length) = text.padded()?;
    if (special(bytes).trailing_zeros() as usize) < length || (style == Style::Jq && bytes.contains(&0x7F)) {
        return None;
    }
    room[0] = b'"';
    room[1..17].copy_from_slice(&bytes);
    room[1 + length] = b'"';
    Some(length + 2)
}

/// The same for the usual scalars.
#[inline(always)]
fn put_scalar(value: &Value, style: Style, room: &mut [u8]) -> Option<usize> {
    match value {
        Value::String(text) => put_text(text, style, room),
        &Value::Number(Number::Int(whole @ 0..100_000_000)) => {
            let (digits, count) = digits::spell(whole as u32);
            room[..8].copy_from_slice(&digits);
            Some(count)
        }
        Value::Number(Number::Literal(literal)) if style == Style::AsRead => {
            let (bytes, length) = literal.padded()?;
            room[..16].copy_from_slice(&bytes);
            Some(length)
        }
        &Value::Bool(truth) => {
            room[..5].copy_from_slice(std::hint::select_unpredictable(truth, b"true ", b"false"));
            Some(5 - usize::from(truth))
        }
        _ => None,
    }
}

/// Appends `text` to `out` as a JSON string.
pub fn write_string(text: &str, style: Style, out: &mut Vec<u8>) {
    out.push(b'"');
    match style {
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

fn write_escaped(text: &[u8], out: &mut Vec<u8>) {
    /// For each byte that needs an escape, the letter after the backslash.
    static LETTERS: &[u8; 32] = b"uuuuuuuubtnufruuuuuuuuuuuuuuuuuu";
    let mut at = copy_plain_text(text, 0, out);
    while let Some(&byte) = text.get(at) {
        let letter = *LETTERS.get(usize::from(byte)).unwrap_or(&byte);
        out.extend_from_slice(&[b'\\', letter]);
        if letter == b'u' {
            let hex = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)];
            out.extend_from_slice(&[b'0', b'0', hex(byte >> 4), hex(byte & 15)]);
        }
        at = copy_plain_text(text, at + 1, out);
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
