//! The rules of XML that both the framer and the decoder check, and their errors.

use std::fmt::Display;

use quick_xml::errors::{Error, IllFormedError};
use quick_xml::events::attributes::AttrError;

use crate::error::{DecodeError, WRONG_ENCODING};
use crate::scan::find_any;

pub(super) const MAX_DEPTH: usize = 256;
pub(super) const LONE_AMPERSAND: &str = "this `&` starts no reference; write it as `&amp;`";

pub(super) fn error_at(offset: usize, reason: impl Display) -> DecodeError {
    DecodeError::at("XML", offset, reason)
}

pub(super) fn local_name(name: &str) -> &str {
    name.rsplit(':').next().unwrap_or(name)
}

/// The prefix that an attribute with this name binds. It is empty for the default namespace.
pub(super) fn bound_prefix(attribute: &str) -> Option<&str> {
    let rest = attribute.strip_prefix("xmlns")?;
    rest.strip_prefix(':').or(rest.is_empty().then_some(""))
}

/// The position after the `>` of the tag that `at` is in. An attribute's value may have a `>` too.
#[inline]
pub(super) fn end_of_tag(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at = find_any(bytes, at, *b">\"'")? + 1;
        match bytes[at - 1] {
            b'>' => return Some(at),
            quote => at = find_any(bytes, at, [quote])? + 1,
        }
    }
}

pub(super) fn too_deep(offset: usize) -> DecodeError {
    error_at(offset, format_args!("elements are nested deeper than the limit of {MAX_DEPTH}"))
}

#[inline]
pub(super) fn check_name(name: &str, offset: usize) -> Result<(), DecodeError> {
    let starts_well = name.starts_with(|first: char| first.is_alphabetic() || first == '_');
    if !starts_well {
        return Err(error_at(offset, "no element's name follows this `<`; in text, write it as `&lt;`"));
    }
    Ok(())
}

pub(super) fn mismatched(found: &str, open: Option<&str>, offset: usize) -> DecodeError {
    match open {
        Some(open) => error_at(
            offset,
            format_args!(
                "`</{found}>` stands where `<{open}>` has to be closed; add `</{open}>`, or correct a name"
            ),
        ),
        None => error_at(offset, format_args!("`</{found}>` closes nothing; remove it")),
    }
}

pub(super) fn unclosed(open: &str, offset: usize) -> DecodeError {
    error_at(offset, format_args!("`<{open}>` is never closed; the file may have been cut short"))
}

pub(super) fn malformed(error: Error, offset: u64) -> DecodeError {
    error_at(
        offset as usize,
        match error {
            Error::Encoding(_) => format!("this is not valid UTF-8; {WRONG_ENCODING}"),
            Error::IllFormed(IllFormedError::UnclosedReference) => LONE_AMPERSAND.into(),
            Error::IllFormed(error) => error.to_string(),
            Error::Syntax(error) => error.to_string(),
            other => other.to_string(),
        },
    )
}

/// `tag` is the offset of the `<`.
pub(super) fn bad_attribute(error: AttrError, tag: usize) -> DecodeError {
    match error {
        AttrError::Duplicated(at, _) => error_at(tag + 1 + at, "this attribute is given twice; remove one"),
        AttrError::ExpectedEq(at)
        | AttrError::ExpectedValue(at)
        | AttrError::UnquotedValue(at)
        | AttrError::ExpectedQuote(at, _) => {
            error_at(tag + 1 + at, "write an attribute as `name=\"value\"`, with the quotes")
        }
    }
}
