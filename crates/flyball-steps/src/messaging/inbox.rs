//! From a connection to a source.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use flyball_engine::{
    Ack, Batch, JobError, MessageError, OperatorContext, Origin, Pull, Source, SourceProjection, Task, Work,
};
use flyball_json::{Object, Projection, Reader, Value};
use jiff::Timestamp;
use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::sync::Notify;
use tokio::task::JoinHandle;

use super::{BodyFormat, Traffic};
use crate::calls::Network;
use crate::context::Context;

/// The most that are fetched ahead, and the most in a batch.
pub(super) const MAX_WAITING: usize = 1024;
pub(super) const MAX_BYTES: usize = 64 << 20;
const PATIENCE: Duration = Duration::from_millis(100);
/// How long the end of a run waits for the last acknowledgements to be sent.
const LONGEST_GOODBYE: Duration = Duration::from_secs(2);

/// One protocol's side of a source.
pub(crate) trait Subscription: Send + 'static {
    /// Fills `inbox` until that is closed. An error ends the run.
    fn serve(self, inbox: Arc<Inbox>) -> impl Future<Output = Result<(), String>> + Send;
}

/// What a protocol knows of a message besides its body. `$meta` is made of it only if the flow looks.
pub(super) trait Envelope: Send + Sync {
    /// The same if it is delivered again.
    fn id(&self) -> String;

    fn describe(&self, meta: &mut Object);

    /// Its value, if the protocol has had to work that out already.
    fn value(&self) -> Option<Result<Value, String>> {
        None
    }
}

pub(super) struct Delivery {
    pub body: Bytes,
    pub envelope: Box<dyn Envelope>,
    /// Is settled when the message is done.
    pub ack: Ack,
}

pub(crate) struct Inbox {
    state: Mutex<State>,
    arrived: Condvar,
    changed: Notify,
    pub(super) traffic: Arc<Traffic>,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<Delivery>,
    bytes: usize,
    /// How many the job could soon start on.
    wanted: usize,
    /// Since when the source has been asking in vain.
    hungry_since: Option<Instant>,
    is_closed: bool,
    failure: Option<String>,
    /// Has the source asked again, once it has given up its thread.
    sleeper: Option<Task>,
}

struct Receiving<S> {
    subscription: Option<S>,
    task: Option<JoinHandle<()>>,
    inbox: Arc<Inbox>,
    network: Network,
    format: BodyFormat,
    with_raw: bool,
    received: u64,
}

struct Received {
    messages: Vec<(Bytes, Box<dyn Envelope>)>,
    first: u64,
    time: Timestamp,
    format: BodyFormat,
    with_raw: bool,
}

pub(crate) fn source(subscription: impl Subscription, format: BodyFormat, context: &mut Context) -> Work {
    context.outputs.expect_no_end();
    context.progress.add_source();
    let inbox = Inbox {
        state: Mutex::default(),
        arrived: Condvar::new(),
        changed: Notify::new(),
        traffic: context.traffic.clone(),
    };
    let (network, with_raw) = (context.services.network.clone(), context.document.mentions("raw"));
    Work::Source(Box::new(Receiving {
        subscription: Some(subscription),
        task: None,
        inbox: inbox.into(),
        network,
        format,
        with_raw,
        received: 0,
    }))
}

impl Inbox {
    pub(super) fn put(&self, delivery: Delivery) {
        let mut state = self.state.lock();
        if !state.is_closed {
            (state.bytes, state.hungry_since) = (state.bytes + delivery.body.len(), None);
            state.waiting.push_back(delivery);
            self.ring(state);
        }
    }

    fn ring(&self, mut state: MutexGuard<'_, State>) {
        self.arrived.notify_one();
        let sleeper = state.sleeper.take();
        drop(state);
        sleeper.into_iter().for_each(|wake| wake());
    }

    fn sleep(self: Arc<Self>) -> Pull {
        Pull::Asleep(Box::new(move |wake| {
            let mut state = self.state.lock();
            state.sleeper = Some(wake);
            if !state.waiting.is_empty() || state.failure.is_some() {
                self.ring(state);
            }
        }))
    }

    pub fn is_closed(&self) -> bool {
        self.state.lock().is_closed
    }

    pub(super) fn wanted(&self) -> usize {
        self.state.lock().wanted.clamp(1, 16 * MAX_WAITING)
    }

    pub(super) fn is_full(&self) -> bool {
        let state = self.state.lock();
        state.waiting.len() >= MAX_WAITING || state.bytes >= MAX_BYTES
    }

    /// Whether the job has had room for more for at least this long, and got nothing.
    pub(super) fn has_starved_for(&self, time: Duration) -> bool {
        self.state.lock().hungry_since.is_some_and(|since| since.elapsed() >= time)
    }

    async fn until(&self, is_so: impl Fn(&State) -> bool) {
        loop {
            let changed = self.changed.notified();
            if is_so(&self.state.lock()) {
                return;
            }
            changed.await;
        }
    }

    /// Waits until more should be fetched.
    pub(super) async fn running_low(&self) {
        self.until(|state| {
            state.waiting.len() <= state.wanted.min(MAX_WAITING) / 2 && state.bytes < MAX_BYTES
        })
        .await;
    }

    pub(super) async fn has_memory(&self) {
        self.until(|state| state.bytes < MAX_BYTES).await;
    }

    pub(super) async fn closed(&self) {
        self.until(|state| state.is_closed).await;
    }
}

impl<S: Subscription> Source for Receiving<S> {
    fn pull(&mut self, _demand: &SourceProjection, now: Instant) -> Result<Pull, JobError> {
        if let Some(subscription) = self.subscription.take() {
            let (network, inbox) = (
                self.network.handle().map_err(|failure| JobError::Fatal(failure.to_string()))?,
                self.inbox.clone(),
            );
            self.task = Some(network.spawn(async move {
                let failure = subscription.serve(inbox.clone()).await.err();
                let mut state = inbox.state.lock();
                state.failure = failure;
                inbox.ring(state);
            }));
        }
        let mut state = self.inbox.state.lock();
        if state.waiting.is_empty() {
            state.hungry_since.get_or_insert(now);
            self.inbox.arrived.wait_for(&mut state, PATIENCE);
        }
        if state.waiting.is_empty() {
            return state
                .failure
                .take()
                .map_or_else(|| Ok(self.inbox.clone().sleep()), |reason| Err(JobError::Fatal(reason)));
        }
        // A batch is acknowledged as a whole, so a slow message must not share one.
        let most = if self.inbox.traffic.has_waits.load(Relaxed) { 1 } else { state.wanted.min(MAX_WAITING) };
        let count = state.waiting.len().min(most);
        let (messages, acks): (Vec<_>, _) = state
            .waiting
            .drain(..count)
            .map(|Delivery { body, envelope, ack }| ((body, envelope), ack))
            .unzip();
        state.bytes -= messages.iter().map(|(body, _)| body.len()).sum::<usize>();
        drop(state);
        self.inbox.changed.notify_waiters();
        let received = Received {
            messages,
            first: self.received,
            time: Timestamp::now(),
            format: self.format,
            with_raw: self.with_raw,
        };
        self.received += count as u64;
        Ok(Pull::Batch(Batch::new(
            Arc::new(received),
            std::iter::repeat_n(Value::Null, count),
            Ack::joined(acks),
        )))
    }

    fn is_shared(&self) -> bool {
        true
    }

    fn expect_at_most(&mut self, messages: usize) {
        self.inbox.state.lock().wanted = messages;
    }

    fn commit(&mut self) -> Result<(), JobError> {
        self.close();
        Ok(())
    }
}

impl<S> Receiving<S> {
    /// What has not entered the flow goes back.
    fn close(&mut self) {
        let mut state = self.inbox.state.lock();
        state.is_closed = true;
        let unread = std::mem::take(&mut state.waiting);
        drop((state, unread));
        self.inbox.changed.notify_waiters();
        let (Some(task), began) = (self.task.take(), Instant::now()) else { return };
        while !task.is_finished() && began.elapsed() < LONGEST_GOODBYE {
            std::thread::sleep(Duration::from_millis(1));
        }
        task.abort();
    }
}

impl<S> Drop for Receiving<S> {
    fn drop(&mut self) {
        self.close();
    }
}

pub(super) fn decoded(body: &[u8], format: BodyFormat, json: &mut Reader) -> Result<Value, String> {
    let text = str::from_utf8(body).map_err(|_| "the body is not UTF-8 text")?;
    match format {
        BodyFormat::Text => Ok(text.into()),
        BodyFormat::Json => json
            .read(text.trim_start_matches('\u{FEFF}'), &Projection::all())
            .map_err(|error| format!("the body is not valid JSON: {error}")),
    }
}

impl Origin for Received {
    fn meta(&self, record: u32) -> Object {
        let (body, envelope) = &self.messages[record as usize];
        let (time, index) = (format!("{:.3}", self.time).into(), (self.first + u64::from(record)).into());
        let mut meta = Object::from_iter([("id", envelope.id().into()), ("time", time), ("index", index)]);
        envelope.describe(&mut meta);
        if self.with_raw {
            meta.insert("raw".into(), (*String::from_utf8_lossy(body)).into());
        }
        meta
    }

    fn place(&self, record: u32) -> String {
        format!("message {}", self.messages[record as usize].1.id())
    }

    fn decode(&self, turn: &mut OperatorContext<'_>) {
        let mut json = Reader::new();
        while let Some(message) = turn.take() {
            let (body, envelope) = &self.messages[message.record() as usize];
            let known = envelope.value();
            // A client that has been told of its mistake must not be able to stop the run with it.
            let is_answered = known.is_some() && !turn.has_error_reader();
            match known.unwrap_or_else(|| decoded(body, self.format, &mut json)) {
                Ok(value) => turn.send(0, message.result(0, value)),
                Err(_) if is_answered => {}
                Err(reason) => {
                    let text = Value::from(&*String::from_utf8_lossy(body));
                    let failure = MessageError::new("decode", 400, reason).with_meta("raw", text.clone());
                    turn.fail(
                        &message.result(0, text),
                        failure.with_meta("raw_base64", BASE64_STANDARD.encode(body)),
                    );
                }
            }
        }
    }

    fn weight(&self) -> usize {
        self.messages.iter().map(|(body, _)| body.len() + 256).sum()
    }
}
