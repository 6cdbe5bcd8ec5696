//! Sources that are pushed their messages, as by a broker or by HTTP clients.
//!
//! A connector implements [`Subscription`] and hands it to [`build`]. The runtime supplies the buffer, batches,
//! decoding, `$meta` and the orderly stop.
//!
//! Every [`Ack`] that enters the [`Inbox`] ends in exactly one way: it is settled when its message is done and, with
//! `--state`, on the disk, or dropped if the flow stops first. So a protocol that acknowledges only what is settled loses no message.

mod acknowledger;
mod batch;
mod inbox;
mod receipts;
mod reconnect;
mod runtime;

use std::sync::Arc;

use bytes::Bytes;
use flyball_engine::{Ack, Sender};
use flyball_json::{Object, Value};

use crate::broker::{BodyError, BodyFormat};
use crate::built::{Built, Capabilities, PositionKind, SourceEnd};
use crate::component::BuildContext;
pub use inbox::Inbox;
pub use receipts::{Receipts, Sequence};
pub use reconnect::{Consumer, Reconnecting};

/// Why a source cannot go on. It ends the run, and its text is shown to the user.
pub type SourceError = Box<dyn std::error::Error + Send + Sync>;

/// A protocol's side of a source.
pub trait Subscription: Send + 'static {
    /// Pushes messages into `inbox` until that is closed.
    ///
    /// - It is called once, when the flow starts, on the network threads, which it must not block.
    /// - [`Inbox::push`] never waits. To bound memory, await [`Inbox::wait_until_low`] before fetching more, or turn
    ///   senders away while [`Inbox::is_full`].
    /// - Once [`Inbox::closed`] has returned, it has two seconds to send its last acknowledgements. Then it is dropped.
    /// - An error ends the run, after the messages that have been pushed. To outlast a lost connection, see
    ///   [`Reconnecting`].
    fn run(self, inbox: Arc<Inbox>) -> impl Future<Output = Result<(), SourceError>> + Send;
}

/// One message from a [`Subscription`].
pub struct Delivery {
    /// Its bytes, which the source's format decodes.
    pub body: Bytes,
    /// What else the protocol knows of it.
    pub envelope: Box<dyn Envelope>,
    /// Hears whether the message is done.
    pub ack: Ack,
}

/// What a protocol knows of a message besides its body. `$meta` is made of it only if the flow looks.
pub trait Envelope: Send + Sync {
    /// The message's `$meta.id`, which no other message may have. If the protocol allows, it is the same when the message
    /// is delivered again.
    fn id(&self) -> String;

    /// Adds the protocol's own fields to `$meta`.
    fn add_meta(&self, _meta: &mut Object) {}

    /// For a source [with receipts](build_with_receipts).
    fn sequence(&self) -> Option<Sequence> {
        None
    }

    /// The message's value, if the protocol decodes the body itself in order to tell the sender of an error. Such an
    /// error goes to an `error` port or the dead letter file if there is one, but never stops the run.
    fn decoded(&self) -> Option<Result<Value, BodyError>> {
        None
    }

    /// Who sent the message, if they can be told of its failure.
    fn sender(&self) -> Option<Arc<dyn Sender>> {
        None
    }
}

/// An envelope that is only an id.
impl Envelope for String {
    fn id(&self) -> String {
        self.clone()
    }
}

/// The step that reads `subscription`, whose bodies are in `format`. It ends only when the flow is stopped.
pub fn build(subscription: impl Subscription, format: BodyFormat, context: &BuildContext<'_>) -> Built {
    let source = runtime::PushSource::new(subscription, format, None, context);
    Built::source(source).with(Capabilities { end: SourceEnd::Never, ..Capabilities::default() })
}

/// Like [`build`], for a subscription whose messages have a [sequence](Envelope::sequence). It can go back to a checkpoint.
pub fn build_with_receipts(
    subscription: impl Subscription,
    format: BodyFormat,
    receipts: Arc<Receipts>,
    context: &BuildContext<'_>,
) -> Built {
    Built::source(runtime::PushSource::new(subscription, format, Some(receipts), context)).with(
        Capabilities {
            end: SourceEnd::Never,
            is_replayable: true,
            position: PositionKind::Acknowledged,
            ..Capabilities::default()
        },
    )
}
