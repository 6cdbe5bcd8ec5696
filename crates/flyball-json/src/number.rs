//! JSON numbers, and their order.

use std::cmp::Ordering;

use crate::Text;
use crate::decimal::Decimal;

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
            Self::Literal(literal) => literal.parse().unwrap_or(f64::NAN),
        }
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
