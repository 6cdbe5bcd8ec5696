//! URLs from templates.
//!
//! A value from a message stays one value: it cannot add a path segment or a parameter, or change the server.

use std::fmt::Display;

use flyball_component::settings::{Insertion, Part, Pattern};
use flyball_engine::{Message, MessageError, Origin};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::Url;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const RESERVED_IN_SERVER: &AsciiSet = &RESERVED.remove(b':').remove(b'[').remove(b']');

/// The URL for a message. With a `base`, it may be relative.
pub(in crate::http) fn fill_url(
    pattern: &Pattern,
    message: Option<(&Message, &dyn Origin)>,
    base: Option<Url>,
) -> Result<Url, MessageError> {
    let text = pattern.text_with(message, insert)?;
    if base.is_some() && text.trim().is_empty() {
        return Err(invalid(
            "the link to the next page is empty; if that is the end, add `| select(. != \"\")` to `repeat`",
        ));
    }
    match base.map(|base| base.join(&text)) {
        Some(Ok(url)) => parse_url(url.as_str()),
        Some(Err(_)) | None => parse_url(&text),
    }
}

/// Finds what is wrong with a URL whatever the message.
pub(in crate::http) fn check_url(pattern: &Pattern) -> Result<(), MessageError> {
    if pattern.is_fixed() {
        fill_url(pattern, None, None)?;
    } else if let Some(Part::Literal(start)) = pattern.parts().first()
        && start.contains('/')
    {
        let scheme = start.split("//").next().unwrap_or_default();
        parse_url(&format!("{scheme}//server"))?;
    }
    Ok(())
}

/// Accepts only `http` and `https`.
pub fn parse_url(text: &str) -> Result<Url, MessageError> {
    match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        Err(error) if text.contains("://") => Err(invalid(format_args!("`url` is not valid: {error}"))),
        _ => Err(invalid("`url` must start with `http://` or `https://`")),
    }
}

fn insert(insertion: Insertion<'_>, url: &mut String) -> Result<(), MessageError> {
    insertion.require("url")?;
    let text = insertion.text();
    let is_in_server = url.split_once("//").is_none_or(|(_, rest)| !rest.contains(['/', '?', '#']));
    if url.is_empty() || (is_in_server && insertion.is_constant) {
        // This is the address itself: a base from `$params`, or the link to a next page.
        url.push_str(&text);
    } else if matches!(&*text, "." | "..") && !url.contains('?') {
        // No spelling keeps a server from reading these as steps in the path.
        return Err(invalid(format_args!("`{text}` cannot be a part of the path in `url`")));
    } else {
        url.extend(utf8_percent_encode(&text, if is_in_server { RESERVED_IN_SERVER } else { RESERVED }));
    }
    Ok(())
}

fn invalid(detail: impl Display) -> MessageError {
    MessageError::new("expression", 400, detail)
}
