//! A subscription that outlasts its connections.
//!
//! It connects again after every transient error, for as long as the flow runs.

use std::fmt::Display;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Inbox, SourceError, Subscription};
use crate::component::BuildContext;
use crate::sink::{ConnectionError, Outage};

/// Client libraries would wait for ever for a server that accepts a connection and then says nothing.
const SUBSCRIBE_TIMEOUT: Duration = Duration::from_secs(15);
/// A subscription that is lost sooner than this is brief.
const BRIEF: Duration = Duration::from_secs(1);
/// After so many brief subscriptions in a row, the next one waits for [`BRIEF_PAUSE`].
const MAX_BRIEF: u32 = 3;
const BRIEF_PAUSE: Duration = Duration::from_secs(2);

/// A protocol's side of a source, for one connection at a time.
pub trait Consumer: Send + 'static {
    /// A connection on which the server sends messages.
    type Subscribed: Send;

    /// Connects and subscribes. It is dropped after 15 seconds, or when the flow stops.
    fn subscribe(
        &mut self,
        inbox: &Inbox,
    ) -> impl Future<Output = Result<Self::Subscribed, ConnectionError>> + Send;

    /// Works as [`Subscription::run`] does, until the inbox is closed or the connection is lost. Messages of earlier
    /// connections may still be in the flow.
    fn consume(
        &mut self,
        subscribed: Self::Subscribed,
        inbox: &Inbox,
    ) -> impl Future<Output = Result<(), ConnectionError>> + Send;
}

/// Makes a [`Subscription`] of a [`Consumer`].
pub struct Reconnecting<C> {
    consumer: C,
    outage: Outage,
    /// How many subscriptions in a row have been brief.
    brief_count: u32,
}

impl<C: Consumer> Reconnecting<C> {
    /// `target` names the server in the log, and must hold no credentials.
    pub fn new(consumer: C, target: impl Display, context: &BuildContext<'_>) -> Self {
        Self { consumer, outage: Outage::new(target, context), brief_count: 0 }
    }

    async fn use_connection(&mut self, inbox: &Inbox) -> Result<(), ConnectionError> {
        let subscribed = tokio::select! {
            subscribed = self.subscribe(inbox) => subscribed?,
            () = inbox.closed() => return Ok(()),
        };
        self.outage.end();
        let since = Instant::now();
        let ended = self.consumer.consume(subscribed, inbox).await;
        self.brief_count = if since.elapsed() < BRIEF { self.brief_count + 1 } else { 0 };
        ended
    }

    async fn subscribe(&mut self, inbox: &Inbox) -> Result<C::Subscribed, ConnectionError> {
        // Each subscription ends the outage, and with it the back-off.
        if self.brief_count >= MAX_BRIEF {
            tokio::time::sleep(BRIEF_PAUSE).await;
        }
        ConnectionError::within(SUBSCRIBE_TIMEOUT, self.consumer.subscribe(inbox)).await?
    }
}

impl<C: Consumer> Subscription for Reconnecting<C> {
    async fn run(mut self, inbox: Arc<Inbox>) -> Result<(), SourceError> {
        while let Err(error) = self.use_connection(&inbox).await {
            tokio::select! {
                waited = self.outage.wait(error) => waited?,
                () = inbox.closed() => break,
            }
        }
        Ok(())
    }
}
