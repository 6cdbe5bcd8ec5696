//! The end of a buffer that takes messages.
//!
//! In a frame's payload, each message is two lines: its [details], and its value as JSON, after a space unless that is
//! compact. This is a stored format.

use std::sync::Arc;

use flyball_engine::{Encoder, JobError, Message, Origin, WriteError, Writer};
use flyball_json::{Style, TooDeep, write};
use memchr::{memchr, memchr_iter};

use super::segment::HEADER_BYTES;
use super::{Log, details};
use crate::destination::unwritable;

const MIN_FULL_FRAME_BYTES: u64 = 128 << 10;
const MAX_KEPT_BYTES: usize = 1 << 20;

pub(super) struct LogEncoder;

pub(super) struct LogWriter {
    log: Arc<Log>,
    /// Room for a header, and then whole messages.
    frame: Vec<u8>,
    count: u32,
}

fn print(message: &Message, origin: &dyn Origin, out: &mut Vec<u8>) -> Result<(), TooDeep> {
    details::print(message, origin, out)?;
    match message.json(origin) {
        Some((json, true)) => out.extend_from_slice(json),
        Some((json, false)) if memchr(b'\n', json).is_none() => {
            out.push(b' ');
            out.extend_from_slice(json);
        }
        _ => write(&message.whole(origin), Style::AsRead, out)?,
    }
    out.push(b'\n');
    Ok(())
}

impl Encoder for LogEncoder {
    fn encode(&self, message: &Message, origin: &dyn Origin, out: &mut Vec<u8>) -> bool {
        print(message, origin, out).is_ok()
    }

    fn copies_json(&self) -> bool {
        true
    }
}

impl LogWriter {
    pub fn new(log: Arc<Log>) -> Self {
        Self { log, frame: vec![0; HEADER_BYTES], count: 0 }
    }
}

impl Writer for LogWriter {
    fn write_encoded(&mut self, bytes: &[u8]) -> Result<(), JobError> {
        // A frame must not begin with details that refer to earlier ones, so these bytes stay together.
        self.count += (memchr_iter(b'\n', bytes).count() / 2) as u32;
        self.frame.extend_from_slice(bytes);
        if self.frame.len() as u64 >= self.log.segment_bytes().min(MIN_FULL_FRAME_BYTES) {
            self.flush()
        } else {
            Ok(())
        }
    }

    fn write(&mut self, message: &Message, origin: &dyn Origin) -> Result<(), WriteError> {
        let mut bytes = Vec::new();
        print(message, origin, &mut bytes).map_err(unwritable)?;
        Ok(self.write_encoded(&bytes)?)
    }

    fn flush(&mut self) -> Result<(), JobError> {
        if self.count == 0 {
            return Ok(());
        }
        let appended = self.log.append(&mut self.frame, std::mem::take(&mut self.count));
        self.frame.truncate(HEADER_BYTES);
        self.frame.shrink_to(MAX_KEPT_BYTES);
        appended
    }

    fn finish(&mut self) -> Result<(), JobError> {
        self.log.end_writing();
        Ok(())
    }
}
