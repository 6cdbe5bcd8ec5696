//! Turning PostgreSQL's binary rows into values.

use std::fmt::Write;

use bytes::Buf;
use flyball_json::{Number, Object, Text, Value};
use jiff::SignedDuration;
use jiff::civil::{DateTime, Time, datetime};
use tokio_postgres::Row;
use tokio_postgres::types::{FromSql, Kind, Type};

use crate::Error;
use crate::values::{base64, double, json_or_text, single, text_or_base64};

const EPOCH: DateTime = datetime(2000, 1, 1, 0, 0, 0, 0);
const DAY: i64 = 86_400_000_000;

type Decoder = fn(&[u8]) -> Option<Value>;

pub(super) fn row(names: &[Text], row: &Row) -> Result<Value, Error> {
    let mut fields = Object::with_capacity(names.len());
    for (position, name) in names.iter().enumerate() {
        let value = row.try_get(position).map_err(|_| {
            Error::new(
                crate::Kind::Data,
                format!("a value in the column `{name}` is out of range; cast it to text"),
            )
        });
        fields.push_distinct(name.clone(), value.map(|Decoded(value)| value)?);
    }
    Ok(fields.into())
}

struct Decoded(Value);

type Failure = Box<dyn std::error::Error + Sync + Send>;

impl FromSql<'_> for Decoded {
    fn from_sql(of: &Type, raw: &[u8]) -> Result<Self, Failure> {
        value(of, raw).map(Self).ok_or_else(|| "out of range".into())
    }

    fn from_sql_null(_: &Type) -> Result<Self, Failure> {
        Ok(Self(Value::Null))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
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
        Type::TEXT | Type::VARCHAR | Type::BPCHAR | Type::NAME | Type::CHAR | Type::XML | Type::UNKNOWN => {
            text
        }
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
        days => EPOCH
            .checked_add(SignedDuration::from_hours(i64::from(days) * 24))
            .ok()?
            .date()
            .to_string()
            .into(),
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
        micros => format!("{}{zone}", EPOCH.checked_add(SignedDuration::from_micros(micros)).ok()?).into(),
    })
}

/// In ISO 8601, with a sign for each part as PostgreSQL reads it.
fn interval(mut raw: &[u8]) -> Option<Value> {
    let micros = raw.try_get_i64().ok()?;
    let days = raw.try_get_i32().ok()?;
    let months = raw.try_get_i32().ok()?;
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
    items(item, &lengths?, &mut raw)
}

fn items(item: &Type, lengths: &[u64], raw: &mut &[u8]) -> Option<Value> {
    let (&length, inner) = lengths.split_first().unwrap_or((&0, &[]));
    let next = |_| match inner {
        [] => match usize::try_from(raw.try_get_i32().ok()?) {
            Ok(size) => value(item, raw.split_off(..size)?),
            Err(_) => Some(Value::Null),
        },
        _ => items(item, inner, raw),
    };
    (0..length).map(next).collect::<Option<_>>().map(Value::Array)
}
