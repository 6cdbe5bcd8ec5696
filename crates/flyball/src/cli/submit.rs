//! `flyball submit`.

use std::path::{Path, PathBuf};

use flyball_component::Registry;
use flyball_flow::ConfigErrors;
use flyball_yaml::Document;
use serde_json::value::RawValue;

use crate::cli::check::{check_file, offline_setup};
use crate::cli::client::Client;
use crate::cli::error::CliError;
use crate::cli::folder::EnvironmentFile;
use crate::cli::log::{Log, text};
use crate::cli::run::read_input;
use crate::cli::threading::ThreadingFlags;
use crate::cli::{assignment, print};

#[derive(clap::Args)]
pub struct Arguments {
    /// The flow or workflow. The files that it refers to are sent with it
    file: PathBuf,
    /// Change a parameter of a flow
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// A workflow's input, in JSON or YAML, or `-`
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// The job's id. A job that has it is replaced, but a workflow's instance cannot be changed [default: a new one]
    #[arg(long)]
    id: Option<String>,
    /// Print the job as JSON, and not only its id
    #[arg(long)]
    json: bool,
    #[command(flatten, next_help_heading = "Threading")]
    threading: ThreadingFlags,
}

pub fn submit(
    Arguments { file, set, input, id, json, threading }: Arguments,
    registry: Registry,
) -> Result<(), CliError> {
    Document::open(&file)?;
    // Reading it shows which files it refers to. The server judges it, since it has other variables and pools.
    let checked =
        check_file(&file, &EnvironmentFile::default(), &set, false, &offline_setup(registry, None)?);
    let submission = flyball_server::Submission {
        file: file.to_string_lossy().into(),
        files: checked.texts,
        id,
        params: set.into_iter().collect(),
        input: input.as_deref().map(raw_input).transpose()?,
        threading: threading.preference(&Log::standard_error()?)?,
    };
    let job =
        Client::new()?.post(&["jobs"], &[], serde_json::to_string(&submission).map_err(CliError::failed)?);
    let job = job.map_err(|problem| with_own_reason(problem, checked.outcome.err()))?;
    print(&format!("{}\n", if json { job.to_string() } else { text(&job, "id") }))
}

fn raw_input(path: &Path) -> Result<Box<RawValue>, CliError> {
    RawValue::from_string(read_input(path)?.to_string()).map_err(CliError::invalid)
}

/// Only this side knows why a file has not been sent.
fn with_own_reason(problem: CliError, own: Option<ConfigErrors>) -> CliError {
    match (&problem, own) {
        (CliError::Invalid(reason), Some(own)) if reason.contains("is not among the submitted files") => {
            own.into()
        }
        _ => problem,
    }
}
