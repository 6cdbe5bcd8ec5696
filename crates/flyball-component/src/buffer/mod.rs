//! A queue on disk in front of a step.
//!
//! It is a log of messages, numbered by *offset*, in files called *segments*. A checkpoint has the end of the log and the
//! offsets that have been consumed. A segment is removed once a checkpoint has all of its messages as consumed.

mod details;
mod log;
mod reader;
mod segment;
mod stored;
mod writer;

use std::sync::Arc;

use flyball_engine::{Buffer, Passage};
use xxhash_rust::xxh3::xxh3_64;

use crate::component::BuildContext;
use crate::state::{LogPosition, StateDeclaration, StateKind};
pub use log::Log;
use log::LogConfig;
use reader::LogReader;
pub use stored::{RunFolder, count_messages};
use writer::{LogEncoder, LogWriter};

/// The verb in the declaration of its state.
pub const VERB: &str = "buffer";
/// For a sink that writes exactly once and has no `buffer`. It only has to cover a few checkpoints.
const DEFAULT_SIZE: usize = 64 << 20;

/// The buffer of the step that is being built. Its log has to be [opened](Log::open) before the flow starts.
pub fn build(
    size: Option<usize>,
    exactly_once: Option<Arc<LogPosition>>,
    context: &BuildContext<'_>,
) -> (Buffer, Arc<Log>) {
    let step = context.step;
    let settings = context.settings.to_value(&flyball_yaml::Verbatim).unwrap_or_default();
    // The settings may hold a secret, and the description is stored and shown.
    let settings_hash = xxh3_64(settings.to_text().as_bytes());
    let state = context.flow.state.declare(StateDeclaration {
        step: format!("{step}/{VERB}"),
        is_named: context.nesting.given_names.is_some(),
        verb: VERB.into(),
        kind: StateKind::Buffer,
        description: format!("{VERB} of {}: {settings_hash:016x}", context.verb),
        // A step without a name whose settings change keeps its buffer only in the same place, so none gets another's.
        identity: vec![("name".into(), step.into())],
    });
    let log = Arc::new(Log::new(LogConfig {
        step: step.into(),
        size: size.unwrap_or(DEFAULT_SIZE) as u64,
        is_asked_for: size.is_some(),
        exactly_once,
        fence: context.flow.services.store.as_ref().and_then(|store| store.fence().cloned()),
        state,
        flow: context.flow.info.clone(),
        logger: context.log(),
    }));
    let (written, read) = (log.clone(), log.clone());
    let buffer = Buffer {
        encoder: Box::new(LogEncoder),
        writer: Box::new(LogWriter::new(log.clone())),
        on_write_barrier: Box::new(move |passage: Passage| written.save_end(passage.barrier)),
        reader: Box::new(LogReader::new(log.clone())),
        on_read_barrier: Box::new(move |passage: Passage| read.save_consumed(passage.barrier)),
        backlog: log.clone(),
    };
    (buffer, log)
}
