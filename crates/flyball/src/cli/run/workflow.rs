//! `flyball run WORKFLOW`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use flyball_flow::{ChangeLog, ConfigErrors};
use flyball_json::{Object, Value};
use flyball_workflow_host::{
    SingleInstanceEnd, SingleInstanceFiles, SingleInstanceRun, WorkflowFile, describe_wait,
};
use flyball_yaml::{Document, Files, Verbatim};

use super::{Arguments, Common, RunContext};
use crate::cli::console::Console;
use crate::cli::error::CliError;
use crate::cli::log::create;
use crate::cli::signals::Signals;

#[derive(clap::Args)]
pub struct WorkflowFlags {
    /// The instance's input, in JSON or YAML, or `-`. Default: {}
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// CloudEvents for the instance, as JSON Lines, or `-`
    #[arg(long, value_name = "FILE")]
    events: Option<PathBuf>,
    /// Add the events that it emits to this file, as JSON Lines
    #[arg(long, value_name = "FILE")]
    emitted: Option<PathBuf>,
}

impl WorkflowFlags {
    pub fn refuse(&self) -> Result<(), CliError> {
        match [("input", &self.input), ("events", &self.events), ("emitted", &self.emitted)]
            .iter()
            .find(|(_, file)| file.is_some())
        {
            Some((flag, _)) => Err(CliError::Invalid(format!(
                "--{flag} is for workflows; a flow names its files itself, and takes `--set`"
            ))),
            None => Ok(()),
        }
    }
}

pub fn run(
    arguments: &Arguments,
    document: &Document,
    RunContext { log, setup, .. }: &RunContext,
) -> Result<(), CliError> {
    let Arguments {
        flow: path,
        common: Common { id, state, set, stats, report, console, .. },
        workflow: WorkflowFlags { input, events, emitted },
    } = arguments;
    if !set.is_empty() || stats.is_some() || report.is_some() {
        return Err(CliError::invalid(
            "--set, --stats and --report are for flows; a workflow takes `--input`",
        ));
    }
    let log = log.logger.named(id);
    let file = WorkflowFile::load(path, document, &Files::default(), &setup.environment.services.limits)
        .map_err(ConfigErrors)?;
    if file.is_scheduled() {
        log.info("this runs one instance now; `flyball submit` follows the `schedule`");
    }
    let input = input.as_deref().map_or(Ok(Object::new().into()), read_input)?;
    if let Some(missing) = events.as_ref().filter(|path| *path != "-" && !path.exists()) {
        return Err(CliError::Invalid(format!("{}: there is no such file of events", missing.display())));
    }
    let emitted = emitted.clone().map(|path| create(&path, true).map(|file| (path, file))).transpose()?;
    let signals = Signals::listen()?;
    setup.wait_out_outages(true, signals.must_stop.clone(), &log);
    let mut console = console.as_deref().map(Console::open).transpose()?;
    if let Some(console) = &mut console {
        console.show(setup, Arc::default(), ChangeLog::new(1, log.clone()), None)?;
    }
    let instance = SingleInstanceRun::begin(&setup.workflows, file, id, input).map_err(CliError::invalid)?;
    if instance.is_resumed {
        log.info(
            "this instance is in the state already, with its own input and definition; `--id` starts another",
        );
    }
    let advice = if state.is_some() {
        "The same `--state` and `--id` go on with it"
    } else {
        "With `--state` it would have been kept"
    };
    match instance.run(SingleInstanceFiles { events: events.clone(), emitted }, || signals.take())? {
        SingleInstanceEnd::Ended(Ok(output)) => crate::cli::print(&format!("{output}\n")),
        SingleInstanceEnd::Ended(Err(problem)) => {
            crate::cli::print(&format!("{}\n", problem.to_value()))?;
            Err(CliError::Failed(format!("{}: {problem}", path.display())))
        }
        SingleInstanceEnd::Stuck(waits) => {
            let waits = waits.iter().map(describe_wait).collect::<Vec<_>>().join("; ");
            Err(CliError::Failed(format!(
                "there are no more events, and the instance still waits: {waits}. {advice}"
            )))
        }
        SingleInstanceEnd::Stopped => {
            Err(CliError::Failed(format!("the run was stopped before the instance ended. {advice}")))
        }
    }
}

pub fn read_input(path: &Path) -> Result<Value, CliError> {
    let document = Document::open(if path == "-" { Path::new("/dev/stdin") } else { path })?;
    let as_yaml = |_| document.root().to_value(&Verbatim).map_err(|error| document.explain(&error));
    Ok(document.source().parse().or_else(as_yaml)?)
}
