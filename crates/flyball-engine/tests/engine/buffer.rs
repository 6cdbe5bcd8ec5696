//! A buffer that keeps its messages in memory, and counts as full with a few.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use flyball_engine::*;
use flyball_json::{Object, Value};
use parking_lot::Mutex;

use crate::steps::{Lines, text};

const CAPACITY: usize = 40;

#[derive(Clone, Default)]
pub struct MemoryBuffer(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    texts: Vec<String>,
    read: usize,
    consumed: BTreeSet<u64>,
    has_ended: bool,
    waker: Option<Task>,
}

struct Offsets(usize);

impl MemoryBuffer {
    pub fn ends(&self) -> Buffer {
        Buffer {
            encoder: Box::new(Lines),
            writer: Box::new(self.clone()),
            on_write_barrier: Box::new(drop),
            reader: Box::new(self.clone()),
            on_read_barrier: Box::new(drop),
            backlog: Arc::new(self.clone()),
        }
    }

    pub fn is_consumed(&self) -> bool {
        let state = self.0.lock();
        state.consumed.iter().copied().eq(0..state.texts.len() as u64)
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.0.lock();
        change(&mut state);
        let waker = state.waker.take();
        drop(state);
        waker.into_iter().for_each(|wake| wake());
    }
}

impl Writer for MemoryBuffer {
    fn write_encoded(&mut self, bytes: &[u8]) -> Result<(), JobError> {
        self.change(|state| state.texts.extend(str::from_utf8(bytes).unwrap().lines().map(String::from)));
        Ok(())
    }

    fn write(&mut self, message: &Message, _origin: &dyn Origin) -> Result<(), WriteError> {
        self.change(|state| state.texts.push(text(message)));
        Ok(())
    }

    fn finish(&mut self) -> Result<(), JobError> {
        self.change(|state| state.has_ended = true);
        Ok(())
    }
}

impl Source for MemoryBuffer {
    fn pull(&mut self, _projection: &SourceProjection, _now: Instant) -> Result<Pull, JobError> {
        let mut state = self.0.lock();
        let first = state.read;
        let values = Vec::from_iter(state.texts[first..].iter().take(25).map(|text| Value::from(&**text)));
        state.read += values.len();
        if !values.is_empty() {
            return Ok(Pull::Batch(Batch::new(Arc::new(Offsets(first)), values.into_iter(), Ack::new(drop))));
        }
        let this = self.clone();
        Ok(if state.has_ended {
            Pull::End
        } else {
            Pull::Asleep(Box::new(move |waker| this.0.lock().waker = Some(waker)))
        })
    }
}

impl Backlog for MemoryBuffer {
    fn consume(&self, offsets: Range<u64>) {
        let mut state = self.0.lock();
        offsets.for_each(|offset| assert!(state.consumed.insert(offset)));
    }

    fn is_empty(&self) -> bool {
        let state = self.0.lock();
        state.read == state.texts.len()
    }

    fn is_full(&self) -> bool {
        let state = self.0.lock();
        state.texts.len() - state.consumed.len() >= CAPACITY
    }

    fn end_reading(&self) {}

    fn at_stop(&self) -> BufferStop {
        BufferStop::Keep
    }
}

impl Origin for Offsets {
    fn meta(&self, _record: u32) -> Object {
        Object::new()
    }

    fn location(&self, record: u32) -> String {
        format!("offset {}", self.0 + record as usize)
    }

    fn offset(&self, record: u32) -> Option<u64> {
        Some(self.0 as u64 + u64::from(record))
    }
}
