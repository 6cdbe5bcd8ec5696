//! Turning values into the text that PostgreSQL reads.

use std::io::Write;

use bytes::BytesMut;
use flyball_json::{Number, Object, Style, Value, write_number};
use tokio_postgres::types::{Field, Format, IsNull, Kind, ToSql, Type, to_sql_checked};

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
        (&Type::MONEY, _) => ColumnType::Decimal { places: if modifier < 0 { 2 } else { modifier.into() } },
        (&Type::FLOAT4, _) => ColumnType::Single { places: None },
        (&Type::FLOAT8, _) => ColumnType::Double,
        (&Type::JSON | &Type::JSONB, _) => ColumnType::Json,
        (&Type::BYTEA, _) => ColumnType::Bytes,
        (&Type::DATE, _) => ColumnType::Date { has_eras: true },
        (&Type::TIME | &Type::TIMETZ, _) => ColumnType::Time { places, reads_zone: *of == Type::TIMETZ },
        (&Type::TIMESTAMP | &Type::TIMESTAMPTZ, _) => {
            ColumnType::Timestamp { places, reads_zone: *of == Type::TIMESTAMPTZ, has_eras: true }
        }
        (_, Kind::Range(bound) | Kind::Multirange(bound))
            if [Type::DATE, Type::TIMESTAMP, Type::TIMESTAMPTZ].contains(bound) =>
        {
            ColumnType::Period
        }
        (&Type::BOX, _) => ColumnType::Rectangle,
        (_, Kind::Composite(fields)) => {
            let field = |field: &Field| (field.name().to_owned(), column_type(field.type_(), -1));
            ColumnType::Record(fields.iter().map(field).collect())
        }
        (_, Kind::Enum(labels)) if labels.iter().any(String::is_empty) => ColumnType::MaybeEmpty,
        _ => match of.name() {
            "text" | "varchar" | "bpchar" | "name" | "char" | "citext" => ColumnType::Text,
            "varbit" | "xml" | "tsvector" | "tsquery" | "ltree" => ColumnType::MaybeEmpty,
            "hstore" => ColumnType::Hstore,
            _ => ColumnType::Other,
        },
    }
}

pub(super) fn params(types: &[Type], args: &[Value], only_reads: bool) -> Result<Vec<Param>, Error> {
    let params = types.iter().zip(args).map(|(of, arg)| {
        // A bound to compare with may have any digits.
        let is_bound = only_reads && matches!(*of, Type::FLOAT4 | Type::MONEY);
        let cell = if is_bound { ColumnType::Other.cell(arg) } else { column_type(of, -1).cell(arg) };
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
        Cell::RawText(bytes) => out.extend_from_slice(bytes),
        Cell::Json(value) => Cell::write_json(value, out)?,
        Cell::Bytes(bytes) => {
            out.extend_from_slice(b"\\x");
            for byte in bytes {
                let _ = write!(out, "{byte:02x}");
            }
        }
        Cell::List(items, separator) => flyball_json::with_stack(|| write_list(items, *separator, out))?,
        Cell::Record(fields) => write_record(fields, out)?,
        Cell::Hstore(pairs) => write_hstore(pairs, out)?,
    }
    Ok(())
}

fn write_list(items: &[Cell], separator: u8, out: &mut Vec<u8>) -> Result<(), Error> {
    out.push(b'{');
    for (position, item) in items.iter().enumerate() {
        if position > 0 {
            out.push(separator);
        }
        match item {
            Cell::Null | Cell::List(..) => write_text(item, out)?,
            _ => write_quoted(item, out)?,
        }
    }
    out.push(b'}');
    Ok(())
}

fn write_record(fields: &[Cell], out: &mut Vec<u8>) -> Result<(), Error> {
    out.push(b'(');
    for (position, field) in fields.iter().enumerate() {
        if position > 0 {
            out.push(b',');
        }
        if !matches!(field, Cell::Null) {
            write_quoted(field, out)?;
        }
    }
    out.push(b')');
    Ok(())
}

fn write_hstore(pairs: &Object, out: &mut Vec<u8>) -> Result<(), Error> {
    for (position, (key, value)) in pairs.iter().enumerate() {
        if position > 0 {
            out.push(b',');
        }
        write_quoted(&Cell::Text(key.as_str().into()), out)?;
        out.extend_from_slice(b"=>");
        match value {
            Value::Null => write_text(&Cell::Null, out)?,
            _ => write_quoted(&Cell::Text(value.to_text()), out)?,
        }
    }
    Ok(())
}

fn write_quoted(cell: &Cell, out: &mut Vec<u8>) -> Result<(), Error> {
    out.push(b'"');
    let start = out.len();
    write_text(cell, out)?;
    escape_from(start, out, |byte| Some(byte).filter(|byte| matches!(byte, b'"' | b'\\')));
    out.push(b'"');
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
