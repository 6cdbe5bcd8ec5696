//! The verb `decode`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use flyball_codec::{ColumnTypes, DateOrder, DecimalMark, Delimiter, Format, Namespaces, ReadOptions, Warn};
use flyball_component::settings::{Compiled, Expression};
use flyball_component::{BuildContext, Built, Component, Destination, FormatName, Logger};
use flyball_engine::{Message, MessageError, OperatorContext, Origin, Transform};
use flyball_json::Value;
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

/// Reads text in a message as [`read_file`](#read_file) would, and sends each record. JSON is one value, even if it is a
/// list. If a record cannot be read, the message fails and none is sent.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Decode {
    /// `json`, `jsonl`, `csv`, `tsv`, `xml` or `lines`.
    format: FormatName,
    /// The text. Default: the message.
    from: Option<Expression>,
    /// The field of the message that gets the value, or the list of records. Default: they replace the message.
    into: Option<String>,
    /// As for `read_file`.
    delimiter: Option<Delimiter>,
    /// As for `read_file`.
    skip_rows: Option<usize>,
    /// As for `read_file`.
    columns: Option<ColumnTypes>,
    /// As for `read_file`.
    decimal_mark: Option<DecimalMark>,
    /// As for `read_file`.
    date_order: Option<DateOrder>,
    /// As for `read_file`.
    record: Option<String>,
    /// As for `read_file`.
    #[serde(default)]
    lists: Vec<String>,
    /// As for `read_file`.
    namespaces: Option<Namespaces>,
}

struct DecodeTransform {
    format: Arc<dyn Format>,
    options: ReadOptions,
    from: Option<Compiled>,
    into: Option<String>,
    warn: Warn,
}

impl Component for Decode {
    const NAME: &'static str = "decode";

    fn build(self, context: &BuildContext<'_>) -> Result<Built, ConfigError> {
        let format = context.text_format(&self.format)?;
        let options = ReadOptions {
            delimiter: self.delimiter,
            skip_rows: self.skip_rows,
            columns: self.columns.unwrap_or_default(),
            decimal_mark: self.decimal_mark,
            date_order: self.date_order,
            record: self.record,
            lists: self.lists.into(),
            namespaces: self.namespaces.unwrap_or_default(),
            ..ReadOptions::default()
        };
        let from = self.from.map(|from| context.compiler.expression(&from)).transpose()?;
        Ok(Built::transform(DecodeTransform {
            format,
            options,
            from,
            into: self.into,
            warn: warn_once(context.log()),
        }))
    }
}

/// Logs only the first guess, since each message may need the same.
fn warn_once(log: Logger) -> Warn {
    let has_warned = AtomicBool::new(false);
    Arc::new(move |text| {
        if !has_warned.swap(true, Relaxed) {
            log.warn(text);
        }
    })
}

impl DecodeTransform {
    fn decode(&self, message: &Message, origin: &dyn Origin) -> Result<Vec<Value>, MessageError> {
        let destination = Destination::new(self.into.as_deref(), message.value())?;
        let input = match &self.from {
            Some(from) => from.single(Some((message, origin)))?,
            None => message.value().clone(),
        };
        let Some(text) = input.as_str() else {
            let reason =
                format_args!("`decode` needs text, not {}; say where that is with `from`", input.type_name());
            return Err(MessageError::new("decode", 400, reason));
        };
        let records =
            self.format.decode_text(text.trim_start_matches('\u{FEFF}'), &self.options, self.warn.clone());
        let mut records = records.map_err(|error| MessageError::new("decode", 400, error))?;
        if self.into.is_none() {
            return Ok(records);
        }
        let result = if self.format.is_one_value(&self.options) {
            records.pop().unwrap_or_default()
        } else {
            Value::Array(records.into_iter().collect())
        };
        Ok(destination.fill(result))
    }
}

impl Transform for DecodeTransform {
    fn apply(&self, context: &mut OperatorContext<'_>) {
        context.replace_each(|message, origin| self.decode(message, origin));
    }
}
