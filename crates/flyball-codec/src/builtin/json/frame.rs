//! Finds the records of a JSON text: the items of a list, at the top or under the keys of `record`.
//!
//! What lies around that list is passed over as it arrives, so it may be of any size.

use std::sync::Arc;

use flyball_json::Value;
use memchr::memchr2;

use super::Json;
use crate::error::DecodeError;
use crate::format::{Decoder, Frame, Framer, Warn};
use crate::options::ReadOptions;
use crate::position::count_line_ends;
use crate::suggest::suggest;

const MAX_SEEN_KEYS: usize = 20;

pub(super) struct JsonFramer {
    state: State,
    scan: Scan,
    /// The keys that lead to the list.
    path: Vec<String>,
    /// The objects on that path that are open.
    depth: usize,
    /// Whether the innermost of them has had its key.
    has_found_key: bool,
    /// Some of its other keys.
    seen_keys: Vec<String>,
    /// Taken when it is used.
    warn: Option<Warn>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Top,
    BeforeItem,
    AfterItem,
    BeforeKey,
    BeforeColon { is_wanted: bool },
    BeforeWantedValue,
    BeforeOtherValue,
    InOtherValue,
    AfterValue,
}

/// How far the search for the end of a value has come. It only counts brackets; the decoder checks the rest.
#[derive(Default)]
struct Scan {
    at: usize,
    depth: usize,
    in_string: bool,
}

impl Framer for JsonFramer {
    fn cut(&mut self, unread: &[u8], at_end: bool) -> Result<Option<Frame>, DecodeError> {
        let Some(&first) = unread.first() else {
            return match self.state {
                State::BeforeItem | State::AfterItem if at_end => Err(UNCLOSED_LIST.into()),
                _ if at_end && self.depth > 0 => Err(CUT_SHORT.into()),
                _ => Ok(None),
            };
        };
        let spaces = unread.len() - unread.trim_ascii_start().len();
        if spaces > 0 && self.state != State::InOtherValue {
            return Ok(Some(skip(unread, spaces)));
        }
        self.state = match (self.state, first) {
            (State::AfterItem, b',') => State::BeforeItem,
            (State::BeforeItem | State::AfterItem, b']') if self.depth > 0 => State::AfterValue,
            (State::BeforeItem | State::AfterItem, b']') => State::Top,
            (State::AfterItem, _) => return Err("expected `,` or `]` after an item of the list".into()),
            (State::BeforeItem, _) => return self.value(unread, at_end),
            (State::Top, b'[') => self.enter_top_list(),
            (State::Top, _) if self.path.is_empty() => return self.value(unread, at_end),
            _ => return self.follow_path(unread, at_end),
        };
        Ok(Some(Frame::skip(1, 0)))
    }

    fn decoder(&mut self) -> Arc<dyn Decoder> {
        Arc::new(Json)
    }
}

const UNCLOSED_LIST: &str = "the list has no closing `]`; the file may have been cut short";
const UNCLOSED_RECORD: &str = "the text ends inside this record; the file may have been cut short";
const CUT_SHORT: &str = "the object has no closing `}`; the file may have been cut short";

fn skip(unread: &[u8], length: usize) -> Frame {
    Frame::skip(length, count_line_ends(&unread[..length]))
}

impl JsonFramer {
    pub fn new(options: &ReadOptions, warn: Warn) -> Self {
        Self {
            state: State::Top,
            scan: Scan::default(),
            path: options.record_parents.iter().chain(&options.record).cloned().collect(),
            depth: 0,
            has_found_key: false,
            seen_keys: Vec::new(),
            warn: Some(warn),
        }
    }

    fn value(&mut self, unread: &[u8], at_end: bool) -> Result<Option<Frame>, DecodeError> {
        let length = match self.scan.end_of_value(unread) {
            Some(length) => length,
            None if !at_end => return Ok(None),
            None if matches!(unread[0], b'{' | b'[' | b'"') => return Err(UNCLOSED_RECORD.into()),
            // A number may have lost digits.
            None if self.state != State::Top => return Err(UNCLOSED_LIST.into()),
            None => unread.len(),
        };
        self.scan = Scan::default();
        self.state = if self.state == State::Top { State::Top } else { State::AfterItem };
        Ok(Some(Frame { record: Some(length), length, line_ends: count_line_ends(&unread[..length]) }))
    }

    /// The files of a glob share `record`, which may be meant for others.
    fn enter_top_list(&mut self) -> State {
        if let (Some(key), Some(warn)) = (self.path.first(), self.warn.take()) {
            warn(&format!(
                "it is a list, and not an object with the key `{key}`, so its own items are read; remove `record`"
            ));
        }
        State::BeforeItem
    }

    /// Takes one step in the objects around the list.
    fn follow_path(&mut self, unread: &[u8], at_end: bool) -> Result<Option<Frame>, DecodeError> {
        let is_at_list = self.depth == self.path.len();
        self.state = match (self.state, unread[0]) {
            (State::Top | State::BeforeWantedValue, b'{') if !is_at_list => {
                self.depth += 1;
                self.has_found_key = false;
                self.seen_keys.clear();
                State::BeforeKey
            }
            (State::BeforeWantedValue, b'[') if is_at_list => State::BeforeItem,
            // Some languages write an empty list as null.
            (State::BeforeWantedValue, b'n') if is_at_list => return self.pass_value(unread, at_end),
            (State::Top, _) => {
                return Err(format!("expected an object with the key `{}` of `record`", self.path[0]).into());
            }
            (State::BeforeWantedValue, _) => {
                let key = &self.path[self.depth - 1];
                let kind = if is_at_list { "a list" } else { "an object" };
                return Err(format!(
                    "`{key}` is not {kind}; give `record` all keys down to the list, as in `[data, items]`"
                )
                .into());
            }
            (State::BeforeKey, b'"') => return self.key(unread, at_end),
            (State::BeforeColon { is_wanted: true }, b':') => State::BeforeWantedValue,
            (State::BeforeColon { is_wanted: false }, b':') => State::BeforeOtherValue,
            (State::InOtherValue, _) => return self.pass_value(unread, at_end),
            (State::BeforeOtherValue, first) if !b",]}".contains(&first) => {
                return self.pass_value(unread, at_end);
            }
            (State::AfterValue, b',') => State::BeforeKey,
            (State::BeforeKey | State::AfterValue, b'}') => self.leave_object()?,
            _ => {
                return Err(DecodeError::at(
                    "JSON",
                    0,
                    "expected a key, `:` and a value, and then `,` or `}`",
                ));
            }
        };
        Ok(Some(Frame::skip(1, 0)))
    }

    fn key(&mut self, unread: &[u8], at_end: bool) -> Result<Option<Frame>, DecodeError> {
        let Some(length) = self.scan.end_of_value(unread) else {
            return if at_end { Err(CUT_SHORT.into()) } else { Ok(None) };
        };
        self.scan = Scan::default();
        let key = String::from_utf8_lossy(&unread[..length]).parse::<Value>();
        let key = key.map_err(|error| DecodeError::at("JSON", 0, error))?;
        let is_wanted = key.as_str() == Some(&self.path[self.depth - 1]);
        self.has_found_key |= is_wanted;
        if self.seen_keys.len() < MAX_SEEN_KEYS {
            self.seen_keys.push(key.to_text().into());
        }
        self.state = State::BeforeColon { is_wanted };
        Ok(Some(skip(unread, length)))
    }

    fn pass_value(&mut self, unread: &[u8], at_end: bool) -> Result<Option<Frame>, DecodeError> {
        if let Some(length) = self.scan.end_of_value(unread) {
            self.scan = Scan::default();
            self.state = State::AfterValue;
            return Ok(Some(skip(unread, length)));
        }
        if self.scan.depth == 0 && !self.scan.in_string {
            return if at_end { Err(CUT_SHORT.into()) } else { Ok(None) };
        }
        self.scan.at -= unread.len();
        self.state = State::InOtherValue;
        Ok(Some(skip(unread, unread.len())))
    }

    fn leave_object(&mut self) -> Result<State, DecodeError> {
        if !self.has_found_key {
            let key = &self.path[self.depth - 1];
            let advice = suggest(key, self.seen_keys.iter().map(String::as_str));
            return Err(format!("the object has no key `{key}`, which `record` names; {advice}").into());
        }
        self.depth -= 1;
        Ok(if self.depth == 0 { State::Top } else { State::AfterValue })
    }
}

impl Scan {
    fn end_of_value(&mut self, bytes: &[u8]) -> Option<usize> {
        while self.at < bytes.len() {
            if self.in_string {
                let Some(found) = memchr2(b'"', b'\\', &bytes[self.at..]) else {
                    self.at = bytes.len();
                    break;
                };
                self.at += found + 1;
                if bytes[self.at - 1] == b'\\' {
                    // The escaped byte may not have arrived yet.
                    self.at += 1;
                } else {
                    self.in_string = false;
                    if self.depth == 0 {
                        return Some(self.at);
                    }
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
