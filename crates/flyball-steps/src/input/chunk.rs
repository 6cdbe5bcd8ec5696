use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use encoding_rs::Encoding;
use flyball_engine::{MessageError, OperatorContext, Origin, SourceProjection};
use flyball_json::{Object, Projection, Reader, Value};
use jiff::Timestamp;
use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::basic_meta;
use crate::formats::{Decoder, WRONG_ENCODING, column_after};

/// What is the same for all records of a file.
pub(super) struct FileFacts {
    /// For messages to people.
    pub name: String,
    pub path: String,
    pub seed: u64,
    pub hash: Option<String>,
    pub transcoded_from: Option<&'static Encoding>,
    pub with_raw: bool,
    /// Those that no thread is using. They have learned this file's keys.
    pub readers: Mutex<Vec<Reader>>,
}

/// Neighbouring records of one file, as text.
pub(super) struct Chunk {
    file: Arc<FileFacts>,
    /// One check of the whole is much quicker than one for each record, and nearly always passes.
    text: Result<Box<str>, Box<[u8]>>,
    spans: Vec<Span>,
    first_index: u64,
    /// The characters before the text on its first line.
    column: usize,
    time: Timestamp,
    decoder: Arc<dyn Decoder>,
    is_json: bool,
    needs: Projection,
}

pub(super) struct Span {
    pub start: usize,
    pub end: usize,
    pub line: u64,
}

impl Chunk {
    pub fn new(
        file: Arc<FileFacts>,
        bytes: &[u8],
        spans: Vec<Span>,
        (first_index, column): (u64, usize),
        decoder: Arc<dyn Decoder>,
        demand: &SourceProjection,
    ) -> Self {
        let text = simdutf8::basic::from_utf8(bytes).map(Into::into).map_err(|_| bytes.into());
        let is_json = decoder.is_json();
        let needs = if is_json { &demand.with_json } else { &demand.without_json }.clone();
        Self { file, text, spans, first_index, column, time: Timestamp::now(), decoder, is_json, needs }
    }

    pub fn len(&self) -> usize {
        self.spans.len()
    }

    #[inline]
    fn bytes(&self, record: u32) -> &[u8] {
        let span = &self.spans[record as usize];
        &self.all_bytes()[span.start..span.end]
    }

    #[inline]
    fn all_bytes(&self) -> &[u8] {
        self.text.as_ref().map_or_else(|bytes| &**bytes, |text| text.as_bytes())
    }

    #[inline]
    fn text(&self, record: u32) -> Option<&str> {
        let span = &self.spans[record as usize];
        match &self.text {
            Ok(text) => text.get(span.start..span.end),
            Err(bytes) => str::from_utf8(&bytes[span.start..span.end]).ok(),
        }
    }

    fn line(&self, record: u32) -> u64 {
        self.spans[record as usize].line
    }

    fn raw(&self, record: u32) -> Value {
        (*String::from_utf8_lossy(self.bytes(record))).into()
    }

    #[inline]
    pub fn value(&self, record: u32, needs: &Projection, json: &mut Reader) -> Result<Value, MessageError> {
        let unreadable =
            |reason: &str| MessageError::new("decode", 400, reason).with_meta("raw", self.raw(record));
        let text = self.text(record).ok_or_else(|| {
            let failure = unreadable(&format!("the record is not valid UTF-8; {WRONG_ENCODING}"));
            failure.with_meta("raw_base64", BASE64_STANDARD.encode(self.bytes(record)))
        })?;
        // The transcoder puts this character in place of bytes that it cannot read.
        if let Some(encoding) =
            self.file.transcoded_from.filter(|_| text.contains(char::REPLACEMENT_CHARACTER))
        {
            return Err(unreadable(&format!(
                "the record is not valid {}; {WRONG_ENCODING}",
                encoding.name()
            )));
        }
        self.decoder.decode(text, self.line(record), needs, json).map_err(|flaw| {
            let column =
                || column_after(&self.all_bytes()[..self.spans[record as usize].start], || self.column);
            unreadable(&flaw.explain(text.as_bytes(), self.line(record), column))
        })
    }
}

impl Origin for Chunk {
    fn meta(&self, record: u32) -> Object {
        let hash = xxh3_64_with_seed(self.bytes(record), self.file.seed);
        let mut meta = basic_meta(hash, self.first_index + u64::from(record), self.time);
        meta.push_distinct("file".into(), self.file.path.as_str().into());
        meta.push_distinct("line".into(), self.line(record).into());
        if let Some(hash) = &self.file.hash {
            meta.push_distinct("file_hash".into(), hash.as_str().into());
        }
        self.decoder.describe(&mut meta);
        if self.file.with_raw {
            meta.push_distinct("raw".into(), self.raw(record));
        }
        meta
    }

    fn place(&self, record: u32) -> String {
        format!("{}:{}", self.file.name, self.line(record))
    }

    fn decode(&self, turn: &mut OperatorContext<'_>) {
        let mut json = self.file.readers.lock().pop().unwrap_or_default();
        while let Some(message) = turn.take() {
            match self.value(message.record(), &self.needs, &mut json) {
                Ok(value) => turn.send(0, message.decoded_in_part(value, json.was_compact())),
                Err(failure) => turn.fail(&message.result(0, self.raw(message.record())), failure),
            }
        }
        self.file.readers.lock().push(json);
    }

    fn whole(&self, record: u32) -> Option<Value> {
        self.value(record, &Projection::all(), &mut Reader::new()).ok()
    }

    fn json(&self, record: u32) -> Option<&[u8]> {
        self.is_json.then(|| self.bytes(record))
    }

    fn weight(&self) -> usize {
        self.all_bytes().len() + size_of_val(&*self.spans)
    }
}
