//! MQTT 5. The broker keeps a reader's session, and sends again what was not acknowledged when it comes back.

use std::sync::Arc;
use std::time::Duration;

use flyball_engine::Ack;
use flyball_json::{Object, Value};
use rumqttc::mqttbytes::QoS;
use rumqttc::mqttbytes::v5::{Packet, Publish, SubscribeReasonCode};
use rumqttc::{
    AckMode, AsyncClient, BrokerSessionResumePolicy, ConnectionError, Event, EventLoop, MqttOptions,
    Outgoing, PublishOptions, Transport,
};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use super::Broker;
use super::broker::{Outage, Trouble, passing};
use super::inbox::{Delivery, Envelope, Inbox};
use super::outbox::{Letter, Publisher, Verdict};
use super::reconnect::Reconnecting;
use crate::Level;

pub(crate) const SCHEMES: [&str; 2] = ["mqtt", "mqtts"];
/// The most that the protocol allows. Brokers drop what they cannot queue, so the more is in hand the better.
const WINDOW: u16 = u16::MAX;
const LARGEST_PACKET: u32 = (256 << 20) - 1;
const REVIEW: Duration = Duration::from_millis(500);

pub(crate) struct Reading {
    pub broker: Broker,
    pub topic: String,
    pub qos: QoS,
    pub client: String,
}

pub(crate) struct Writing {
    pub qos: QoS,
}

pub(crate) fn qos(level: Option<u8>) -> Result<QoS, &'static str> {
    let levels = [QoS::AtMostOnce, QoS::AtLeastOnce, QoS::ExactlyOnce];
    levels.get(usize::from(level.unwrap_or(1))).copied().ok_or("`qos` must be 0, 1 or 2")
}

fn options(broker: &Broker, client: &str) -> Result<MqttOptions, Trouble> {
    let is_secure = broker.url.scheme() == SCHEMES[1];
    let host = broker.url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let mut options =
        MqttOptions::new(client, (host, broker.url.port().unwrap_or(if is_secure { 8883 } else { 1883 })));
    options.set_max_packet_size(Some(LARGEST_PACKET));
    if is_secure {
        options.set_transport(
            Transport::try_tls_with_default_config().map_err(|error| Trouble::Lasting(error.to_string()))?,
        );
    }
    if let Some((user, password)) = broker.login() {
        options.set_credentials(user, password.unwrap_or_default());
    }
    Ok(options)
}

fn judged(error: ConnectionError) -> Trouble {
    let cause = error.to_string();
    if ["NotAuthorized", "BadUserName", "ProtocolVersion"].iter().any(|word| cause.contains(word)) {
        Trouble::Lasting(cause)
    } else {
        Trouble::Passing(cause)
    }
}

impl Reconnecting for Reading {
    fn broker(&self) -> &Broker {
        &self.broker
    }

    /// Each connection has a client of its own, so that a late acknowledgement cannot hit another message's number.
    async fn consume(&self, inbox: &Inbox, outage: &mut Outage) -> Result<(), Trouble> {
        let mut options = options(&self.broker, &self.client)?;
        options
            .set_clean_start(false)
            .set_session_expiry_interval(Some(u32::MAX))
            .set_ack_mode(AckMode::Manual);
        options
            .set_receive_maximum(Some(WINDOW))
            .set_broker_session_resume_policy(BrokerSessionResumePolicy::AllowBrokerOnly);
        let (client, mut events) = AsyncClient::builder(options)
            .unbounded()
            .try_build()
            .map_err(|error| Trouble::Lasting(error.to_string()))?;
        client
            .subscribe(self.topic.as_str(), self.qos)
            .await
            .map_err(|error| Trouble::Lasting(format!("`{}`: {error}", self.topic)))?;
        let lent = Arc::new(());
        let supervise = async {
            while tokio::time::timeout(REVIEW, inbox.closed()).await.is_err() {
                if Arc::strong_count(&lent) > usize::from(WINDOW) && inbox.has_starved_for(REVIEW) {
                    inbox.traffic.urge();
                }
            }
            let _ = client.disconnect().await;
            std::future::pending().await
        };
        tokio::select! { ended = self.receive(&client, &mut events, inbox, &lent, outage) => ended, never = supervise => never }
    }
}

impl Reading {
    async fn receive(
        &self,
        client: &AsyncClient,
        events: &mut EventLoop,
        inbox: &Inbox,
        lent: &Arc<()>,
        outage: &mut Outage,
    ) -> Result<(), Trouble> {
        loop {
            match events.poll().await.map_err(judged)? {
                Event::Incoming(Packet::SubAck(answer)) => match answer
                    .return_codes
                    .iter()
                    .find(|code| !matches!(code, SubscribeReasonCode::Success(_)))
                {
                    Some(code) => {
                        return Err(Trouble::Lasting(format!(
                            "`{}` cannot be subscribed to: {code:?}",
                            self.topic
                        )));
                    }
                    None => {
                        outage.end(&self.broker);
                        self.broker.say(Level::Info, format_args!("subscribed to `{}`", self.topic));
                    }
                },
                Event::Incoming(Packet::Publish(publish)) => {
                    let (receipt, client, lent) =
                        (client.prepare_ack(&publish), client.clone(), lent.clone());
                    // With nothing to acknowledge, only the socket holds the broker back.
                    if receipt.is_none() && inbox.is_full() {
                        inbox.running_low().await
                    } else {
                        inbox.has_memory().await
                    }
                    let ack = Ack::new(move |is_done| {
                        drop((
                            lent,
                            receipt.filter(|_| is_done).map(|receipt| client.try_manual_ack(receipt)),
                        ))
                    });
                    inbox.put(Delivery { body: publish.payload.clone(), envelope: Box::new(publish), ack });
                }
                Event::Outgoing(Outgoing::Disconnect) => return Ok(()),
                _ => {}
            }
        }
    }
}

impl Envelope for Publish {
    fn id(&self) -> String {
        format!("{:032x}", xxh3_128_with_seed(&self.payload, xxh3_64(&self.topic)))
    }

    fn describe(&self, meta: &mut Object) {
        let headers = self.properties.iter().flat_map(|properties| &properties.user_properties);
        meta.insert("subject".into(), (*String::from_utf8_lossy(&self.topic)).into());
        meta.insert(
            "headers".into(),
            Value::Object(headers.map(|(name, value)| (name.as_str(), value.as_str().into())).collect()),
        );
    }
}

impl Publisher for Writing {
    type Connection = (AsyncClient, EventLoop);

    async fn connect(&self, broker: &Broker) -> Result<Self::Connection, Trouble> {
        let mut options = options(broker, &format!("flyball-{:012x}", fastrand::u64(..1 << 48)))?;
        // Nothing reads the socket between batches, so nothing could answer for it.
        options.set_keep_alive(0);
        let (client, mut events) = AsyncClient::builder(options).unbounded().try_build().map_err(passing)?;
        events.poll().await.map_err(judged)?;
        Ok((client, events))
    }

    async fn publish(&self, (client, events): &mut Self::Connection, letters: &[&Letter]) -> Vec<Verdict> {
        let send = |letter: &&Letter| {
            client.try_publish_tracked(
                letter.route.as_str(),
                letter.body.clone(),
                PublishOptions::new(self.qos),
            )
        };
        let (notices, mut verdicts) = (Vec::from_iter(letters.iter().map(send)), Vec::new());
        let confirm = async {
            for (notice, letter) in notices.into_iter().zip(letters) {
                verdicts.push(match notice {
                    Ok(notice) => {
                        match notice.wait_completion_async().await.map_err(|error| error.to_string()) {
                            Ok(()) => Verdict::Confirmed,
                            Err(cause)
                                if ["NotAuthorized", "Invalid", "TooLarge"]
                                    .iter()
                                    .any(|word| cause.contains(word)) =>
                            {
                                Verdict::Refused(cause)
                            }
                            Err(cause) => Verdict::Unknown(cause),
                        }
                    }
                    Err(_) => Verdict::Refused(format!("`{}` is not a topic", letter.route)),
                });
            }
        };
        let pump = async {
            loop {
                if let Err(error) = events.poll().await {
                    return error;
                }
            }
        };
        let broken = tokio::select! { () = confirm => None, error = pump => Some(error) };
        verdicts.extend(broken.map(|error| Verdict::Unknown(error.to_string())));
        verdicts
    }
}
