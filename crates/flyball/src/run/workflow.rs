//! `flyball run WORKFLOW`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use flyball_json::{Object, Value};
use flyball_steps::{
    Changes, Level, Log, SingleInstanceEnd, SingleInstanceFiles, SingleInstanceRun, describe_wait,
};
use flyball_yaml::{Document, Files, Verbatim};

use super::{Arguments, Common, Console, Surroundings};
use crate::log::create;
use crate::problem::Problem;
use crate::signals::Signals;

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
    pub fn refuse(&self) -> Result<(), Problem> {
        match [("input", &self.input), ("events", &self.events), ("emitted", &self.emitted)]
            .iter()
            .find(|(_, file)| file.is_some())
        {
            Some((flag, _)) => Err(Problem::Invalid(format!(
                "--{flag} is for workflows; a flow names its files itself, and takes `--set`"
            ))),
            None => Ok(()),
        }
    }
}

pub fn run(
    arguments: &Arguments,
    document: &Document,
    Surroundings { log, services, .. }: &Surroundings,
) -> Result<(), Problem> {
    let Arguments {
        flow: path,
        common: Common { id, state, set, stats, report, console, .. },
        workflow: WorkflowFlags { input, events, emitted },
    } = arguments;
    if !set.is_empty() || stats.is_some() || report.is_some() {
        return Err(Problem::invalid(
            "--set, --stats and --report are for flows; a workflow takes `--input`",
        ));
    }
    let workflows = &services.workflows;
    let file = workflows.load(path, document, &Files::default())?;
    if file.is_scheduled() {
        log.write(Level::Info, id, "this runs one instance now; `flyball submit` follows the `schedule`");
    }
    let input = input.as_deref().map_or(Ok(Object::new().into()), read_input)?;
    if let Some(missing) = events.as_ref().filter(|path| *path != "-" && !path.exists()) {
        return Err(Problem::Invalid(format!("{}: there is no such file of events", missing.display())));
    }
    let emitted = emitted.clone().map(|path| create(&path, true).map(|file| (path, file))).transpose()?;
    let (signals, mut console) = (Signals::listen()?, console.as_deref().map(Console::open).transpose()?);
    if let Some(console) = &mut console {
        console.show(services, Arc::default(), Changes::new(1, log.clone()), None)?;
    }
    let solo = SingleInstanceRun::begin(workflows, file, id, input).map_err(Problem::invalid)?;
    if solo.is_resumed {
        log.write(
            Level::Info,
            id,
            "this instance is in the state already, with its own input and definition; `--id` starts another",
        );
    }
    let fate = if state.is_some() {
        "The same `--state` and `--id` go on with it"
    } else {
        "With `--state` it would have been kept"
    };
    match solo.run(SingleInstanceFiles { events: events.clone(), emitted }, || signals.take())? {
        SingleInstanceEnd::Ended(Ok(output)) => crate::print(&format!("{output}\n")),
        SingleInstanceEnd::Ended(Err(problem)) => {
            crate::print(&format!("{}\n", problem.to_value()))?;
            Err(Problem::Failed(format!("{}: {problem}", path.display())))
        }
        SingleInstanceEnd::Stuck(waits) => {
            let waits = waits.iter().map(describe_wait).collect::<Vec<_>>().join("; ");
            Err(Problem::Failed(format!(
                "there are no more events, and the instance still waits: {waits}. {fate}"
            )))
        }
        SingleInstanceEnd::Stopped => {
            Err(Problem::Failed(format!("the run was stopped before the instance ended. {fate}")))
        }
    }
}

pub fn read_input(path: &Path) -> Result<Value, Problem> {
    let document = Document::open(if path == "-" { Path::new("/dev/stdin") } else { path })?;
    let as_yaml = |_| document.root().to_value(&Verbatim).map_err(|mistake| document.explain(&mistake));
    Ok(document.source().parse().or_else(as_yaml)?)
}
