use flyball_engine::Work;
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Verb;
use crate::context::Context;
use crate::messaging::{BodyFormat, source};

/// A source of the bodies of HTTP requests. Without [`reply`](#reply), the answer is 202 once the message is done. See
/// [Requests](brokers.md#requests-that-come-in).
#[derive(Deserialize, JsonSchema)]
pub(super) struct ReadHttp {
    /// The path. Default: `/`.
    path: Option<String>,
    /// `HOST:PORT`, or a port on this machine alone. Steps and jobs may share one. Default: `127.0.0.1:8080`.
    listen: Option<String>,
    /// What requests must send as `Authorization: Bearer`. Default: none is needed.
    token: Option<String>,
}

impl Verb for ReadHttp {
    fn build(self, context: &mut Context) -> Result<Work, ConfigError> {
        // A variable that is not set must not open the door.
        if context.settings.get("token").is_some() && self.token.as_ref().is_none_or(String::is_empty) {
            return Err(
                context.error("token", "`token` is empty; if it comes from `$ENV`, set that variable")
            );
        }
        let listen = self.listen.unwrap_or("8080".into());
        let (host, port) = listen.rsplit_once(':').unwrap_or(("", &listen));
        let port: u16 = port
            .parse()
            .map_err(|_| context.error("listen", "`listen` must be `HOST:PORT`, as in `0.0.0.0:8080`"))?;
        let address = format!("{}:{port}", if host.is_empty() { "127.0.0.1" } else { host });
        let reading =
            context.services.listeners.read(address, &self.path.unwrap_or_default(), self.token, context);
        let reading = reading.map_err(|reason| context.error("path", reason))?;
        Ok(source(reading, BodyFormat::Json, context))
    }
}
