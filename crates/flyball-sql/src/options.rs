//! The options at the end of an address. Each part of the parser takes out those that it knows.

use percent_encoding::percent_decode_str;

pub(crate) type Options = Vec<(String, String)>;

pub(crate) fn split_options(text: &str) -> Result<(&str, Options), String> {
    let (before, query) = text.split_once('?').unwrap_or((text, ""));
    let options = query.split('&').filter(|option| !option.is_empty()).map(|option| {
        let (name, value) = option.split_once('=').ok_or("options are written ?NAME=VALUE&NAME=VALUE")?;
        Ok((name.to_owned(), decode(value)?))
    });
    Ok((before, options.collect::<Result<_, String>>()?))
}

pub(crate) fn decode(text: &str) -> Result<String, String> {
    let decoded = percent_decode_str(text).decode_utf8();
    decoded
        .map(Into::into)
        .map_err(|_| "a % escape in the address is not UTF-8; write % itself as %25".into())
}

/// Removes the option that has one of `names`, which ignore case, `-` and `_`.
pub(crate) fn take(options: &mut Options, names: &[&str]) -> Option<String> {
    let is_wanted = |name: &str| names.contains(&name.to_ascii_lowercase().replace(['-', '_'], "").as_str());
    options.extract_if(.., |(name, _)| is_wanted(name)).last().map(|(_, value)| value)
}

pub(crate) fn take_pool_size(options: &mut Options, default: usize) -> Result<usize, String> {
    let size = take(options, &["poolsize"]).map_or(Ok(default), |size| size.parse());
    size.ok().filter(|size| (1..=10_000).contains(size)).ok_or("`pool_size` must be from 1 to 10000".into())
}
