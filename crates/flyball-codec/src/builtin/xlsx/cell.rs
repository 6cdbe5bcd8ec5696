//! A cell in the text of a sheet.
//!
//! Most are their JSON value. `{"merged": cell}` stands for one that another covers, and `{"number", "shown"}` for a code.

use calamine::{DataRef, ExcelDateTime, ExcelDateTimeType, Style};
use flyball_json::{Number, Object, Value};

use super::code::CodeFormat;

/// No string can hold this, since its quotes would be escaped.
pub(super) const MERGED_MARK: &[u8] = br#"{"merged":"#;
const DAY_MILLISECONDS: i64 = 86_400_000;
/// The number of 1 January 10000.
const DAYS_LIMIT: i64 = 2_958_466;

/// What a number format says about the meaning of a cell.
#[derive(Default)]
pub(super) enum Shown {
    #[default]
    Plain,
    /// With zeros in front, as in `00000`.
    Code(CodeFormat),
    FractionOfSecond,
}

impl Shown {
    pub fn of(style: &Style) -> Self {
        let Some(format) = &style.number_format else { return Self::Plain };
        if format.format_code.to_lowercase().contains("s.0") {
            return Self::FractionOfSecond;
        }
        CodeFormat::parse(&format.format_code).map_or(Self::Plain, Self::Code)
    }
}

/// None for an empty cell.
pub(super) fn value_of(cell: &DataRef<'_>, shown: &Shown, is_1904: bool) -> Option<Value> {
    let value = match cell {
        DataRef::Empty => return None,
        DataRef::Int(whole) => (*whole).into(),
        DataRef::Float(float) => number(*float),
        DataRef::Bool(flag) => (*flag).into(),
        DataRef::SharedString(text) => (*text).into(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            text.as_str().into()
        }
        DataRef::DateTime(moment) => time(moment, shown, is_1904).into(),
        DataRef::Error(error) => error.to_string().into(),
    };
    if let (Shown::Code(format), &Value::Number(Number::Int(whole @ 0..))) = (shown, &value)
        && let Some(text) = format.show(whole.unsigned_abs())
    {
        return Some(Object::from_iter([("number", value), ("shown", text.into())]).into());
    }
    Some(value).filter(|value: &Value| value.as_str() != Some(""))
}

/// The stand-in for a cell that `cell` covers.
pub(super) fn merged(cell: Value) -> Value {
    Object::from_iter([("merged", cell)]).into()
}

pub(super) fn is_merged(cell: &Value) -> bool {
    cell.field("merged").is_some()
}

/// What a cell holds. A code is its text, unless the caller `wants_number`.
pub(super) fn content(cell: &Value, wants_number: bool) -> &Value {
    let cell = cell.field("merged").unwrap_or(cell);
    cell.field(if wants_number { "number" } else { "shown" }).unwrap_or(cell)
}

/// A spreadsheet shows 15 digits. Any more of a fraction are only left over from its arithmetic.
fn number(float: f64) -> Value {
    let shown = if float.fract() == 0.0 { float } else { format!("{float:.14e}").parse().unwrap_or(float) };
    if shown.is_finite() { Number::from_literal(&shown.to_string()).into() } else { Value::Null }
}

/// Rounded to the second, as a spreadsheet does, or to the millisecond if the cell shows fractions.
fn time(moment: &ExcelDateTime, shown: &Shown, is_1904: bool) -> String {
    let step = if matches!(shown, Shown::FractionOfSecond) { 1.0 } else { 1000.0 };
    let milliseconds = ((moment.as_f64() * DAY_MILLISECONDS as f64 / step).round() * step) as i64;
    let days = milliseconds / DAY_MILLISECONDS;
    if moment.is_duration() || !(1..DAYS_LIMIT).contains(&days) {
        let sign = if milliseconds < 0 { "-" } else { "" };
        return format!("{sign}{}", clock(milliseconds.unsigned_abs()));
    }
    let midnight = ExcelDateTime::new(days as f64, ExcelDateTimeType::DateTime, is_1904);
    let (year, month, day, ..) = midnight.to_ymd_hms_milli();
    match milliseconds % DAY_MILLISECONDS {
        0 => format!("{year:04}-{month:02}-{day:02}"),
        rest => format!("{year:04}-{month:02}-{day:02}T{}", clock(rest.unsigned_abs())),
    }
}

fn clock(milliseconds: u64) -> String {
    let seconds = milliseconds / 1000;
    let whole = format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    match milliseconds % 1000 {
        0 => whole,
        fraction => format!("{whole}.{fraction:03}"),
    }
}
