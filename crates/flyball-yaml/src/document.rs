//! A parsed file, and the `file:line:column` of the errors in it.

use std::collections::HashSet;
use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::parse::parse;
use crate::{ConfigError, Node};

const MAX_BYTES: u64 = 16 << 20;

/// One YAML or JSON file.
pub struct Document {
    name: String,
    source: String,
    root: Node,
}

/// Why a file cannot be used, in words that start with the file and the location in it.
#[derive(Clone, Debug)]
pub struct InvalidFile {
    message: String,
    setting: Option<String>,
}

impl Document {
    /// Reads the file at `path`.
    pub fn open(path: &Path) -> Result<Self, InvalidFile> {
        Self::parse(&path.display().to_string(), &Self::read_text(path)?)
    }

    /// The text of the file at `path`, whatever its language.
    pub(crate) fn read_text(path: &Path) -> Result<String, InvalidFile> {
        let name = path.display().to_string();
        let mut bytes = Vec::new();
        let read = File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
        let length = read.map_err(|error| InvalidFile::from(format!("{name}: cannot be read: {error}")))?;
        if length as u64 > MAX_BYTES {
            return Err(InvalidFile::from(format!(
                "{name}: is larger than the limit of {} MiB",
                MAX_BYTES >> 20
            )));
        }
        let (source, _, damaged) = encoding_rs::UTF_8.decode(&bytes);
        if damaged && let Some(at) = source.find(char::REPLACEMENT_CHARACTER) {
            let error = ConfigError::at(at, "this is not UTF-8; save the file as UTF-8");
            return Err(explain(&name, &source, &error));
        }
        Ok(source.into())
    }

    /// Reads `source`, and calls it `name` in messages.
    pub fn parse(name: &str, source: &str) -> Result<Self, InvalidFile> {
        let root = parse(source).map_err(|error| explain(name, source, &error))?;
        Ok(Self { name: name.into(), source: source.into(), root })
    }

    /// The name that it has in messages.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its text.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// The top node. An empty file has null there.
    pub fn root(&self) -> &Node {
        &self.root
    }

    /// Like [`Self::explain`], for each different one, in the order of the file.
    pub fn explain_all(&self, mut errors: Vec<ConfigError>) -> Vec<InvalidFile> {
        errors.sort_by_key(|error| error.start);
        let mut seen = HashSet::new();
        errors
            .iter()
            .map(|error| self.explain(error))
            .filter(|invalid| seen.insert(invalid.message.clone()))
            .collect()
    }

    /// Puts `file:line:column` before an error in one of this document's nodes.
    pub fn explain(&self, error: &ConfigError) -> InvalidFile {
        let setting = error.start.and_then(|start| scalar_at(&self.root, start));
        InvalidFile { setting, ..explain(&self.name, &self.source, error) }
    }
}

impl InvalidFile {
    /// The text of the setting that it is about, as it is written, if that is a scalar.
    pub fn setting(&self) -> Option<&str> {
        self.setting.as_deref()
    }
}

/// Nodes are in the order of the file, so it looks only into the last that starts at or before `start`.
fn scalar_at(node: &Node, start: usize) -> Option<String> {
    if let Some(scalar) = node.scalar() {
        return (node.start == start).then(|| scalar.text().into());
    }
    let values = node.entries().unwrap_or_default().iter().map(|(_, value)| value);
    let inner = values.chain(node.items().unwrap_or_default()).filter(|inner| inner.start <= start);
    scalar_at(inner.max_by_key(|inner| inner.start)?, start)
}

fn explain(name: &str, source: &str, error: &ConfigError) -> InvalidFile {
    let start = error.start.unwrap_or(0);
    // Quotes, escapes and folding only add characters or change white space, so a scalar's other
    // characters stand in the source in the same order.
    let mut written = source[start..].char_indices();
    let visible = error.prefix.chars().filter(|character| !character.is_whitespace());
    let found = visible.map(|wanted| written.find(|&(_, character)| character == wanted)).last().flatten();
    let before = &source[..start + found.map_or(0, |(offset, _)| offset)];
    let line = before.matches('\n').count() + 1;
    let column = before.chars().rev().take_while(|&character| character != '\n').count() + 1;
    let advice = error.code.as_deref().map_or("", |code| quoting_advice(&source[start..], code));
    InvalidFile::from(format!("{name}:{line}:{column}: {error}{advice}"))
}

fn quoting_advice(written: &str, code: &str) -> &'static str {
    if written.strip_prefix(code).is_some_and(|rest| rest.starts_with(" #"))
        && code.matches('"').count() % 2 == 1
    {
        ". YAML took ` #` for the start of a comment; put the whole expression in single quotes"
    } else if written.starts_with('"') && !code.contains(['"', '.', '$']) {
        ". YAML took the double quotes as its own; for a jq string, put single quotes around them"
    } else {
        ""
    }
}

impl From<String> for InvalidFile {
    fn from(message: String) -> Self {
        Self { message, setting: None }
    }
}

impl fmt::Display for InvalidFile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for InvalidFile {}
