//! Reads files and standard input in chunks of whole records.

mod chunk;
mod file;
mod listing;
mod lookout;
mod open;
mod records;
mod source;
mod unreadable;
mod watch;

use std::sync::Arc;

use encoding_rs::Encoding;
use flyball_json::Object;
use jiff::Timestamp;

use crate::Log;
use crate::formats::{Format, Parsing};
pub(crate) use listing::identities;
pub(crate) use lookout::DirectoryWatcher;
pub use open::EncodingLabel;
pub(crate) use open::decompressed;
pub use records::Records;
pub(crate) use source::{FileSource, Folder};
pub(crate) use watch::Watch;

/// How a step reads its files.
pub(crate) struct Reading {
    pub format: Option<Format>,
    pub encoding: Option<&'static Encoding>,
    pub parsing: Parsing,
    pub most_record_bytes: usize,
    pub with_raw: bool,
    pub with_file_hash: bool,
    pub log: Arc<dyn Log>,
    pub step: String,
}

/// What `$meta` has from every source. `hash` must be the same whenever this record is read again.
pub(crate) fn basic_meta(hash: u64, index: u64, time: Timestamp) -> Object {
    let mut meta = Object::with_capacity(7);
    meta.push_distinct("id".into(), format!("{hash:016x}-{index}").into());
    meta.push_distinct("time".into(), format!("{time:.3}").into());
    meta.push_distinct("index".into(), index.into());
    meta
}
