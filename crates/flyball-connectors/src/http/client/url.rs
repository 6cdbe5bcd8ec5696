//! URLs from templates.
//!
//! A value from a message stays one value: it cannot add a path segment or a parameter, or change the server.

use std::fmt::Display;

use flyball_component::settings::{Insertion, Part, Pattern};
use flyball_engine::{Message, MessageError, Origin};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Url;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const RESERVED_IN_SERVER: &AsciiSet = &RESERVED.remove(b':').remove(b'[').remove(b']');

/// The address of the answer in the last round of a `repeat`, from which a relative link starts.
#[derive(Default)]
pub(in crate::http) struct PreviousPage(Option<Url>);

impl PreviousPage {
    /// A login in the URL that was `requested` holds for the further pages of its origin.
    pub fn set(&mut self, mut answered: Url, requested: &Url) {
        if answered.origin() == requested.origin() {
            let _ = answered.set_username(requested.username());
            let _ = answered.set_password(requested.password());
        }
        self.0 = Some(answered);
    }

    pub fn url(&self) -> Option<Url> {
        self.0.clone()
    }
}

/// The URL for a message. With a `base`, it may be relative.
pub(in crate::http) fn fill_url(
    pattern: &Pattern,
    message: Option<(&Message, &dyn Origin)>,
    base: Option<Url>,
) -> Result<Url, MessageError> {
    let text = pattern.text_with(message, insert)?;
    match base.filter(|_| !text.trim().is_empty()).map(|base| base.join(&text)) {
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
