//! Splits source text into tokens. The parser reads the inside of strings itself.

use super::{CompileError, CompileResult};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Token<'s> {
    /// `.name`
    Field(&'s str),
    /// `$name`
    Variable(&'s str),
    /// `@name`
    Format(&'s str),
    /// A keyword or the name of a function.
    Word(&'s str),
    Number(&'s str),
    Symbol(&'s str),
    /// The start of a string.
    Quote,
    End,
}

/// Longer symbols come before their prefixes.
const SYMBOLS: &[&str] = &[
    "?//", "//=", "|=", "+=", "-=", "*=", "/=", "%=", "==", "!=", "<=", ">=", "//", "..", ".", "|", ",", "(",
    ")", "[", "]", "{", "}", ":", ";", "?", "=", "<", ">", "+", "-", "*", "/", "%",
];

/// Habits from other languages, and what jq has in their place.
const FOREIGN: &[(&str, &str)] = &[
    ("&&", "write `and` in place of `&&`"),
    ("||", "write `or` in place of `||`, or `//` for a default"),
    ("===", "write `==` in place of `===`"),
    ("!==", "write `!=` in place of `!==`"),
    ("<>", "write `!=` in place of `<>`"),
    ("=~", "write `test(\"…\")` in place of `=~`, as in `.name | test(\"^a\")`"),
    ("=>", "write `>=` in place of `=>`"),
    ("${", "`${ }` is not needed inside an expression; in a string, write `\\(…)`"),
];

/// The first token at or after `at`, with its start and end.
pub(super) fn next_token(source: &str, at: usize) -> CompileResult<(Token<'_>, usize, usize)> {
    let start = skip_blanks(source.as_bytes(), at);
    let rest = &source[start..];
    let starts_name = |byte: &u8| byte.is_ascii_alphabetic() || *byte == b'_';
    let (token, length) = match rest.as_bytes() {
        [] => (Token::End, 0),
        [b'"', ..] => (Token::Quote, 1),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
            let number = &rest[..number_length(rest.as_bytes())];
            (Token::Number(number), number.len())
        }
        [sigil @ (b'.' | b'$' | b'@'), first, ..] if starts_name(first) => {
            let name = name(&rest[1..]);
            let token = match sigil {
                b'.' => Token::Field(name),
                b'$' => Token::Variable(name),
                _ => Token::Format(name),
            };
            (token, 1 + name.len())
        }
        [first, ..] if starts_name(first) => (Token::Word(name(rest)), name(rest).len()),
        _ => {
            let symbol = symbol(rest).map_err(|message| CompileError::new(start, message))?;
            (Token::Symbol(symbol), symbol.len())
        }
    };
    Ok((token, start, start + length))
}

fn symbol(rest: &str) -> Result<&'static str, String> {
    let starts_with = |symbol: &str| symbol.as_bytes()[0] == rest.as_bytes()[0] && rest.starts_with(symbol);
    if let Some((_, advice)) = FOREIGN.iter().find(|(symbol, _)| starts_with(symbol)) {
        return Err((*advice).into());
    }
    let found = SYMBOLS.iter().copied().find(|symbol| starts_with(symbol));
    found.ok_or_else(|| match rest.chars().next().unwrap_or_default() {
        '\'' | '`' => "strings take double quotes, as in \"text\"".into(),
        quote @ ('“' | '”' | '„' | '‘' | '’') => {
            format!("`{quote}` is a typographic quote; write a plain `\"`")
        }
        '!' => "write `… | not` in place of `!…`".into(),
        '$' => "`$` must be followed by a variable's name; the input is `.`, as in `.name`".into(),
        letter if letter.is_alphabetic() => {
            format!("`{letter}` cannot be in a bare name; put the name in quotes, as in `.\"größe\"`")
        }
        other => format!("unexpected character `{}`", other.escape_debug()),
    })
}

fn name(rest: &str) -> &str {
    &rest[..rest.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count()]
}

fn number_length(bytes: &[u8]) -> usize {
    let after_digits = |at: usize| at + bytes[at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let mut end = after_digits(0);
    if bytes.get(end) == Some(&b'.') {
        end = after_digits(end + 1);
    }
    match bytes[end..] {
        [b'e' | b'E', b'0'..=b'9', ..] => after_digits(end + 1),
        [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => after_digits(end + 2),
        _ => end,
    }
}

fn skip_blanks(bytes: &[u8], mut at: usize) -> usize {
    loop {
        match bytes.get(at) {
            Some(b' ' | b'\t' | b'\r' | b'\n') => at += 1,
            Some(b'#') => at = end_of_comment(bytes, at),
            _ => return at,
        }
    }
}

/// A comment runs to the first line break that no backslash escapes.
pub(super) fn end_of_comment(bytes: &[u8], mut at: usize) -> usize {
    loop {
        at += match bytes[at..] {
            [] | [b'\n', ..] => return at,
            [b'\\', b'\r', b'\n', ..] => 3,
            [b'\\', b'\\' | b'\n', ..] => 2,
            _ => 1,
        };
    }
}
