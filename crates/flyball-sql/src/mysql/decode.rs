use flyball_json::{Number, Object, Text, Value};
use mysql_async::consts::ColumnFlags;
use mysql_async::consts::ColumnType::*;
use mysql_async::{Column, Row, Value as Received};

use crate::values::{Echoes, base64, distinct_names, double, json_or_text, single, text_or_base64, truth};

const BINARY: u16 = 63;

/// Turns the rows of one result into objects, from either the text or the binary protocol.
pub(super) struct Decoder<'a> {
    columns: Vec<(Text, Reading)>,
    echoes: &'a Echoes,
}

#[derive(Clone, Copy, PartialEq)]
enum Reading {
    Number,
    Boolean,
    Bit,
    Bits,
    Date,
    Clock {
        zone: &'static str,
    },
    Json,
    Bytes,
    Text,
    /// Text that is no table's column.
    Computed,
}

/// MariaDB's JSON is `LONGTEXT` with a binary collation, and the driver is not told more than that.
pub(super) fn may_be_json(column: &Column) -> bool {
    matches!(column.column_type(), MYSQL_TYPE_BLOB | MYSQL_TYPE_LONG_BLOB)
        && column.column_length() == u32::MAX
        && column.character_set() != BINARY
        && column.flags().contains(ColumnFlags::BINARY_FLAG)
}

pub(super) fn has_date(column: &Column) -> bool {
    matches!(column.column_type(), MYSQL_TYPE_DATE | MYSQL_TYPE_DATETIME | MYSQL_TYPE_TIMESTAMP)
}

impl<'a> Decoder<'a> {
    pub fn new(columns: &[Column], plain_texts: &[usize], echoes: &'a Echoes) -> Self {
        let readings = columns.iter().enumerate().map(|(position, column)| match column.column_type() {
            MYSQL_TYPE_TINY if column.column_length() == 1 => Reading::Boolean,
            MYSQL_TYPE_BIT if column.column_length() == 1 => Reading::Bit,
            MYSQL_TYPE_BIT => Reading::Bits,
            MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE => Reading::Date,
            MYSQL_TYPE_TIMESTAMP => Reading::Clock { zone: "Z" },
            MYSQL_TYPE_DATETIME | MYSQL_TYPE_TIME => Reading::Clock { zone: "" },
            MYSQL_TYPE_JSON => Reading::Json,
            other if other.is_numeric_type() => Reading::Number,
            _ if may_be_json(column) && !plain_texts.contains(&position) => Reading::Json,
            _ if column.org_table_ref().is_empty() && column.character_set() != BINARY => Reading::Computed,
            _ if column.character_set() == BINARY => Reading::Bytes,
            _ => Reading::Text,
        });
        let names = distinct_names(columns.iter().map(Column::name_str));
        Self { columns: names.into_iter().zip(readings).collect(), echoes }
    }

    pub fn row(&self, row: &Row) -> Value {
        let fields = self.columns.iter().enumerate().map(|(position, (name, reading))| {
            (
                name.clone(),
                row.as_ref(position).map_or(Value::Null, |received| self.value(*reading, received)),
            )
        });
        Object::from_distinct(fields).into()
    }

    fn value(&self, reading: Reading, received: &Received) -> Value {
        match *received {
            Received::NULL => Value::Null,
            Received::Int(whole) if reading == Reading::Boolean => truth(whole),
            Received::Int(whole) => whole.into(),
            Received::UInt(whole) => whole.into(),
            Received::Float(float) => single(float),
            Received::Double(float) => double(float),
            Received::Date(year, month, day, ..) if reading == Reading::Date => {
                format!("{year:04}-{month:02}-{day:02}").into()
            }
            Received::Date(year, month, day, hour, minute, second, micros) => {
                let text =
                    format!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{micros:06}");
                self.spelled(reading, text.as_bytes())
            }
            Received::Time(negative, days, hour, minute, second, micros) => {
                let (sign, hours) = (if negative { "-" } else { "" }, u64::from(days) * 24 + u64::from(hour));
                self.spelled(
                    reading,
                    format!("{sign}{hours:02}:{minute:02}:{second:02}.{micros:06}").as_bytes(),
                )
            }
            Received::Bytes(ref bytes) => self.spelled(reading, bytes),
        }
    }

    fn spelled(&self, reading: Reading, bytes: &[u8]) -> Value {
        let bits = || bytes.iter().fold(0_u64, |bits, &byte| bits << 8 | u64::from(byte));
        match reading {
            Reading::Boolean if matches!(bytes, b"0" | b"1") => (bytes == b"1").into(),
            Reading::Number | Reading::Boolean => {
                // ZEROFILL pads with zeros, which JSON does not allow.
                let padding = bytes.windows(2).take_while(|pair| pair[0] == b'0' && pair[1].is_ascii_digit());
                Number::from_literal(&String::from_utf8_lossy(&bytes[padding.count()..])).into()
            }
            Reading::Bit => (bits() != 0).into(),
            Reading::Bits => bits().into(),
            Reading::Clock { zone } => {
                let text = String::from_utf8_lossy(bytes).replace(' ', "T");
                let short =
                    if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { &text };
                format!("{short}{zone}").into()
            }
            Reading::Json => json_or_text(bytes),
            Reading::Bytes => base64(bytes),
            Reading::Date | Reading::Text => text_or_base64(bytes),
            Reading::Computed => self.echoes.value_of(bytes),
        }
    }
}
