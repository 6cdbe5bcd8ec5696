//! A tokenizer for the three dialects.

use std::ops::Range;

use super::Dialect;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Token {
    Word,
    /// `$1` has the number 1.
    Placeholder(usize),
    /// A string or a quoted name.
    Quoted,
    Sign(u8),
}

/// The tokens of `sql` with their positions, without spaces and comments. Errors are left to the database.
pub(super) fn tokens(sql: &str, dialect: Dialect) -> impl Iterator<Item = (Token, Range<usize>)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        while at < sql.len() {
            let start = at;
            let (token, length) = first_token(&sql.as_bytes()[at..], dialect);
            at += length;
            if let Some(token) = token {
                return Some((token, start..at));
            }
        }
        None
    })
}

fn first_token(rest: &[u8], dialect: Dialect) -> (Option<Token>, usize) {
    let postgres = dialect == Dialect::Postgres;
    let mysql = dialect == Dialect::Mysql;
    let quoted = |length| (Some(Token::Quoted), length);
    match rest {
        [space, ..] if space.is_ascii_whitespace() => (None, 1),
        [b'-', b'-', next, ..] if mysql && !next.is_ascii_whitespace() => (Some(Token::Sign(b'-')), 1),
        [b'-', b'-', ..] => (None, through(rest, 2, b"\n")),
        [b'#', ..] if mysql => (None, through(rest, 1, b"\n")),
        // MySQL runs what these comments hold.
        [b'/', b'*', b'!', ..] | [b'/', b'*', b'M', b'!', ..] if mysql => quoted(through(rest, 2, b"*/")),
        [b'/', b'*', ..] if postgres => (None, nested_comment(rest)),
        [b'/', b'*', ..] => (None, through(rest, 2, b"*/")),
        [b'e' | b'E', b'\'', ..] if postgres => quoted(1 + string(&rest[1..], true)),
        [b'\'' | b'"', ..] => quoted(string(rest, mysql)),
        [b'`', ..] if !postgres => quoted(string(rest, false)),
        [b'[', ..] if dialect == Dialect::Sqlite => quoted(through(rest, 1, b"]")),
        [b'$', b'0'..=b'9', ..] => {
            let digits = rest[1..].iter().take_while(|byte| byte.is_ascii_digit());
            let add =
                |number: usize, digit: &u8| number.saturating_mul(10).saturating_add((digit - b'0').into());
            (Some(Token::Placeholder(digits.clone().fold(0, add))), 1 + digits.count())
        }
        [b'$', tail @ ..] if postgres => {
            let tag = tail.iter().take_while(|&&byte| is_in_word(byte)).count() + 2;
            match rest.get(tag - 1) {
                Some(b'$') => quoted(through(rest, tag, &rest[..tag])),
                _ => (Some(Token::Sign(b'$')), 1),
            }
        }
        [first, ..] if is_in_word(*first) => {
            (Some(Token::Word), rest.iter().take_while(|&&byte| is_in_word(byte) || byte == b'$').count())
        }
        _ => (rest.first().copied().map(Token::Sign), 1),
    }
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

/// The length up to and including the first `end` after `from`.
fn through(rest: &[u8], from: usize, end: &[u8]) -> usize {
    rest[from..]
        .windows(end.len())
        .position(|window| window == end)
        .map_or(rest.len(), |at| from + at + end.len())
}

fn string(rest: &[u8], has_escapes: bool) -> usize {
    let mut at = 1;
    while let Some(&byte) = rest.get(at) {
        let is_doubled = byte == rest[0] && rest.get(at + 1) == Some(&byte);
        if byte == rest[0] && !is_doubled {
            return at + 1;
        }
        at += if is_doubled || (has_escapes && byte == b'\\') { 2 } else { 1 };
    }
    rest.len()
}

fn nested_comment(rest: &[u8]) -> usize {
    let mut at = 2;
    let mut depth = 1;
    while depth > 0 && at < rest.len() {
        match rest[at..] {
            [b'/', b'*', ..] => {
                depth += 1;
                at += 2;
            }
            [b'*', b'/', ..] => {
                depth -= 1;
                at += 2;
            }
            _ => at += 1,
        }
    }
    at
}
