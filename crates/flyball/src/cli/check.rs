//! `flyball check`.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use flyball_component::settings::ReadsLog;
use flyball_component::{Logger, Registry, Services};
use flyball_flow::{
    ConfigErrors, Flow, JobSettings, Placeholders, Submission, WriterGuarantee, find_placeholders,
    placeholder_behind,
};
use flyball_workflow_host::WorkflowFile;
use flyball_yaml::{Document, Files, InvalidFile, Node};
use serde_json::json;

use crate::cli::error::CliError;
use crate::cli::folder::{EnvironmentFile, Folder};
use crate::cli::settings::Settings;
use crate::cli::{assignment, print, report};
use crate::setup::Setup;

#[derive(clap::Args)]
pub struct Arguments {
    /// Flows and workflows, or folders of them
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Change a parameter
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// Use the parameters in `environments/NAME.yaml`, in the folder or beside the file
    #[arg(long, value_name = "NAME")]
    env: Option<String>,
    /// The settings file, for its pools and limits
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print what each writer guarantees, as a line of JSON for each file
    #[arg(long)]
    json: bool,
}

/// What has been found in a flow or a workflow. Nothing but it and the files that it refers to has been touched.
pub struct CheckedFile {
    pub path: PathBuf,
    /// The guarantees of a flow's writers.
    pub outcome: Result<Vec<WriterGuarantee>, ConfigErrors>,
    /// Whether it is a flow, or a workflow with a schedule.
    pub is_job: bool,
    pub is_scheduled: bool,
    /// Its text and those of the files that it refers to, by their paths.
    pub texts: BTreeMap<String, String>,
    /// The parameters that it declares or reads.
    pub param_names: BTreeSet<String>,
    /// The variables that it needs, and that are not set here.
    pub unset: Vec<String>,
    /// The errors in settings for which no placeholder would do. Only a machine that has the variables can judge those.
    pub unchecked: Vec<InvalidFile>,
}

pub fn check(
    Arguments { files, set, env, config, json }: Arguments,
    registry: Registry,
) -> Result<(), CliError> {
    let setup = offline_setup(registry, config.as_deref())?;
    let mut count = 0;
    for path in &files {
        let root = if path.is_dir() { path } else { path.parent().unwrap_or(path) };
        let environment = EnvironmentFile::open(root, env.as_deref())?;
        let folder = if path.is_dir() {
            Folder::check(path, &environment, &set, &setup)?
        } else {
            Folder { files: vec![check_file(path, &environment, &set, false, &setup)], ..Folder::default() }
        };
        if folder.files.is_empty() && folder.errors.is_empty() {
            return Err(CliError::Invalid(format!("{}: has no flow or workflow", path.display())));
        }
        let is_known = |name: &String| folder.files.iter().any(|file| file.param_names.contains(name));
        if let Some((name, _)) = set.iter().find(|(name, _)| path.is_dir() && !is_known(name)) {
            return Err(CliError::Invalid(format!(
                "--set {name}: no flow in {} has such a parameter",
                path.display()
            )));
        }
        for file in &folder.files {
            announce(file, json)?;
        }
        folder.warnings.iter().for_each(report);
        folder.errors.iter().for_each(report);
        count += folder.all_errors().count();
    }
    fail_with_mistakes(count)
}

fn announce(
    CheckedFile { path, outcome, unset, unchecked, .. }: &CheckedFile,
    json: bool,
) -> Result<(), CliError> {
    match outcome {
        Ok(_) if !unchecked.is_empty() => {
            report(format_args!(
                "{}: is checked only in part, since `$ENV` lacks {}. With placeholders:",
                path.display(),
                unset.join(", ")
            ));
            unchecked.iter().for_each(|error| report(format_args!("  {error}")));
        }
        Ok(writers) if json => {
            print(&format!("{}\n", json!({"file": path.to_string_lossy(), "writers": writers})))?
        }
        Ok(_) if unset.is_empty() => report(format_args!("{}: no mistakes", path.display())),
        Ok(_) => report(format_args!(
            "{}: no mistakes, but it needs `$ENV` to have {}",
            path.display(),
            unset.join(", ")
        )),
        Err(ConfigErrors(errors)) => errors.iter().for_each(report),
    }
    Ok(())
}

pub fn fail_with_mistakes(count: usize) -> Result<(), CliError> {
    match count {
        0 => Ok(()),
        1 => Err(CliError::invalid("1 mistake")),
        _ => Err(CliError::Invalid(format!("{count} mistakes"))),
    }
}

/// For reading flows without running them.
pub fn offline_setup(registry: Registry, config: Option<&Path>) -> Result<Setup, CliError> {
    let Settings { limits, declared_pools, .. } = config.map(Settings::load).transpose()?.unwrap_or_default();
    Ok(Setup::new(registry, Services { limits, ..Services::default() }, declared_pools, &Logger::none()))
}

/// `is_one_of_many` says that `sets` are for other files too, so that it need not have them all.
pub fn check_file(
    path: &Path,
    environment: &EnvironmentFile,
    sets: &[(String, String)],
    is_one_of_many: bool,
    setup: &Setup,
) -> CheckedFile {
    let files = Files::default();
    let mut checked = CheckedFile {
        path: path.into(),
        outcome: Ok(Vec::new()),
        is_job: true,
        is_scheduled: false,
        texts: BTreeMap::new(),
        param_names: BTreeSet::new(),
        unset: Vec::new(),
        unchecked: Vec::new(),
    };
    match files.open(path) {
        Err(error) => checked.outcome = Err(error.into()),
        Ok(document) if flyball_workflow::is_workflow(&document) => {
            checked.check_workflow(&document, &files, setup)
        }
        Ok(document) => checked.check_flow(&document, &files, environment, (sets, is_one_of_many), setup),
    }
    CheckedFile { texts: files.read(), ..checked }
}

impl CheckedFile {
    fn check_workflow(&mut self, document: &Document, files: &Files, setup: &Setup) {
        match WorkflowFile::load(&self.path, document, files, &setup.environment.services.limits) {
            Ok(file) => self.is_scheduled = file.is_scheduled(),
            Err(errors) => return self.outcome = Err(ConfigErrors(errors)),
        }
        self.is_job = self.is_scheduled;
        if self.is_job
            && let Err(error) = JobSettings::of_workflow(document.root())
        {
            self.outcome = Err(document.explain(&error).into());
        }
    }

    fn check_flow(
        &mut self,
        document: &Document,
        files: &Files,
        environment: &EnvironmentFile,
        (sets, is_one_of_many): (&[(String, String)], bool),
        setup: &Setup,
    ) {
        let declared = document.root().get("params").and_then(Node::entries).unwrap_or_default();
        let names =
            RefCell::new(BTreeSet::from_iter(declared.iter().map(|(name, _)| name.text().to_string())));
        let load = |placeholders: &Placeholders, reads: ReadsLog| loop {
            let known = names.borrow().clone();
            let submission = Submission {
                params: sets
                    .iter()
                    .filter(|(name, _)| !is_one_of_many || known.contains(name))
                    .cloned()
                    .collect(),
                defaults: environment
                    .params
                    .clone()
                    .into_iter()
                    .filter(|(name, _)| known.contains(name))
                    .collect(),
                placeholders: placeholders.clone(),
                files: files.clone(),
                reads: reads.clone(),
                ..Submission::default()
            };
            let loaded = Flow::load(&self.path, files.open(&self.path)?, &setup.environment, submission);
            // A parameter without a default shows only by being read.
            names.borrow_mut().extend(reads.get().fields("params").map(String::from));
            if names.borrow().len() == known.len() {
                return loaded.map(|flow| flow.guarantees());
            }
        };
        let placeholders = find_placeholders(|placeholders, reads| load(placeholders, reads).map(drop));
        self.outcome = load(&placeholders, ReadsLog::default());
        if let Err(ConfigErrors(errors)) = &mut self.outcome {
            self.unchecked
                .extend(errors.extract_if(.., |error| placeholder_behind(error, &placeholders).is_some()));
            if errors.is_empty() {
                self.outcome = Ok(Vec::new());
            }
        }
        self.unset = placeholders.into_keys().collect();
        self.param_names = names.into_inner();
    }
}
