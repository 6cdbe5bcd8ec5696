//! A file that cannot be read any further. In a drop folder it is one failed message, so that it does not hold up the others.

use std::fmt::Display;
use std::sync::Arc;

use flyball_codec::ReadError;
use flyball_component::meta::basic_meta;
use flyball_engine::{Ack, Batch, JobError, MessageError, OperatorContext, Origin};
use flyball_json::{Object, Value};
use jiff::Timestamp;
use xxhash_rust::xxh3::xxh3_64;

pub(super) struct UnreadableFile {
    name: String,
    /// None if it could not be opened.
    line: Option<u64>,
    reason: String,
}

struct UnreadableOrigin {
    file: UnreadableFile,
    hash: u64,
    time: Timestamp,
}

impl UnreadableFile {
    pub fn new(name: &str, line: Option<u64>, reason: impl Display) -> Self {
        Self { name: name.into(), line, reason: reason.to_string() }
    }

    pub fn of(name: &str, error: &ReadError) -> Self {
        Self::new(name, error.line(), error)
    }

    /// A batch whose only message is the file's name, and fails.
    pub fn into_batch(self, fingerprint: &str) -> Batch {
        let hash = xxh3_64(format!("{} {fingerprint}", self.name).as_bytes());
        let name = Value::from(self.name.as_str());
        let origin = UnreadableOrigin { file: self, hash, time: Timestamp::now() };
        Batch::new(Arc::new(origin), [name].into_iter(), Ack::new(drop))
    }

    fn location(&self) -> String {
        match self.line {
            Some(line) => format!("{}:{line}", self.name),
            None => self.name.clone(),
        }
    }
}

impl From<UnreadableFile> for JobError {
    fn from(file: UnreadableFile) -> Self {
        Self::Fatal(format!("{}: {}", file.location(), file.reason))
    }
}

impl Origin for UnreadableOrigin {
    fn meta(&self, _record: u32) -> Object {
        let mut meta = basic_meta(self.hash, 0, self.time);
        meta.push_distinct("file".into(), self.file.name.as_str().into());
        if let Some(line) = self.file.line {
            meta.push_distinct("line".into(), line.into());
        }
        meta
    }

    fn location(&self, _record: u32) -> String {
        self.file.location()
    }

    fn decode(&self, context: &mut OperatorContext<'_>) {
        while let Some(message) = context.take() {
            let error = MessageError::new("file", 400, &self.file.reason);
            context
                .fail(&message, error.with_context(" (the file stays, and is read again once it changes)"));
        }
    }
}
