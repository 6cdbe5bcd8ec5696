//! `flyball check`.

use std::io::Write;
use std::path::{Path, PathBuf};

use flyball_steps::{ConfigErrors, Flow, Services, Submission};

use crate::assignment;
use crate::log::one_line;
use crate::problem::Problem;
use crate::settings::Settings;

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
}

pub fn check(Arguments { files, set, config }: Arguments) -> Result<(), Problem> {
    let (services, mut count) = (services(config.as_deref())?, 0);
    for file in &files {
        let lines =
            match mistakes_in(file, &services, Submission { params: set.clone(), ..Submission::default() }) {
                Ok(()) => vec![format!("{}: no mistakes", file.display())],
                Err(ConfigErrors(all)) => {
                    all.iter().inspect(|_| count += 1).map(ToString::to_string).collect()
                }
            };
        lines.iter().for_each(|line| drop(writeln!(std::io::stderr(), "{}", one_line(line))));
    }
    if count == 0 {
        Ok(())
    } else {
        Err(Problem::Invalid(format!("{count} mistake{}", if count == 1 { "" } else { "s" })))
    }
}

/// For reading flows without running them.
pub fn services(config: Option<&Path>) -> Result<Services, Problem> {
    let Settings { limits, declared_pools, .. } = config.map(Settings::load).transpose()?.unwrap_or_default();
    Ok(Services::new(None, limits, declared_pools, std::sync::Arc::new(())))
}

/// Reads a flow or workflow and the files that it refers to, and touches nothing else.
pub fn mistakes_in(path: &Path, services: &Services, submission: Submission) -> Result<(), ConfigErrors> {
    let document = submission.files.open(path)?;
    if flyball_workflow::is_workflow(&document) {
        services.workflows.load(path, &document, &submission.files).map(drop)
    } else {
        Flow::load(path, document, services, submission).map(drop)
    }
}
