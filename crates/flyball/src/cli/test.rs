//! `flyball test`.

use std::io::Write;
use std::path::{Path, PathBuf};

use flyball_component::Registry;
use flyball_flow::Environment;
use flyball_flow::testing::{Suite, TestFile, junit};
use flyball_workflow::is_workflow;
use flyball_yaml::{Document, InvalidFile};

use crate::cli::check::offline_setup;
use crate::cli::error::CliError;
use crate::cli::log::{create, one_line};
use crate::cli::print;
use crate::workflow_testing;

#[derive(clap::Args)]
pub struct Arguments {
    /// Files of cases, flows or workflows that have a `NAME.test.yaml` beside them, or folders of either
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Also run each case with a crash at every point where state is saved or an effect is made
    #[arg(long)]
    crashes: bool,
    /// Write the results here, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// The settings file, for its pools and limits
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

pub fn test(
    Arguments { files, crashes, junit: report, config }: Arguments,
    registry: Registry,
) -> Result<(), CliError> {
    let setup = offline_setup(registry, config.as_deref())?;
    let mut suites = Vec::new();
    let mut paths = files.iter().map(|file| files_of_cases(file)).collect::<Result<Vec<_>, _>>()?.concat();
    paths.sort();
    paths.dedup();
    for path in paths {
        print(&describe(suites.push_mut(run_file(&path, &setup.environment, crashes)?)))?;
    }
    if let Some(path) = report {
        let written = create(&path, false)?.write_all(&junit(&suites).map_err(CliError::failed)?);
        written
            .map_err(|error| CliError::Failed(format!("{}: cannot be written: {error}", path.display())))?;
    }
    let results = || suites.iter().flat_map(|suite| &suite.results);
    match results().filter(|result| !result.failures.is_empty()).count() {
        0 => print(&format!("{} passed\n", results().count())),
        failed => Err(CliError::Failed(format!("{failed} of {} failed", results().count()))),
    }
}

/// Runs the cases in the file at `path`, which may be those of a flow or of a workflow.
pub fn run_file(path: &Path, environment: &Environment, with_crashes: bool) -> Result<Suite, InvalidFile> {
    let tests = TestFile::open(path)?;
    let subject = Document::open(&tests.subject)?;
    if is_workflow(&subject) {
        workflow_testing::run(&tests, &subject, &environment.services.limits, with_crashes)
    } else {
        tests.run_on_flow(environment, with_crashes)
    }
}

fn files_of_cases(path: &Path) -> Result<Vec<PathBuf>, CliError> {
    let has_cases = |path: &Path| {
        Path::new(path.file_stem().unwrap_or_default()).extension().is_some_and(|end| end == "test")
    };
    let beside = path.with_extension(format!("test.{}", path.extension().unwrap_or_default().display()));
    let found = match path.read_dir() {
        Ok(entries) => entries.flatten().map(|entry| entry.path()).filter(|path| has_cases(path)).collect(),
        Err(_) if beside.exists() => vec![beside.clone()],
        Err(_) => {
            let document = Document::open(path)?;
            let is_subject = document.root().get("steps").is_some() || is_workflow(&document);
            Vec::from_iter((!is_subject).then(|| path.into()))
        }
    };
    let wanted =
        if path.is_dir() { "files named `NAME.test.yaml`".into() } else { beside.display().to_string() };
    if found.is_empty() {
        Err(CliError::Invalid(format!("{}: has no test cases; write them in {wanted}", path.display())))
    } else {
        Ok(found)
    }
}

pub fn describe(suite: &Suite) -> String {
    let cases = suite.results.iter().map(|result| {
        let lines: String = result
            .failures
            .iter()
            .chain(&result.notes)
            .flat_map(|text| text.lines())
            .map(|line| format!("        {}\n", one_line(line)))
            .collect();
        format!(
            "{:<6}  {}: {}\n{lines}",
            if result.failures.is_empty() { "ok" } else { "FAILED" },
            one_line(&suite.name),
            one_line(&result.name)
        )
    });
    cases.collect()
}
