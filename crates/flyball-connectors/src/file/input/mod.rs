//! Reads files and standard input in chunks of whole records.

mod directory_watcher;
mod drop_folder;
mod file;
mod listing;
mod origin;
mod positions;
mod skipped;
mod source;
mod unreadable;
mod walk;

use std::path::PathBuf;
use std::sync::{Arc, Once};

use flyball_codec::ReadOptions;
use flyball_component::{FlowInfo, Logger};

use super::format_choice::FormatChoice;
use super::own_files::OwnFiles;
pub(super) use directory_watcher::DirectoryWatcher;
pub(super) use drop_folder::DropFolder;
pub(super) use listing::{can_be_reread, fingerprints};
pub(super) use source::FileSource;
pub(super) use walk::is_glob;

/// Which files a step reads, and how.
pub(super) struct InputConfig {
    /// A path, a glob or `-`.
    pub pattern: String,
    pub done_dir: Option<PathBuf>,
    pub format: FormatChoice,
    pub options: ReadOptions,
    pub flow: Arc<FlowInfo>,
    pub own_files: Arc<OwnFiles>,
    pub log: Logger,
    pub unused_columns_warning: Once,
}
