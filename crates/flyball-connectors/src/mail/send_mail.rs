//! The verb `send_mail`.

use std::sync::Arc;
use std::time::Duration;

use flyball_component::settings::{AnyTree, Pattern, Template, Tree};
use flyball_component::sink::{self, BatchSink, Items, Outcome, SinkError, SinkOptions};
use flyball_component::{BuildContext, Built, Component, Role, unwritable};
use flyball_engine::{Message, MessageError, Origin};
use flyball_json::Value;
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::attachment::{Attachment, AttachmentSettings};
use super::compose::{recipients, sender};
use super::{Heading, MailClient};

/// RFC 5321 gives a server this long to confirm a mail. Giving up sooner would send it twice.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(600);

/// Sends a mail for each message, and passes the message on once the server has taken it. See [Mail](../how-to/mail.md).
#[derive(Deserialize, JsonSchema)]
pub(super) struct SendMail {
    /// An address, or a list of them.
    #[serde(rename = "to")]
    _to: AnyTree,
    /// The sender's address.
    from: Template,
    /// Default: none.
    subject: Option<Template>,
    /// Plain text. Default: the message, as it is if it is a string, and otherwise as JSON.
    body: Option<Template>,
    /// Each is the path of a file, `{file, name}`, or `{name, content, format}`.
    #[schemars(with = "Option<Vec<serde_json::Value>>")]
    attachments: Option<Vec<AttachmentSettings>>,
    /// `smtp://` or `smtps://`, maybe with `USER:PASSWORD@` before the host. Default: `smtp://127.0.0.1:25`.
    url: Option<String>,
}

struct MailSink {
    client: MailClient,
    to: Tree,
    from: Pattern,
    subject: Option<Pattern>,
    body: Option<Pattern>,
    attachments: Vec<Attachment>,
}

impl Component for SendMail {
    const NAME: &'static str = "send_mail";
    const ROLE: Role = Role::Sink;

    fn build(self, context: &BuildContext<'_>) -> Result<Built, ConfigError> {
        let compile = |template: Template| context.compiler.pattern(&template.0);
        let to = context.compiler.tree_of_text(context.settings.get("to").unwrap_or(context.settings))?;
        if let Some(constant) = to.constant() {
            recipients(&texts(&constant)).map_err(|reason| context.error("to", reason))?;
        }
        let from = compile(self.from)?;
        if let Some(fixed) = from.fixed() {
            sender(&fixed).map_err(|reason| context.error("from", reason))?;
        }
        let attachments = self.attachments.into_iter().flatten().map(|settings| settings.compile(context));
        let sink = MailSink {
            client: MailClient::from_setting(self.url.as_deref(), context.settings)?,
            to,
            from,
            subject: self.subject.map(compile).transpose()?,
            body: self.body.map(compile).transpose()?,
            attachments: attachments.collect::<Result<_, _>>()?,
        };
        // A batch that is cut short is written again whole, and people notice a mail that comes twice.
        let options = SinkOptions {
            max_batch_messages: 1,
            tunes_batch_size: false,
            silence_timeout: Some(SILENCE_TIMEOUT),
            ..SinkOptions::new(&sink.client)
        };
        Ok(sink::build(sink, options, context))
    }
}

fn texts(value: &Value) -> Vec<String> {
    let items = if let Value::Array(items) = value { items } else { std::slice::from_ref(value) };
    items.iter().filter(|item| !matches!(item, Value::Null)).map(|item| item.to_text().into()).collect()
}

impl BatchSink for MailSink {
    type Item = Arc<lettre::Message>;

    fn encode(&self, message: &Message, origin: &dyn Origin) -> Result<Self::Item, MessageError> {
        let from = self.from.required_text("from", message, origin)?;
        let heading = Heading::new(&from, &texts(&self.to.value(message, origin)?)).map_err(unwritable)?;
        let subject = self.subject.as_ref().map(|subject| subject.text(message, origin)).transpose()?;
        let body = match &self.body {
            Some(body) => body.text(message, origin)?,
            None => message.value().to_text().into(),
        };
        let parts = self.attachments.iter().map(|attachment| attachment.part(message, origin));
        let mail = heading.compose(&subject.unwrap_or_default(), body, parts.collect::<Result<_, _>>()?);
        mail.map(Arc::new).map_err(unwritable)
    }

    async fn write(&self, mails: &Items<Self::Item>) -> Result<Vec<Outcome>, SinkError> {
        Ok(vec![self.client.send(&mails[0]).await?])
    }
}
