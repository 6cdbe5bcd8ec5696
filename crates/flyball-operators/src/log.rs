use std::sync::Arc;

use flyball_component::settings::{Pattern, Template};
use flyball_component::{BuildContext, Built, Capabilities, Component, Level, Logger};
use flyball_engine::{Encoder, JobError, Message, MessageError, Origin, Work, WriteError, Writer};
use flyball_json::Projection;
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

/// Writes a line to the log for each message, in order, and passes the message on. The log is standard
/// error unless the settings file names a file.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Log {
    /// The line. Default: the message as JSON.
    text: Option<Template>,
    /// `debug`, `info`, `warn` or `error`. Default: `info`.
    #[schemars(with = "Option<String>")]
    level: Option<Level>,
}

#[derive(Clone)]
struct LogStep {
    text: Option<Arc<Pattern>>,
    level: Level,
    log: Logger,
}

/// Ends each encoded line. UTF-8 never has this byte, so no text can pass for two lines.
const END_OF_LINE: u8 = 0xFF;

impl Component for Log {
    const NAME: &str = "log";

    fn build(self, context: &BuildContext<'_>) -> Result<Built, ConfigError> {
        let step = LogStep {
            text: self.text.map(|text| context.compiler.pattern(&text.0).map(Arc::new)).transpose()?,
            level: self.level.unwrap_or_default(),
            log: context.log(),
        };
        let work = Work::Sink(Some(Box::new(step.clone())), Box::new(step));
        Ok(Built::new(work).with(Capabilities { ignores_transactions: true, ..Capabilities::default() }))
    }
}

impl LogStep {
    fn line(&self, message: &Message, origin: &dyn Origin) -> Result<String, MessageError> {
        self.text.as_ref().map_or_else(|| Ok(message.value().to_string()), |text| text.text(message, origin))
    }
}

impl Encoder for LogStep {
    fn encode(&self, message: &Message, origin: &dyn Origin, out: &mut Vec<u8>) -> bool {
        self.line(message, origin).map(|line| out.extend(line.bytes().chain([END_OF_LINE]))).is_ok()
    }

    fn needs(&self) -> Projection {
        self.text.as_ref().map_or(Projection::all(), |text| text.needs())
    }
}

impl Writer for LogStep {
    fn write_encoded(&mut self, bytes: &[u8]) -> Result<(), JobError> {
        for line in bytes.split_inclusive(|&byte| byte == END_OF_LINE) {
            self.log.log(self.level, String::from_utf8_lossy(&line[..line.len() - 1]));
        }
        Ok(())
    }

    fn write(&mut self, message: &Message, origin: &dyn Origin) -> Result<(), WriteError> {
        self.log.log(self.level, self.line(message, origin)?);
        Ok(())
    }
}
