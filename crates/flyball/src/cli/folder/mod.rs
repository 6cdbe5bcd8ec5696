//! Checks the flows and workflows of a folder, and finds which of them are jobs.

mod environment;
mod listing;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use flyball_component::paths::resolved;
use flyball_flow::ConfigErrors;
use flyball_yaml::InvalidFile;

use crate::cli::check::{CheckedFile, check_file};
use crate::cli::error::CliError;
use crate::setup::Setup;
pub use environment::EnvironmentFile;
use listing::{Listing, is_runnable};

#[derive(Default)]
pub struct Folder {
    /// The flows and workflows that no other file refers to, in the order of their paths.
    pub files: Vec<CheckedFile>,
    /// The files of test cases.
    #[cfg_attr(not(feature = "server"), expect(dead_code, reason = "only `apply` runs them"))]
    pub tests: Vec<PathBuf>,
    /// What is wrong with it, and in none of `files`.
    pub errors: Vec<InvalidFile>,
    pub warnings: Vec<String>,
    /// The files that are neither flows nor workflows, nor a part of one.
    pub left_out: Vec<PathBuf>,
}

impl Folder {
    /// The paths that it gives start with `root`, which may be empty.
    pub fn check(
        root: &Path,
        environment: &EnvironmentFile,
        sets: &[(String, String)],
        setup: &Setup,
    ) -> Result<Self, CliError> {
        let Listing { documents, tests } = Listing::of(root)?;
        let mut folder = Self { tests, ..Self::default() };
        let mut others = Vec::new();
        for path in documents {
            match is_runnable(&path) {
                Ok(true) => folder.files.push(check_file(&path, environment, sets, true, setup)),
                outcome => others.push((path, outcome)),
            }
        }
        let referred = folder.drop_referred_files();
        for (path, outcome) in others.into_iter().filter(|(path, _)| !referred.contains(&resolved(path))) {
            match outcome {
                Err(error) => folder.errors.push(error),
                Ok(_) => folder.left_out.push(path),
            }
        }
        for path in folder
            .left_out
            .iter()
            .filter(|path| path.extension().is_some_and(|extension| extension != "json"))
        {
            folder.warnings.push(format!("{}: is no flow or workflow, and is left out", path.display()));
        }
        folder.check_ids();
        // A file with a mistake may not have got as far as its parameters.
        if folder.all_errors().next().is_none() {
            environment.check_used(&mut folder);
        }
        Ok(folder)
    }

    pub fn all_errors(&self) -> impl Iterator<Item = &InvalidFile> {
        let of_files = self.files.iter().filter_map(|file| file.outcome.as_ref().err());
        of_files.flat_map(|ConfigErrors(errors)| errors).chain(&self.errors)
    }

    /// Files that only refer to each other stay, or none of them would be checked.
    fn drop_referred_files(&mut self) -> BTreeSet<PathBuf> {
        let all: BTreeSet<_> = self.files.iter().flat_map(referred_files).collect();
        let outermost = self.files.iter().filter(|file| !all.contains(&resolved(&file.path)));
        let reached: BTreeSet<_> = outermost.flat_map(referred_files).collect();
        for file in self.files.extract_if(.., |file| reached.contains(&resolved(&file.path))) {
            if file.is_scheduled {
                self.warnings.push(format!(
                    "{}: another file refers to it, so it is no job, and its `schedule` is not followed",
                    file.path.display()
                ));
            }
        }
        all
    }

    fn check_ids(&mut self) {
        let mut paths = BTreeMap::new();
        for file in self.files.iter().filter(|file| file.is_job) {
            if let Some(other) = paths.insert(job_id(&file.path), file.path.display()) {
                let message = format!(
                    "{}: its job would have the same id as that of {other}; rename one",
                    file.path.display()
                );
                self.errors.push(message.into());
            }
        }
    }
}

pub fn job_id(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into()
}

fn referred_files(file: &CheckedFile) -> impl Iterator<Item = PathBuf> {
    let own = resolved(&file.path);
    file.texts.keys().map(|path| resolved(Path::new(path))).filter(move |path| *path != own)
}
