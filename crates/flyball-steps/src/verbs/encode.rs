use flyball_engine::{Message, MessageError, OperatorContext, Origin, Transform, Work, WriteError};
use flyball_json::Value;
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Verb;
use crate::calls::Destination;
use crate::context::Context;
use crate::formats::xml::{DECLARATION, Namespaces, XmlOutput};
use crate::formats::{Delimiter, Format, Printing, Start, TableOutput, unwritable};
use crate::settings::{Compiled, Expression};

/// Turns a value into the text that [`write_file`](#write_file) would make of it. Except in JSON, each item of a list is a
/// record.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Encode {
    /// `json`, `jsonl`, `csv`, `tsv`, `xml` or `lines`.
    format: Format,
    /// The value. Default: the message.
    from: Option<Expression>,
    /// The field of the message that gets the text. Default: the text replaces the message.
    into: Option<String>,
    /// As for `write_file`.
    columns: Option<Vec<String>>,
    /// As for `write_file`.
    delimiter: Option<Delimiter>,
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

struct Encoding {
    format: Format,
    printing: Printing,
    from: Option<Compiled>,
    into: Option<String>,
}

impl Verb for Encode {
    fn build(self, context: &mut Context) -> Result<Work, ConfigError> {
        let Self { format, from, into, columns, delimiter, for_spreadsheet, root, record, namespaces } = self;
        format.check_is_text(context)?;
        let (table, xml) = (
            TableOutput { columns, delimiter, for_spreadsheet, sheet: None },
            XmlOutput::new(root, record, namespaces, context)?,
        );
        let from = from.map(|from| context.compiler.expression(&from)).transpose()?;
        Ok(Work::Transform(Box::new(Encoding {
            format,
            printing: Printing { table, xml, has_many_files: false },
            from,
            into,
        })))
    }
}

impl Encoding {
    fn text(&self, value: &Value, message: &Message, origin: &dyn Origin) -> Result<String, MessageError> {
        let records = match value {
            _ if self.format == Format::Json => return Ok(value.to_string()),
            Value::Array(items) => &**items,
            one => std::slice::from_ref(one),
        };
        let printer = self.format.printer(&self.printing);
        let mut bytes = printer.opening(Start { first: records.first(), ..Start::default() }).map_err(
            |error| match error {
                WriteError::Message(failure) => failure,
                WriteError::Halt(halt) => unwritable(halt),
            },
        )?;
        records
            .iter()
            .try_for_each(|record| printer.print(&message.result(0, record.clone()), origin, &mut bytes))?;
        bytes.append(&mut printer.closing().map_err(unwritable)?);
        let text = String::from_utf8_lossy(&bytes);
        // Text in a message has no encoding to declare.
        Ok(text
            .strip_prefix(DECLARATION)
            .filter(|_| self.format == Format::Xml)
            .map_or(&*text, str::trim_end)
            .into())
    }
}

impl Transform for Encoding {
    fn apply(&self, turn: &mut OperatorContext<'_>) {
        turn.replace_each(|message, origin| {
            let destination = Destination::new(self.into.as_deref(), message.value())?;
            let value = self
                .from
                .as_ref()
                .map_or_else(|| Ok(message.value().clone()), |from| from.single(Some((message, origin))))?;
            Ok(destination.fill(self.text(&value, message, origin)?.into()))
        });
    }
}
