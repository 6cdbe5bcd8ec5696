//! AMQP's headers and properties as values, and values as headers.
//!
//! Every type of field has a value, so none is left out.

use flyball_component::broker::{bytes_value, value_bytes};
use flyball_json::{Number, Object, Text, Value};
use lapin::BasicProperties;
use lapin::types::{AMQPValue, DecimalValue, FieldTable};

use super::connection::MAX_NAME_BYTES;

/// No field needs more than this besides its name and its content.
const FIELD_BYTES: usize = 10;
/// The client library reads and writes only so many levels.
const MAX_DEPTH: usize = 16;

/// Why headers cannot be sent.
#[derive(Debug, thiserror::Error)]
pub(super) enum HeaderError {
    #[error("the name of a header can have at most {MAX_NAME_BYTES} bytes")]
    LongName,
    #[error("its headers do not fit in one frame; raise the broker's `frame_max`")]
    TooLarge,
    #[error("a header can have at most {MAX_DEPTH} levels")]
    TooDeep,
    #[error("the header `{0}` must be a list of routing keys")]
    NotAList(String),
}

pub(super) fn headers_value(properties: &BasicProperties) -> Value {
    properties.headers().as_ref().map_or_else(|| Value::Object(Object::new()), table_value)
}

/// The basic properties that are set.
pub(super) fn properties_value(properties: &BasicProperties) -> Value {
    let texts = [
        ("content_type", properties.content_type()),
        ("content_encoding", properties.content_encoding()),
        ("correlation_id", properties.correlation_id()),
        ("reply_to", properties.reply_to()),
        ("expiration", properties.expiration()),
        ("message_id", properties.message_id()),
        ("type", properties.kind()),
        ("user_id", properties.user_id()),
        ("app_id", properties.app_id()),
        ("cluster_id", properties.cluster_id()),
    ];
    let numbers = [
        ("delivery_mode", properties.delivery_mode().map(u64::from)),
        ("priority", properties.priority().map(u64::from)),
        ("timestamp", *properties.timestamp()),
    ];
    let texts =
        texts.into_iter().filter_map(|(name, text)| Some((name, Value::from(text.as_ref()?.as_str()))));
    let numbers = numbers.into_iter().filter_map(|(name, number)| Some((name, number?.into())));
    Value::Object(texts.chain(numbers).collect())
}

fn table_value(table: &FieldTable) -> Value {
    Value::Object(table.into_iter().map(|(name, field)| (name.as_str(), field_value(field))).collect())
}

fn field_value(field: &AMQPValue) -> Value {
    match field {
        AMQPValue::Void => Value::Null,
        AMQPValue::Boolean(flag) => (*flag).into(),
        AMQPValue::ShortShortInt(number) => i64::from(*number).into(),
        AMQPValue::ShortShortUInt(number) => i64::from(*number).into(),
        AMQPValue::ShortInt(number) => i64::from(*number).into(),
        AMQPValue::ShortUInt(number) => i64::from(*number).into(),
        AMQPValue::LongInt(number) => i64::from(*number).into(),
        AMQPValue::LongUInt(number) => i64::from(*number).into(),
        AMQPValue::LongLongInt(number) => (*number).into(),
        AMQPValue::Timestamp(seconds) => (*seconds).into(),
        // By way of its text, so that 0.1 does not become 0.10000000149.
        AMQPValue::Float(number) => number.to_string().parse().unwrap_or(f64::from(*number)).into(),
        AMQPValue::Double(number) => (*number).into(),
        AMQPValue::DecimalValue(decimal) => decimal_value(decimal),
        AMQPValue::ShortString(text) => text.as_str().into(),
        AMQPValue::LongString(text) => bytes_value(text.as_bytes()),
        AMQPValue::ByteArray(bytes) => bytes_value(bytes.as_slice()),
        AMQPValue::FieldArray(items) => Value::Array(items.as_slice().iter().map(field_value).collect()),
        AMQPValue::FieldTable(table) => table_value(table),
    }
}

fn decimal_value(decimal: &DecimalValue) -> Value {
    // The library reads as unsigned what the protocol has as signed.
    let mantissa = decimal.value as i32;
    let scale = usize::from(decimal.scale);
    let mut text = format!("{:0width$}", mantissa.unsigned_abs(), width = scale + 1);
    if scale > 0 {
        text.insert(text.len() - scale, '.');
    }
    if mantissa < 0 {
        text.insert(0, '-');
    }
    Number::from_literal(&text).into()
}

/// The table of `headers`, if it is valid and has at most `max_bytes`.
pub(super) fn header_table(headers: &[(Text, Value)], max_bytes: usize) -> Result<FieldTable, HeaderError> {
    for (name, value) in headers {
        // RabbitMQ routes by these, and closes the channel over any other type.
        if matches!(name.as_str(), "CC" | "BCC") && !matches!(value, Value::Array(_)) {
            return Err(HeaderError::NotAList(name.as_str().into()));
        }
    }
    Encoder { room: max_bytes }.table(headers.iter().map(|(name, value)| (name, value)), 0)
}

struct Encoder {
    /// The bytes that are left.
    room: usize,
}

impl Encoder {
    fn table<'a>(
        &mut self,
        fields: impl Iterator<Item = (&'a Text, &'a Value)>,
        depth: usize,
    ) -> Result<FieldTable, HeaderError> {
        let mut table = FieldTable::default();
        for (name, value) in fields {
            let name = name.as_str();
            if name.len() > MAX_NAME_BYTES {
                return Err(HeaderError::LongName);
            }
            self.reserve(name.len())?;
            table.insert(name.into(), self.field(value, depth)?);
        }
        Ok(table)
    }

    fn field(&mut self, value: &Value, depth: usize) -> Result<AMQPValue, HeaderError> {
        if depth >= MAX_DEPTH {
            return Err(HeaderError::TooDeep);
        }
        self.reserve(FIELD_BYTES)?;
        if let Some(bytes) = value_bytes(value) {
            self.reserve(bytes.len())?;
            return Ok(AMQPValue::ByteArray(bytes.into()));
        }
        Ok(match value {
            Value::Null => AMQPValue::Void,
            Value::Bool(flag) => AMQPValue::Boolean(*flag),
            Value::Number(number) => {
                let text = value.to_text();
                match text.parse() {
                    Ok(integer) => AMQPValue::LongLongInt(integer),
                    Err(_) if text.contains(['.', 'e', 'E']) && number.to_f64().is_finite() => {
                        AMQPValue::Double(number.to_f64())
                    }
                    // No type of number has all its digits.
                    Err(_) => self.text(&text)?,
                }
            }
            Value::String(text) => self.text(text.as_str())?,
            Value::Array(_) => {
                let items = value.items().iter().map(|item| self.field(item, depth + 1));
                AMQPValue::FieldArray(items.collect::<Result<Vec<_>, _>>()?.into())
            }
            Value::Object(fields) => AMQPValue::FieldTable(self.table(fields.iter(), depth + 1)?),
        })
    }

    fn text(&mut self, text: &str) -> Result<AMQPValue, HeaderError> {
        self.reserve(text.len())?;
        Ok(AMQPValue::LongString(text.into()))
    }

    fn reserve(&mut self, bytes: usize) -> Result<(), HeaderError> {
        self.room = self.room.checked_sub(bytes).ok_or(HeaderError::TooLarge)?;
        Ok(())
    }
}
