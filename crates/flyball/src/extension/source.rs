use std::sync::Arc;
use std::time::{Duration, Instant};

use flyball_component::meta::basic_meta;
use flyball_component::retry::Retry;
use flyball_component::state::{StateHandle, StateKind, from_row};
use flyball_component::{BuildContext, Built, Capabilities, Logger, Role, SourceEnd, Verb};
use flyball_engine::{Ack, Batch, JobError, Origin, Pull, SourceProjection};
use flyball_json::{Object, Value};
use flyball_yaml::ConfigError;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::convert::{guarded, to_value};
use super::error::ErrorKind;
use super::{Error, InvalidSetting};

const MAX_BATCH: usize = 1024;
const ROW: &str = "position";
const RECONNECT: Retry = Retry::new(u32::MAX, Duration::from_millis(100), Duration::from_secs(2));

/// A verb that brings messages in. It has a thread to itself, so it may block.
///
/// With `--state`, its position is saved in the same checkpoint as all other steps' state, and a rerun after a crash
/// starts there. From such a source to files, no message is lost or doubled.
pub trait Source: DeserializeOwned + JsonSchema + Send + 'static {
    /// What a flow calls it. By custom it starts with `read_`.
    const NAME: &str;

    /// The settings that a saved position is meaningless without, such as a table's name. A change to one is refused.
    const IDENTITY: &[&str] = &[];

    /// Whether reading from an earlier position gives the same messages again. If not, no position is saved.
    const IS_REPLAYABLE: bool = true;

    /// What it sends.
    type Message: Serialize;

    /// How far it has read. The default is the start.
    type Position: Serialize + DeserializeOwned + Default + Send;

    /// Reads from `position`, and moves that past the messages that it gives. It should give no more than `limit`,
    /// and come back within a second or so, because a checkpoint and the end of the run wait for it.
    ///
    /// # Errors
    ///
    /// After one that is [unavailable](Error::unavailable) or [overloaded](Error::overloaded), it is called again
    /// with the position that it had before. Any other ends the run.
    fn read(&mut self, position: &mut Self::Position, limit: usize) -> Result<Read<Self::Message>, Error>;

    /// Whether it never gives [`Read::End`]. The flow's files are then written as it goes, and not at its end.
    fn is_endless(&self) -> bool {
        false
    }

    /// Checks its settings when the flow is loaded, also by `flyball check`. It must touch nothing outside the process.
    ///
    /// # Errors
    ///
    /// If one cannot be used.
    fn check(&self) -> Result<(), InvalidSetting> {
        Ok(())
    }
}

/// What a [`Source`] has found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Read<M> {
    /// More messages.
    Messages(Vec<M>),
    /// Nothing for now. It is asked again after this long, and holds no thread meanwhile.
    Wait(Duration),
    /// Nothing ever again.
    End,
}

/// The stored format of a source's position.
#[derive(Default, Serialize, Deserialize)]
struct StoredPosition<P> {
    position: P,
    /// The `$meta.index` of the next message.
    next_index: u64,
}

struct SourceStep<S: Source> {
    source: S,
    /// None until the first pull.
    current: Option<StoredPosition<S::Position>>,
    /// The same, as it was after the last read that has succeeded.
    row: Option<Value>,
    state: Option<StateHandle>,
    limit: usize,
    failed_reads: u32,
    step: String,
    seed: u64,
    log: Logger,
}

struct SourceOrigin {
    first_index: u64,
    seed: u64,
    time: Timestamp,
}

pub(crate) fn source_verb<S: Source>() -> Verb {
    Verb::new::<S>(S::NAME, Role::Source, build::<S>)
}

fn build<S: Source>(context: &BuildContext<'_>) -> Result<Built, ConfigError> {
    let source: S = context.read_settings()?;
    source.check().map_err(|invalid| invalid.locate(context))?;
    let end = if source.is_endless() { SourceEnd::Never } else { SourceEnd::WithInput };
    let step = SourceStep {
        source,
        current: None,
        row: None,
        state: S::IS_REPLAYABLE.then(|| context.state(StateKind::Position, S::IDENTITY)).transpose()?,
        limit: MAX_BATCH,
        failed_reads: 0,
        step: context.step.into(),
        seed: xxh3_64(format!("{}/{}", context.flow.name, context.step).as_bytes()),
        log: context.log(),
    };
    Ok(Built::source(step).with(Capabilities {
        end,
        is_replayable: S::IS_REPLAYABLE,
        may_lose: (!S::IS_REPLAYABLE).then_some("it cannot be read again"),
        has_unversioned_input: true,
        ..Capabilities::default()
    }))
}

impl<S: Source> SourceStep<S> {
    /// After a failed read, this is the position from before it.
    fn take_position(&mut self) -> Result<StoredPosition<S::Position>, Error> {
        if let Some(current) = self.current.take() {
            return Ok(current);
        }
        if self.row.is_none() {
            self.row = self.state.as_ref().and_then(|state| state.take_saved().remove(ROW));
        }
        let unreadable =
            || Error::permanent("its saved position cannot be read; `flyball state forget` drops it");
        self.row
            .as_ref()
            .map_or_else(|| Ok(StoredPosition::default()), |row| from_row(row).ok_or_else(unreadable))
    }

    fn read(&mut self, now: Instant) -> Result<Pull, Error> {
        let mut current = self.take_position()?;
        let pull = match guarded(S::NAME, || self.source.read(&mut current.position, self.limit))? {
            Read::End => Pull::End,
            Read::Wait(wait) => Pull::Later(now + wait),
            Read::Messages(messages) if messages.is_empty() => Pull::Later(now),
            Read::Messages(messages) => {
                let values = messages
                    .iter()
                    .map(|message| to_value(S::NAME, message))
                    .collect::<Result<Vec<_>, _>>()?;
                let origin =
                    SourceOrigin { first_index: current.next_index, seed: self.seed, time: Timestamp::now() };
                current.next_index += values.len() as u64;
                Pull::Batch(Batch::new(Arc::new(origin), values.into_iter(), Ack::new(drop)))
            }
        };
        self.row = Some(to_value(S::NAME, &current)?);
        self.current = Some(current);
        Ok(pull)
    }
}

impl<S: Source> flyball_engine::Source for SourceStep<S> {
    fn pull(&mut self, _projection: &SourceProjection, now: Instant) -> Result<Pull, JobError> {
        match self.read(now) {
            Ok(pull) => {
                if self.failed_reads > 0 {
                    self.log.info("reading again");
                }
                self.failed_reads = 0;
                Ok(pull)
            }
            Err(error) if matches!(error.kind, ErrorKind::Unavailable | ErrorKind::Overloaded) => {
                if self.failed_reads == 0 {
                    self.log.warn(format_args!("cannot read ({error}); retrying until it answers"));
                }
                self.failed_reads = self.failed_reads.saturating_add(1);
                Ok(Pull::Later(Instant::now() + RECONNECT.pause_after(self.failed_reads).unwrap_or_default()))
            }
            Err(error) => Err(JobError::Fatal(format!("{error} (in step `{}`)", self.step))),
        }
    }

    fn expect_at_most(&mut self, messages: usize) {
        self.limit = messages.min(MAX_BATCH);
    }

    fn admitted(&mut self) {
        if let Some((state, row)) = self.state.as_ref().zip(self.row.as_ref())
            && state.run().is_periodic()
        {
            state.put(ROW.into(), row);
        }
    }

    fn is_repeatable(&self) -> bool {
        S::IS_REPLAYABLE
    }
}

impl Origin for SourceOrigin {
    fn meta(&self, record: u32) -> Object {
        basic_meta(self.seed, self.first_index + u64::from(record), self.time)
    }

    fn location(&self, record: u32) -> String {
        format!("message {}", self.first_index + u64::from(record))
    }
}
