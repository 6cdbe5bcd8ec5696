//! A file that cannot be read any further. In a drop folder it is one failed message, so that it does not hold up the others.

use std::fmt::Display;
use std::sync::Arc;

use flyball_engine::{Ack, Batch, JobError, MessageError, OperatorContext, Origin};
use flyball_json::{Object, Value};
use jiff::Timestamp;
use xxhash_rust::xxh3::xxh3_64;

use super::basic_meta;

pub(super) struct Unreadable {
    file: String,
    /// None if it could not be opened.
    line: Option<u64>,
    reason: String,
}

struct SetAside {
    unreadable: Unreadable,
    hash: u64,
    time: Timestamp,
}

impl Unreadable {
    pub fn new(file: &str, line: Option<u64>, reason: impl Display) -> Self {
        Self { file: file.into(), line, reason: reason.to_string() }
    }

    /// A batch whose only message is the file's name, and fails.
    pub fn into_batch(self, identity: &str) -> Batch {
        let hash = xxh3_64(format!("{} {identity}", self.file).as_bytes());
        let name = Value::from(self.file.as_str());
        let origin = SetAside { unreadable: self, hash, time: Timestamp::now() };
        Batch::new(Arc::new(origin), [name].into_iter(), Ack::new(drop))
    }

    fn place(&self) -> String {
        self.line.map_or_else(|| self.file.clone(), |line| format!("{}:{line}", self.file))
    }
}

impl From<Unreadable> for JobError {
    fn from(unreadable: Unreadable) -> Self {
        Self::Fatal(format!("{}: {}", unreadable.place(), unreadable.reason))
    }
}

impl Origin for SetAside {
    fn meta(&self, _record: u32) -> Object {
        let (Unreadable { file, line, .. }, mut meta) =
            (&self.unreadable, basic_meta(self.hash, 0, self.time));
        meta.push_distinct("file".into(), file.as_str().into());
        line.iter().for_each(|&line| meta.push_distinct("line".into(), line.into()));
        meta
    }

    fn place(&self, _record: u32) -> String {
        self.unreadable.place()
    }

    fn decode(&self, turn: &mut OperatorContext<'_>) {
        while let Some(message) = turn.take() {
            let failure = MessageError::new("file", 400, &self.unreadable.reason);
            turn.fail(&message, failure.with_context(" (the file stays, and is read again once it changes)"));
        }
    }
}
