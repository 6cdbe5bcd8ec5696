//! The files of a library. Each is read once and kept, so that a stored library needs no folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use flyball_yaml::{Document, InvalidFile, Node};

/// The files that have been used, and the folder that more can be had from.
pub(crate) struct Files {
    pub folder: Option<(PathBuf, flyball_yaml::Files)>,
    pub texts: BTreeMap<String, String>,
    /// The workflows that are still to be read.
    pub pending: Vec<String>,
    /// The workflows that there are, once a task has asked for one.
    pub catalog: Option<Vec<Listing>>,
}

/// Which workflow a file has.
pub(crate) struct Listing {
    namespace: String,
    name: String,
    version: String,
    file: String,
}

impl Files {
    pub fn text(&mut self, name: &str) -> Result<&str, InvalidFile> {
        if !self.texts.contains_key(name) {
            let missing = || format!("{name}: is not among the workflow's files");
            let (folder, others) = self.folder.as_ref().ok_or_else(missing)?;
            self.texts.insert(name.into(), others.text(&folder.join(name))?);
        }
        Ok(&self.texts[name])
    }

    pub fn document(&mut self, name: &str) -> Result<Document, InvalidFile> {
        let shown = self.folder.as_ref().map_or(Path::new(""), |(folder, _)| folder).join(name);
        Document::parse(&shown.to_string_lossy(), self.text(name)?)
    }

    /// The file of a workflow in the same folder. Without a version, the highest is taken.
    pub fn workflow(&mut self, namespace: &str, name: &str, version: Option<&str>) -> Option<String> {
        if self.catalog.is_none() {
            let documents = self.used_documents().chain(self.folder_documents());
            self.catalog =
                Some(documents.filter_map(|(file, document)| Listing::of(file, &document)).collect());
        }
        let is_wanted = |listing: &&Listing| {
            listing.namespace == namespace
                && listing.name == name
                && version.is_none_or(|version| version == listing.version)
        };
        let wanted = self.catalog.iter().flatten().filter(is_wanted);
        let file =
            wanted.max_by_key(|listing| (version_order(&listing.version), &listing.file))?.file.clone();
        self.pending.push(file.clone());
        Some(file)
    }

    fn used_documents(&self) -> impl Iterator<Item = (String, Document)> {
        self.texts.iter().filter_map(|(name, text)| Some((name.clone(), Document::parse(name, text).ok()?)))
    }

    fn folder_documents(&self) -> impl Iterator<Item = (String, Document)> {
        let paths = self.folder.iter().flat_map(|(folder, others)| others.list(folder));
        paths.filter(|path| is_yaml_or_json(path)).filter_map(|path| {
            let (_, others) = self.folder.as_ref()?;
            let name = path.file_name()?.to_str()?;
            let text = others.peek(&path).ok()?;
            Some((name.into(), Document::parse(name, &text).ok()?))
        })
    }
}

fn is_yaml_or_json(path: &Path) -> bool {
    path.extension().is_some_and(|end| end == "yaml" || end == "yml" || end == "json")
}

impl Listing {
    /// None unless `document` is a workflow.
    fn of(file: String, document: &Document) -> Option<Self> {
        let head = document.root().get("document")?;
        let text = |key| head.get(key).and_then(Node::scalar).map(|scalar| scalar.text().to_string());
        Some(Self { namespace: text("namespace")?, name: text("name")?, version: text("version")?, file })
    }
}

fn version_order(version: &str) -> Vec<Option<u64>> {
    version.split(['.', '-', '+']).map(|part| part.parse().ok()).collect()
}
