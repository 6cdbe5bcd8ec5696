//! The verb `decode`.

use std::collections::HashSet;
use std::sync::Arc;

use flyball_codec::{
    ColumnTypes, DateOrder, DecimalMark, Delimiter, Format, Marker, Namespaces, ReadOptions, ShortRows,
    TextList, Warn,
};
use flyball_component::settings::{Compiled, Expression};
use flyball_component::{BuildContext, Built, Component, Destination, FormatName, Logger};
use flyball_engine::{Message, MessageError, OperatorContext, Origin, Transform};
use flyball_json::Value;
use flyball_yaml::ConfigError;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

/// Reads text in a message as [`read_file`](#read_file) would, and sends each record. JSON is one value, even if it is a
/// list, unless `record` is set. If a record cannot be read, the message fails and none is sent.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Decode {
    /// `json`, `jsonl`, `csv`, `tsv`, `xml`, `rushti` or `lines`.
    format: FormatName,
    /// The text. Default: the message.
    from: Option<Expression>,
    /// The field of the message that gets the value, or the list of records. Default: they replace the message.
    into: Option<String>,
    /// As for `read_file`.
    delimiter: Option<Delimiter>,
    /// As for `read_file`.
    quote: Option<Marker>,
    /// As for `read_file`.
    escape: Option<Marker>,
    /// As for `read_file`.
    comment: Option<Marker>,
    /// As for `read_file`.
    header: Option<bool>,
    /// As for `read_file`.
    header_rows: Option<usize>,
    /// As for `read_file`.
    #[serde(default)]
    nulls: TextList,
    /// As for `read_file`.
    short_rows: Option<ShortRows>,
    /// As for `read_file`.
    skip_rows: Option<usize>,
    /// As for `read_file`.
    columns: Option<ColumnTypes>,
    /// As for `read_file`.
    decimal_mark: Option<DecimalMark>,
    /// As for `read_file`.
    date_order: Option<DateOrder>,
    /// As for `read_file`.
    earliest_year: Option<u16>,
    /// As for `read_file`.
    record: Option<TextList>,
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
        let record = self.record.unwrap_or_default();
        let options = ReadOptions {
            delimiter: self.delimiter,
            quote: self.quote,
            escape: self.escape,
            comment: self.comment,
            header: self.header,
            header_rows: self.header_rows,
            nulls: self.nulls.all(),
            short_rows: self.short_rows.unwrap_or_default(),
            earliest_year: self.earliest_year,
            skip_rows: self.skip_rows,
            columns: self.columns.unwrap_or_default(),
            decimal_mark: self.decimal_mark,
            date_order: self.date_order,
            record: record.last(),
            record_parents: record.before_last(),
            lists: self.lists.into(),
            namespaces: self.namespaces.unwrap_or_default(),
            ..ReadOptions::default()
        };
        options.check().map_err(|error| context.setting_error(error))?;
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

/// Logs each advice once, since each message may need the same. The advice comes last, and has nothing of the message.
fn warn_once(log: Logger) -> Warn {
    const MAX_WARNINGS: usize = 16;
    let given = Mutex::new(HashSet::new());
    Arc::new(move |text| {
        let advice = text.rsplit("; ").next().unwrap_or(text);
        let mut given = given.lock();
        if given.len() < MAX_WARNINGS && given.insert(advice.to_string()) {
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
