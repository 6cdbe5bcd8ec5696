//! The C library's mathematics. Rounding a whole number leaves it exact.

use flyball_json::{Number, Value};

use super::{Builtin, InputUse, Invocation, function};
use crate::error::{Outcome, Stop};
use crate::ops::{as_float, is_whole, whole_if_exact};

macro_rules! of_input {
    ($apply:ident: $($name:literal => $function:expr),* $(,)?) => {
        &[$(function($name, 0, |call| $apply(&call, $function))),*]
    };
}

macro_rules! of_two_arguments {
    ($($name:literal => $function:expr),* $(,)?) => {
        &[$(function($name, 2, |call| binary(&call, $function)).using(InputUse::None)),*]
    };
}

pub(super) const ROUNDING: &[Builtin] = of_input! { rounded:
    "floor" => f64::floor, "ceil" => f64::ceil, "round" => f64::round, "trunc" => f64::trunc,
    "rint" => f64::round_ties_even, "nearbyint" => f64::round_ties_even,
};

pub(super) const UNARY: &[Builtin] = of_input! { unary:
    "sin" => f64::sin, "cos" => f64::cos, "tan" => f64::tan,
    "asin" => f64::asin, "acos" => f64::acos, "atan" => f64::atan,
    "sinh" => f64::sinh, "cosh" => f64::cosh, "tanh" => f64::tanh,
    "asinh" => libm::asinh, "acosh" => libm::acosh, "atanh" => libm::atanh,
    "exp" => f64::exp, "exp2" => f64::exp2, "exp10" => |x| 10f64.powf(x), "expm1" => f64::exp_m1,
    "log" => f64::ln, "log2" => f64::log2, "log10" => f64::log10, "log1p" => f64::ln_1p,
    "sqrt" => f64::sqrt, "cbrt" => f64::cbrt, "fabs" => f64::abs,
    "gamma" => libm::lgamma, "lgamma" => libm::lgamma, "tgamma" => libm::tgamma,
    "erf" => libm::erf, "erfc" => libm::erfc,
    "j0" => libm::j0, "j1" => libm::j1, "y0" => libm::y0, "y1" => libm::y1,
    "significand" => |x| 2.0 * libm::frexp(x).0,
    "logb" => |x| if x == 0.0 || !x.is_finite() { x.abs().log2() } else { libm::ilogb(x).into() },
};

pub(super) const TESTS: &[Builtin] = of_input! { test:
    "isnan" => f64::is_nan, "isinfinite" => f64::is_infinite, "isnormal" => f64::is_normal,
    "isfinite" => |x| !x.is_infinite(),
};

pub(super) const PAIRS: &[Builtin] = of_input! { pair:
    "modf" => libm::modf,
    "frexp" => |x| (libm::frexp(x).0, libm::frexp(x).1.into()),
    "lgamma_r" => |x| (libm::lgamma_r(x).0, libm::lgamma_r(x).1.into()),
};

pub(super) const BINARY: &[Builtin] = of_two_arguments! {
    "pow" => f64::powf, "atan2" => f64::atan2, "hypot" => f64::hypot, "copysign" => f64::copysign,
    "fmin" => f64::min, "fmax" => f64::max, "fdim" => libm::fdim, "fmod" => libm::fmod,
    "drem" => libm::remainder, "remainder" => libm::remainder,
    "nextafter" => libm::nextafter, "nexttoward" => libm::nextafter,
    "ldexp" => scale, "scalbln" => scale,
    "scalb" => |x, power| if power == power.trunc() { scale(x, power) } else { f64::NAN },
};

pub(super) const OTHERS: &[Builtin] = &[
    function("infinite", 0, |_| Ok(f64::INFINITY.into())).using(InputUse::None),
    function("nan", 0, |_| Ok(f64::NAN.into())).using(InputUse::None),
    function("jn", 2, |call| bessel(&call, libm::jn)).using(InputUse::None),
    function("yn", 2, |call| bessel(&call, libm::yn)).using(InputUse::None),
    function("fma", 3, |call| {
        let [x, y, z] = [0, 1, 2].map(|position| float(&call.arguments[position]));
        Ok(x?.mul_add(y?, z?).into())
    })
    .using(InputUse::None),
];

fn float(value: &Value) -> Outcome<f64> {
    as_float(value).ok_or_else(|| Stop::about(value, "number required"))
}

fn rounded(call: &Invocation, round: impl Fn(f64) -> f64) -> Outcome<Value> {
    Ok(match &*call.input {
        Value::Number(whole) if is_whole(whole) => Number::clone(whole),
        other => whole_if_exact(round(float(other)?)),
    }
    .into())
}

fn unary(call: &Invocation, function: impl Fn(f64) -> f64) -> Outcome<Value> {
    Ok(function(float(&call.input)?).into())
}

fn test(call: &Invocation, holds: impl Fn(f64) -> bool) -> Outcome<Value> {
    Ok(as_float(&call.input).is_some_and(holds).into())
}

fn pair(call: &Invocation, function: impl Fn(f64) -> (f64, f64)) -> Outcome<Value> {
    let (first, second) = function(float(&call.input)?);
    Ok(Value::Array([first.into(), second.into()].into_iter().collect()))
}

fn binary(call: &Invocation, function: impl Fn(f64, f64) -> f64) -> Outcome<Value> {
    Ok(function(float(&call.arguments[0])?, float(&call.arguments[1])?).into())
}

fn scale(x: f64, power: f64) -> f64 {
    libm::scalbn(x, power as i32)
}

/// These take time in proportion to their order.
fn bessel(call: &Invocation, function: fn(i32, f64) -> f64) -> Outcome<Value> {
    let order = float(&call.arguments[0])? as i32;
    call.meter.work(order.unsigned_abs() as usize)?;
    Ok(function(order, float(&call.arguments[1])?).into())
}
