//! `@csv`, `@uri` and the other formats that escape or encode text.

use std::borrow::Cow;

use flyball_json::Value;

use super::convert::{append_text, json};
use super::{Builtin, Invocation, function};
use crate::container::is_container;
use crate::error::{Outcome, Stop};
use crate::meter::Meter;
use crate::ops::as_float;

pub(super) const FUNCTIONS: &[Builtin] = &[
    function("@csv", 0, |call| row(&call, "csv", ",", &CSV)),
    function("@tsv", 0, |call| row(&call, "tsv", "\t", &TSV)),
    function("@sh", 0, shell_words),
    function("@html", 0, |call| {
        let mut escaped = String::new();
        HTML.append(call.meter, &as_text(&call)?, &mut escaped).map(|()| escaped.into())
    }),
    function("@uri", 0, percent_encode),
    function("@urid", 0, percent_decode),
    function("@base64", 0, |call| BASE64.encode(&call)),
    function("@base64d", 0, |call| BASE64.decode(&call)),
    function("@base32", 0, |call| BASE32.encode(&call)),
    function("@base32d", 0, |call| BASE32.decode(&call)),
    function("format", 1, |call| {
        let Some(name) = call.arguments[0].as_str() else {
            return Err(Stop::about(&call.arguments[0], "is not a valid format"));
        };
        call.meter.work(100 + name.len())?;
        let format = Builtin::find(&format!("@{name}"), 0);
        format.ok_or_else(|| Stop::raise(format!("{name} is not a valid format")))?.result(call)
    }),
];

/// The input if it is a string, or else its JSON.
fn as_text<'c>(call: &'c Invocation) -> Outcome<Cow<'c, str>> {
    match call.input.as_str() {
        Some(text) => Ok(text.into()),
        None => json(call.meter, &call.input).map(Cow::Owned),
    }
}

struct Escaping {
    quote: &'static str,
    escapes: &'static [(u8, &'static str)],
}

const NUL: (u8, &str) = (0, "\\0");
const CSV: Escaping = Escaping { quote: "\"", escapes: &[(b'"', "\"\""), NUL] };
const SHELL: Escaping = Escaping { quote: "'", escapes: &[(b'\'', "'\\''"), NUL] };
const TSV: Escaping =
    Escaping { quote: "", escapes: &[(b'\t', "\\t"), (b'\n', "\\n"), (b'\r', "\\r"), (b'\\', "\\\\"), NUL] };
const HTML: Escaping = Escaping {
    quote: "",
    escapes: &[(b'<', "&lt;"), (b'>', "&gt;"), (b'&', "&amp;"), (b'\'', "&apos;"), (b'"', "&quot;"), NUL],
};

impl Escaping {
    fn append(&self, meter: &Meter, text: &str, out: &mut String) -> Outcome {
        meter.grow(text.len() + 2 * self.quote.len())?;
        meter.work(text.len() / 4)?;
        out.push_str(self.quote);
        let mut done = 0;
        for (at, byte) in text.bytes().enumerate() {
            if let Some((_, escape)) = self.escapes.iter().find(|(special, _)| *special == byte) {
                meter.grow(escape.len())?;
                out.extend([&text[done..at], escape]);
                done = at + 1;
            }
        }
        out.extend([&text[done..], self.quote]);
        Ok(())
    }
}

fn row(call: &Invocation, format: &str, separator: &str, escaping: &Escaping) -> Outcome<Value> {
    let Value::Array(cells) = &*call.input else {
        return call.fail(&format!("cannot be {format}-formatted, only array"));
    };
    joined(call.meter, cells, separator, |cell, line| match cell {
        Value::Null => Ok(()),
        Value::String(text) => escaping.append(call.meter, text, line),
        Value::Array(_) | Value::Object(_) => Err(Stop::about(cell, "is not valid in a csv row")),
        _ if as_float(cell).is_some_and(f64::is_nan) => Ok(()),
        _ => append_text(call.meter, cell, line),
    })
}

fn shell_words(call: Invocation) -> Outcome<Value> {
    let words =
        if let Value::Array(words) = &*call.input { words } else { std::slice::from_ref(&*call.input) };
    joined(call.meter, words, " ", |word, line| match word {
        Value::String(text) => SHELL.append(call.meter, text, line),
        _ if is_container(word) => Err(Stop::about(word, "can not be escaped for shell")),
        _ => append_text(call.meter, word, line),
    })
}

fn joined(
    meter: &Meter,
    items: &[Value],
    separator: &str,
    append: impl Fn(&Value, &mut String) -> Outcome,
) -> Outcome<Value> {
    meter.work(items.len())?;
    meter.allocate(items.len())?;
    let mut line = String::with_capacity(128);
    for (position, item) in items.iter().enumerate() {
        if position > 0 {
            line.push_str(separator);
        }
        append(item, &mut line)?;
    }
    Ok(line.into())
}

fn percent_encode(call: Invocation) -> Outcome<Value> {
    let text = as_text(&call)?;
    call.meter.allocate(3 * text.len())?;
    let mut encoded = String::with_capacity(text.len() + 16);
    for byte in text.bytes() {
        if byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) {
            encoded.push(byte.into());
        } else {
            let digit = |nibble: u8| char::from(b"0123456789ABCDEF"[usize::from(nibble)]);
            encoded.extend(['%', digit(byte >> 4), digit(byte & 15)]);
        }
    }
    Ok(encoded.into())
}

fn percent_decode(call: Invocation) -> Outcome<Value> {
    let text = as_text(&call)?;
    call.meter.allocate(text.len())?;
    let mut bytes = text.bytes();
    let decoded = std::iter::from_fn(|| {
        let byte = bytes.next()?;
        let mut digit = || char::from(bytes.next()?).to_digit(16);
        Some(if byte == b'%' {
            digit().zip(digit()).map(|(high, low)| (high * 16 + low) as u8)
        } else {
            Some(byte)
        })
    });
    match decoded.collect::<Option<_>>().map(String::from_utf8) {
        Some(Ok(decoded)) => Ok(decoded.into()),
        _ => Err(Stop::about(&(*text).into(), "is not a valid uri encoding")),
    }
}

/// An encoding of RFC 4648.
struct Base {
    digits: &'static [u8],
    /// The value of each byte that is a digit.
    values: [Option<u8>; 256],
    /// Padding fills the last block of this many digits.
    block: usize,
}

static BASE64: Base = Base::new(b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/", 4);
static BASE32: Base = Base::new(b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", 8);

impl Base {
    const fn new(digits: &'static [u8], block: usize) -> Self {
        let mut values = [None; 256];
        let mut value = 0;
        while value < digits.len() {
            values[digits[value] as usize] = Some(value as u8);
            value += 1;
        }
        Self { digits, values, block }
    }

    fn encode(&self, call: &Invocation) -> Outcome<Value> {
        let text = as_text(call)?;
        call.meter.allocate(2 * text.len())?;
        let width = self.digits.len().ilog2();
        let digit = |value: usize| char::from(self.digits[value & (self.digits.len() - 1)]);
        let mut encoded = String::with_capacity(2 * text.len() + self.block);
        let mut bits = 0;
        let mut count = 0;
        for byte in text.bytes() {
            bits = bits << 8 | usize::from(byte);
            count += 8;
            while count >= width {
                count -= width;
                encoded.push(digit(bits >> count));
            }
        }
        if count > 0 {
            encoded.push(digit(bits << (width - count)));
        }
        encoded.extend(std::iter::repeat_n('=', encoded.len().next_multiple_of(self.block) - encoded.len()));
        Ok(encoded.into())
    }

    /// Padding is optional and ends the data. Bytes that are not UTF-8 become U+FFFD.
    fn decode(&self, call: &Invocation) -> Outcome<Value> {
        let text = as_text(call)?;
        call.meter.allocate(text.len())?;
        let base = self.digits.len();
        let width = self.digits.len().ilog2();
        let fail = |problem: String| Stop::about(&(*text).into(), &problem);
        let mut decoded = Vec::with_capacity(text.len());
        let mut bits = 0u32;
        let mut count = 0;
        for digit in text.bytes().take_while(|&digit| digit != b'=') {
            let value = self.values[usize::from(digit)]
                .ok_or_else(|| fail(format!("is not valid base{base} data")))?;
            bits = bits << width | u32::from(value);
            count += width;
            if count >= 8 {
                count -= 8;
                decoded.push((bits >> count) as u8);
            }
        }
        if count >= width {
            return Err(fail(format!("trailing base{base} byte found")));
        }
        Ok((*String::from_utf8_lossy(&decoded)).into())
    }
}
