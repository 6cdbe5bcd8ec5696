//! Turning PostgreSQL's binary rows into values.

use std::fmt::Write;

use bytes::Buf;
use flyball_json::{Number, Object, Text, Value};
use jiff::SignedDuration;
use jiff::civil::{DateTime, Time, datetime};
use tokio_postgres::Row;
use tokio_postgres::types::{FromSql, Kind, Type};

use super::encode::{column_type, write_text};
use super::prepare::Prepared;
use crate::Error;
use crate::original::{Form, Originals};
use crate::values::{Cell, ColumnType, base64, double, json_or_text, single, text_or_base64};

const EPOCH: DateTime = datetime(2000, 1, 1, 0, 0, 0, 0);
const DAY: i64 = 86_400_000_000;
/// The calendar repeats after this many days, which are 400 years.
const CYCLE: i64 = 146_097;

type Decoder = fn(&[u8]) -> Option<Value>;

pub(super) fn row(prepared: &Prepared, row: &Row, with_originals: bool) -> Result<Value, Error> {
    let Prepared { names, literals, .. } = prepared;
    let mut fields = Object::with_capacity(names.len());
    let mut originals = Originals::default();
    for (position, (name, column)) in names.iter().zip(row.columns()).enumerate() {
        let Some(Raw(raw)) = row.try_get(position)? else {
            fields.push_distinct(name.clone(), Value::Null);
            continue;
        };
        let value = value(column.type_(), raw).ok_or_else(|| {
            Error::new(
                crate::Kind::Data,
                format!("a value in the column `{name}` is out of range; cast it to text"),
            )
        })?;
        if with_originals {
            if let Some(index) = literals.iter().position(|literal| literal.column == position)
                && let Some(text) = row.try_get::<_, Option<&str>>(names.len() + index)?
            {
                originals.add_literal(name, &value, text, literals[index].type_fingerprint);
            } else {
                note_original(&mut originals, name, &value, base(column.type_()), raw);
            }
        }
        fields.push_distinct(name.clone(), value);
    }
    originals.append_to(&mut fields);
    Ok(fields.into())
}

struct Raw<'a>(&'a [u8]);

impl<'a> FromSql<'a> for Raw<'a> {
    fn from_sql(_: &Type, raw: &'a [u8]) -> Result<Self, Box<dyn std::error::Error + Sync + Send>> {
        Ok(Self(raw))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

fn base(of: &Type) -> &Type {
    if let Kind::Domain(inner) = of.kind() { base(inner) } else { of }
}

#[inline]
fn note_original(originals: &mut Originals, name: &Text, value: &Value, of: &Type, raw: &[u8]) {
    match (of, value) {
        // What is read as JSON may also be of a type that the server has converted.
        (&Type::JSON | &Type::JSONB, Value::String(text)) if text.is_empty() => {
            originals.add(name, value, Form::Empty, "");
        }
        (&Type::JSON, _) => originals.add_json(name, value, raw),
        (&Type::JSONB, Value::Null | Value::String(_)) => originals.add_json(name, value, &raw[1..]),
        (&Type::TEXT | &Type::VARCHAR, _) => {}
        (_, Value::String(text)) if text.is_empty() => originals.add(name, value, Form::Empty, ""),
        (_, Value::Array(_)) => {
            if let Kind::Array(item) = of.kind()
                && let Some(literal) = array_literal(base(item), raw)
            {
                originals.add(name, value, Form::Array, &literal);
            }
        }
        _ => {}
    }
}

/// The text of an array that a list does not describe: it holds JSON, or its items are not numbered from 1.
fn array_literal(item: &Type, mut raw: &[u8]) -> Option<String> {
    let [dimensions, _has_nulls, _item] = [(); 3].map(|()| raw.try_get_u32().ok());
    let mut bounds = Vec::new();
    for _ in 0..dimensions? {
        let length = i64::from(raw.try_get_i32().ok()?);
        bounds.push((i64::from(raw.try_get_i32().ok()?), length));
    }
    let is_json = matches!(*item, Type::JSON | Type::JSONB);
    if bounds.is_empty() || (!is_json && bounds.iter().all(|(first, _)| *first == 1)) {
        return None;
    }
    let lengths: Vec<_> = bounds.iter().map(|(_, length)| *length as u64).collect();
    let (decode, item_type): (Decoder, _) = match *item {
        Type::JSON => (text, ColumnType::Text),
        Type::JSONB => (|raw| text(raw.get(1..)?), ColumnType::Text),
        _ => (decoder(item)?, column_type(item, -1)),
    };
    let list = items(&decode, &lengths, &mut raw)?;
    let cell: Cell = ColumnType::List(Box::new(item_type)).cell(&list).ok()?;
    let ranges = bounds.iter().map(|(first, length)| format!("[{first}:{}]", first + length - 1));
    let mut literal = (ranges.collect::<String>() + "=").into_bytes();
    write_text(&cell, &mut literal).ok()?;
    String::from_utf8(literal).ok()
}

pub(super) fn knows(of: &Type) -> bool {
    match of.kind() {
        Kind::Array(inner) | Kind::Domain(inner) => knows(inner),
        _ => decoder(of).is_some(),
    }
}

fn value(of: &Type, raw: &[u8]) -> Option<Value> {
    match of.kind() {
        Kind::Array(item) => array(item, raw),
        Kind::Domain(base) => value(base, raw),
        _ => decoder(of)?(raw),
    }
}

fn decoder(of: &Type) -> Option<Decoder> {
    Some(match *of {
        Type::BOOL => |raw| Some((raw != [0]).into()),
        Type::INT2 => |mut raw| Some(i64::from(raw.try_get_i16().ok()?).into()),
        Type::INT4 => |mut raw| Some(i64::from(raw.try_get_i32().ok()?).into()),
        Type::OID => |mut raw| Some(i64::from(raw.try_get_u32().ok()?).into()),
        Type::INT8 => |mut raw| Some(raw.try_get_i64().ok()?.into()),
        Type::FLOAT4 => |mut raw| raw.try_get_f32().ok().map(single),
        Type::FLOAT8 => |mut raw| raw.try_get_f64().ok().map(double),
        Type::NUMERIC => numeric,
        Type::TEXT | Type::VARCHAR | Type::BPCHAR | Type::NAME | Type::XML | Type::UNKNOWN => text,
        Type::CHAR => single_byte,
        Type::JSON => |raw| Some(json_or_text(raw)),
        Type::JSONB => |raw| raw.get(1..).map(json_or_text),
        Type::BYTEA => |raw| Some(base64(raw)),
        Type::UUID => uuid,
        Type::DATE => date,
        Type::TIME => time,
        Type::TIMESTAMP => |raw| timestamp(raw, ""),
        Type::TIMESTAMPTZ => |raw| timestamp(raw, "Z"),
        Type::INTERVAL => interval,
        Type::VOID => |_| Some(Value::Null),
        _ if matches!(of.kind(), Kind::Enum(_)) || of.name() == "citext" => text,
        _ => return None,
    })
}

fn text(raw: &[u8]) -> Option<Value> {
    Some(text_or_base64(raw))
}

/// The type `"char"`, as PostgreSQL writes it.
fn single_byte(raw: &[u8]) -> Option<Value> {
    match raw {
        [0] => text(b""),
        [byte @ 128..=255] => Some(format!("\\{byte:o}").into()),
        _ => text(raw),
    }
}

/// Groups of four digits, of which the one numbered `weight` is the last before the point.
fn numeric(mut raw: &[u8]) -> Option<Value> {
    let [_count, weight, sign, places] = [(); 4].map(|()| raw.try_get_i16().ok());
    let weight = isize::from(weight?);
    let places = usize::try_from(places?).unwrap_or(0);
    let mut digits = match sign? as u16 {
        0 => String::new(),
        0x4000 => "-".into(),
        0xD000 => return Some(double(f64::INFINITY)),
        0xF000 => return Some(double(f64::NEG_INFINITY)),
        _ => return Some(double(f64::NAN)),
    };
    let groups = raw.as_chunks().0;
    let group = |at: isize| {
        usize::try_from(at).ok().and_then(|at| groups.get(at)).map_or(0, |it| u16::from_be_bytes(*it))
    };
    write!(digits, "{}", group(weight.min(0))).ok()?;
    (1..=weight).try_for_each(|at| write!(digits, "{:04}", group(at))).ok()?;
    if places > 0 {
        digits.push('.');
        let end = digits.len() + places;
        (1..=places.div_ceil(4))
            .try_for_each(|at| write!(digits, "{:04}", group(weight + at as isize)))
            .ok()?;
        digits.truncate(end);
    }
    Some(Number::from_literal(&digits).into())
}

fn uuid(mut raw: &[u8]) -> Option<Value> {
    let hex = format!("{:032x}", raw.try_get_u128().ok()?);
    Some([&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-").into())
}

fn date(mut raw: &[u8]) -> Option<Value> {
    Some(match raw.try_get_i32().ok()? {
        i32::MAX => "infinity".into(),
        i32::MIN => "-infinity".into(),
        days => iso_date(days.into())?.into(),
    })
}

/// A year beyond 0 to 9999 has a sign and six digits or more, as in ISO 8601.
fn iso_date(days: i64) -> Option<String> {
    let date = EPOCH.checked_add(SignedDuration::from_hours(days.rem_euclid(CYCLE) * 24)).ok()?;
    let (month, day) = (date.month(), date.day());
    Some(match i64::from(date.year()) + days.div_euclid(CYCLE) * 400 {
        year @ 0..=9999 => format!("{year:04}-{month:02}-{day:02}"),
        year => format!("{year:+07}-{month:02}-{day:02}"),
    })
}

fn time(mut raw: &[u8]) -> Option<Value> {
    Some(match raw.try_get_i64().ok()? {
        DAY => "24:00:00".into(),
        micros => Time::midnight().checked_add(SignedDuration::from_micros(micros)).ok()?.to_string().into(),
    })
}

fn timestamp(mut raw: &[u8], zone: &str) -> Option<Value> {
    Some(match raw.try_get_i64().ok()? {
        i64::MAX => "infinity".into(),
        i64::MIN => "-infinity".into(),
        micros => {
            let time =
                Time::midnight().checked_add(SignedDuration::from_micros(micros.rem_euclid(DAY))).ok()?;
            let mut text = iso_date(micros.div_euclid(DAY))?;
            write!(text, "T{time}{zone}").ok()?;
            text.into()
        }
    })
}

/// In ISO 8601, with a sign for each part as PostgreSQL reads it.
fn interval(mut raw: &[u8]) -> Option<Value> {
    let micros = raw.try_get_i64().ok()?;
    let days = raw.try_get_i32().ok()?;
    let months = raw.try_get_i32().ok()?;
    match (micros, days, months) {
        (i64::MAX, i32::MAX, i32::MAX) => return Some("infinity".into()),
        (i64::MIN, i32::MIN, i32::MIN) => return Some("-infinity".into()),
        _ => {}
    }
    let part = |amount: i64, unit| if amount == 0 { String::new() } else { format!("{amount}{unit}") };
    let mut text = format!(
        "P{}{}{}",
        part((months / 12).into(), 'Y'),
        part((months % 12).into(), 'M'),
        part(days.into(), 'D')
    );
    if micros != 0 || text == "P" {
        write!(text, "T{}{}", part(micros / 3_600_000_000, 'H'), part(micros / 60_000_000 % 60, 'M')).ok()?;
        if micros % 60_000_000 != 0 || micros == 0 {
            write!(text, "{}S", (micros % 60_000_000) as f64 / 1e6).ok()?;
        }
    }
    Some(text.into())
}

fn array(item: &Type, mut raw: &[u8]) -> Option<Value> {
    let [dimensions, _has_nulls, _item] = [(); 3].map(|()| raw.try_get_u32().ok());
    // Each length is followed by the number of the first item.
    let lengths: Option<Vec<_>> = (0..dimensions?).map(|_| Some(raw.try_get_u64().ok()? >> 32)).collect();
    items(&|raw| value(item, raw), &lengths?, &mut raw)
}

fn items(decode: &dyn Fn(&[u8]) -> Option<Value>, lengths: &[u64], raw: &mut &[u8]) -> Option<Value> {
    let (&length, inner) = lengths.split_first().unwrap_or((&0, &[]));
    let next = |_| match inner {
        [] => match usize::try_from(raw.try_get_i32().ok()?) {
            Ok(size) => decode(raw.split_off(..size)?),
            Err(_) => Some(Value::Null),
        },
        _ => items(decode, inner, raw),
    };
    (0..length).map(next).collect::<Option<_>>().map(Value::Array)
}
