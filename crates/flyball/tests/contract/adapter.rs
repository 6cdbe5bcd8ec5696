//! What the checks need to know about a connector.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use flyball_test_servers::Port;

use crate::flow::Flow;
use crate::message::Message;
use crate::test_dir::TestDir;

/// The promises of the contract.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Check {
    KilledWriter,
    KilledEndlessWriter,
    RefusedMessage,
    OversizedMessage,
    ChangedSink,
    WrittenText,
    WrittenTypes,
    KilledReader,
    SlowConsumer,
    Backlog,
    ChangedSource,
    ReadText,
    ReadTypes,
    ServerRestart,
}

/// A part of an adapter that some checks need, or the reason why it has none.
pub type Ability<'a, T> = Result<&'a T, &'static str>;

/// A connector and its server. Many checks use it at once, each with channels of its own.
pub trait Adapter: Sync {
    /// The verbs that it tests.
    const VERBS: &[&str];

    /// Tells it from the other variants of its test, after the name of a check.
    fn variant(&self) -> &str {
        ""
    }

    fn as_source(&self) -> Ability<'_, dyn Source>;

    fn as_sink(&self) -> Ability<'_, dyn Sink>;

    fn as_server(&self) -> Ability<'_, dyn Server>;

    /// Why a check does not apply, though the adapter has what it needs.
    fn exemption(&self, _check: Check) -> Option<&'static str> {
        None
    }
}

/// What the checks of a source need.
pub trait Source: Sync {
    /// Makes what the channel needs at the server, and gives the steps that read it without end.
    fn source(&self, channel: &Channel) -> Vec<String>;

    /// Adds messages for the source, with another client than Flyball where there is one.
    fn put(&self, channel: &Channel, messages: &[Message]);

    /// What the manual says that a message is when it has been put and is read.
    fn as_read(&self, message: Message) -> Message {
        message
    }

    /// Returns once `reader` can miss nothing that is put.
    fn await_subscription(&self, _reader: &mut Flow) {}

    /// Whether `put` only returns when a reader is done with the messages.
    fn is_put_answered_by_the_reader(&self) -> bool {
        false
    }

    /// How long the server waits for an acknowledgement before it sends a message again, if it ever does.
    fn ack_deadline(&self) -> Option<Duration> {
        None
    }

    /// A part of the warning, if a source that is given another channel keeps its position.
    fn warning_of_changed_source(&self) -> Option<&'static str> {
        None
    }

    /// Whether a file that is written from the source with `--state` has no message twice after a kill.
    fn is_read_exactly_once(&self) -> bool {
        false
    }
}

/// What the checks of a sink need.
pub trait Sink {
    /// Makes what the channel needs at the server, and gives the step that writes to it.
    fn sink(&self, channel: &Channel) -> String;

    /// Like `sink`, with the settings under which a kill doubles no message, if the connector promises that.
    fn exactly_once_sink(&self, _channel: &Channel) -> Option<String> {
        None
    }

    /// Like `sink`, but a message whose `note` is `refuse` can never be written.
    fn refusing_sink(&self, channel: &Channel) -> String;

    /// All that the sink has written, read with another client than Flyball where there is one. It is asked once.
    fn stored(&self, channel: &Channel) -> Vec<Message>;

    /// What the manual says that a message is when it has been stored.
    fn as_stored(&self, message: Message) -> Message {
        message
    }
}

/// A server that can be restarted under a source and a sink.
pub trait Server {
    /// Returns once a restart cannot lose the channels that have been made.
    fn save_channels(&self) {}

    /// Whether the sink needs `retry` to get past an outage of its server.
    fn needs_retry(&self) -> bool {
        false
    }

    /// Ends the server, and starts it again with its data.
    fn restart(&self);
}

/// What one check has to itself.
pub struct Sandbox {
    pub dir: TestDir,
    /// Lower-case letters. It can name a stream, a consumer or a session.
    pub name: String,
    /// For a flow that listens.
    pub port: Port,
    is_closed: AtomicBool,
}

impl Sandbox {
    pub fn new(check: Check) -> Self {
        let name = format!("{check:?}").to_lowercase();
        Self { dir: TestDir::new(), name, port: Port::reserve(), is_closed: AtomicBool::new(false) }
    }

    pub fn channel(&self, part: &'static str) -> Channel<'_> {
        Channel { sandbox: self, part }
    }

    /// Tells clients that are still trying that no flow will answer any more.
    pub fn close(&self) {
        self.is_closed.store(true, Ordering::Relaxed);
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.load(Ordering::Relaxed)
    }
}

/// A place for messages, such as a folder, a table, a queue or a topic.
pub struct Channel<'a> {
    pub sandbox: &'a Sandbox,
    /// Tells it from the other channels of the check.
    pub part: &'static str,
}

impl Channel<'_> {
    /// A name that no other channel has.
    pub fn name(&self) -> String {
        format!("{}_{}", self.sandbox.name, self.part)
    }
}

/// A template that gives `refused` for the message that is to be refused, and `usual` for the others.
pub fn refuse_with(refused: &str, usual: &str) -> String {
    format!(r#"${{ if .note == "refuse" then "{refused}" else "{usual}" end }}"#)
}
