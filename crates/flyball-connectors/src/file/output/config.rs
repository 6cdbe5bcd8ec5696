//! What all the files of one step share.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};

use flyball_codec::{Format, FormatError, Printer, WriteOptions};
use flyball_component::paths::{is_pipe_or_device, resolved};
use flyball_component::state::StateHandle;
use flyball_component::{BuildContext, FlowInfo, Logger, unwritable};
use flyball_engine::{Message, MessageError, Origin};
use parking_lot::Mutex;
use thiserror::Error;

use super::marks::Marks;
use crate::file::format_choice::FormatChoice;
use crate::file::own_files::OwnFiles;

/// How a step writes its files.
pub(in crate::file) struct OutputConfig {
    format: FormatChoice,
    pub options: WriteOptions,
    /// Whether the step has `roll`, so that no run cuts a file back once that has its name.
    pub is_rolled: bool,
    pub(super) is_test: bool,
    pub(super) mode: Mode,
    pub(super) flow: Arc<FlowInfo>,
    pub(super) state: StateHandle,
    pub(super) marks: Marks,
    pub(super) log: Logger,
    pub(super) own_files: Arc<OwnFiles>,
    claimed: Arc<ClaimedFiles>,
    replacement_warning: Once,
}

/// What becomes of a file that exists.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::file) enum Mode {
    Replace,
    Append,
    /// For a replay: appends to what an earlier run has written, and leaves the file alone if there is nothing to write.
    Amend,
    /// Appends at once, whatever becomes of the run, and makes no file until there is something to write.
    DeadLetters,
}

/// Why a step cannot write a file in its format.
#[derive(Debug, Error)]
pub(in crate::file) enum UnusableFormat {
    #[error(transparent)]
    Unknown(#[from] FormatError),
    /// The format cannot be written in this mode, or in this flow.
    #[error("{0}")]
    Restricted(&'static str),
}

/// The files that any step of the flow has begun. Paths that messages choose can only be found to clash while running.
#[derive(Default)]
struct ClaimedFiles(Mutex<HashSet<PathBuf>>);

impl OutputConfig {
    pub fn new(
        format: FormatChoice,
        options: WriteOptions,
        mode: Mode,
        state: StateHandle,
        context: &BuildContext<'_>,
    ) -> Self {
        Self {
            format,
            options,
            is_rolled: false,
            is_test: context.flow.is_test,
            mode,
            flow: context.flow.info.clone(),
            marks: Marks::new(state.clone()),
            state,
            log: context.log(),
            own_files: OwnFiles::of(context),
            replacement_warning: Once::new(),
            claimed: context.flow.shared.get_or_insert_with(ClaimedFiles::default),
        }
    }

    pub fn format_of(&self, path: &Path) -> Result<Arc<dyn Format>, UnusableFormat> {
        let format = self.format.of(path)?;
        match format.capabilities().cannot_append {
            Some(reason) if self.mode == Mode::Append => Err(UnusableFormat::Restricted(reason)),
            _ => Ok(format),
        }
    }

    /// That of the step, once the flow has started. What a broker or a cursor has given would not come again, so an
    /// endless flow of those adds to its files.
    pub(super) fn mode_in_run(&self) -> Mode {
        let must_keep = self.state.run().rewinds()
            && self.is_unbounded()
            && self.flow.facts().has_lasting_position
            && !self.is_rolled;
        if self.mode == Mode::Replace && must_keep { Mode::Append } else { self.mode }
    }

    /// A printer that has seen no record.
    pub(super) fn printer(&self, format: &dyn Format) -> Arc<dyn Printer> {
        flyball_codec::printer_for(format, &self.options)
    }

    /// Takes `path` for the caller. False if it has been taken before.
    pub(super) fn claim(&self, path: &Path) -> bool {
        is_pipe_or_device(path) || self.claimed.0.lock().insert(resolved(path))
    }

    /// Gives up a path that could not be written.
    pub(super) fn release(&self, path: &Path) {
        self.claimed.0.lock().remove(&resolved(path));
    }

    /// Fails a message that would get back, through the file at `path`, into the drop folder that it has come from.
    pub(super) fn refuse_loop(
        &self,
        path: &Path,
        message: &Message,
        origin: &dyn Origin,
    ) -> Result<(), MessageError> {
        let source = || Some(PathBuf::from(message.meta(origin).get(&"file".into())?.as_str()?));
        if !self.own_files.would_loop(path, source) {
            return Ok(());
        }
        Err(unwritable(format_args!(
            "{}: cannot be written: the flow would read it again without end; write to a folder that it does not watch",
            path.display()
        )))
    }

    /// For a flow with no end, whose sources may not send again what the file holds.
    pub(super) fn warn_of_replacement(&self, path: &Path) {
        self.replacement_warning.call_once(|| {
            self.log.warn(format_args!(
                "{}: what it held is replaced; to keep the output of earlier runs, use `--state` or `append`",
                path.display()
            ));
        });
    }

    pub(super) fn is_unbounded(&self) -> bool {
        self.flow.facts().is_unbounded
    }
}
