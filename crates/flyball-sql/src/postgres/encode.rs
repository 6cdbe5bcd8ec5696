//! Turning values into the text that PostgreSQL reads.

use std::io::Write;

use bytes::BytesMut;
use flyball_json::{Number, Style, Value, write_number};
use tokio_postgres::types::{Format, IsNull, Kind, ToSql, Type, to_sql_checked};

use crate::Error;
use crate::table::refusal;
use crate::values::{Cell, ColumnType};

/// What a type holds. `modifier` is what stands in brackets after its name, or negative.
pub(super) fn column_type(of: &Type, modifier: i32) -> ColumnType {
    let places = usize::try_from(modifier).unwrap_or(6);
    match (of, of.kind()) {
        (_, Kind::Domain(base)) => column_type(base, modifier),
        (_, Kind::Array(item)) => ColumnType::List(Box::new(column_type(item, modifier))),
        (&Type::INT2 | &Type::INT4 | &Type::INT8, _) => ColumnType::Whole,
        // The scale is the low 11 bits, with a sign.
        (&Type::NUMERIC, _) if modifier >= 4 => {
            ColumnType::Decimal { places: ((modifier - 4) << 21 >> 21).into() }
        }
        (&Type::FLOAT8, _) => ColumnType::Double,
        (&Type::JSON | &Type::JSONB, _) => ColumnType::Json,
        (&Type::BYTEA, _) => ColumnType::Bytes,
        (&Type::DATE, _) => ColumnType::Date,
        (&Type::TIME | &Type::TIMETZ, _) => ColumnType::Time { places },
        (&Type::TIMESTAMP, _) => ColumnType::Timestamp { places, reads_zone: false },
        (&Type::TIMESTAMPTZ, _) => ColumnType::Timestamp { places, reads_zone: true },
        _ => ColumnType::Other,
    }
}

pub(super) fn params(types: &[Type], args: &[Value]) -> Result<Vec<Param>, Error> {
    let params = types.iter().zip(args).map(|(of, arg)| {
        let cell = column_type(of, -1).cell(arg);
        Param::new(&cell.map_err(|reason| refusal(&format!("a parameter of type {of}"), arg, &reason))?)
    });
    params.collect()
}

/// Appends the text that PostgreSQL reads as `cell`.
#[inline]
pub(super) fn write_text(cell: &Cell, out: &mut Vec<u8>) -> Result<(), Error> {
    match cell {
        Cell::Null => out.extend_from_slice(b"NULL"),
        Cell::Int(whole) => write_number(&Number::Int(*whole), Style::AsRead, out),
        Cell::Float(float) => write_number(&Number::Float(*float), Style::AsRead, out),
        Cell::Text(text) => out.extend_from_slice(text.as_bytes()),
        Cell::Json(value) => Cell::write_json(value, out)?,
        Cell::Bytes(bytes) => {
            out.extend_from_slice(b"\\x");
            for byte in bytes {
                let _ = write!(out, "{byte:02x}");
            }
        }
        Cell::List(items) => flyball_json::with_stack(|| write_list(items, out))?,
    }
    Ok(())
}

fn write_list(items: &[Cell], out: &mut Vec<u8>) -> Result<(), Error> {
    out.push(b'{');
    for (position, item) in items.iter().enumerate() {
        if position > 0 {
            out.push(b',');
        }
        let quote = (!matches!(item, Cell::Null | Cell::List(_))).then_some(b'"');
        out.extend(quote);
        let start = out.len();
        write_text(item, out)?;
        escape_from(start, out, |byte| {
            Some(byte).filter(|byte| quote.is_some() && matches!(byte, b'"' | b'\\'))
        });
        out.extend(quote);
    }
    out.push(b'}');
    Ok(())
}

/// From `start` on, replaces each byte for which `escape` gives a letter with a backslash and that letter.
#[inline]
pub(super) fn escape_from(start: usize, out: &mut Vec<u8>, escape: impl Fn(u8) -> Option<u8>) {
    let added = out[start..].iter().filter(|&&byte| escape(byte).is_some()).count();
    if added == 0 {
        return;
    }
    let end = out.len();
    let mut to = out.len() + added;
    out.resize(to, 0);
    for from in (start..end).rev() {
        let letter = escape(out[from]);
        to -= 1;
        out[to] = letter.unwrap_or(out[from]);
        if letter.is_some() {
            to -= 1;
            out[to] = b'\\';
        }
    }
}

/// A parameter of any type, in text form.
#[derive(Debug)]
pub(super) struct Param(Option<Vec<u8>>);

impl Param {
    pub fn new(cell: &Cell) -> Result<Self, Error> {
        let mut text = Vec::new();
        write_text(cell, &mut text)?;
        Ok(Self((!matches!(cell, Cell::Null)).then_some(text)))
    }
}

impl ToSql for Param {
    fn to_sql(
        &self,
        _: &Type,
        out: &mut BytesMut,
    ) -> Result<IsNull, Box<dyn std::error::Error + Sync + Send>> {
        let Some(text) = &self.0 else { return Ok(IsNull::Yes) };
        out.extend_from_slice(text);
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}
