//! Finds the records of a document, and checks all that is around them.

use std::collections::BTreeSet;
use std::sync::Arc;

use flyball_json::{Projection, Reader};
use memchr::{memchr, memmem};
use quick_xml::errors::Error;
use quick_xml::events::{BytesStart, Event};

use super::entities::Entities;
use super::read::XmlDecoder;
use super::syntax::{
    MAX_DEPTH, bad_attribute, bound_prefix, check_name, end_of_tag, error_at, local_name, malformed,
    mismatched, too_deep, unclosed,
};
use crate::error::DecodeError;
use crate::format::{DecodeContext, Decoder, Frame, Framer, Warn};
use crate::options::ReadOptions;
use crate::position::count_line_ends;
use crate::scan::{any_of, block, find_any};
use crate::suggest::suggest;

/// Above this, a piece that is not complete is looked at again only when the text has doubled.
const EAGER_BYTES: usize = 1 << 20;
const MAX_NAMES_SEEN: usize = 20;

pub(in crate::builtin) struct XmlFramer {
    /// It has the namespaces and entities of this place in the document.
    decoder: Arc<XmlDecoder>,
    has_uncollected_records: bool,
    /// The elements around this place, and how many namespaces were bound outside each.
    open: Vec<(String, usize)>,
    has_text: bool,
    has_root: bool,
    search: Option<Search>,
    retry_at: usize,
    /// The names of elements, until one is a record.
    seen: Option<BTreeSet<String>>,
    warn: Warn,
}

/// How far the search for the end of a record has come. It only looks at tags with the record's name; the decoder checks
/// the rest.
struct Search {
    name_length: usize,
    at: usize,
    depth: usize,
}

fn ends_name(byte: u8) -> bool {
    matches!(byte, b'>' | b'/' | b' ' | b'\t' | b'\n' | b'\r')
}

impl Framer for XmlFramer {
    fn cut(&mut self, unread: &[u8], at_end: bool) -> Result<Option<Frame>, DecodeError> {
        if !self.decoder.options.record_parents.is_empty() {
            return Err("for XML, `record` is one name, which is found at any depth".into());
        }
        if unread.len() < self.retry_at && !at_end {
            return Ok(None);
        }
        self.has_text |= !unread.is_empty();
        let cut = match unread.first() {
            None if at_end => self.end().map(|()| None),
            None => Ok(None),
            Some(b'<') if self.search.is_some() || self.starts_record(unread)? => self.record(unread, at_end),
            Some(b'<') => self.markup(unread, at_end),
            Some(_) => self.text(&unread[..memchr(b'<', unread).unwrap_or(unread.len())]).map(Some),
        }?;
        self.retry_at = if cut.is_none() && unread.len() > EAGER_BYTES && !self.has_uncollected_records {
            2 * unread.len()
        } else {
            0
        };
        Ok(cut)
    }

    fn decoder(&mut self) -> Arc<dyn Decoder> {
        self.has_uncollected_records = false;
        self.decoder.clone()
    }
}

impl XmlFramer {
    pub fn new(options: ReadOptions, warn: Warn) -> Self {
        let decoder = Arc::new(XmlDecoder { options, bindings: Vec::new(), entities: Arc::default() });
        Self {
            decoder,
            has_uncollected_records: false,
            open: Vec::new(),
            has_text: false,
            has_root: false,
            search: None,
            retry_at: 0,
            seen: Some(BTreeSet::new()),
            warn,
        }
    }

    fn text(&self, text: &[u8]) -> Result<Frame, DecodeError> {
        let is_text = |&byte: &u8| !byte.is_ascii_whitespace() && byte != 0x1A;
        let stray = if self.open.is_empty() { text.iter().position(is_text) } else { None };
        if stray == Some(0) {
            return Err(error_at(0, "there is text outside the root element; remove it, or check `format`"));
        }
        // The spaces before stray text are passed first, so that the error is on that text's line.
        let length = stray.unwrap_or(text.len());
        Ok(Frame::skip(length, count_line_ends(&text[..length])))
    }

    fn starts_record(&mut self, unread: &[u8]) -> Result<bool, DecodeError> {
        let name_length = unread[1..].iter().position(|&byte| ends_name(byte));
        let Some(name_length) = name_length.filter(|&length| length > 0 && !b"!?".contains(&unread[1]))
        else {
            return Ok(false);
        };
        if self.has_root && self.open.is_empty() {
            return Err(error_at(
                0,
                "this is a second root element; put one element around all, and name the others in `record`",
            ));
        }
        let name = &unread[1..=name_length];
        let is_named = |wanted: &String| {
            name.strip_suffix(wanted.as_bytes())
                .is_some_and(|prefix| prefix.is_empty() || prefix.ends_with(b":"))
        };
        let is_record = self.decoder.options.record.as_ref().is_none_or(is_named);
        self.search = is_record.then_some(Search { name_length, at: 0, depth: 0 });
        Ok(is_record)
    }

    fn record(&mut self, unread: &[u8], at_end: bool) -> Result<Option<Frame>, DecodeError> {
        let search = self.search.as_mut().expect("a record has begun");
        let Some(length) = search.end_of_record(unread) else {
            if !at_end && search.depth <= MAX_DEPTH {
                return Ok(None);
            }
            // The decoder can say what is wrong.
            let mut context = DecodeContext {
                line: 0,
                projection: &Projection::all(),
                json: &mut Reader::new(),
                surroundings: "",
            };
            let read = self.decoder.decode(&String::from_utf8_lossy(unread), &mut context);
            return Err(read.err().unwrap_or_else(|| error_at(0, "this element has no end")));
        };
        self.search = None;
        self.seen = None;
        self.has_root = true;
        self.has_uncollected_records = true;
        Ok(Some(Frame { record: Some(length), length, line_ends: count_line_ends(&unread[..length]) }))
    }

    fn markup(&mut self, unread: &[u8], at_end: bool) -> Result<Option<Frame>, DecodeError> {
        let mut reader = quick_xml::Reader::from_reader(unread);
        reader.config_mut().allow_unmatched_ends = true;
        reader.config_mut().check_end_names = false;
        let event = match reader.read_event() {
            Err(Error::Syntax(_)) if !at_end => return Ok(None),
            event => event.map_err(|error| malformed(error, reader.error_position()))?,
        };
        let is_done = match event {
            Event::Start(tag) => self.enter(&tag, true)?,
            Event::Empty(tag) => self.enter(&tag, false)?,
            Event::End(tag) => self.leave(tag.name().0)?,
            Event::DocType(doctype) if !self.has_root => {
                Arc::make_mut(&mut self.decoder).entities = Entities::declared(&doctype).into();
                true
            }
            _ => true,
        };
        let length = reader.buffer_position() as usize;
        Ok(is_done.then(|| Frame::skip(length, count_line_ends(&unread[..length]))))
    }

    /// False if the records so far have to be collected first, since it binds namespaces.
    fn enter(&mut self, tag: &BytesStart<'_>, stays_open: bool) -> Result<bool, DecodeError> {
        let name = tag.name().0;
        let mut bindings = Vec::new();
        check_name(name, 0)?;
        for attribute in tag.attributes() {
            let attribute = attribute.map_err(|error| bad_attribute(error, 0))?;
            if stays_open && let Some(prefix) = bound_prefix(attribute.key.0) {
                bindings.push((prefix.into(), attribute.value.into_owned()));
            }
        }
        if self.open.len() == MAX_DEPTH {
            return Err(too_deep(0));
        }
        if !bindings.is_empty() && self.has_uncollected_records {
            return Ok(false);
        }
        if stays_open {
            self.open.push((name.into(), self.decoder.bindings.len()));
        }
        if !bindings.is_empty() {
            Arc::make_mut(&mut self.decoder).bindings.append(&mut bindings);
        }
        if let Some(seen) = &mut self.seen
            && seen.len() < MAX_NAMES_SEEN
        {
            seen.insert(local_name(name).into());
        }
        self.has_root = true;
        Ok(true)
    }

    fn leave(&mut self, name: &str) -> Result<bool, DecodeError> {
        let outside = match self.open.last() {
            Some((open, outside)) if open == name => *outside,
            Some((open, _)) => return Err(mismatched(name, Some(open), 0)),
            None => return Err(mismatched(name, None, 0)),
        };
        if outside < self.decoder.bindings.len() {
            if self.has_uncollected_records {
                return Ok(false);
            }
            Arc::make_mut(&mut self.decoder).bindings.truncate(outside);
        }
        self.open.pop();
        Ok(true)
    }

    fn end(&mut self) -> Result<(), DecodeError> {
        if let Some((open, _)) = self.open.last() {
            return Err(unclosed(open, 0));
        }
        if self.has_text && !self.has_root {
            return Err("it has no root element; it may have been cut short".into());
        }
        match (self.seen.take(), &self.decoder.options.record) {
            (Some(_), _) if !self.has_root => (self.warn)("it has no root element, so there are no records"),
            (Some(seen), Some(record)) => (self.warn)(&format!(
                "no element is named `{record}`, so there are no records; {}",
                suggest(record, seen.iter().map(String::as_str))
            )),
            _ => {}
        }
        Ok(())
    }
}

impl Search {
    fn end_of_record(&mut self, bytes: &[u8]) -> Option<usize> {
        let name = &bytes[1..=self.name_length];
        let has_name =
            |rest: &[u8]| rest[0] == name[0] && ends_name(rest[name.len()]) && rest.starts_with(name);
        while self.depth <= MAX_DEPTH {
            self.at = next_candidate(bytes, self.at, name);
            let tag = &bytes[self.at..];
            // No tag that ends the record is shorter.
            tag.get(name.len() + 2)?;
            let past =
                |end: &[u8], from: usize| Some(from + memmem::find(tag.get(from..)?, end)? + end.len());
            let length = match (tag[1], tag[2]) {
                (b'/', _) if has_name(&tag[2..]) => {
                    let length = find_any(tag, name.len() + 2, *b">")? + 1;
                    self.depth -= 1;
                    length
                }
                (b'!', b'-') => past(b"-->", 4)?,
                (b'!', b'[') => past(b"]]>", 9)?,
                (b'?', _) => past(b"?>", 2)?,
                _ if has_name(&tag[1..]) => {
                    let length = end_of_tag(tag, 0)?;
                    let stays_open = tag[length - 2] != b'/';
                    self.depth += usize::from(stays_open);
                    length
                }
                _ => 1,
            };
            self.at += length;
            if self.depth == 0 {
                return Some(self.at);
            }
        }
        None
    }
}

/// The position of the next `<` that may begin a tag with `name`, a comment, CDATA or an instruction, or else the length.
#[inline]
fn next_candidate(bytes: &[u8], mut at: usize, name: &[u8]) -> usize {
    // The last letter tells more than the first, which may be that of a prefix.
    let last = [name[name.len() - 1]];
    while let Some(in_end_tag) = block(bytes, at + name.len() + 1)
        && let Some(in_start_tag) = block(bytes, at + name.len())
        && let Some(second) = block(bytes, at + 1)
        && let Some(first) = block(bytes, at)
    {
        let may_have_name = any_of(in_start_tag, last) | (any_of(second, *b"/") & any_of(in_end_tag, last));
        let found = (any_of(first, *b"<") & (may_have_name | any_of(second, *b"!?"))).to_bitmask();
        if found != 0 {
            return at + found.trailing_zeros() as usize;
        }
        at += 16;
    }
    find_any(bytes, at, *b"<").unwrap_or(bytes.len())
}
