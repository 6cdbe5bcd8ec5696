//! The verb `encode`.

use std::sync::Arc;

use flyball_codec::{DecimalMark, Delimiter, Format, Namespaces, WriteOptions, encode_body_with_meta};
use flyball_component::settings::{Compiled, Expression};
use flyball_component::{BuildContext, Built, Component, Destination, FormatName, unwritable};
use flyball_engine::{Message, MessageError, OperatorContext, Origin, Transform};
use flyball_json::Value;
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

/// Turns a value into the text that [`write_file`](#write_file) would make of it. Except in JSON, each item of a list is a
/// record.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Encode {
    /// `json`, `jsonl`, `csv`, `tsv`, `xml` or `lines`.
    format: FormatName,
    /// The value. Default: the message.
    from: Option<Expression>,
    /// The field of the message that gets the text. Default: the text replaces the message.
    into: Option<String>,
    /// As for `write_file`.
    columns: Option<Vec<String>>,
    /// As for `write_file`.
    delimiter: Option<Delimiter>,
    /// As for `write_file`.
    decimal_mark: Option<DecimalMark>,
    /// As for `write_file`.
    #[serde(default)]
    for_spreadsheet: bool,
    /// As for `write_file`.
    root: Option<String>,
    /// As for `write_file`.
    record: Option<String>,
    /// As for `write_file`.
    namespaces: Option<Namespaces>,
}

struct EncodeTransform {
    format: Arc<dyn Format>,
    options: WriteOptions,
    from: Option<Compiled>,
    into: Option<String>,
}

impl Component for Encode {
    const NAME: &'static str = "encode";

    fn build(self, context: &BuildContext<'_>) -> Result<Built, ConfigError> {
        let format = context.text_format(&self.format)?;
        let options = WriteOptions {
            columns: self.columns,
            delimiter: self.delimiter,
            decimal_mark: self.decimal_mark,
            for_spreadsheet: self.for_spreadsheet,
            root: self.root,
            record: self.record,
            namespaces: self.namespaces.unwrap_or_default(),
            ..WriteOptions::default()
        };
        options.check().map_err(|error| context.setting_error(error))?;
        options
            .check_against(format.capabilities().settings)
            .map_err(|error| context.setting_error(error))?;
        let from = self.from.map(|from| context.compiler.expression(&from)).transpose()?;
        Ok(Built::transform(EncodeTransform { format, options, from, into: self.into }))
    }
}

impl EncodeTransform {
    fn encode(&self, message: &Message, origin: &dyn Origin) -> Result<Vec<Value>, MessageError> {
        let destination = Destination::new(self.into.as_deref(), message.value())?;
        let value = match &self.from {
            Some(from) => from.single(Some((message, origin)))?,
            None => message.value().clone(),
        };
        let meta = || message.meta(origin);
        let bytes = encode_body_with_meta(&*self.format, &self.options, &value, &meta).map_err(unwritable)?;
        let text = String::from_utf8_lossy(&bytes);
        Ok(destination.fill(Value::from(&*text)))
    }
}

impl Transform for EncodeTransform {
    fn apply(&self, context: &mut OperatorContext<'_>) {
        context.replace_each(|message, origin| self.encode(message, origin));
    }
}
