//! The source of the files that a document refers to: the disk, or a submitted set.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::{Document, InvalidFile};

/// Where the files come from that a document refers to. By default that is the disk. Clones share what has
/// been read.
#[derive(Clone, Default)]
pub struct Files {
    texts: Arc<Mutex<BTreeMap<String, String>>>,
    is_in_memory: bool,
}

impl Files {
    /// Only these, by their paths.
    pub fn given(texts: &BTreeMap<String, String>) -> Self {
        let texts = texts.iter().map(|(path, text)| (key(path.as_ref()), text.clone())).collect();
        Self { texts: Arc::new(Mutex::new(texts)), is_in_memory: true }
    }

    /// Those that have been read, by their paths.
    pub fn read(&self) -> BTreeMap<String, String> {
        self.texts().clone()
    }

    /// The text of the file at `path`, whatever its language.
    pub fn text(&self, path: &Path) -> Result<String, InvalidFile> {
        let text = self.peek(path)?;
        self.texts().insert(key(path), text.clone());
        Ok(text)
    }

    /// Like [`Self::text`], for a file that may turn out not to be needed.
    pub fn peek(&self, path: &Path) -> Result<String, InvalidFile> {
        match self.texts().get(&key(path)) {
            Some(text) => Ok(text.clone()),
            None if self.is_in_memory => {
                Err(format!("{}: is not among the submitted files; add it", path.display()).into())
            }
            None => Document::read_text(path),
        }
    }

    /// The document at `path`.
    pub fn open(&self, path: &Path) -> Result<Document, InvalidFile> {
        Document::parse(&path.display().to_string(), &self.text(path)?)
    }

    /// The paths of those in `folder`.
    pub fn list(&self, folder: &Path) -> Vec<PathBuf> {
        if !self.is_in_memory {
            let entries = Path::new(".").join(folder).read_dir().into_iter().flatten().flatten();
            return entries.map(|entry| entry.path()).collect();
        }
        let folder = PathBuf::from(key(folder));
        self.texts().keys().map(PathBuf::from).filter(|path| path.parent() == Some(&folder)).collect()
    }

    fn texts(&self) -> MutexGuard<'_, BTreeMap<String, String>> {
        self.texts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The normal form of a path, found without the disk.
fn key(path: &Path) -> String {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if plain.file_name().is_some() => _ = plain.pop(),
            part => plain.push(part),
        }
    }
    plain.to_string_lossy().into()
}
