//! The setting `attachments`.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use flyball_component::broker::BodyFormat;
use flyball_component::settings::{Insertion, Pattern, Template};
use flyball_component::{BuildContext, too_large, unwritable};
use flyball_engine::{Message, MessageError, Origin};
use flyball_json::Value;
use flyball_yaml::ConfigError;
use lettre::message::header::{ContentTransferEncoding, ContentType};
use lettre::message::{Body, SinglePart};
use serde::Deserialize;

#[derive(Deserialize)]
pub(super) struct AttachmentSettings {
    file: Option<Template>,
    name: Option<Template>,
    content: Option<Template>,
    format: Option<String>,
}

pub(super) struct Attachment {
    /// Without one, it has that of its file.
    name: Option<Pattern>,
    content: Content,
}

enum Content {
    File {
        path: Pattern,
        max_bytes: usize,
    },
    /// Without a format, a string is sent as it is, and anything else as JSON.
    Value(Pattern, Option<BodyFormat>),
}

impl AttachmentSettings {
    pub fn compile(self, context: &BuildContext<'_>) -> Result<Attachment, ConfigError> {
        let compile = |template: &Template| context.compiler.pattern(&template.0);
        let content = match (&self.file, &self.content, &self.name, &self.format) {
            (Some(path), None, _, None) => {
                Content::File { path: compile(path)?, max_bytes: context.services().limits.response() }
            }
            (None, Some(content), Some(_), format) => {
                let named = |name: &String| BodyFormat::named(name, &context.flow.registry.formats);
                let format = format.as_ref().map(named).transpose();
                Content::Value(
                    compile(content)?,
                    format.map_err(|error| context.error("attachments", error))?,
                )
            }
            _ => {
                let advice = "an attachment is a path, `{file, name}` or `{name, content, format}`";
                return Err(context.error("attachments", advice));
            }
        };
        Ok(Attachment { name: self.name.as_ref().map(compile).transpose()?, content })
    }
}

impl Attachment {
    pub fn part(&self, message: &Message, origin: &dyn Origin) -> Result<SinglePart, MessageError> {
        let mut name =
            self.name.as_ref().map(|name| name.required_text("name", message, origin)).transpose()?;
        let bytes = match &self.content {
            Content::File { path, max_bytes } => {
                let path = path.text_with(Some((message, origin)), append_to_path)?;
                let file_name = Path::new(&path).file_name().unwrap_or_default();
                name.get_or_insert_with(|| file_name.to_string_lossy().into());
                read(&path, *max_bytes)?
            }
            Content::Value(content, format) => match (content.value(message, origin)?, format) {
                (Value::Null, _) => {
                    return Err(unwritable("an attachment's `content` is null; check the field's name"));
                }
                (value, Some(format)) => format.encode(&value, &|| message.meta(origin))?,
                (value, None) => value.to_text().as_bytes().to_vec(),
            },
        };
        let name = name.unwrap_or_default().replace(char::is_control, " ");
        let guess = mime_guess::from_path(&name).first_or_octet_stream();
        let is_text = guess.type_() == "text" && str::from_utf8(&bytes).is_ok();
        let content_type = if is_text { format!("{guess}; charset=utf-8") } else { guess.to_string() };
        let content_type = ContentType::parse(&content_type).map_err(unwritable)?;
        // Any other encoding may change its line ends.
        let body = Body::new_with_encoding(bytes, ContentTransferEncoding::Base64).unwrap_or_else(Body::new);
        Ok(lettre::message::Attachment::new(name).body(body, content_type))
    }
}

/// A message must not choose the folder, or its sender could have any file mailed to them.
fn append_to_path(insertion: Insertion<'_>, path: &mut String) -> Result<(), MessageError> {
    insertion.require("attachments")?;
    let text = insertion.text();
    if !insertion.is_constant && (text.contains('/') || text.starts_with('.')) {
        let reason = format_args!(
            "`{text:.100}` cannot be a part of an attachment's path, since it has a `/` or starts with a dot; write the folder in the flow"
        );
        return Err(MessageError::new("file", 400, reason));
    }
    path.push_str(&text);
    Ok(())
}

fn read(path: &str, max_bytes: usize) -> Result<Vec<u8>, MessageError> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(max_bytes as u64 + 1).read_to_end(&mut bytes));
    read.map_err(|error| {
        MessageError::new("file", 404, format_args!("{path}: cannot be attached: {error}"))
    })?;
    if bytes.len() > max_bytes {
        return Err(too_large(path, max_bytes));
    }
    Ok(bytes)
}
