//! Puts values into a URL so that they stay values.

use flyball_engine::{Message, MessageError, Origin};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Url;

use crate::settings::{Insertion, Part, Pattern};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const RESERVED_IN_SERVER: &AsciiSet = &RESERVED.remove(b':').remove(b'[').remove(b']');

pub(crate) fn fill(pattern: &Pattern, message: Option<(&Message, &dyn Origin)>) -> Result<Url, MessageError> {
    parse(&pattern.text_with(message, insert)?)
}

/// Finds what is wrong with a URL whatever the message.
pub(crate) fn check(pattern: &Pattern) -> Result<(), MessageError> {
    match pattern.parts().first() {
        _ if pattern.is_fixed() => fill(pattern, None).map(drop),
        Some(Part::Literal(start)) if start.contains('/') => {
            parse(&format!("{}//server", start.split("//").next().unwrap_or_default())).map(drop)
        }
        _ => Ok(()),
    }
}

pub(crate) fn parse(text: &str) -> Result<Url, MessageError> {
    match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        Err(error) if text.contains("://") => Err(invalid(format_args!("`url` is not valid: {error}"))),
        _ => Err(invalid(format_args!("`url` must start with `http://` or `https://`"))),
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

fn invalid(reason: std::fmt::Arguments<'_>) -> MessageError {
    MessageError::new("expression", 400, reason)
}
