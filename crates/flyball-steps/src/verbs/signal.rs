use flyball_engine::{Message, MessageError, Origin, Work};
use flyball_json::{Object, Value};
use flyball_store::Error;
use flyball_workflow::Event;
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Verb;
use crate::Duration;
use crate::context::Context;
use crate::flow::SideOutput;
use crate::settings::{AnyTree, Pattern, Template, Tree};
use crate::workflows::{
    Deposit, Feed, Round, Sending, Storing, Topic, microseconds, now, own_id, usual_source,
};

/// Stores a CloudEvent for workflows, once for each source and id, and passes the message on. See
/// [Workflows](workflows.md#events).
#[derive(Deserialize, JsonSchema)]
pub(super) struct Signal {
    /// The event's type.
    #[serde(rename = "type")]
    kind: Template,
    /// Its data. Default: the message.
    #[serde(rename = "data")]
    _data: Option<AnyTree>,
    /// Its id. Default: `$meta.id`.
    id: Option<Template>,
    /// Its source. Default: `/flyball/` and its type.
    source: Option<Template>,
    /// Its subject.
    subject: Option<Template>,
    /// If no instance has taken it after this long, it is withdrawn and leaves by the port `unclaimed`. Default: it is
    /// kept for 30 days.
    within: Option<Duration>,
}

struct Signalling {
    attributes: Vec<(&'static str, Pattern)>,
    data: Option<Tree>,
    sending: Sending,
}

impl Verb for Signal {
    fn build(self, context: &mut Context) -> Result<Work, ConfigError> {
        let written =
            [("type", Some(self.kind)), ("id", self.id), ("source", self.source), ("subject", self.subject)];
        let attributes = written.into_iter().filter_map(|(key, text)| Some((key, text?)));
        let attributes = attributes
            .map(|(key, text)| Ok((key, context.compiler.pattern(&text.0)?)))
            .collect::<Result<_, _>>()?;
        let is_read = context.document.mentions(&format!("{}.unclaimed", context.step));
        let channel = is_read.then(|| format!("unclaimed in {}/{}", context.flow, context.step));
        if let Some(channel) = channel.clone() {
            context.tenancy.await_expiries(&channel);
            let source = Box::new(Feed::new(Topic::Unclaimed { channel }, context));
            context.sequel = Some(SideOutput { source, port: Some("unclaimed"), own_port: None });
        }
        if is_read && self.within.is_none() {
            return Err(context.settings.error(
                "`unclaimed` gets the events that nobody takes in time; say how long that is with `within`",
            ));
        }
        let sending =
            Sending { audience: None, within: self.within.map(|within| microseconds(within.0)), channel };
        let signalling = Signalling { attributes, data: context.tree("data")?, sending };
        Ok(Work::Sink(None, Box::new(Storing::new(signalling, context.tenancy.clone()))))
    }
}

impl Deposit for Signalling {
    type Item = Event;

    fn item(&self, message: &Message, origin: &dyn Origin) -> Result<(Event, Option<Value>), MessageError> {
        let texts = self
            .attributes
            .iter()
            .map(|(key, text)| Ok((*key, text.required_text(key, message, origin)?.into())));
        let mut attributes = texts.collect::<Result<Object, MessageError>>()?;
        let data = self
            .data
            .as_ref()
            .map_or_else(|| Ok(message.value().clone()), |data| data.value(message, origin))?;
        attributes.insert("data".into(), data);
        let event =
            Event::with_defaults(&attributes, &usual_source(&attributes), &own_id(message, origin), now());
        Ok((
            event
                .map_err(|reason| MessageError::new("expression", 400, format_args!("the event {reason}")))?,
            None,
        ))
    }

    fn store(&self, round: &mut Round<'_>, events: Vec<Event>) -> Result<(), Error> {
        events.iter().try_for_each(|event| round.signal(event, &self.sending).map(drop))
    }
}
