//! Recognises the usual scalars from the bytes at their start, with no loop and no error.
//!
//! Whatever is not recognised here, be it long, rare or wrong, is read by the general methods of the parser.

use crate::digits;
use crate::scan::{non_digits, special};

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
pub(super) fn recognise(window: &Window) -> Option<(Scalar, usize)> {
    match window[0] {
        b'"' => string(window),
        b'0'..=b'9' => number(window, 0),
        b'-' => number(window, 1),
        first @ (b't' | b'f') => {
            // Which of the two comes is hard to predict, so this does not branch on it.
            let is_false = first == b'f';
            let ending = std::hint::select_unpredictable(is_false, *b"alse", *b"true");
            let start = usize::from(is_false);
            (piece(window, start) == ending).then_some((Scalar::Bool(!is_false), start + 4))
        }
        _ => (piece(window, 0) == *b"null").then_some((Scalar::Null, 4)),
    }
}

#[inline(always)]
fn piece<const N: usize>(window: &Window, start: usize) -> [u8; N] {
    *window[start..].first_chunk().expect("the piece is in the window")
}

#[inline(always)]
fn string(window: &Window) -> Option<(Scalar, usize)> {
    let length = (special(piece(window, 1)) | special(piece(window, 17)) << 16).trailing_zeros() as usize;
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
