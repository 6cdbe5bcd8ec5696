//! `flyball check`.

use std::io::Write;
use std::path::{Path, PathBuf};

use flyball_component::{Logger, Registry, Services};
use flyball_flow::{ConfigErrors, Flow, Submission, WriterGuarantee};
use flyball_workflow_host::WorkflowFile;
use serde_json::json;

use crate::cli::assignment;
use crate::cli::error::CliError;
use crate::cli::log::one_line;
use crate::cli::settings::Settings;
use crate::setup::Setup;

#[derive(clap::Args)]
pub struct Arguments {
    /// Flows and workflows
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Change a parameter
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// The settings file, for its pools and limits
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print what each writer guarantees, as a line of JSON for each file
    #[arg(long)]
    json: bool,
}

pub fn check(Arguments { files, set, config, json }: Arguments, registry: Registry) -> Result<(), CliError> {
    let setup = offline_setup(registry, config.as_deref())?;
    let report = |line: String| drop(writeln!(std::io::stderr(), "{}", one_line(&line)));
    let mut count = 0;
    for file in &files {
        match check_file(file, &setup, Submission { params: set.clone(), ..Submission::default() }) {
            Ok(writers) if json => {
                let line = json!({"file": file.to_string_lossy(), "writers": writers});
                drop(writeln!(std::io::stdout(), "{line}"));
            }
            Ok(_) => report(format!("{}: no mistakes", file.display())),
            Err(ConfigErrors(errors)) => {
                count += errors.len();
                errors.iter().map(ToString::to_string).for_each(report);
            }
        }
    }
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

/// Reads a flow or workflow and the files that it refers to, and touches nothing else. Gives the guarantees of a flow's writers.
pub fn check_file(
    path: &Path,
    setup: &Setup,
    submission: Submission,
) -> Result<Vec<WriterGuarantee>, ConfigErrors> {
    let document = submission.files.open(path)?;
    if flyball_workflow::is_workflow(&document) {
        let limits = &setup.environment.services.limits;
        WorkflowFile::load(path, &document, &submission.files, limits)
            .map(|_| Vec::new())
            .map_err(ConfigErrors)
    } else {
        Flow::load(path, document, &setup.environment, submission).map(|flow| flow.guarantees())
    }
}
