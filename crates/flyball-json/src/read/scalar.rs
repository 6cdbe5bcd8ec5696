//! Recognises the usual scalars from the bytes at their start, with no loop and no error.
//!
//! Whatever is not recognised here, be it long, rare or wrong, is read by the general methods of the parser.

use std::hint::select_unpredictable;

use crate::digits;
use crate::scan::non_digits;
use crate::vectors::Vectors;

/// The bytes from the start of a value.
pub(super) type Window = [u8; 48];

pub(super) enum Scalar {
    /// Its content has no escapes.
    String,
    Int(i64),
    /// A number with a fraction.
    Decimal,
    Bool(bool),
    Null,
}

/// The scalar and its length as written.
#[inline(always)]
pub(super) fn recognise(vectors: impl Vectors, window: Option<&Window>) -> Option<(Scalar, usize)> {
    let window = window?;
    match window[0] {
        b'"' => string(vectors, window),
        b'0'..=b'9' => number(window, 0),
        b'-' => number(window, 1),
        first @ (b't' | b'f') => {
            // Which of the two comes is hard to predict, so this does not branch on it.
            let is_false = first == b'f';
            let ending = select_unpredictable(is_false, *b"alse", *b"true");
            let start = usize::from(is_false);
            (piece(window, start) == ending).then_some((Scalar::Bool(!is_false), start + 4))
        }
        _ => (piece(window, 0) == *b"null").then_some((Scalar::Null, 4)),
    }
}

/// The length of a short string, a whole number that is not negative, `true`, `false` or `null`.
///
/// It does not branch on which of them comes, so it is the quicker where that is hard to predict.
#[inline(always)]
pub(super) fn length_of_any(vectors: impl Vectors, window: &Window) -> Option<usize> {
    let first = window[0];
    let content = vectors.special(&piece(window, 1)).trailing_zeros() as usize;
    let is_string = (first == b'"') & (window[1 + content] == b'"');

    let digits = vectors.non_digits(&piece(window, 0)).trailing_zeros() as usize;
    let is_ended = (window[digits] == b',') | (window[digits] == b'}');
    let is_number = is_ended & ((digits == 1) | (digits > 1) & (first != b'0'));

    let word = piece(window, 0);
    let is_false = (first == b'f') & (piece(window, 1) == *b"alse");
    let is_word = is_false | (word == *b"true") | (word == *b"null");

    let other = select_unpredictable(is_word, 4 + usize::from(is_false), digits);
    let length = select_unpredictable(first == b'"', content + 2, other);
    // As a sum, the compiler makes no branches of it.
    (u8::from(is_string) + u8::from(is_number) + u8::from(is_word) > 0).then_some(length)
}

#[inline(always)]
fn piece<const N: usize>(window: &Window, start: usize) -> [u8; N] {
    *window[start..].first_chunk().expect("the piece is in the window")
}

#[inline(always)]
fn string(vectors: impl Vectors, window: &Window) -> Option<(Scalar, usize)> {
    let length = vectors.special(&piece(window, 1)).trailing_zeros() as usize;
    (window[1 + length] == b'"').then_some((Scalar::String, length + 2))
}

/// `start` is that of its first digit.
#[inline(always)]
fn number(window: &Window, start: usize) -> Option<(Scalar, usize)> {
    let others = non_digits(piece(window, start)) | 0b11 << 16;
    let count = others.trailing_zeros() as usize;
    let starts_with_zero = window[start] == b'0';
    if !(1..=8).contains(&count) || starts_with_zero & (count > 1) {
        return None;
    }
    match window[start + count] {
        b'.' => {
            let length = (others & (others - 1)).trailing_zeros() as usize;
            let is_complete =
                length > count + 1 && length < 16 && !matches!(window[start + length], b'e' | b'E');
            is_complete.then_some((Scalar::Decimal, start + length))
        }
        b'e' | b'E' => None,
        // `-0` keeps its sign.
        _ if start == 1 && starts_with_zero => None,
        _ => {
            let size = i64::from(digits::value(u64::from_le_bytes(piece(window, start)), count));
            Some((Scalar::Int(if start == 1 { -size } else { size }), start + count))
        }
    }
}
