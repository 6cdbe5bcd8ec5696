use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use flyball_engine::{Message, MessageError, OperatorContext, Origin, Transform, Work};
use flyball_json::{Projection, Reader, Value};
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Verb;
use crate::Level;
use crate::calls::Destination;
use crate::context::Context;
use crate::formats::xml::{Namespaces, XmlInput};
use crate::formats::{
    DateOrder, DecimalMark, Declared, DecodeError, Delimiter, Format, Parsing, TableInput, Warn, column_after,
};
use crate::settings::{Compiled, Expression};

/// Reads text in a message as [`read_file`](#read_file) would, and sends each record. JSON is one value, even if it is a
/// list. If a record cannot be read, the message fails and none is sent.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Decode {
    /// `json`, `jsonl`, `csv`, `tsv`, `xml` or `lines`.
    format: Format,
    /// The text. Default: the message.
    from: Option<Expression>,
    /// The field of the message that gets the value, or the list of records. Default: they replace the message.
    into: Option<String>,
    /// As for `read_file`.
    delimiter: Option<Delimiter>,
    /// As for `read_file`.
    skip_rows: Option<usize>,
    /// As for `read_file`.
    columns: Option<Declared>,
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

struct Decoding {
    format: Format,
    parsing: Parsing,
    from: Option<Compiled>,
    into: Option<String>,
    /// It logs only the first guess, since each message may need the same.
    warn: Warn,
}

impl Verb for Decode {
    fn build(self, context: &mut Context) -> Result<Work, ConfigError> {
        let Self {
            format,
            from,
            into,
            delimiter,
            skip_rows,
            columns,
            decimal_mark,
            date_order,
            record,
            lists,
            namespaces,
        } = self;
        format.check_is_text(context)?;
        let table = TableInput {
            delimiter,
            skip_rows,
            columns: Declared::list(columns),
            decimal_mark,
            date_order,
            sheet: None,
        };
        let parsing = Parsing {
            table,
            xml: XmlInput { record, lists: lists.into(), namespaces: namespaces.unwrap_or_default() },
        };
        let from = from.map(|from| context.compiler.expression(&from)).transpose()?;
        let (log, step, has_warned) = (context.log.clone(), context.step.clone(), AtomicBool::new(false));
        let warn = Arc::new(move |text: &str| {
            if !has_warned.swap(true, Relaxed) {
                log.write(Level::Warn, &step, text);
            }
        });
        Ok(Work::Transform(Box::new(Decoding { format, parsing, from, into, warn })))
    }
}

impl Decoding {
    fn records(&self, text: &str) -> Result<Vec<Value>, String> {
        if self.format == Format::Json {
            return text
                .parse()
                .map(|value| vec![value])
                .map_err(|error| format!("this is not valid JSON: {error}"));
        }
        let (mut framer, mut json) = (self.format.framer(&self.parsing, self.warn.clone()), Reader::new());
        let (bytes, mut start, mut line, mut records) = (text.as_bytes(), 0, 1, Vec::new());
        loop {
            let explain = |flaw: DecodeError| match flaw.offset {
                Some(_) => flaw.explain(&bytes[start..], line, || column_after(&bytes[..start], || 0)),
                None => format!("line {line} of the text: {}", flaw.reason),
            };
            let Some(cut) = framer.cut(&bytes[start..], true).map_err(explain)? else { return Ok(records) };
            if let Some(length) = cut.record {
                records.push(
                    framer
                        .decoder()
                        .decode(&text[start..start + length], line, &Projection::all(), &mut json)
                        .map_err(explain)?,
                );
            }
            (start, line) = (start + cut.length, line + cut.line_ends);
        }
    }

    fn results(&self, message: &Message, origin: &dyn Origin) -> Result<Vec<Value>, MessageError> {
        let destination = Destination::new(self.into.as_deref(), message.value())?;
        let given = self
            .from
            .as_ref()
            .map_or_else(|| Ok(message.value().clone()), |from| from.single(Some((message, origin))))?;
        let not_text =
            || format!("`decode` needs text, not {}; say where that is with `from`", given.type_name());
        let records = given
            .as_str()
            .ok_or_else(not_text)
            .and_then(|text| self.records(text.trim_start_matches('\u{FEFF}')));
        let mut records = records.map_err(|reason| MessageError::new("decode", 400, reason))?;
        let is_one =
            self.format == Format::Json || (self.format == Format::Xml && self.parsing.xml.record.is_none());
        Ok(match &self.into {
            None => records,
            Some(_) if is_one => destination.fill(records.pop().unwrap_or_default()),
            Some(_) => destination.fill(Value::Array(records.into_iter().collect())),
        })
    }
}

impl Transform for Decoding {
    fn apply(&self, turn: &mut OperatorContext<'_>) {
        turn.replace_each(|message, origin| self.results(message, origin));
    }
}
