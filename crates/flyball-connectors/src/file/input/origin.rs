//! A chunk of a file as the origin of a batch. Its records are decoded by whichever thread takes the batch.

use std::sync::Arc;
use std::thread::ThreadId;

use base64::prelude::{BASE64_STANDARD, Engine};
use flyball_codec::{Chunk, DecodeError};
use flyball_component::meta::basic_meta;
use flyball_engine::{MessageError, OperatorContext, Origin, SourceProjection, Stamp};
use flyball_json::{Object, Projection, Reader, Value};
use jiff::Timestamp;
use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// What is the same for all records of a file.
pub(super) struct FileInfo {
    /// For messages to people.
    pub name: String,
    pub path: String,
    /// Makes `$meta.id` differ from that of the same record in another file.
    pub id_seed: u64,
    /// `$meta.file_hash`, if the flow reads it.
    pub hash: Option<String>,
    /// Whether the flow reads `$meta.raw`.
    pub with_raw: bool,
    /// The JSON parsers that are not in use, each with the thread that had it last. They have learned this file's keys.
    pub idle_parsers: Mutex<Vec<(ThreadId, Reader)>>,
}

impl FileInfo {
    /// That of `thread` if there is one, since it is in the cache of that core.
    fn take_parser(&self, thread: ThreadId) -> Reader {
        let mut idle = self.idle_parsers.lock();
        let own = idle.iter().position(|(last, _)| *last == thread);
        let taken = own.map(|position| idle.swap_remove(position)).or_else(|| idle.pop());
        taken.map(|(_, parser)| parser).unwrap_or_default()
    }
}

pub(super) struct ChunkOrigin {
    file: Arc<FileInfo>,
    chunk: Chunk,
    time: Timestamp,
    is_json: bool,
    projection: Projection,
}

impl ChunkOrigin {
    pub fn new(file: Arc<FileInfo>, chunk: Chunk, projection: &SourceProjection) -> Self {
        let is_json = chunk.decoder().is_json();
        let projection = if is_json { &projection.with_json } else { &projection.without_json };
        Self { file, chunk, time: Timestamp::now(), is_json, projection: projection.clone() }
    }

    pub fn record_count(&self) -> usize {
        self.chunk.record_count()
    }

    fn stamp_of(&self, record: u32) -> Stamp {
        Stamp {
            hash: xxh3_64_with_seed(self.chunk.bytes(record as usize), self.file.id_seed),
            index: self.chunk.first_index() + u64::from(record),
            line: self.chunk.line(record as usize),
        }
    }

    fn raw(&self, record: usize) -> Value {
        (*String::from_utf8_lossy(self.chunk.bytes(record))).into()
    }

    #[cold]
    fn message_error(&self, record: usize, error: DecodeError) -> MessageError {
        let error = MessageError::new("decode", 400, error).with_meta("raw", self.raw(record));
        match self.chunk.text(record) {
            Some(_) => error,
            None => error.with_meta("raw_base64", BASE64_STANDARD.encode(self.chunk.bytes(record))),
        }
    }
}

impl Origin for ChunkOrigin {
    fn meta(&self, record: u32) -> Object {
        let Stamp { hash, index, line } = self.stamp_of(record);
        let record = record as usize;
        let mut meta = basic_meta(hash, index, self.time);
        meta.push_distinct("file".into(), self.file.path.as_str().into());
        meta.push_distinct("line".into(), line.into());
        if let Some(hash) = &self.file.hash {
            meta.push_distinct("file_hash".into(), hash.as_str().into());
        }
        self.chunk.decoder().describe(&mut meta);
        if self.file.with_raw {
            meta.push_distinct("raw".into(), self.raw(record));
        }
        meta
    }

    fn location(&self, record: u32) -> String {
        format!("{}:{}", self.file.name, self.chunk.line(record as usize))
    }

    fn stamp(&self, record: u32) -> Option<Stamp> {
        (!self.file.with_raw).then(|| self.stamp_of(record))
    }

    fn decode(&self, context: &mut OperatorContext<'_>) {
        let thread = std::thread::current().id();
        let mut parser = self.file.take_parser(thread);
        context.change_each(|message| {
            let record = message.record() as usize;
            let decoded = message.decode_in_part(|place| {
                self.chunk.decode_into(record, &self.projection, &mut parser, place)?;
                Ok(parser.was_compact())
            });
            decoded.map(|()| Some(0)).map_err(|error| {
                message.become_result(self.raw(record));
                self.message_error(record, error)
            })
        });
        self.file.idle_parsers.lock().push((thread, parser));
    }

    fn whole(&self, record: u32) -> Option<Value> {
        self.chunk.decode(record as usize, &Projection::all(), &mut Reader::new()).ok()
    }

    fn json(&self, record: u32) -> Option<&[u8]> {
        self.is_json.then(|| self.chunk.bytes(record as usize))
    }

    fn weight(&self) -> usize {
        self.chunk.weight()
    }
}
