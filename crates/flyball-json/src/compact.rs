//! JSON text to compact JSON text.

use crate::scan::end_of_plain_text;
use crate::{Style, Value, write_string};

/// Appends what writing the value of `json` would, without building it. `json` must be valid.
pub fn write_compacted(json: &[u8], out: &mut Vec<u8>) {
    // Bytes from `kept` to `at` are copied in one piece when something has to change.
    let mut kept = 0;
    let mut at = 0;
    while let Some(&byte) = json.get(at) {
        if byte == b'"' {
            let (end, escaped) = end_of_string(json, at + 1);
            if escaped && let Some(Value::String(text)) = parse(&json[at..end]) {
                out.extend_from_slice(&json[kept..at]);
                write_string(&text, Style::AsRead, out);
                kept = end;
            }
            at = end;
        } else {
            if byte <= b' ' {
                out.extend_from_slice(&json[kept..at]);
                kept = at + 1;
            }
            at += 1;
        }
    }
    out.extend_from_slice(&json[kept..]);
}

fn end_of_string(json: &[u8], start: usize) -> (usize, bool) {
    let first_stop = end_of_plain_text(json, start);
    let mut stop = first_stop;
    while json.get(stop) == Some(&b'\\') {
        stop = end_of_plain_text(json, stop + 2);
    }
    (json.len().min(stop + 1), stop != first_stop)
}

fn parse(json: &[u8]) -> Option<Value> {
    str::from_utf8(json).ok()?.parse().ok()
}
