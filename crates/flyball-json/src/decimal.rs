//! Number literals as digits and an exponent, for comparing and writing them exactly.

use std::cmp::Ordering;

/// A number literal taken apart: `digits` times ten to the power of `exponent`.
pub(crate) struct Decimal {
    pub negative: bool,
    /// Without leading zeros, so empty for zero.
    pub digits: String,
    pub exponent: i64,
}

/// Far beyond any float, and small enough that adding a length to it cannot overflow.
const EXPONENT_BOUND: i64 = i64::MAX / 4;

impl Decimal {
    pub fn new(literal: &str) -> Self {
        let unsigned = literal.trim_start_matches('-');
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let overflowed = if exponent.starts_with('-') { i64::MIN } else { i64::MAX };
        let exponent = exponent.parse().unwrap_or(overflowed).clamp(-EXPONENT_BOUND, EXPONENT_BOUND);
        Self {
            negative: unsigned.len() < literal.len(),
            digits: whole.chars().chain(fraction.chars()).skip_while(|&digit| digit == '0').collect(),
            exponent: exponent - fraction.len() as i64,
        }
    }

    /// How many digits stand before the decimal point; zero or less for a fraction.
    pub fn point(&self) -> i64 {
        self.digits.len() as i64 + self.exponent
    }

    pub fn compare(&self, other: &Self) -> Ordering {
        self.sign().cmp(&other.sign()).then_with(|| match self.sign() {
            0 => Ordering::Equal,
            1 => self.size().cmp(&other.size()),
            _ => other.size().cmp(&self.size()),
        })
    }

    fn sign(&self) -> i8 {
        match (self.digits.is_empty(), self.negative) {
            (true, _) => 0,
            (false, true) => -1,
            (false, false) => 1,
        }
    }

    fn size(&self) -> (i64, &str) {
        (self.point(), self.digits.trim_end_matches('0'))
    }
}
