//! Finds the paths that a glob matches. No name and no unreadable folder keeps it from finding the others.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use glob::{Pattern, PatternError};

#[derive(Default)]
pub(super) struct Matches {
    pub paths: Vec<PathBuf>,
    /// The folders that could not be listed.
    pub unreadable: Vec<(PathBuf, io::Error)>,
}

/// What stands between two slashes.
enum Segment<'a> {
    Name(&'a str),
    Wildcard(Pattern),
    /// `**`.
    AnyFolders,
}

pub(in crate::file) fn is_glob(pattern: &str) -> bool {
    pattern.contains(['*', '?', '['])
}

/// As in a shell, hidden files are left out. Unfinished output is among them.
pub(super) fn walk(glob: &str) -> Result<Matches, PatternError> {
    let mut segments = Vec::new();
    for text in glob.split('/').filter(|text| !text.is_empty()) {
        segments.push(match text {
            "**" => Segment::AnyFolders,
            _ if is_glob(text) => Segment::Wildcard(Pattern::new(text)?),
            _ => Segment::Name(text),
        });
    }
    let root = if glob.starts_with('/') { "/" } else { "." };
    let mut matches = Matches::default();
    matches.visit(root.into(), &segments, &mut Vec::new());
    Ok(matches)
}

impl Matches {
    /// `entered` has the device and inode of the folders that `**` has passed, so that a link back to one is no loop.
    fn visit(&mut self, path: PathBuf, segments: &[Segment<'_>], entered: &mut Vec<(u64, u64)>) {
        let Some((segment, rest)) = segments.split_first() else {
            return self.paths.push(path);
        };
        match segment {
            Segment::Name(name) => {
                let child = child(&path, name);
                if child.symlink_metadata().is_ok() {
                    self.visit(child, rest, entered);
                }
            }
            Segment::Wildcard(pattern) => {
                for child in self.children(&path) {
                    if pattern.matches(&child.file_name().unwrap_or_default().to_string_lossy()) {
                        self.visit(child, rest, entered);
                    }
                }
            }
            Segment::AnyFolders => {
                let Some(folder) = path.metadata().ok().filter(|metadata| metadata.is_dir()) else { return };
                if entered.contains(&(folder.dev(), folder.ino())) {
                    return;
                }
                self.visit(path.clone(), rest, &mut Vec::new());
                entered.push((folder.dev(), folder.ino()));
                for child in self.children(&path) {
                    self.visit(child, segments, entered);
                }
                entered.pop();
            }
        }
    }

    /// Those that are not hidden.
    fn children(&mut self, folder: &Path) -> Vec<PathBuf> {
        let names = fs::read_dir(folder)
            .and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>());
        match names {
            Ok(names) => {
                let visible = names.iter().filter(|name| !name.as_encoded_bytes().starts_with(b"."));
                return visible.map(|name| child(folder, name)).collect();
            }
            Err(error) if error.kind() == ErrorKind::NotFound || !folder.is_dir() => {}
            Err(error) => self.unreadable.push((folder.into(), error)),
        }
        Vec::new()
    }
}

/// Paths have no leading `./`. They go into `$meta.id`, so their spelling must stay.
fn child(folder: &Path, name: impl AsRef<Path>) -> PathBuf {
    if folder == "." { name.as_ref().into() } else { folder.join(name) }
}
