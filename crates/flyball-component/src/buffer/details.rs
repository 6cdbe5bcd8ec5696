//! The line that a buffer keeps of a message besides its value. This is a stored format.
//!
//! It is the JSON list of its `$meta`, its location and its annotation, if it has one, with a space after that. Or it is
//! the three numbers of its [`Stamp`], and all else is as in the last list before it.

use flyball_engine::{Message, Origin, Stamp};
use flyball_json::{Object, Style, TooDeep, Value, write, write_string};

use crate::meta::basic_id;

#[derive(Default)]
pub(super) struct Details {
    pub meta: Object,
    pub location: String,
    pub annotation: Option<Value>,
}

/// `out` is empty, or has earlier messages of the same origin.
pub(super) fn print(message: &Message, origin: &dyn Origin, out: &mut Vec<u8>) -> Result<(), TooDeep> {
    if !out.is_empty()
        && let Some(Stamp { hash, index, line }) = message.stamp(origin)
    {
        let mut digits = itoa::Buffer::new();
        for (number, end) in [(hash, b' '), (index, b' '), (line, b'\n')] {
            out.extend_from_slice(digits.format(number).as_bytes());
            out.push(end);
        }
        return Ok(());
    }
    out.push(b'[');
    write(&message.meta(origin).into(), Style::AsRead, out)?;
    out.push(b',');
    write_string(&origin.location(message.record()), Style::AsRead, out);
    if let Some(annotation) = origin.annotation(message.record()).filter(|annotation| annotation.is_truthy())
    {
        out.push(b',');
        write(annotation, Style::AsRead, out)?;
        out.push(b' ');
    }
    out.extend_from_slice(b"]\n");
    Ok(())
}

pub(super) fn has_annotation(line: &str) -> bool {
    line.ends_with(" ]")
}

impl Details {
    /// Of the message with the first of `lines`. The others are those of the messages before it, latest first.
    pub fn parse<'a>(mut lines: impl Iterator<Item = &'a str> + Clone) -> Option<Self> {
        let list: Value = lines.clone().find(|line| line.starts_with('['))?.parse().ok()?;
        let [Value::Object(meta), location, annotation @ ..] = list.items() else { return None };
        let mut details = Self {
            meta: meta.clone(),
            location: location.to_text().into(),
            annotation: annotation.first().cloned(),
        };
        if let Some(stamp) = parse_stamp(lines.next()?) {
            details.apply(stamp);
        }
        Some(details)
    }

    fn apply(&mut self, Stamp { hash, index, line }: Stamp) {
        self.meta.insert("id".into(), basic_id(hash, index));
        self.meta.insert("index".into(), index.into());
        if let Some(known) = self.meta.get_mut(&"line".into()) {
            *known = line.into();
        }
        let start = self.location.trim_end_matches(|letter: char| letter.is_ascii_digit());
        self.location = format!("{start}{line}");
    }
}

fn parse_stamp(line: &str) -> Option<Stamp> {
    let mut numbers = line.split(' ').map(|word| word.parse().ok());
    Some(Stamp { hash: numbers.next()??, index: numbers.next()??, line: numbers.next()?? })
}
