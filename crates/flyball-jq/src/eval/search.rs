//! The functions that take a regex.

use std::borrow::Cow;

use flyball_json::{Array, Value};

use super::{Frame, Run};
use crate::builtins::Emit;
use crate::error::{Outcome, Stop};
use crate::meter::ITEM;
use crate::regex::{Regex, unpack};
use crate::tree::{Node, Search, SearchOutput};

impl Run<'_> {
    #[inline(never)]
    pub(super) fn search_for_value(&self, search: &Search, input: &Value, frame: &Frame) -> Outcome<Value> {
        let mut only = None;
        self.search(search, input, frame, &mut |result| {
            only = Some(result);
            Ok(())
        })?;
        only.ok_or(Stop::Empty)
    }

    pub(super) fn search(&self, search: &Search, input: &Value, frame: &Frame, emit: Emit) -> Outcome {
        let meter = &self.meter;
        let cached;
        let regex = match &search.compiled {
            Some(regex) => regex,
            None => {
                let flags = search.flags.as_ref().map(|flags| self.peek(flags, input, frame)).transpose()?;
                let pattern = self.peek(&search.pattern, input, frame)?;
                // jq checks the shape of a lone argument first, then the input, and then the regex.
                let (pattern, flags) = unpack(&pattern, flags.as_deref())?;
                text_of(input)?;
                cached = Regex::cached(meter, pattern, flags)?;
                &*cached
            }
        };
        let text = text_of(input)?;
        match &search.output {
            SearchOutput::Test => emit(regex.is_match(meter, text)?.into()),
            SearchOutput::Capture => {
                regex.for_each_match(meter, text, true, |found| emit(found.named_groups(meter)?))
            }
            SearchOutput::Scan => {
                regex.for_each_match(meter, text, true, |found| emit(found.scanned(meter)?))
            }
            SearchOutput::Match => {
                let mut bytes = 0;
                let mut characters = 0;
                regex.for_each_match(meter, text, true, |found| {
                    characters += text[bytes..found.whole.start].chars().count();
                    bytes = found.whole.start;
                    emit(found.described(meter, characters)?)
                })
            }
            SearchOutput::Split => emit(self.split(regex, text)?),
            SearchOutput::Replace(replacement) => {
                let versions = self.replace(regex, text, replacement, frame)?;
                if versions.is_empty() {
                    return emit(input.clone());
                }
                versions.iter().try_for_each(|version| emit(meter.text(version)?))
            }
        }
    }

    fn split(&self, regex: &Regex, text: &str) -> Outcome<Value> {
        self.meter.allocate(text.len())?;
        let mut parts = Array::new();
        let mut done = 0;
        regex.for_each_match(&self.meter, text, false, |found| {
            parts.push(text[done..found.whole.start].into());
            done = found.whole.end;
            self.meter.grow(ITEM)
        })?;
        parts.push(text[done..].into());
        Ok(parts.into())
    }

    /// Gives one version of `text` for each result of `replacement`: the first takes the first result for
    /// every match, and so on.
    fn replace(&self, regex: &Regex, text: &str, replacement: &Node, frame: &Frame) -> Outcome<Vec<String>> {
        let meter = &self.meter;
        let mut versions = Vec::<String>::new();
        let mut done = 0;
        let mut reservation = meter.reserve();
        let mut length = 0;
        regex.for_each_match(meter, text, replacement.reads_input, |found| {
            let before = &text[done..found.whole.start];
            let mut position = 0;
            done = found.whole.end;
            let groups = if replacement.reads_input { found.named_groups(meter)? } else { Value::Null };
            self.each(replacement, Cow::Owned(groups), None, frame, &mut |inserted, _| {
                let inserted = match &*inserted {
                    Value::String(inserted) => inserted,
                    Value::Null => "",
                    other => return Err(Stop::about_both(&before.into(), other, "cannot be added")),
                };
                let added = before.len() + inserted.len() + if position == versions.len() { ITEM } else { 0 };
                meter.grow(added)?;
                length += added;
                if position == versions.len() {
                    versions.push(String::with_capacity(if position == 0 { text.len() } else { 0 }));
                }
                versions[position].extend([before, inserted]);
                position += 1;
                reservation.end_round(|_| length)
            })?;
            reservation.restart(|_| length)
        })?;
        for version in &mut versions {
            meter.grow(text.len() - done)?;
            version.push_str(&text[done..]);
        }
        Ok(versions)
    }
}

fn text_of(input: &Value) -> Outcome<&str> {
    input.as_str().ok_or_else(|| Stop::about(input, "cannot be matched, as it is not a string"))
}
