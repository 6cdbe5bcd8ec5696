//! Finds the records of a document, and checks all that is around them.

use std::collections::BTreeSet;
use std::sync::Arc;

use flyball_json::{Projection, Reader};
use flyball_yaml::suggest;
use memchr::{memchr, memmem};
use quick_xml::errors::Error;
use quick_xml::events::{BytesStart, Event};

use super::entities::Entities;
use super::read::Reading;
use super::{
    DEEPEST, XmlInput, bad_attribute, bound_prefix, check_name, local, malformed, mismatched, too_deep,
    unclosed,
};
use crate::formats::{Cut, DecodeError, Decoder, Framer, Warn, line_ends};

/// Above this, a piece that is not complete is looked at again only when the text has doubled.
const EAGER_BYTES: usize = 1 << 20;
const MAX_NAMES_SEEN: usize = 20;

pub(in crate::formats) struct Framing {
    /// It has the namespaces and entities of this place in the document.
    reading: Arc<Reading>,
    has_uncollected_records: bool,
    /// The elements around this place, and how many namespaces were bound outside each.
    open: Vec<(String, usize)>,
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

impl Framer for Framing {
    fn cut(&mut self, unread: &[u8], at_end: bool) -> Result<Option<Cut>, DecodeError> {
        if unread.len() < self.retry_at && !at_end {
            return Ok(None);
        }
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
        self.reading.clone()
    }
}

impl Framing {
    pub fn new(settings: XmlInput, warn: Warn) -> Self {
        let reading = Arc::new(Reading { settings, bindings: Vec::new(), entities: Arc::default() });
        Self {
            reading,
            has_uncollected_records: false,
            open: Vec::new(),
            has_root: false,
            search: None,
            retry_at: 0,
            seen: Some(BTreeSet::new()),
            warn,
        }
    }

    fn text(&self, text: &[u8]) -> Result<Cut, DecodeError> {
        match self
            .open
            .is_empty()
            .then(|| text.iter().position(|&byte| !byte.is_ascii_whitespace() && byte != 0x1A))
            .flatten()
        {
            Some(at) => Err(DecodeError::at(
                at,
                "there is text outside the root element; remove it, or check `format`",
            )),
            None => Ok(Cut::skip(text.len(), line_ends(text))),
        }
    }

    fn starts_record(&mut self, unread: &[u8]) -> Result<bool, DecodeError> {
        let name_length = unread[1..].iter().position(|&byte| ends_name(byte));
        let Some(name_length) = name_length.filter(|&length| length > 0 && !b"!?".contains(&unread[1]))
        else {
            return Ok(false);
        };
        if self.has_root && self.open.is_empty() {
            return Err(DecodeError::at(
                0,
                "this is a second root element; put one element around all, and name the others in `record`",
            ));
        }
        let name = &unread[1..=name_length];
        let is_named = |wanted: &String| {
            name.strip_suffix(wanted.as_bytes())
                .is_some_and(|prefix| prefix.is_empty() || prefix.ends_with(b":"))
        };
        self.search = self.reading.settings.record.as_ref().is_none_or(is_named).then_some(Search {
            name_length,
            at: 0,
            depth: 0,
        });
        Ok(self.search.is_some())
    }

    fn record(&mut self, unread: &[u8], at_end: bool) -> Result<Option<Cut>, DecodeError> {
        let search = self.search.as_mut().expect("a record has begun");
        let Some(length) = search.end_of_record(unread) else {
            if !at_end && search.depth <= DEEPEST {
                return Ok(None);
            }
            let read = self.reading.decode(
                &String::from_utf8_lossy(unread),
                0,
                &Projection::all(),
                &mut Reader::new(),
            );
            return Err(read.err().unwrap_or_else(|| DecodeError::at(0, "this element has no end")));
        };
        (self.search, self.seen, self.has_root, self.has_uncollected_records) = (None, None, true, true);
        Ok(Some(Cut { record: Some(length), length, line_ends: line_ends(&unread[..length]) }))
    }

    fn markup(&mut self, unread: &[u8], at_end: bool) -> Result<Option<Cut>, DecodeError> {
        let mut reader = quick_xml::Reader::from_reader(unread);
        (reader.config_mut().allow_unmatched_ends, reader.config_mut().check_end_names) = (true, false);
        let event = match reader.read_event() {
            Err(Error::Syntax(_)) if !at_end => return Ok(None),
            event => event.map_err(|error| malformed(error, reader.error_position()))?,
        };
        let is_done = match event {
            Event::Start(tag) => self.enter(&tag, true)?,
            Event::Empty(tag) => self.enter(&tag, false)?,
            Event::End(tag) => self.leave(tag.name().0)?,
            Event::DocType(doctype) if !self.has_root => {
                Arc::make_mut(&mut self.reading).entities = Entities::declared(&doctype).into();
                true
            }
            _ => true,
        };
        let length = reader.buffer_position() as usize;
        Ok(is_done.then(|| Cut::skip(length, line_ends(&unread[..length]))))
    }

    /// False if the records so far have to be collected first, since it binds namespaces.
    fn enter(&mut self, tag: &BytesStart<'_>, stays_open: bool) -> Result<bool, DecodeError> {
        let (name, mut bindings) = (tag.name().0, Vec::new());
        check_name(name, 0)?;
        for attribute in tag.attributes() {
            let attribute = attribute.map_err(|error| bad_attribute(error, 0))?;
            bindings.extend(
                bound_prefix(attribute.key.0)
                    .filter(|_| stays_open)
                    .map(|prefix| (prefix.into(), attribute.value.into_owned())),
            );
        }
        if self.open.len() == DEEPEST {
            return Err(too_deep(0));
        } else if !bindings.is_empty() && self.has_uncollected_records {
            return Ok(false);
        }
        self.open.extend(stays_open.then(|| (name.into(), self.reading.bindings.len())));
        if !bindings.is_empty() {
            Arc::make_mut(&mut self.reading).bindings.append(&mut bindings);
        }
        self.seen
            .iter_mut()
            .filter(|seen| seen.len() < MAX_NAMES_SEEN)
            .for_each(|seen| _ = seen.insert(local(name).into()));
        self.has_root = true;
        Ok(true)
    }

    fn leave(&mut self, name: &str) -> Result<bool, DecodeError> {
        let innermost = self.open.last();
        let &(_, outside) = innermost
            .filter(|(open, _)| open == name)
            .ok_or_else(|| mismatched(name, innermost.map(|(open, _)| &**open), 0))?;
        if outside < self.reading.bindings.len() {
            if self.has_uncollected_records {
                return Ok(false);
            }
            Arc::make_mut(&mut self.reading).bindings.truncate(outside);
        }
        Ok(self.open.pop().is_some())
    }

    fn end(&mut self) -> Result<(), DecodeError> {
        self.open.last().map_or(Ok(()), |(open, _)| Err(unclosed(open, 0)))?;
        match (self.seen.take(), &self.reading.settings.record) {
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
        while self.depth <= DEEPEST {
            self.at = memchr(b'<', &bytes[self.at..]).map_or(bytes.len(), |found| self.at + found);
            let tag = &bytes[self.at..];
            // No tag that ends the record is shorter.
            tag.get(name.len() + 2)?;
            let past =
                |end: &[u8], from: usize| Some(from + memmem::find(tag.get(from..)?, end)? + end.len());
            let length = match (tag[1], tag[2]) {
                (b'/', _) if has_name(&tag[2..]) => {
                    past(b">", name.len() + 2).inspect(|_| self.depth -= 1)?
                }
                (b'!', b'-') => past(b"-->", 4)?,
                (b'!', b'[') => past(b"]]>", 9)?,
                (b'?', _) => past(b"?>", 2)?,
                _ if has_name(&tag[1..]) => {
                    end_of_tag(tag).inspect(|&end| self.depth += usize::from(tag[end - 2] != b'/'))?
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

/// An attribute's value may have a `>`.
fn end_of_tag(tag: &[u8]) -> Option<usize> {
    let mut at = 0;
    loop {
        at += memchr::memchr3(b'>', b'"', b'\'', &tag[at..])? + 1;
        match tag[at - 1] {
            b'>' => return Some(at),
            quote => at += memchr(quote, &tag[at..])? + 1,
        }
    }
}
