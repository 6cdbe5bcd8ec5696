//! Expressions that are embedded in other text.

use super::CompileError;
use super::lexer::end_of_comment;

/// Finds the end of an expression inside `${ }`. `source` is the text after `${`, and the result is the
/// offset of the matching `}`.
pub fn embedded_length(source: &str) -> Result<usize, CompileError> {
    let bytes = source.as_bytes();
    let mut open: Vec<(usize, u8)> = Vec::new();
    let mut at = 0;
    while let Some(&byte) = bytes.get(at) {
        match (open.last().map(|&(_, opener)| opener), byte) {
            (Some(b'"'), b'\\') => {
                at += 1;
                if bytes.get(at) == Some(&b'(') {
                    open.push((at, b'('));
                }
            }
            (Some(b'"'), b'"') | (Some(b'('), b')') | (Some(b'['), b']') | (Some(b'{'), b'}') => {
                open.pop();
            }
            (Some(b'"'), _) => {}
            (None, b'}') => return Ok(at),
            (Some(_), b'}') => break,
            (_, b'"' | b'(' | b'[' | b'{') => open.push((at, byte)),
            (_, b'#') => at = end_of_comment(bytes, at),
            _ => {}
        }
        at += 1;
    }
    Err(match open.last() {
        Some(&(at, opener)) => CompileError::unclosed(at, opener),
        None => CompileError::new(0, "`${` is never closed; add `}`"),
    })
}

impl CompileError {
    pub(super) fn unclosed(at: usize, opener: u8) -> Self {
        let (what, closer) = match opener {
            b'(' => ("`(`", ')'),
            b'[' => ("`[`", ']'),
            b'{' => ("`{`", '}'),
            _ => ("string", '"'),
        };
        Self::new(at, format!("this {what} is never closed; add `{closer}`"))
    }
}
