//! A workflow and the files that it refers to, which are stored together so that instances keep them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use flyball_jq::Limits;
use flyball_json::Object;
use flyball_yaml::{Document, InvalidFile, Node};

use crate::{Workflow, read};

/// What expressions get from the machine.
#[derive(Clone, Default)]
pub struct Setting {
    /// The environment, which also holds the secrets.
    pub environment: Object,
    /// What one expression may use.
    pub limits: Limits,
}

/// Workflows by the names of their files.
pub struct Library {
    workflows: BTreeMap<String, Workflow>,
    texts: BTreeMap<String, String>,
}

/// The files that have been used, and the folder that more can be had from.
pub(crate) struct Files {
    folder: Option<(PathBuf, flyball_yaml::Files)>,
    texts: BTreeMap<String, String>,
    /// The workflows that are still to be read.
    pending: Vec<String>,
}

/// Whether `document` is a workflow and not a flow.
pub fn is_workflow(document: &Document) -> bool {
    document.root().get("document").is_some()
}

impl Library {
    /// Reads the workflow at `path`. Also gives its name in the library. The error has all mistakes, and at least one.
    pub fn open(
        path: &Path,
        document: &Document,
        others: &flyball_yaml::Files,
        setting: &Setting,
    ) -> Result<(Self, String), Vec<InvalidFile>> {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let texts = BTreeMap::from([(name.clone(), document.source().into())]);
        let files = Files {
            folder: Some((path.parent().unwrap_or(path).into(), others.clone())),
            texts,
            pending: vec![name.clone()],
        };
        Ok((Self::read(files, setting)?, name))
    }

    /// The reverse of [`Self::save`], for the workflow in `file` and those that it runs.
    pub fn restore(saved: &str, file: &str, setting: &Setting) -> Result<Self, InvalidFile> {
        let texts =
            serde_json::from_str(saved).map_err(|error| format!("a stored workflow is damaged: {error}"))?;
        Self::read(Files { folder: None, texts, pending: vec![file.into()] }, setting)
            .map_err(|mut all| all.swap_remove(0))
    }

    /// The text of all its files.
    pub fn save(&self) -> String {
        serde_json::to_string(&self.texts).expect("texts are JSON")
    }

    /// The workflow in `file`.
    pub fn get(&self, file: &str) -> Option<&Workflow> {
        self.workflows.get(file)
    }

    fn read(mut files: Files, setting: &Setting) -> Result<Self, Vec<InvalidFile>> {
        let (mut workflows, mut seen, mut invalid) = (BTreeMap::new(), BTreeSet::new(), Vec::new());
        while let Some(name) = files.pending.pop() {
            if !seen.insert(name.clone()) {
                continue;
            }
            let document = files.document(&name).map_err(|invalid| vec![invalid])?;
            let mut read = |root: &Node| read::workflow(root, &mut files, setting);
            match read(document.root()) {
                Ok(workflow) => drop(workflows.insert(name, workflow)),
                Err(first) => invalid.extend(
                    document.explain_all(document.root().all_errors(first, |root| read(root).map(drop))),
                ),
            }
        }
        if invalid.is_empty() { Ok(Self { workflows, texts: files.texts }) } else { Err(invalid) }
    }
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
        let version_of = |document: Document| {
            let head = document.root().get("document")?;
            let text = |key| head.get(key).and_then(Node::scalar).map(|scalar| scalar.text().to_string());
            let is_it = text("namespace")? == namespace && text("name")? == name;
            text("version").filter(|own| is_it && version.is_none_or(|version| version == own))
        };
        let rank = |version: String| {
            Vec::from_iter(version.split(['.', '-', '+']).map(|part| part.parse::<u64>().ok()))
        };
        let found =
            self.candidates().filter_map(|(file, document)| Some((rank(version_of(document)?), file)));
        let (_, file) = found.max()?;
        self.pending.push(file.clone());
        Some(file)
    }

    fn candidates(&self) -> impl Iterator<Item = (String, Document)> {
        let used = self
            .texts
            .iter()
            .filter_map(|(name, text)| Some((name.clone(), Document::parse(name, text).ok()?)));
        let entries = self.folder.iter().flat_map(|(folder, others)| others.list(folder));
        let has_yaml = |path: &PathBuf| {
            path.extension().is_some_and(|end| end == "yaml" || end == "yml" || end == "json")
        };
        let open = |path: PathBuf| {
            let (name, text) = (path.file_name()?.to_str()?, self.folder.as_ref()?.1.peek(&path).ok()?);
            Some((name.into(), Document::parse(name, &text).ok()?))
        };
        used.chain(entries.filter(has_yaml).filter_map(open))
    }
}
