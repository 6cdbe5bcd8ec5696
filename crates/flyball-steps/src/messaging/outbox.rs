//! From a writer to a connection. A message is written once the broker has confirmed it, however long that takes.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use flyball_engine::{JobError, Message, MessageError, Origin, Work, WriteError, Writer};

use super::broker::{Outage, Trouble, passing};
use super::{BodyFormat, Broker};
use crate::calls::Network;
use crate::context::Context;
use crate::settings::Pattern;

/// The most that wait for their confirmation at once.
const WINDOW: usize = 2048;
const LONGEST_SILENCE: Duration = Duration::from_secs(30);

pub(crate) struct Letter {
    /// Its subject, routing key or topic.
    pub route: String,
    pub id: Option<String>,
    pub body: Bytes,
}

pub(super) enum Verdict {
    Confirmed,
    /// The broker will never take it.
    Refused(String),
    Unknown(String),
}

/// One protocol's side of a sink.
pub(super) trait Publisher: Send + 'static {
    type Connection: Send;

    async fn connect(&self, broker: &Broker) -> Result<Self::Connection, Trouble>;

    /// Sends them all before it waits, and gives a verdict for each.
    async fn publish(&self, connection: &mut Self::Connection, letters: &[&Letter]) -> Vec<Verdict>;
}

/// How a step makes letters of its messages.
pub(crate) struct Addressing {
    /// The name of the setting, and its value.
    pub route: (&'static str, Pattern),
    /// What a value from the message must not bring into the route, since it would be more than a word there.
    pub special: &'static [char],
    pub id: Option<Pattern>,
    pub format: BodyFormat,
}

struct Sending<P: Publisher> {
    publisher: P,
    connection: Option<P::Connection>,
    broker: Broker,
    addressing: Addressing,
    verdicts: VecDeque<Result<(), MessageError>>,
    network: Network,
}

#[expect(private_bounds, reason = "verbs only pass a publisher through")]
pub(crate) fn sink(
    publisher: impl Publisher,
    broker: Broker,
    addressing: Addressing,
    context: &Context,
) -> Work {
    let network = context.services.network.clone();
    Work::Sink(
        None,
        Box::new(Sending {
            publisher,
            connection: None,
            broker,
            addressing,
            verdicts: VecDeque::new(),
            network,
        }),
    )
}

impl Addressing {
    fn letter(&self, message: &Message, origin: &dyn Origin) -> Result<Letter, MessageError> {
        let (setting, pattern) = &self.route;
        let route = pattern.text_with(Some((message, origin)), |insertion, route| {
            insertion.require(setting)?;
            let text = insertion.text();
            if let Some(sign) = text
                .chars()
                .find(|sign| self.special.contains(sign))
                .filter(|_| !insertion.is_constant && pattern.parts().len() > 1)
            {
                return Err(MessageError::new(
                    "expression",
                    400,
                    format_args!("a value inside `{setting}` cannot hold `{sign}`"),
                ));
            }
            route.push_str(&text);
            Ok(())
        })?;
        let id = self.id.as_ref().map(|id| id.required_text("id", message, origin)).transpose()?;
        let mut body = Vec::new();
        match (self.format, message.value()) {
            (BodyFormat::Text, flyball_json::Value::String(text)) => body.extend_from_slice(text.as_bytes()),
            (_, value) => flyball_json::write(value, flyball_json::Style::AsRead, &mut body)
                .map_err(crate::formats::unwritable)?,
        }
        Ok(Letter { route, id, body: body.into() })
    }
}

impl<P: Publisher> Sending<P> {
    /// `unsent` has positions in `verdicts`.
    async fn deliver(&mut self, mut unsent: VecDeque<(usize, Letter)>) -> Result<(), String> {
        let mut outage = Outage::default();
        while !unsent.is_empty() {
            let attempt = tokio::time::timeout(LONGEST_SILENCE, self.attempt(&mut unsent)).await;
            match attempt
                .unwrap_or_else(|_| Err(passing(format_args!("no answer within {LONGEST_SILENCE:?}"))))
            {
                Ok(()) => outage.end(&self.broker),
                Err(trouble) => {
                    self.connection = None;
                    outage.endure(&self.broker, trouble).await?;
                }
            }
        }
        Ok(())
    }

    async fn attempt(&mut self, unsent: &mut VecDeque<(usize, Letter)>) -> Result<(), Trouble> {
        let connection = match &mut self.connection {
            Some(connection) => connection,
            none => none.insert(self.publisher.connect(&self.broker).await?),
        };
        let letters = Vec::from_iter(unsent.iter().take(WINDOW).map(|(_, letter)| letter));
        let (mut verdicts, mut trouble) =
            (self.publisher.publish(connection, &letters).await.into_iter(), None);
        unsent.retain(|(position, _)| match verdicts.next() {
            Some(Verdict::Confirmed) => false,
            Some(Verdict::Refused(reason)) => {
                self.verdicts[*position] = Err(MessageError::new(
                    "broker",
                    422,
                    format_args!("{} has refused it: {reason}", self.broker),
                ));
                false
            }
            Some(Verdict::Unknown(cause)) => {
                trouble.get_or_insert(cause);
                true
            }
            None => true,
        });
        trouble.map_or(Ok(()), |cause| Err(Trouble::Passing(cause)))
    }
}

impl<P: Publisher> Writer for Sending<P> {
    fn preview(
        &mut self,
        messages: &mut dyn Iterator<Item = (&Message, &dyn Origin)>,
    ) -> Result<(), JobError> {
        let mut unsent = VecDeque::new();
        let letters = messages.enumerate().map(|(position, (message, origin))| {
            self.addressing.letter(message, origin).map(|letter| unsent.push_back((position, letter)))
        });
        self.verdicts = letters.collect();
        let network = self.network.handle().map_err(|failure| JobError::Fatal(failure.to_string()))?.clone();
        network.block_on(self.deliver(unsent)).map_err(JobError::Fatal)
    }

    fn write(&mut self, _message: &Message, _origin: &dyn Origin) -> Result<(), WriteError> {
        Ok(self.verdicts.pop_front().expect("each message has been previewed")?)
    }
}
