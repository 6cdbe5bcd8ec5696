//! JSON numbers, and their order.

use std::cmp::Ordering;

use crate::decimal::Decimal;
use crate::{Text, digits};

/// A number that keeps its digits until arithmetic touches it.
#[derive(Clone, Debug)]
pub enum Number {
    /// A whole number that fits in 64 bits.
    Int(i64),
    /// The result of floating-point arithmetic.
    Float(f64),
    /// Any other number, in JSON's syntax, as it was written: `19.90`, `1e400`, `-0`, or a whole
    /// number of any size.
    Literal(Text),
}

impl Number {
    /// The number that `literal` spells. It must be in JSON's syntax.
    #[inline]
    pub fn from_literal(literal: &str) -> Self {
        match literal.parse() {
            Ok(whole) if literal != "-0" => Self::Int(whole),
            _ => Self::Literal(literal.into()),
        }
    }

    /// The nearest floating-point number.
    #[inline]
    pub fn to_f64(&self) -> f64 {
        match self {
            Self::Int(whole) => *whole as f64,
            Self::Float(float) => *float,
            Self::Literal(literal) => {
                short_decimal(literal).or_else(|| literal.parse().ok()).unwrap_or(f64::NAN)
            }
        }
    }

    /// The same, if it is a literal with a decimal point.
    #[inline(always)]
    pub fn fraction_to_f64(&self) -> Option<f64> {
        let Self::Literal(literal) = self else { return None };
        short_decimal(literal).or_else(|| any_decimal(literal))
    }

    /// jq's order for sorting: exact unless one side is floating point, with NaN below all others.
    #[inline]
    pub fn compare(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Int(left), Self::Int(right)) => left.cmp(right),
            _ => self.compare_mixed(other),
        }
    }

    fn compare_mixed(&self, other: &Self) -> Ordering {
        let left = self.to_f64();
        let right = other.to_f64();
        let rounded = left.partial_cmp(&right).unwrap_or_else(|| right.is_nan().cmp(&left.is_nan()));
        rounded.then_with(|| {
            let mut left = itoa::Buffer::new();
            let mut right = itoa::Buffer::new();
            match (self.digits(&mut left), other.digits(&mut right)) {
                (Some(left), Some(right)) if left != right => {
                    Decimal::new(left).compare(&Decimal::new(right))
                }
                _ => Ordering::Equal,
            }
        })
    }

    fn digits<'a>(&'a self, buffer: &'a mut itoa::Buffer) -> Option<&'a str> {
        match self {
            Self::Int(whole) => Some(buffer.format(*whole)),
            Self::Float(_) => None,
            Self::Literal(literal) => Some(literal),
        }
    }
}

#[inline(never)]
fn any_decimal(literal: &str) -> Option<f64> {
    literal.parse().ok().filter(|_| literal.contains('.'))
}

/// The nearest float, if `literal` has a point, no exponent, and up to eight characters after its sign, as prices do.
///
/// Its digits and the power of ten are then exact as floats, so one division rounds correctly.
#[inline(always)]
fn short_decimal(literal: &Text) -> Option<f64> {
    static POWERS: [f64; 8] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7];
    let (bytes, length) = literal.padded()?;
    let bytes = u128::from_le_bytes(bytes);
    let is_negative = bytes as u8 == b'-';
    let word = if is_negative { (bytes >> 8) as u64 } else { bytes as u64 };
    let point = digits::count(word);
    let from_point = word.unbounded_shr(8 * point as u32);
    let without_point = word ^ (from_point ^ from_point >> 8).unbounded_shl(8 * point as u32);
    let count = digits::count(without_point);
    if from_point as u8 != b'.' || usize::from(is_negative) + count + 1 != length {
        return None;
    }
    let size = f64::from(digits::value(without_point, count)) / POWERS.get(count - point)?;
    Some(if is_negative { -size } else { size })
}

impl From<i64> for Number {
    #[inline]
    fn from(whole: i64) -> Self {
        Self::Int(whole)
    }
}

impl From<u64> for Number {
    #[inline]
    fn from(whole: u64) -> Self {
        i64::try_from(whole).map_or_else(|_| Self::Literal(whole.to_string().into()), Self::Int)
    }
}

impl From<usize> for Number {
    #[inline]
    fn from(whole: usize) -> Self {
        (whole as u64).into()
    }
}

impl From<f64> for Number {
    #[inline]
    fn from(float: f64) -> Self {
        Self::Float(float)
    }
}
