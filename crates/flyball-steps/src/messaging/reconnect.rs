//! Reading from a broker whose client library does not connect again by itself.

use std::sync::Arc;

use super::broker::{Broker, Outage, Trouble};
use super::inbox::{Inbox, Subscription};

pub(super) trait Reconnecting: Send + Sync + 'static {
    fn broker(&self) -> &Broker;

    /// Fills `inbox` over one connection, until either is closed.
    fn consume(&self, inbox: &Inbox, outage: &mut Outage)
    -> impl Future<Output = Result<(), Trouble>> + Send;
}

impl<R: Reconnecting> Subscription for R {
    async fn serve(self, inbox: Arc<Inbox>) -> Result<(), String> {
        let mut outage = Outage::default();
        while let Err(trouble) = self.consume(&inbox, &mut outage).await {
            tokio::select! { endured = outage.endure(self.broker(), trouble) => endured?, () = inbox.closed() => break }
        }
        Ok(())
    }
}
