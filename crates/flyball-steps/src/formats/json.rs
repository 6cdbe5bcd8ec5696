//! JSON values laid out in any way. The items of a top-level list are the records.

use std::sync::Arc;

use flyball_engine::{JobError, Message, MessageError, Origin, WriteError};
use flyball_json::{Projection, Reader, Style, SyntaxError, Value};
use memchr::memchr2;

use super::{Cut, DecodeError, Decoder, Framer, Printer, Start, line_ends, unwritable};

pub(super) struct Json;

#[derive(Default)]
pub(super) struct Framing {
    place: Place,
    scan: Scan,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    #[default]
    Top,
    BeforeItem,
    AfterItem,
}

/// How far the search for the end of a value has come. It only counts brackets; the decoder checks the rest.
#[derive(Default)]
struct Scan {
    at: usize,
    depth: usize,
    in_string: bool,
}

impl Framer for Framing {
    fn cut(&mut self, unread: &[u8], at_end: bool) -> Result<Option<Cut>, DecodeError> {
        let spaces = unread.len() - unread.trim_ascii_start().len();
        if spaces > 0 {
            return Ok(Some(Cut::skip(spaces, line_ends(&unread[..spaces]))));
        }
        self.place = match (self.place, unread.first()) {
            (Place::BeforeItem | Place::AfterItem, None) if at_end => {
                return Err("the list has no closing `]`; the file may have been cut short".into());
            }
            (_, None) => return Ok(None),
            (Place::Top, Some(b'[')) | (Place::AfterItem, Some(b',')) => Place::BeforeItem,
            (Place::BeforeItem | Place::AfterItem, Some(b']')) => Place::Top,
            (Place::AfterItem, _) => return Err("expected `,` or `]` after an item of the list".into()),
            _ => return Ok(self.value(unread, at_end)),
        };
        Ok(Some(Cut::skip(1, 0)))
    }

    fn decoder(&mut self) -> Arc<dyn Decoder> {
        Arc::new(Json)
    }
}

impl Framing {
    fn value(&mut self, unread: &[u8], at_end: bool) -> Option<Cut> {
        let end = self.scan.end_of_value(unread);
        let length = end.or(at_end.then_some(unread.len()))?;
        self.scan = Scan::default();
        // A value that the file ends in fails by itself, and is enough of an explanation.
        let is_cut_short = end.is_none() && matches!(unread[0], b'{' | b'[' | b'"');
        self.place = if self.place == Place::Top || is_cut_short { Place::Top } else { Place::AfterItem };
        Some(Cut { record: Some(length), length, line_ends: line_ends(&unread[..length]) })
    }
}

impl Scan {
    fn end_of_value(&mut self, bytes: &[u8]) -> Option<usize> {
        while self.at < bytes.len() {
            if self.in_string {
                let found = memchr2(b'"', b'\\', &bytes[self.at..]);
                self.at = found.map_or(bytes.len(), |found| self.at + found + 1);
                self.in_string = found.is_none() || bytes[self.at - 1] == b'\\';
                self.at += usize::from(found.is_some() && self.in_string);
                if !self.in_string && self.depth == 0 {
                    return Some(self.at);
                }
                continue;
            }
            match (bytes[self.at], self.depth) {
                (b',' | b']' | b'}' | b' ' | b'\n' | b'\r' | b'\t', 0) => return Some(self.at.max(1)),
                (b']' | b'}', 1) => return Some(self.at + 1),
                (b']' | b'}', _) => self.depth -= 1,
                (b'[' | b'{', _) => self.depth += 1,
                (byte, _) => self.in_string = byte == b'"',
            }
            self.at += 1;
        }
        None
    }
}

impl Decoder for Json {
    fn decode(
        &self,
        record: &str,
        line: u64,
        needs: &Projection,
        json: &mut Reader,
    ) -> Result<Value, DecodeError> {
        json.read(record, needs).map_err(|error| explain(record, line, &error).into())
    }

    fn is_json(&self) -> bool {
        true
    }
}

pub(super) fn explain(record: &str, line: u64, error: &SyntaxError) -> String {
    let before = &record[..record.floor_char_boundary(error.offset())];
    let column = before.chars().rev().take_while(|&character| character != '\n').count() + 1;
    match line_ends(before.as_bytes()) {
        0 => format!("not valid JSON at character {column} of the record: {error}"),
        further => format!("not valid JSON at line {}, column {column}: {error}", line + further),
    }
}

impl Printer for Json {
    fn opening(&self, start: Start<'_>) -> Result<Vec<u8>, WriteError> {
        let reason = "this run adds to its files, and a JSON list cannot be added to; use `jsonl`";
        if start.existing.is_empty() { Ok(b"[".into()) } else { Err(JobError::Fatal(reason.into()).into()) }
    }

    fn print(&self, message: &Message, origin: &dyn Origin, out: &mut Vec<u8>) -> Result<(), MessageError> {
        out.extend_from_slice(b",\n");
        print_value(message, origin, out)
    }

    fn separator(&self) -> &'static [u8] {
        b","
    }

    fn closing(&self) -> Result<Vec<u8>, String> {
        Ok(b"\n]\n".into())
    }

    fn copies_json(&self) -> bool {
        true
    }
}

#[inline]
pub(super) fn print_value(
    message: &Message,
    origin: &dyn Origin,
    out: &mut Vec<u8>,
) -> Result<(), MessageError> {
    match message.json(origin) {
        Some((compact, true)) => out.extend_from_slice(compact),
        Some((loose, false)) => flyball_json::write_compacted(loose, out),
        None => flyball_json::write(message.value(), Style::AsRead, out).map_err(unwritable)?,
    }
    Ok(())
}
