//! Splits a record into tags and text. The usual kinds are read here, and all others by quick-xml.

use quick_xml::events::{BytesStart, Event};

use super::syntax::{end_of_tag, malformed};
use crate::error::DecodeError;
use crate::scan::find_any;

pub(super) struct Tokens<'a> {
    record: &'a str,
    /// Where the next token begins.
    pub offset: usize,
}

pub(super) enum Token<'a> {
    Start(Tag<'a>),
    End(&'a str),
    Text(&'a str),
    CData(&'a str),
    /// What stands between `&` and `;`.
    Reference(&'a str),
    /// A comment, an instruction or a declaration.
    Other,
    EndOfRecord,
}

#[derive(Clone, Copy)]
pub(super) struct Tag<'a> {
    pub name: &'a str,
    /// The name and the attributes.
    pub content: &'a str,
    /// Whether it ends in `/>`.
    pub is_empty: bool,
}

impl<'a> Tokens<'a> {
    pub fn new(record: &'a str) -> Self {
        Self { record, offset: 0 }
    }

    #[inline(always)]
    pub fn next(&mut self) -> Result<Token<'a>, DecodeError> {
        let Some((token, end)) = self.usual() else { return self.unusual() };
        self.offset = end;
        Ok(token)
    }

    /// If only plain text and the end tag of `name` come next, passes both and gives the text.
    #[inline(always)]
    pub fn text_until_end_of(&mut self, name: &str) -> Option<&'a str> {
        let bytes = self.record.as_bytes();
        let end = find_any(bytes, self.offset, *b"<&\r")?;
        let [b'<', b'/', closed @ .., b'>'] = bytes.get(end..end + name.len() + 3)? else { return None };
        if closed != name.as_bytes() {
            return None;
        }
        let text = &self.record[self.offset..end];
        self.offset = end + name.len() + 3;
        Some(text)
    }

    /// The next token and its end.
    #[inline(always)]
    fn usual(&self) -> Option<(Token<'a>, usize)> {
        let Self { record, offset } = *self;
        let bytes = record.as_bytes();
        match bytes[offset..] {
            [] | [b'&', ..] | [b'<', b'!' | b'?', ..] => None,
            [b'<', b'/', ..] => {
                let end = find_any(bytes, offset + 2, *b">\"'")?;
                let is_plain = bytes[end] == b'>' && bytes[end - 1] > b' ';
                is_plain.then(|| (Token::End(&record[offset + 2..end]), end + 1))
            }
            [b'<', ..] => {
                let name_end = find_any(bytes, offset + 1, *b"> \t\r\n\"'")?;
                let end = match bytes[name_end] {
                    b'>' => name_end,
                    b'"' | b'\'' => return None,
                    _ => end_of_tag(bytes, name_end)? - 1,
                };
                let is_empty = bytes[end - 1] == b'/';
                let content = &record[offset + 1..end - usize::from(is_empty)];
                let name = if end == name_end { content } else { &record[offset + 1..name_end] };
                Some((Token::Start(Tag { name, content, is_empty }), end + 1))
            }
            _ => {
                let end = find_any(bytes, offset, *b"<&").unwrap_or(bytes.len());
                Some((Token::Text(&record[offset..end]), end))
            }
        }
    }

    #[inline(never)]
    fn unusual(&mut self) -> Result<Token<'a>, DecodeError> {
        let rest = &self.record[self.offset..];
        let mut reader = quick_xml::Reader::from_str(rest);
        reader.config_mut().allow_unmatched_ends = true;
        reader.config_mut().check_end_names = false;
        let event = reader
            .read_event()
            .map_err(|error| malformed(error, self.offset as u64 + reader.error_position()))?;
        let written = &rest[..reader.buffer_position() as usize];
        self.offset += written.len();
        let start = |tag: BytesStart<'_>, is_empty| {
            let content = &written[1..][..tag.len()];
            Token::Start(Tag { name: &content[..tag.name().0.len()], content, is_empty })
        };
        Ok(match event {
            Event::Start(tag) => start(tag, false),
            Event::Empty(tag) => start(tag, true),
            Event::End(tag) => Token::End(&written["</".len()..][..tag.name().0.len()]),
            Event::Text(_) => Token::Text(written),
            Event::CData(text) => Token::CData(&written["<![CDATA[".len()..][..text.len()]),
            Event::GeneralRef(name) => Token::Reference(&written["&".len()..][..name.len()]),
            Event::Comment(_) | Event::PI(_) | Event::Decl(_) | Event::DocType(_) => Token::Other,
            Event::Eof => Token::EndOfRecord,
        })
    }
}
