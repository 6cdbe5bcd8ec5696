//! Arithmetic that is exact on whole numbers of any size, and floating point on all others.

use flyball_json::{Number, Value};
use num_bigint::BigInt;

use super::Operator;
use crate::error::Outcome;
use crate::meter::Meter;

/// Up to here, every whole number is a float.
const LARGEST_EXACT_FLOAT: f64 = (1u64 << 53) as f64;

/// A number that fits in a register.
#[derive(Clone, Copy)]
pub(crate) enum SmallNumber {
    Int(i64),
    Float(f64),
}

impl SmallNumber {
    /// None for other types, and for literals that may be whole.
    #[inline(always)]
    pub fn of(value: &Value) -> Option<Self> {
        match value {
            Value::Number(Number::Int(whole)) => Some(Self::Int(*whole)),
            Value::Number(Number::Float(float)) => Some(Self::Float(*float)),
            Value::Number(literal) => literal.fraction_to_f64().map(Self::Float),
            _ => None,
        }
    }

    /// What [`calculate`] gives, unless that needs more digits or is a failure.
    #[inline(always)]
    pub fn apply(self, operator: Operator, other: Self) -> Option<Self> {
        if let (Self::Int(left), Self::Int(right)) = (self, other) {
            match small(operator, left, right) {
                None if operator == Operator::Divide && right != -1 => {}
                exact => return exact.map(Self::Int),
            }
        }
        floating(operator, self.to_f64(), other.to_f64())
    }

    #[inline(always)]
    fn to_f64(self) -> f64 {
        match self {
            Self::Int(whole) => whole as f64,
            Self::Float(float) => float,
        }
    }
}

impl From<SmallNumber> for Number {
    #[inline(always)]
    fn from(number: SmallNumber) -> Self {
        match number {
            SmallNumber::Int(whole) => Self::Int(whole),
            SmallNumber::Float(float) => Self::Float(float),
        }
    }
}

impl From<SmallNumber> for Value {
    #[inline(always)]
    fn from(number: SmallNumber) -> Self {
        Self::Number(number.into())
    }
}

/// The result, or nothing for a division by zero.
pub(super) fn calculate(
    meter: &Meter,
    operator: Operator,
    left: &Number,
    right: &Number,
) -> Outcome<Option<Number>> {
    let exact = match (left, right) {
        (Number::Int(left), Number::Int(right)) => match small(operator, *left, *right) {
            None if operator != Operator::Divide || *right == -1 => {
                big(operator, (*left).into(), (*right).into())
            }
            exact => exact.map(Number::Int),
        },
        _ if is_whole(left) && is_whole(right) => {
            meter.long_arithmetic(digit_count(left) + digit_count(right))?;
            to_big(left).zip(to_big(right)).and_then(|(left, right)| big(operator, left, right))
        }
        _ => None,
    };
    Ok(exact.or_else(|| floating(operator, left.to_f64(), right.to_f64()).map(Number::from)))
}

/// The result, if it is whole and fits in 64 bits.
#[inline(always)]
pub(super) fn small(operator: Operator, left: i64, right: i64) -> Option<i64> {
    match operator {
        Operator::Add => left.checked_add(right),
        Operator::Subtract => left.checked_sub(right),
        Operator::Multiply => left.checked_mul(right),
        Operator::Divide => (left.checked_rem(right)? == 0).then(|| left / right),
        Operator::Remainder => left.checked_rem(right),
    }
}

/// The result, if it is whole.
fn big(operator: Operator, left: BigInt, right: BigInt) -> Option<Number> {
    let result = match operator {
        Operator::Add => left + right,
        Operator::Subtract => left - right,
        Operator::Multiply => left * right,
        _ if right == BigInt::ZERO => return None,
        Operator::Divide => (&left % &right == BigInt::ZERO).then(|| left / right)?,
        Operator::Remainder => left % right,
    };
    Some(Number::from_literal(&result.to_string()))
}

#[inline(always)]
fn floating(operator: Operator, left: f64, right: f64) -> Option<SmallNumber> {
    Some(SmallNumber::Float(match operator {
        Operator::Add => left + right,
        Operator::Subtract => left - right,
        Operator::Multiply => left * right,
        Operator::Divide => (right != 0.0).then(|| left / right)?,
        Operator::Remainder if left.is_nan() || right.is_nan() => f64::NAN,
        Operator::Remainder => {
            let left = left as i64;
            let right = right as i64;
            return (right != 0).then(|| SmallNumber::Int(left.wrapping_rem(right)));
        }
    }))
}

/// Whether the number is exact and written without a fraction or an exponent.
#[inline]
pub(crate) fn is_whole(number: &Number) -> bool {
    match number {
        Number::Int(_) => true,
        Number::Float(_) => false,
        Number::Literal(literal) => {
            literal.as_str() != "-0" && !literal.bytes().any(|byte| matches!(byte, b'.' | b'e' | b'E'))
        }
    }
}

fn digit_count(number: &Number) -> usize {
    if let Number::Literal(literal) = number { literal.len() } else { 19 }
}

fn to_big(number: &Number) -> Option<BigInt> {
    match number {
        Number::Int(whole) => Some((*whole).into()),
        Number::Literal(literal) => literal.parse().ok(),
        Number::Float(_) => None,
    }
}

/// A rounded float as a whole number, so that arithmetic on it is exact from here on.
pub(crate) fn whole_if_exact(float: f64) -> Number {
    let is_exact = float.abs() <= LARGEST_EXACT_FLOAT && (float as i64 as f64).to_bits() == float.to_bits();
    if is_exact { Number::Int(float as i64) } else { Number::Float(float) }
}

/// Changes the sign and keeps the digits.
pub(crate) fn negate(number: &Number) -> Number {
    match number {
        Number::Int(whole) => whole.checked_neg().map_or_else(|| whole.unsigned_abs().into(), Number::Int),
        Number::Float(float) => Number::Float(-float),
        Number::Literal(literal) => match literal.strip_prefix('-') {
            Some(positive) => Number::from_literal(positive),
            None if literal.bytes().all(|byte| matches!(byte, b'0' | b'.')) => number.clone(),
            None => Number::from_literal(&format!("-{literal}")),
        },
    }
}

/// Reads a number as jq does, which is more lenient than JSON: `+1`, `007`, `.5`, `1.` and `nan`.
pub(crate) fn parse_number(text: &str) -> Option<Number> {
    if let Some(whole) = text.parse().ok().filter(|&whole| whole != 0) {
        return Some(Number::Int(whole));
    }
    let float: f64 = text.parse().ok()?;
    let unsigned = text.trim_start_matches(['+', '-']);
    if unsigned.starts_with(char::is_alphabetic) {
        return Some(Number::Float(float));
    }
    let (mantissa, exponent) = unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
    let mantissa = mantissa.trim_start_matches('0').trim_end_matches('.');
    let sign = if text.starts_with('-') { "-" } else { "" };
    let zero = if mantissa.is_empty() || mantissa.starts_with('.') { "0" } else { "" };
    Some(Number::from_literal(&[sign, zero, mantissa, exponent].concat()))
}
