//! Exact arithmetic on amounts.

use flyball_json::{Number, Value};
use num_bigint::{BigInt, Sign};

use super::{Builtin, Invocation, function};
use crate::error::{Outcome, Stop};
use crate::meter::Meter;
use crate::ops::parse_number;

/// How far from the point a digit may be.
const MAX_PLACES: i64 = 10_000;

pub(super) const FUNCTIONS: &[Builtin] = &[
    function("decimal_sum", 0, |call| fold(&call, 0, Amount::plus)),
    function("decimal_product", 0, |call| fold(&call, 1, Amount::times)),
    function("decimal_round", 1, |call| {
        let places =
            call.arguments[0].to_text().parse().ok().filter(|places: &i64| places.abs() <= MAX_PLACES);
        let places =
            places.ok_or_else(|| Stop::about(&call.arguments[0], "is not a whole number of places"))?;
        Amount::of(&call.input, call.meter)?.rounded(places).into_value(call.meter)
    }),
];

/// `units` divided by ten to the power of `places`.
struct Amount {
    units: BigInt,
    places: i64,
}

fn fold(call: &Invocation, start: u8, combine: fn(Amount, Amount) -> Amount) -> Outcome<Value> {
    let Value::Array(items) = &*call.input else { return call.fail("is not a list of amounts") };
    let mut result = Amount { units: start.into(), places: 0 };
    for item in items.iter() {
        result = combine(result, Amount::of(item, call.meter)?);
        call.meter
            .long_arithmetic(result.units.bits() as usize / 3 + result.places.unsigned_abs() as usize)?;
    }
    result.into_value(call.meter)
}

fn power_of_ten(exponent: i64) -> BigInt {
    BigInt::from(10).pow(exponent as u32)
}

impl Amount {
    fn of(value: &Value, meter: &Meter) -> Outcome<Self> {
        let text = match value {
            Value::Number(_) => Some(value.to_string()),
            Value::String(text) => parse_number(text.trim()).map(|number| Value::from(number).to_string()),
            _ => None,
        };
        meter.long_arithmetic(text.as_ref().map_or(0, String::len))?;
        let is_finite = !matches!(value, Value::Number(Number::Float(float)) if !float.is_finite())
            && !value.as_str().is_some_and(|text| text.contains(['i', 'I']));
        text.filter(|_| is_finite)
            .as_deref()
            .and_then(Self::parse)
            .ok_or_else(|| Stop::about(value, "is not an amount"))
    }

    fn parse(json: &str) -> Option<Self> {
        let (mantissa, exponent) = json.split_once(['e', 'E']).unwrap_or((json, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let places = (fraction.len() as i64)
            .checked_sub(exponent.parse().ok()?)
            .filter(|places| places.abs() <= MAX_PLACES)?;
        Some(Self { units: [whole, fraction].concat().parse().ok()?, places })
    }

    fn with_more_places(self, places: i64) -> Self {
        if places <= self.places {
            self
        } else {
            Self { units: self.units * power_of_ten(places - self.places), places }
        }
    }

    fn plus(self, other: Self) -> Self {
        let this = self.with_more_places(other.places);
        Self { units: this.units + other.with_more_places(this.places).units, places: this.places }
    }

    fn times(self, other: Self) -> Self {
        Self { units: self.units * other.units, places: self.places + other.places }
    }

    /// A half goes away from zero, as on an invoice.
    fn rounded(self, places: i64) -> Self {
        if places >= self.places {
            return self.with_more_places(places);
        }
        let unit = power_of_ten(self.places - places);
        let half: BigInt = &unit / 2;
        let away_from_zero =
            if self.units.sign() == Sign::Minus { self.units - half } else { self.units + half };
        Self { units: away_from_zero / unit, places }
    }

    fn into_value(self, meter: &Meter) -> Outcome<Value> {
        meter.allocate(self.places.unsigned_abs() as usize)?;
        let Self { units, places } = self.with_more_places(0);
        let sign = if units.sign() == Sign::Minus { "-" } else { "" };
        let digits = units.magnitude().to_string();
        let digits = "0".repeat((places as usize + 1).saturating_sub(digits.len())) + &digits;
        let (whole, fraction) = digits.split_at(digits.len() - places as usize);
        Ok(Number::from_literal(&[sign, whole, if places == 0 { "" } else { "." }, fraction].concat()).into())
    }
}
