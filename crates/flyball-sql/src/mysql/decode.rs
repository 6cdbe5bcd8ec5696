//! Turning MySQL's rows into values.

use flyball_json::{Number, Object, Text, Value};
use mysql_async::consts::ColumnFlags;
use mysql_async::consts::ColumnType::*;
use mysql_async::{Column, Row, Value as MysqlValue};

use crate::original::{Form, Originals};
use crate::values::{TextArgs, base64, distinct_names, double, json_or_text, single, text_or_base64, truth};

const BINARY: u16 = 63;

/// Turns the rows of one result into objects, from either the text or the binary protocol.
pub(super) struct Decoder<'a> {
    columns: Vec<(Text, Decoding)>,
    text_args: &'a TextArgs,
}

#[derive(Clone, Copy, PartialEq)]
enum Decoding {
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

pub(super) fn holds_bytes(column: &Column) -> bool {
    Decoding::new(column, false) == Decoding::Bytes
}

impl Decoding {
    fn new(column: &Column, is_plain_text: bool) -> Self {
        match column.column_type() {
            MYSQL_TYPE_TINY if column.column_length() == 1 => Self::Boolean,
            MYSQL_TYPE_BIT if column.column_length() == 1 => Self::Bit,
            MYSQL_TYPE_BIT => Self::Bits,
            MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE => Self::Date,
            MYSQL_TYPE_TIMESTAMP => Self::Clock { zone: "Z" },
            MYSQL_TYPE_DATETIME | MYSQL_TYPE_TIME => Self::Clock { zone: "" },
            MYSQL_TYPE_JSON => Self::Json,
            other if other.is_numeric_type() => Self::Number,
            _ if may_be_json(column) && !is_plain_text => Self::Json,
            _ if column.org_table_ref().is_empty() && column.character_set() != BINARY => Self::Computed,
            _ if column.flags().intersects(ColumnFlags::ENUM_FLAG | ColumnFlags::SET_FLAG) => Self::Text,
            _ if column.character_set() == BINARY => Self::Bytes,
            _ => Self::Text,
        }
    }
}

impl<'a> Decoder<'a> {
    pub fn new(columns: &[Column], plain_texts: &[usize], text_args: &'a TextArgs) -> Self {
        let decoding = |(position, column)| Decoding::new(column, plain_texts.contains(&position));
        let decodings = columns.iter().enumerate().map(decoding);
        let names = distinct_names(columns.iter().map(Column::name_str));
        Self { columns: names.into_iter().zip(decodings).collect(), text_args }
    }

    pub fn row(&self, row: &Row, with_originals: bool) -> Value {
        let fields = self.columns.iter().enumerate().map(|(position, (name, decoding))| {
            (
                name.clone(),
                row.as_ref(position).map_or(Value::Null, |received| self.value(*decoding, received)),
            )
        });
        let mut fields = Object::from_distinct(fields);
        if with_originals {
            self.originals(row, &fields).append_to(&mut fields);
        }
        fields.into()
    }

    fn originals(&self, row: &Row, fields: &Object) -> Originals {
        let mut originals = Originals::default();
        for (position, (name, decoding)) in self.columns.iter().enumerate() {
            let Some(MysqlValue::Bytes(bytes)) = row.as_ref(position) else { continue };
            let value = fields.at(position).1;
            let is_enum = || row.columns_ref()[position].flags().contains(ColumnFlags::ENUM_FLAG);
            if *decoding == Decoding::Json {
                originals.add_json(name, value, bytes);
            } else if bytes.is_empty() && (*decoding == Decoding::Bytes || is_enum()) {
                originals.add(name, value, Form::Empty, "");
            }
        }
        originals
    }

    fn value(&self, decoding: Decoding, received: &MysqlValue) -> Value {
        match *received {
            MysqlValue::NULL => Value::Null,
            MysqlValue::Int(whole) if decoding == Decoding::Boolean => truth(whole),
            MysqlValue::Int(whole) => whole.into(),
            MysqlValue::UInt(whole) => whole.into(),
            MysqlValue::Float(float) => single(float),
            MysqlValue::Double(float) => double(float),
            MysqlValue::Date(year, month, day, ..) if decoding == Decoding::Date => {
                format!("{year:04}-{month:02}-{day:02}").into()
            }
            MysqlValue::Date(year, month, day, hour, minute, second, micros) => {
                let text =
                    format!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{micros:06}");
                self.decode_text(decoding, text.as_bytes())
            }
            MysqlValue::Time(negative, days, hour, minute, second, micros) => {
                let sign = if negative { "-" } else { "" };
                let hours = u64::from(days) * 24 + u64::from(hour);
                self.decode_text(
                    decoding,
                    format!("{sign}{hours:02}:{minute:02}:{second:02}.{micros:06}").as_bytes(),
                )
            }
            MysqlValue::Bytes(ref bytes) => self.decode_text(decoding, bytes),
        }
    }

    fn decode_text(&self, decoding: Decoding, bytes: &[u8]) -> Value {
        let bits = || bytes.iter().fold(0_u64, |bits, &byte| bits << 8 | u64::from(byte));
        match decoding {
            Decoding::Boolean if matches!(bytes, b"0" | b"1") => (bytes == b"1").into(),
            Decoding::Number | Decoding::Boolean => {
                // ZEROFILL pads with zeros, which JSON does not allow.
                let padding = bytes.windows(2).take_while(|pair| pair[0] == b'0' && pair[1].is_ascii_digit());
                Number::from_literal(&String::from_utf8_lossy(&bytes[padding.count()..])).into()
            }
            Decoding::Bit => (bits() != 0).into(),
            Decoding::Bits => bits().into(),
            Decoding::Clock { zone } => {
                let text = String::from_utf8_lossy(bytes).replace(' ', "T");
                let short =
                    if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { &text };
                format!("{short}{zone}").into()
            }
            Decoding::Json => json_or_text(bytes),
            Decoding::Bytes => base64(bytes),
            Decoding::Date | Decoding::Text => text_or_base64(bytes),
            Decoding::Computed => self.text_args.value_of(bytes),
        }
    }
}
