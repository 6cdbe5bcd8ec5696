//! The end of a buffer that gives its messages to the step. They stay text until a worker decodes them.

use std::io;
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use flyball_engine::{
    Ack, Batch, JobError, MessageError, OperatorContext, Origin, Pull, Source, SourceProjection,
};
use flyball_json::{Object, Projection, Reader, Value};
use memchr::memchr_iter;
use parking_lot::Mutex;

use super::Log;
use super::details::{Details, has_annotation};
use super::log::Readable;
use super::segment::{FrameReader, Segment, is_damage};

/// Small frames are read together until they have this size.
const MIN_CHUNK_BYTES: usize = 128 << 10;

pub(super) struct LogReader {
    log: Arc<Log>,
    frames: Option<FrameReader>,
    /// The frames that have last been read.
    chunk: Arc<Chunk>,
    max_messages: usize,
    /// The offset after the last batch.
    pulled: u64,
    /// The parsers that are not in use. They have learned the messages' keys.
    parsers: Arc<Mutex<Vec<Reader>>>,
}

#[derive(Default)]
struct Chunk {
    first: u64,
    text: String,
    /// Where each line begins, and then the end of the text.
    lines: Vec<usize>,
}

/// Some of the messages of a chunk.
struct LogOrigin {
    chunk: Arc<Chunk>,
    offsets: Range<u64>,
    projection: Projection,
    parsers: Arc<Mutex<Vec<Reader>>>,
    /// That of each message. Most flows never ask.
    annotations: OnceLock<Vec<Option<Value>>>,
}

impl Chunk {
    fn new(first: u64, payloads: Vec<u8>) -> io::Result<Self> {
        let lines = [0].into_iter().chain(memchr_iter(b'\n', &payloads).map(|end| end + 1)).collect();
        let text =
            String::from_utf8(payloads).map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))?;
        Ok(Self { first, text, lines })
    }

    fn offsets(&self) -> Range<u64> {
        self.first..self.first + self.lines.len() as u64 / 2
    }

    /// The index in `lines` of the first line of the message at `offset`.
    fn line_of(&self, offset: u64) -> usize {
        2 * (offset - self.first) as usize
    }

    fn line(&self, index: usize) -> &str {
        &self.text[self.lines[index]..self.lines[index + 1] - 1]
    }
}

impl LogReader {
    pub fn new(log: Arc<Log>) -> Self {
        let parsers = Arc::default();
        Self { log, frames: None, chunk: Arc::default(), max_messages: usize::MAX, pulled: 0, parsers }
    }

    /// Reads frames with the first of `offsets`, and as many of the others as make a chunk.
    fn read_chunk(&mut self, offsets: &Range<u64>, segment: &Segment) -> io::Result<Chunk> {
        let frames = match self.frames.take().filter(|frames| frames.path == segment.path) {
            Some(frames) => self.frames.insert(frames),
            None => self.frames.insert(FrameReader::open(segment)?),
        };
        let mut payloads = Vec::new();
        let mut first = frames.next;
        while frames.next < offsets.end && payloads.len() < MIN_CHUNK_BYTES {
            frames.read(&mut payloads)?;
            if frames.next <= offsets.start {
                payloads.clear();
                first = frames.next;
            }
        }
        Chunk::new(first, payloads)
    }

    fn read_error(&self, segment: &Segment, error: &io::Error) -> JobError {
        let path = segment.path.display();
        if is_damage(error) {
            return JobError::Fatal(self.log.damage(format_args!("{path}: {error}")));
        }
        JobError::Fatal(format!("{path}: cannot be read: {error}"))
    }
}

impl Source for LogReader {
    fn pull(&mut self, projection: &SourceProjection, _now: Instant) -> Result<Pull, JobError> {
        let (offsets, segment) = match self.log.readable() {
            Readable::Messages(offsets, segment) => (offsets, segment),
            Readable::End => return Ok(Pull::End),
            Readable::Nothing(path) => {
                // A file that has been removed keeps its space while it is open.
                self.frames.take_if(|frames| frames.path != path);
                let log = self.log.clone();
                return Ok(Pull::Asleep(Box::new(move |waker| log.wake_when_readable(waker))));
            }
        };
        if !self.chunk.offsets().contains(&offsets.start) {
            let chunk =
                self.read_chunk(&offsets, &segment).map_err(|error| self.read_error(&segment, &error))?;
            self.chunk = Arc::new(chunk);
        }
        let available = offsets.end.min(self.chunk.offsets().end) - offsets.start;
        let count = (available as usize).min(self.max_messages);
        self.pulled = offsets.start + count as u64;
        let origin = LogOrigin {
            chunk: self.chunk.clone(),
            offsets: offsets.start..self.pulled,
            projection: projection.with_json.clone(),
            parsers: self.parsers.clone(),
            annotations: OnceLock::new(),
        };
        Ok(Pull::Batch(Batch::new(Arc::new(origin), std::iter::repeat_n(Value::Null, count), Ack::new(drop))))
    }

    fn expect_at_most(&mut self, messages: usize) {
        self.max_messages = messages;
    }

    fn admitted(&mut self) {
        self.log.admit(self.pulled);
    }
}

impl LogOrigin {
    fn first_line(&self, record: u32) -> usize {
        self.chunk.line_of(self.offsets.start + u64::from(record))
    }

    fn details(&self, record: u32) -> Details {
        let lines = (0..=self.first_line(record)).rev().step_by(2).map(|index| self.chunk.line(index));
        Details::parse(lines).unwrap_or_default()
    }

    fn value_text(&self, record: u32) -> &str {
        self.chunk.line(self.first_line(record) + 1)
    }
}

impl Origin for LogOrigin {
    fn meta(&self, record: u32) -> Object {
        self.details(record).meta
    }

    fn location(&self, record: u32) -> String {
        self.details(record).location
    }

    fn decode(&self, context: &mut OperatorContext<'_>) {
        let mut parser = self.parsers.lock().pop().unwrap_or_default();
        let needs_no_field = self.projection.is_surface();
        context.change_each(|message| {
            let text = self.value_text(message.record());
            let decoded = message.decode_in_part(|place| {
                // The checksum has vouched for the text.
                if needs_no_field && text.starts_with('{') {
                    *place = Object::new().into();
                    return Ok(true);
                }
                parser
                    .read_part_into(&self.chunk.text, text, &self.projection, place)
                    .map(|()| parser.was_compact())
            });
            decoded.map(|()| Some(0)).map_err(|error| MessageError::new("decode", 400, error))
        });
        self.parsers.lock().push(parser);
    }

    fn whole(&self, record: u32) -> Option<Value> {
        self.value_text(record).parse().ok()
    }

    fn json(&self, record: u32) -> Option<&[u8]> {
        Some(self.value_text(record).trim_ascii_start().as_bytes())
    }

    fn annotation(&self, record: u32) -> Option<&Value> {
        if !has_annotation(self.chunk.line(self.first_line(record))) {
            return None;
        }
        let records = 0..(self.offsets.end - self.offsets.start) as u32;
        self.annotations.get_or_init(|| records.map(|record| self.details(record).annotation).collect())
            [record as usize]
            .as_ref()
    }

    fn offset(&self, record: u32) -> Option<u64> {
        Some(self.offsets.start + u64::from(record))
    }

    fn weight(&self) -> usize {
        let Range { start, end } = self.offsets;
        self.chunk.lines[self.chunk.line_of(end)] - self.chunk.lines[self.chunk.line_of(start)]
    }
}
