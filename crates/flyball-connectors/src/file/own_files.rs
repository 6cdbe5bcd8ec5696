//! The files that one flow writes and the folders that it watches, so that it never feeds on its own output.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flyball_component::BuildContext;
use flyball_component::paths::resolved;
use glob::{MatchOptions, Pattern};
use parking_lot::RwLock;

const AS_IN_A_SHELL: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };

/// Steps add to it while the flow is built. All its paths are [`resolved`].
#[derive(Default)]
pub(super) struct OwnFiles {
    /// The outputs with a fixed path, and whether each run replaces them.
    outputs: RwLock<BTreeMap<PathBuf, bool>>,
    watched: RwLock<Vec<Watched>>,
}

struct Watched {
    glob: Pattern,
    done_dir: Option<PathBuf>,
}

impl OwnFiles {
    pub fn of(context: &BuildContext<'_>) -> Arc<Self> {
        context.flow.shared.get_or_insert_with(Self::default)
    }

    pub fn add_output(&self, path: &Path, is_replaced: bool) {
        self.outputs.write().insert(resolved(path), is_replaced);
    }

    pub fn add_watched(&self, glob: &str, done_dir: Option<&Path>) {
        if let Ok(glob) = Pattern::new(&resolved(glob.as_ref()).to_string_lossy()) {
            self.watched.write().push(Watched { glob, done_dir: done_dir.map(resolved) });
        }
    }

    pub fn is_output(&self, path: &Path) -> bool {
        // Resolving is slow, and a folder may have many files.
        let is_it = |output: &PathBuf| output.file_name() == path.file_name() && *output == resolved(path);
        self.outputs.read().keys().any(is_it)
    }

    /// An output that has content, which this run will replace.
    pub fn replaced_output(&self) -> Option<PathBuf> {
        let has_content = |path: &Path| path.metadata().is_ok_and(|metadata| metadata.len() > 0);
        let outputs = self.outputs.read();
        outputs
            .iter()
            .find(|&(path, &is_replaced)| is_replaced && has_content(path))
            .map(|(path, _)| path.clone())
    }

    /// Whether `output` would be picked up by the step that has read the file which `source` gives.
    pub fn would_loop(&self, output: &Path, source: impl Fn() -> Option<PathBuf>) -> bool {
        let has_both =
            |watched: &Watched| watched.has(output) && source().is_some_and(|source| watched.has(&source));
        self.watched.read().iter().any(has_both)
    }
}

impl Watched {
    fn has(&self, path: &Path) -> bool {
        let path = resolved(path);
        self.glob.matches_path_with(&path, AS_IN_A_SHELL) && path.parent() != self.done_dir.as_deref()
    }
}
