//! Asking a consumer for messages.
//!
//! A request stays within the consumer's limits, and one that is refused is followed by a pause. All requests share one
//! subscription, so a message that comes after its request is given up is still received.

use std::convert::Infallible;
use std::time::Duration;

use async_nats::jetstream::consumer::pull::BatchConfig;
use async_nats::jetstream::consumer::{Config, Info, PullConsumer};
use async_nats::{Client, Message, StatusCode, Subject, Subscriber};
use flyball_component::Logger;
use flyball_component::sink::ConnectionError;
use flyball_component::source::Inbox;
use futures_util::StreamExt;
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::{Instant, timeout_at};

/// How long one request for messages stands.
const FETCH_TIMEOUT: Duration = Duration::from_millis(500);
/// How much longer its end is waited for. The server does not always announce that.
const GRACE: Duration = Duration::from_millis(100);
const REFUSAL_PAUSE: Duration = Duration::from_millis(250);

/// How a request has ended.
enum End {
    /// It has brought all that it could.
    Filled,
    Expired,
    /// The next message is above the request's bytes.
    TooLarge,
    Refused(String),
}

/// Asks for messages whenever the inbox runs low.
pub(super) async fn fetch(
    client: &Client,
    mut consumer: PullConsumer,
    inbox: &Inbox,
    arrivals: UnboundedSender<Message>,
    log: &Logger,
) -> Result<Infallible, ConnectionError> {
    let prefix = client.new_inbox();
    let mut answers = client.subscribe(format!("{prefix}.*")).await.map_err(ConnectionError::transient)?;
    let mut number = 0_u64;
    let mut is_next_large = false;
    let mut last_refusal = String::new();
    loop {
        inbox.wait_until_low().await;
        let mut request = request_within(&consumer.cached_info().config, inbox.demand());
        if is_next_large {
            request.batch = 1;
            request.max_bytes = 0;
        }
        number += 1;
        let reply = Subject::from(format!("{prefix}.{number}"));
        consumer.request_batch(request.clone(), reply.clone()).await.map_err(ConnectionError::transient)?;
        let end = receive(&mut answers, &request, &reply, &arrivals).await?;
        // They must reach the inbox before it is asked whether it needs more.
        tokio::task::yield_now().await;
        is_next_large = matches!(end, End::TooLarge);
        match end {
            End::Filled | End::TooLarge => continue,
            End::Expired => {}
            End::Refused(reason) => {
                if reason != last_refusal {
                    let name = &consumer.cached_info().name;
                    log.warn(format_args!(
                        "the consumer `{name}` refuses a request ({reason}); asking again"
                    ));
                    last_refusal = reason;
                }
                tokio::time::sleep(REFUSAL_PAUSE).await;
            }
        }
        // This also brings limits that have changed, and shows a lost connection or a deleted consumer.
        let info = consumer.info().await.map_err(ConnectionError::transient)?;
        if is_waiting_for_acks(info) && inbox.has_starved_for(FETCH_TIMEOUT / 2) {
            inbox.request_flush();
        }
    }
}

fn request_within(limits: &Config, demand: usize) -> BatchConfig {
    let at_most = |wanted: usize, limit: i64| if limit > 0 { wanted.min(limit as usize) } else { wanted };
    let batch = at_most(demand.min(Inbox::MAX_MESSAGES), limits.max_batch);
    let expires =
        if limits.max_expires.is_zero() { FETCH_TIMEOUT } else { FETCH_TIMEOUT.min(limits.max_expires) };
    BatchConfig {
        batch,
        max_bytes: at_most(Inbox::MAX_BYTES, limits.max_bytes),
        expires: Some(expires),
        ..Default::default()
    }
}

/// Passes messages on until the request whose answers go to `reply` has ended.
async fn receive(
    answers: &mut Subscriber,
    request: &BatchConfig,
    reply: &Subject,
    arrivals: &UnboundedSender<Message>,
) -> Result<End, ConnectionError> {
    let deadline = Instant::now() + request.expires.unwrap_or_default() + GRACE;
    let mut received = 0;
    while received < request.batch {
        let Ok(answer) = timeout_at(deadline, answers.next()).await else { return Ok(End::Expired) };
        let answer = answer.ok_or_else(|| ConnectionError::transient("the connection is closed"))?;
        let Some(status) = answer.status.filter(|&status| status != StatusCode::OK) else {
            received += 1;
            let _ = arrivals.send(answer);
            continue;
        };
        if answer.subject != *reply {
            continue;
        }
        let reason = answer.description.unwrap_or_else(|| status.to_string());
        return Ok(match status {
            StatusCode::TIMEOUT | StatusCode::NOT_FOUND => End::Expired,
            _ if reason.contains("Exceeds MaxBytes") && received == 0 => End::TooLarge,
            _ if reason.contains("Exceeds MaxBytes") || reason.contains("Batch Completed") => End::Filled,
            _ => End::Refused(reason),
        });
    }
    Ok(End::Filled)
}

/// Whether the server has messages, but holds them back because too many are not acknowledged.
fn is_waiting_for_acks(info: &Info) -> bool {
    let limit = info.config.max_ack_pending;
    info.num_pending > 0 && limit > 0 && info.num_ack_pending as i64 >= limit
}
