//! A workflow and the files that it refers to, which are stored together so that instances keep them.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use flyball_yaml::{Document, InvalidFile, Node};

use crate::definition::{Kind, Task};
use crate::files::Files;
use crate::read::Undos;
use crate::stored::v1;
use crate::{ExpressionConfig, Workflow, read};

/// Workflows by the names of their files.
pub struct Library {
    workflows: BTreeMap<String, Workflow>,
    texts: BTreeMap<String, String>,
}

/// Whether `document` is a workflow and not a flow.
pub fn is_workflow(document: &Document) -> bool {
    document.root().get("document").is_some()
}

impl Library {
    /// Reads the workflow at `path`. Also gives its name in the library. The error has an entry for each invalid spot, and at least one.
    pub fn open(
        path: &Path,
        document: &Document,
        others: &flyball_yaml::Files,
        setting: &ExpressionConfig,
    ) -> Result<(Self, String), Vec<InvalidFile>> {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let texts = BTreeMap::from([(name.clone(), document.source().into())]);
        let files = Files {
            folder: Some((path.parent().unwrap_or(path).into(), others.clone())),
            texts,
            pending: vec![name.clone()],
            catalog: None,
        };
        Ok((Self::read(files, setting, Undos::Read)?, name))
    }

    /// The reverse of [`Self::save`], for the workflow in `file` and those that it runs.
    pub fn restore(saved: &str, file: &str, setting: &ExpressionConfig) -> Result<Self, InvalidFile> {
        Self::read_saved(saved, file, setting, Undos::Read)
    }

    /// Like [`Self::restore`], for instances that exist. Before format 4, `metadata.compensate` could hold anything.
    pub fn restore_started(saved: &str, file: &str, setting: &ExpressionConfig) -> Result<Self, InvalidFile> {
        Self::restore(saved, file, setting).or_else(|_| Self::read_saved(saved, file, setting, Undos::Ignore))
    }

    fn read_saved(
        saved: &str,
        file: &str,
        setting: &ExpressionConfig,
        undos: Undos,
    ) -> Result<Self, InvalidFile> {
        let stored: v1::Library<'_> =
            serde_json::from_str(saved).map_err(|error| format!("a stored workflow is damaged: {error}"))?;
        let files = Files {
            folder: None,
            texts: stored.files.into_owned(),
            pending: vec![file.into()],
            catalog: None,
        };
        Self::read(files, setting, undos).map_err(|mut all| all.swap_remove(0))
    }

    /// The text of all its files.
    pub fn save(&self) -> String {
        serde_json::to_string(&v1::Library { files: Cow::Borrowed(&self.texts) }).expect("texts are JSON")
    }

    /// Whether both have the same texts, whatever their files are named and however their lines end.
    pub fn has_texts_of(&self, other: &Self) -> bool {
        self.lines() == other.lines()
    }

    fn lines(&self) -> BTreeSet<Vec<&str>> {
        self.texts.values().map(|text| text.trim_end().lines().collect()).collect()
    }

    /// The workflow in `file`.
    pub fn get(&self, file: &str) -> Option<&Workflow> {
        self.workflows.get(file)
    }

    /// The environment variables that the expressions of its workflows read by name, as in `$ENV.HOME`.
    pub fn environment_reads(&self) -> BTreeSet<String> {
        self.workflows.values().flat_map(|workflow| &workflow.environment_reads).cloned().collect()
    }

    fn read(mut files: Files, setting: &ExpressionConfig, undos: Undos) -> Result<Self, Vec<InvalidFile>> {
        let mut workflows = BTreeMap::new();
        let mut seen = BTreeSet::new();
        let mut invalid = Vec::new();
        while let Some(name) = files.pending.pop() {
            if !seen.insert(name.clone()) {
                continue;
            }
            let document = files.document(&name).map_err(|invalid| vec![invalid])?;
            let mut read = |root: &Node| read::workflow(root, &mut files, setting, undos);
            match read(document.root()) {
                Ok(workflow) => {
                    workflows.insert(name, workflow);
                }
                Err(first) => {
                    let errors = document.root().all_errors(first, |root| read(root).map(drop));
                    invalid.extend(document.explain_all(errors));
                }
            }
        }
        if !invalid.is_empty() {
            return Err(invalid);
        }
        link_undos(&mut workflows);
        Ok(Self { workflows, texts: files.texts })
    }
}

/// Works out which workflows can undo through those that they run, and drops the undos of the other children.
fn link_undos(workflows: &mut BTreeMap<String, Workflow>) {
    loop {
        let undoable: BTreeSet<_> = workflows
            .iter()
            .filter(|(_, workflow)| workflow.can_undo)
            .map(|(file, _)| file.clone())
            .collect();
        let runs_undoable = |task: &Task| matches!(&task.kind, Kind::Workflow { file, is_awaited: true, .. } if undoable.contains(file));
        let mut has_changed = false;
        for workflow in workflows.values_mut() {
            if !workflow.can_undo && workflow.tasks.iter().any(runs_undoable) {
                workflow.can_undo = true;
                has_changed = true;
            }
        }
        if !has_changed {
            let tasks = workflows.values_mut().flat_map(|workflow| &mut workflow.tasks);
            for task in tasks.filter(|task| !runs_undoable(task)) {
                task.child_undo = None;
            }
            return;
        }
    }
}
