use std::path::PathBuf;

use flyball_engine::Work;
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Verb;
use crate::context::Context;
use crate::messaging::{Addressing, BodyFormat, Broker, nats, sink};
use crate::settings::Template;

/// Publishes to JetStream, and passes each message on once it is stored. See [Brokers](brokers.md).
#[derive(Deserialize, JsonSchema)]
pub(super) struct WriteNats {
    /// The subject. If it is fixed and no stream has it, one is made.
    subject: Template,
    /// `nats://USER:PASSWORD@HOST:PORT`, or `tls://…` for TLS. Default: this machine, port 4222.
    url: Option<String>,
    /// The stream ignores a message whose id it has seen lately. Default: none.
    id: Option<Template>,
    /// `json`, or `text` for a body that is a string as it is. Default: `json`.
    #[serde(default)]
    #[schemars(with = "Option<String>")]
    format: BodyFormat,
    /// A `.creds` file to log in with.
    credentials: Option<PathBuf>,
}

impl Verb for WriteNats {
    fn build(self, context: &mut Context) -> Result<Work, ConfigError> {
        let (subject, id) = (
            context.compiler.pattern(&self.subject.0)?,
            self.id.map(|id| context.compiler.pattern(&id.0)).transpose()?,
        );
        let writing = nats::Writing { credentials: self.credentials, subject: subject.fixed() };
        let addressing = Addressing { route: ("subject", subject), special: &['.'], id, format: self.format };
        Ok(sink(writing, Broker::new(self.url, nats::SCHEMES, context)?, addressing, context))
    }
}
