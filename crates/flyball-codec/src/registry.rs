//! The formats that a program knows. No two have the same name.

use std::path::Path;
use std::sync::Arc;

use crate::builtin::{self, Jsonl};
use crate::compression::Compression;
use crate::error::FormatError;
use crate::format::Format;
use crate::suggest::suggest;

/// The built-in formats that this build lacks: the name, which is also that of the feature, and the extensions.
const LEFT_OUT: &[(&str, &[&str])] =
    if cfg!(feature = "xlsx") { &[] } else { &[("xlsx", &["xlsx", "xlsm"])] };

/// A registry of formats, which is cheap to clone. The default one has those that are built in.
#[derive(Clone)]
pub struct Formats(Arc<Vec<Arc<dyn Format>>>);

impl Default for Formats {
    fn default() -> Self {
        Self(Arc::new(builtin::all()))
    }
}

impl Formats {
    /// Adds a format. It takes over its name and its extensions from any format that has them.
    pub fn add(&mut self, format: impl Format + 'static) {
        let formats = Arc::make_mut(&mut self.0);
        formats.retain(|known| !known.name().eq_ignore_ascii_case(format.name()));
        formats.push(Arc::new(format));
    }

    /// The names of all formats, in the order in which they were added.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|format| format.name())
    }

    /// The format with this name, in any case.
    pub fn get(&self, name: &str) -> Result<Arc<dyn Format>, FormatError> {
        if let Some(format) = self.0.iter().find(|format| format.name().eq_ignore_ascii_case(name)) {
            return Ok(format.clone());
        }
        if let Some((feature, _)) = LEFT_OUT.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) {
            return Err(FormatError::LeftOut { feature });
        }
        Err(FormatError::UnknownName { name: name.into(), advice: suggest(name, self.names()) })
    }

    /// The format that the extension of `path` stands for, after any of compression. Without one it is JSON Lines.
    pub fn of_path(&self, path: &Path) -> Result<Arc<dyn Format>, FormatError> {
        let path = if Compression::of_path(path).is_some() { &path.with_extension("") } else { path };
        let Some(extension) = path.extension() else { return Ok(Arc::new(Jsonl)) };
        let extension = extension.to_string_lossy().to_lowercase();
        let is_among = |extensions: &[&str]| extensions.contains(&extension.as_str());
        if let Some(format) = self.0.iter().rfind(|format| is_among(format.extensions())) {
            return Ok(format.clone());
        }
        if let Some((feature, _)) = LEFT_OUT.iter().find(|(_, extensions)| is_among(extensions)) {
            return Err(FormatError::LeftOut { feature });
        }
        if is_among(&["xls", "ods"]) {
            return Err(FormatError::UnsupportedWorkbook);
        }
        Err(FormatError::UnknownExtension { extension, choices: self.choices() })
    }

    fn choices(&self) -> String {
        let mut names: Vec<_> = self.names().collect();
        let last = names.pop().unwrap_or_default();
        format!("`{}` or `{last}`", names.join("`, `"))
    }
}
