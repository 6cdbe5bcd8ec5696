use std::sync::Arc;

use flyball_engine::{Encoder, JobError, Message, MessageError, Origin, Work, WriteError, Writer};
use flyball_json::Projection;
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Verb;
use crate::Level;
use crate::context::Context;
use crate::settings::{Pattern, Template};

/// Writes a line to the log for each message, in order, and passes the message on. The log is standard
/// error unless the settings file names a file.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Log {
    /// The line. Default: the message as JSON.
    text: Option<Template>,
    /// `debug`, `info`, `warn` or `error`. Default: `info`.
    #[schemars(with = "Option<String>")]
    level: Option<Level>,
}

#[derive(Clone)]
struct Logging {
    text: Option<Arc<Pattern>>,
    level: Level,
    step: String,
    log: Arc<dyn crate::Log>,
}

/// Ends each encoded line. UTF-8 never has this byte, so no text can pass for two lines.
const END_OF_LINE: u8 = 0xFF;

impl Verb for Log {
    fn build(self, context: &mut Context) -> Result<Work, ConfigError> {
        let logging = Logging {
            text: self.text.map(|text| context.compiler.pattern(&text.0).map(Arc::new)).transpose()?,
            level: self.level.unwrap_or_default(),
            step: context.step.clone(),
            log: context.log.clone(),
        };
        Ok(Work::Sink(Some(Box::new(logging.clone())), Box::new(logging)))
    }
}

impl Logging {
    fn line(&self, message: &Message, origin: &dyn Origin) -> Result<String, MessageError> {
        self.text.as_ref().map_or_else(|| Ok(message.value().to_string()), |text| text.text(message, origin))
    }
}

impl Encoder for Logging {
    fn encode(&self, message: &Message, origin: &dyn Origin, out: &mut Vec<u8>) -> bool {
        self.line(message, origin).map(|line| out.extend(line.bytes().chain([END_OF_LINE]))).is_ok()
    }

    fn needs(&self) -> Projection {
        self.text.as_ref().map_or(Projection::all(), |text| text.needs())
    }
}

impl Writer for Logging {
    fn write_encoded(&mut self, bytes: &[u8]) -> Result<(), JobError> {
        for line in bytes.split_inclusive(|&byte| byte == END_OF_LINE) {
            self.log.write(self.level, &self.step, &String::from_utf8_lossy(&line[..line.len() - 1]));
        }
        Ok(())
    }

    fn write(&mut self, message: &Message, origin: &dyn Origin) -> Result<(), WriteError> {
        self.log.write(self.level, &self.step, &self.line(message, origin)?);
        Ok(())
    }
}
