//! A source that sends the input of a case, and goes on after a crash as the real one would.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use flyball_component::clock::Clock;
use flyball_component::meta::basic_meta;
use flyball_component::state::{StateHandle, from_row, to_row};
use flyball_engine::{Ack, Batch, JobError, Origin, Pull, Source, SourceProjection};
use flyball_json::{Object, Value};
use parking_lot::Mutex;

use super::case::MockEvent;
use crate::trial::Trial;

const POSITION: &str = "position";

/// The input of one source. It is outside the process, so a crash leaves it as it is.
pub(super) struct Feed {
    events: Vec<MockEvent>,
    /// When each wait that has begun ends, by its position.
    wait_ends: Mutex<HashMap<usize, Instant>>,
    /// The positions of the messages that do not come again.
    acknowledged: Mutex<HashSet<usize>>,
}

pub(super) struct MockSource {
    feed: Arc<Feed>,
    /// The position of the next event, and the number of messages before it. None before the first pull.
    next: Option<(usize, u64)>,
    /// A side output has none, and starts from the beginning.
    state: Option<StateHandle>,
    /// Whether it goes back to a checkpoint. If not, it acknowledges its messages, as to a broker.
    is_replayable: bool,
    clock: Clock,
    trial: Arc<Trial>,
}

pub(super) struct MockOrigin(pub Object);

impl Feed {
    pub fn new(events: Vec<MockEvent>) -> Arc<Self> {
        Arc::new(Self { events, wait_ends: Mutex::default(), acknowledged: Mutex::default() })
    }

    pub fn forget_acknowledgements(&self) {
        self.acknowledged.lock().clear();
    }
}

impl MockSource {
    /// With the `state` comes whether the real source goes back to a checkpoint.
    pub fn new(feed: Arc<Feed>, state: Option<(StateHandle, bool)>, clock: Clock, trial: Arc<Trial>) -> Self {
        let is_replayable = matches!(state, Some((_, true)));
        Self { feed, next: None, state: state.map(|(handle, _)| handle), is_replayable, clock, trial }
    }

    fn saved_position(&self) -> Option<(usize, u64)> {
        from_row(self.state.as_ref()?.take_saved().get(POSITION)?)
    }

    fn ack(&self, position: usize) -> Ack {
        let Some(state) = self.state.as_ref().filter(|_| !self.is_replayable) else { return Ack::new(drop) };
        let run = state.run().clone();
        let feed = self.feed.clone();
        let trial = self.trial.clone();
        let acknowledge = move || {
            if !trial.is_down() {
                feed.acknowledged.lock().insert(position);
                trial.pass(|| format!("after item {} of an input is acknowledged", position + 1));
            }
        };
        Ack::new(move |is_done| {
            if is_done {
                run.when_durable(acknowledge);
            }
        })
    }
}

impl Source for MockSource {
    fn pull(&mut self, _projection: &SourceProjection, now: Instant) -> Result<Pull, JobError> {
        loop {
            let (position, sent) = self.next.or_else(|| self.saved_position()).unwrap_or_default();
            match self.feed.events.get(position) {
                None => return Ok(Pull::End),
                Some(MockEvent::Wait(time)) => {
                    self.next = Some((position + 1, sent));
                    let end = *self.feed.wait_ends.lock().entry(position).or_insert(now + *time);
                    return Ok(Pull::Later(end.max(now)));
                }
                Some(MockEvent::Send { message, meta: given }) => {
                    self.next = Some((position + 1, sent + 1));
                    if self.feed.acknowledged.lock().contains(&position) {
                        continue;
                    }
                    let mut meta = basic_meta(0, sent, self.clock.now());
                    given.iter().for_each(|(key, value)| meta.insert(key.clone(), value.clone()));
                    let messages = [message.clone()].into_iter();
                    return Ok(Pull::Batch(Batch::new(
                        Arc::new(MockOrigin(meta)),
                        messages,
                        self.ack(position),
                    )));
                }
            }
        }
    }

    fn admitted(&mut self) {
        if let Some((state, next)) = self.state.as_ref().zip(self.next).filter(|_| self.is_replayable) {
            state.put(POSITION.into(), &to_row(&next));
        }
    }
}

impl Origin for MockOrigin {
    fn meta(&self, _record: u32) -> Object {
        self.0.clone()
    }

    fn location(&self, _record: u32) -> String {
        format!("message {}", self.0.get(&"index".into()).unwrap_or(&Value::Null))
    }
}
