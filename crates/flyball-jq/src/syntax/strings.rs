//! String literals, with their escapes and interpolation.

use std::mem::take;

use super::lexer::Token;
use super::parser::Parser;
use super::{CompileError, CompileResult, Expr, Form, Part};

impl<'s> Parser<'s> {
    /// A string, a format, or a format and then a string.
    pub fn string(&mut self) -> CompileResult<Expr<'s>> {
        let at = self.start;
        let mut format = None;
        if let Token::Format(name) = self.token {
            self.advance()?;
            if self.token != Token::Quote {
                return Ok(Expr::new(at, Form::Format(name)));
            }
            format = Some(name);
        }
        let parts = self.parts()?;
        self.advance()?;
        Ok(match &parts[..] {
            [Part::Text(text)] if format.is_none() => Expr::literal(at, text.as_str()),
            _ => Expr::new(at, Form::Template(format, parts)),
        })
    }

    /// Reads from the opening quote, and leaves `end` after the closing one.
    fn parts(&mut self) -> CompileResult<Vec<Part<'s>>> {
        let quote = self.start;
        let mut parts = Vec::new();
        let mut text = String::new();
        loop {
            let rest = &self.source[self.end..];
            let plain = rest.find(['"', '\\']).ok_or_else(|| CompileError::unclosed(quote, b'"'))?;
            text.push_str(&rest[..plain]);
            self.end += plain + 1;
            if rest[plain..].starts_with('"') {
                parts.push(Part::Text(text));
                return Ok(parts);
            } else if rest[plain..].starts_with("\\(") {
                parts.push(Part::Text(take(&mut text)));
                parts.push(Part::Inserted(self.interpolation()?));
            } else {
                let (character, length) = unescape(&rest[plain + 1..]).ok_or_else(|| {
                    let escape: String = rest[plain..].chars().take(2).collect();
                    let advice =
                        format!("`{escape}` is not a valid escape; for a backslash, write `\\{escape}`");
                    CompileError::new(self.end - 1, advice)
                })?;
                text.push(character);
                self.end += length;
            }
        }
    }

    /// Reads from the `(`, and does not look past the `)`, as more of the string follows it.
    fn interpolation(&mut self) -> CompileResult<Expr<'s>> {
        let at = self.end;
        let outer = self.opener.replace(at);
        self.end += 1;
        self.advance()?;
        let inserted = self.query()?;
        match self.token {
            Token::Symbol(")") => self.opener = outer,
            Token::Quote => return Err(CompileError::unclosed(at, b'(')),
            _ => return self.expected("`)`"),
        }
        Ok(inserted)
    }
}

/// The character that the text after a backslash stands for, and the length of that text.
fn unescape(rest: &str) -> Option<(char, usize)> {
    let simple = match rest.chars().next()? {
        same @ ('"' | '\\' | '/') => same,
        'b' => '\x08',
        'f' => '\x0c',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        _ => {
            let first = code_unit(rest)?;
            let second = rest[5..].strip_prefix('\\').and_then(code_unit);
            let decoded = char::decode_utf16([first].into_iter().chain(second)).next()?;
            let character = decoded.unwrap_or(char::REPLACEMENT_CHARACTER);
            return Some((character, 6 * character.len_utf16() - 1));
        }
    };
    Some((simple, 1))
}

fn code_unit(text: &str) -> Option<u16> {
    let digits = text.strip_prefix('u')?.get(..4).filter(|digits| !digits.starts_with('+'))?;
    u16::from_str_radix(digits, 16).ok()
}
