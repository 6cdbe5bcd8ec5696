//! A subscription that outlasts its connections.
//!
//! It connects again after every transient error, for as long as the flow runs.

use std::fmt::Display;
use std::sync::Arc;

use super::{Inbox, SourceError, Subscription};
use crate::component::BuildContext;
use crate::sink::{ConnectionError, Outage};

/// A protocol's side of a source, for one connection at a time.
pub trait Consumer: Send + 'static {
    /// Connects, calls [`Outage::end`], and then works as [`Subscription::run`] does, until the inbox is closed or the
    /// connection is lost. Messages of earlier connections may still be in the flow.
    fn consume(
        &mut self,
        inbox: &Inbox,
        outage: &mut Outage,
    ) -> impl Future<Output = Result<(), ConnectionError>> + Send;
}

/// Makes a [`Subscription`] of a [`Consumer`].
pub struct Reconnecting<C> {
    consumer: C,
    outage: Outage,
}

impl<C: Consumer> Reconnecting<C> {
    /// `target` names the server in the log, and must hold no credentials.
    pub fn new(consumer: C, target: impl Display, context: &BuildContext<'_>) -> Self {
        Self { consumer, outage: Outage::new(target, context) }
    }
}

impl<C: Consumer> Subscription for Reconnecting<C> {
    async fn run(mut self, inbox: Arc<Inbox>) -> Result<(), SourceError> {
        while let Err(error) = self.consumer.consume(&inbox, &mut self.outage).await {
            tokio::select! {
                waited = self.outage.wait(error) => waited?,
                () = inbox.closed() => break,
            }
        }
        Ok(())
    }
}
