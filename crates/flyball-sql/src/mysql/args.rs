//! The arguments of a statement for MySQL.

use std::borrow::Cow;

use flyball_json::{Number, Value};
use mysql_async::Value as MysqlValue;
use xxhash_rust::xxh3::xxh3_64;

use crate::Error;
use crate::text::Statement;
use crate::values::{Cell, ColumnType, Digits, IsoTime};

/// The values of a statement's `?`.
///
/// MariaDB refuses a zone in a timestamp, but does not say which parameters are timestamps, and a text
/// column must get its string unchanged. So a zone is dropped only once the server has complained of it.
pub(super) struct Args {
    pub values: Vec<MysqlValue>,
    zoned: Vec<Zoned>,
}

/// A string that looks like a timestamp with a zone.
struct Zoned {
    text: String,
    in_utc: String,
    positions: Vec<usize>,
    /// A bit for each position that has `in_utc`. Counting up meets the set that is needed before any larger.
    changed: u32,
}

/// With more uses of one string than this, they are all changed together.
const MAX_INDEPENDENT_USES: usize = 4;

impl Args {
    pub fn bind(statement: &Statement) -> Result<(String, Self), Error> {
        let mut bound = Vec::new();
        let sql = statement.rewrite(|_, arg, sql| {
            bound.push(arg);
            // Without the cast it would be text, which arithmetic turns into floating point.
            match decimal_places(arg) {
                Some(places) => *sql += &format!("cast(? as decimal(65, {places}))"),
                None => sql.push('?'),
            }
        });
        let mut args = Self { values: Vec::new(), zoned: Vec::new() };
        for (position, arg) in bound.into_iter().enumerate() {
            args.values.push(match arg {
                Value::Number(Number::Literal(digits)) => digits.as_str().into(),
                _ => to_mysql(ColumnType::Untyped.cell(arg).unwrap_or(Cell::Json(arg)))?,
            });
            if let Some(text) = arg.as_str() {
                args.note_zone(position, text);
            }
        }
        Ok((sql, args))
    }

    fn note_zone(&mut self, position: usize, text: &str) {
        let Some(in_utc) = IsoTime::parse(text).filter(IsoTime::has_zone).and_then(|it| it.without_zone())
        else {
            return;
        };
        match self.zoned.iter_mut().find(|zoned| zoned.text == text) {
            Some(zoned) => zoned.positions.push(position),
            None => {
                self.zoned.push(Zoned {
                    text: text.into(),
                    in_utc: in_utc.into(),
                    positions: vec![position],
                    changed: 0,
                });
            }
        }
    }

    pub fn has_zones(&self) -> bool {
        !self.zoned.is_empty()
    }

    pub fn drop_all_zones(&mut self) {
        for zoned in self.zoned.drain(..) {
            for position in zoned.positions {
                self.values[position] = zoned.in_utc.as_str().into();
            }
        }
    }

    /// Changes the values that a `message` of the server quotes. Says whether there is anything new to try.
    pub fn adjust_for(&mut self, message: &str) -> bool {
        let Some(zoned) =
            self.zoned.iter_mut().find(|zoned| message.contains(&format!("value: '{}'", zoned.text)))
        else {
            return false;
        };
        let bits = if zoned.positions.len() > MAX_INDEPENDENT_USES { 1 } else { zoned.positions.len() };
        zoned.changed += 1;
        for (bit, &position) in zoned.positions.iter().enumerate() {
            let is_changed = zoned.changed >> (bit % bits) & 1 == 1;
            self.values[position] = if is_changed { &zoned.in_utc } else { &zoned.text }.as_str().into();
        }
        zoned.changed < 1 << bits
    }
}

/// `sql` with a comment that differs with the types of `values`, so that it is prepared once for each set of them.
pub(super) fn tagged_with_types<'a>(sql: &'a str, values: &[MysqlValue]) -> Cow<'a, str> {
    let tag = |value: &MysqlValue| match value {
        MysqlValue::Int(_) => b'i',
        MysqlValue::Double(_) => b'd',
        _ => b's',
    };
    let types: Vec<u8> = values.iter().map(tag).collect();
    if types.iter().all(|&tag| tag == b's') {
        return sql.into();
    }
    format!("/* {:016x} */ {sql}", xxh3_64(&types)).into()
}

fn decimal_places(arg: &Value) -> Option<i64> {
    let Value::Number(Number::Literal(literal)) = arg else { return None };
    let digits = Digits::parse(literal)?;
    let places = digits.written_places().max(0);
    (places <= 30 && digits.magnitude().max(0) + places <= 65).then_some(places)
}

pub(super) fn to_mysql(cell: Cell) -> Result<MysqlValue, Error> {
    Ok(match cell {
        Cell::Null | Cell::List(..) | Cell::Record(_) | Cell::Hstore(_) => MysqlValue::NULL,
        Cell::Int(whole) => MysqlValue::Int(whole),
        Cell::Float(float) => MysqlValue::Double(float.clamp(f64::MIN, f64::MAX)),
        Cell::Text(text) => MysqlValue::Bytes(text.into_owned().into()),
        Cell::Bytes(bytes) | Cell::RawText(bytes) => MysqlValue::Bytes(bytes),
        Cell::Json(value) => MysqlValue::Bytes(Cell::json(value)?),
    })
}
