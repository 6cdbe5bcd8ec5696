//! The end of a buffer that takes messages.
//!
//! In a frame's payload, each message is two lines of JSON. The first is the list of its `$meta`, its location and its
//! annotation, if it has one, with a space after that. The second is its value. This is a stored format.

use std::sync::Arc;

use flyball_component::unwritable;
use flyball_engine::{Encoder, JobError, Message, Origin, WriteError, Writer};
use flyball_json::{Style, TooDeep, write, write_string};
use memchr::{memchr, memchr_iter};

use super::Log;
use super::segment::HEADER_BYTES;

const MAX_FRAME_BYTES: u64 = 256 << 10;

pub(super) struct LogEncoder;

pub(super) struct LogWriter {
    log: Arc<Log>,
    /// Room for a header, and then whole messages.
    frame: Vec<u8>,
    count: u32,
}

fn print(message: &Message, origin: &dyn Origin, out: &mut Vec<u8>) -> Result<(), TooDeep> {
    out.push(b'[');
    write(&message.meta(origin).into(), Style::AsRead, out)?;
    out.push(b',');
    write_string(&origin.location(message.record()), Style::AsRead, out);
    if let Some(annotation) = origin.annotation(message.record()).filter(|annotation| annotation.is_truthy())
    {
        out.push(b',');
        write(annotation, Style::AsRead, out)?;
        out.push(b' ');
    }
    out.extend_from_slice(b"]\n");
    match message.json(origin) {
        Some((json, is_compact)) if is_compact || memchr(b'\n', json).is_none() => {
            out.extend_from_slice(json)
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
        let max_bytes = self.log.segment_bytes().min(MAX_FRAME_BYTES) as usize;
        let mut copied = 0;
        for end in memchr_iter(b'\n', bytes).skip(1).step_by(2).map(|line_end| line_end + 1) {
            self.count += 1;
            if self.frame.len() + end - copied >= max_bytes {
                self.frame.extend_from_slice(&bytes[copied..end]);
                copied = end;
                self.flush()?;
            }
        }
        self.frame.extend_from_slice(&bytes[copied..]);
        Ok(())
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
        self.frame.shrink_to(2 * MAX_FRAME_BYTES as usize);
        appended
    }

    fn finish(&mut self) -> Result<(), JobError> {
        self.log.end_writing();
        Ok(())
    }
}
