//! `flyball run` and `flyball replay`.

mod report;
mod terminal;
mod watch;
mod workflow;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use flyball_component::settings::ReadsLog;
use flyball_component::{Registry, Secrets, Services};
use flyball_engine::{ThreadRuntime, Threading};
use flyball_flow::{ChangeLog, DeadLetters, Flow, GraphView, Outcome, Running, StandaloneRun, Submission};
use flyball_store::Store;
use flyball_yaml::Document;

use crate::cli::assignment;
use crate::cli::console::Console;
use crate::cli::error::CliError;
use crate::cli::log::{Log, create};
use crate::cli::settings::Settings;
use crate::cli::signals::Signals;
use crate::cli::threading::ThreadingFlags;
use crate::setup::Setup;
use report::Report;
use terminal::Terminal;
#[cfg(feature = "server")]
pub use workflow::read_input;

const KEPT_CHANGES: usize = 2000;

#[derive(clap::Args)]
pub struct Arguments {
    /// The flow or workflow, in YAML or JSON
    #[arg(value_name = "FILE")]
    flow: PathBuf,
    #[command(flatten)]
    common: Common,
    #[command(flatten, next_help_heading = "Workflows")]
    workflow: workflow::WorkflowFlags,
}

#[derive(clap::Args)]
pub struct ReplayArguments {
    /// The flow that the messages have failed in
    flow: PathBuf,
    /// Its dead letters. Those that fail again stay in the file, and the others are removed
    dead_letters: PathBuf,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
struct Common {
    /// Change a parameter
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// The settings file
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The folder or `postgres://` address that keeps checkpoints, workflows, `once` keys and cursors
    #[arg(long, value_name = "DIR|URL")]
    state: Option<PathBuf>,
    /// Tells apart runs of one flow that share their state. For a workflow, the instance's id
    #[arg(long, default_value = "default")]
    id: String,
    /// Write measurements here, as one line of JSON for each interval
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
    /// Write the threading and each step's counts here, as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Show the run in a browser, at this address or port [default: any free port]
    #[arg(long, value_name = "ADDRESS", num_args = 0..=1, require_equals = true, default_missing_value = "0")]
    console: Option<String>,
    #[command(flatten, next_help_heading = "Threading")]
    threading: ThreadingFlags,
}

/// What any run has, whatever its file holds.
struct RunContext {
    settings: Settings,
    log: Log,
    setup: Setup,
}

/// The flow that a console shows.
#[cfg_attr(not(feature = "server"), expect(dead_code, reason = "only the console reads it"))]
pub struct ShownFlow<'a> {
    pub name: &'a str,
    pub running: Arc<Running>,
    pub threading: &'a Threading,
    pub view: Vec<GraphView>,
    pub secrets: Secrets,
}

pub fn run(arguments: Arguments, registry: Registry) -> Result<(), CliError> {
    let document = Document::open(&arguments.flow)?;
    let context = RunContext::open(&arguments.common, registry)?;
    if flyball_workflow::is_workflow(&document) {
        return workflow::run(&arguments, &document, &context);
    }
    arguments.workflow.refuse()?;
    run_flow(&arguments.flow, document, &arguments.common, &context, None)
}

pub fn replay(
    ReplayArguments { flow, dead_letters, common }: ReplayArguments,
    registry: Registry,
) -> Result<(), CliError> {
    let document = Document::open(&flow)?;
    if flyball_workflow::is_workflow(&document) {
        let advice = "a workflow has no dead letters; `flyball instances resume` goes on after a fault";
        return Err(CliError::Invalid(format!("{}: {advice}", flow.display())));
    }
    let context = RunContext::open(&common, registry)?;
    let letters = DeadLetters::open(&dead_letters, context.log.logger.clone()).map_err(CliError::invalid)?;
    run_flow(&flow, document, &common, &context, Some(letters))
}

impl RunContext {
    fn open(arguments: &Common, registry: Registry) -> Result<Self, CliError> {
        let mut settings = arguments.config.as_deref().map(Settings::load).transpose()?.unwrap_or_default();
        settings.monitors.file = arguments.stats.clone().or(settings.monitors.file);
        let log = Log::open(&settings.log)?;
        let store = arguments.state.as_deref().map(Store::open).transpose().map_err(CliError::invalid)?;
        let services = Services { store, limits: settings.limits, ..Services::default() };
        let setup = Setup::new(registry, services, settings.declared_pools.clone(), &log.logger);
        Ok(Self { settings, log, setup })
    }
}

fn run_flow(
    file: &Path,
    document: Document,
    arguments: &Common,
    context: &RunContext,
    replay: Option<DeadLetters>,
) -> Result<(), CliError> {
    let RunContext { settings, log, setup } = context;
    let submitted = arguments.threading.preference(&log.logger)?;
    let reads = ReadsLog::default();
    let submission = Submission {
        params: arguments.set.clone(),
        log: log.logger.clone(),
        id: arguments.id.clone(),
        replay,
        reads: reads.clone(),
        ..Submission::default()
    };
    let flow = Flow::load(file, document, &setup.environment, submission)?;
    let mut taken: Vec<&Path> = [Some(file), arguments.config.as_deref()].into_iter().flatten().collect();
    for path in [&arguments.report, &settings.monitors.file].into_iter().flatten() {
        if flow.summary.clashes_with(path, &taken) {
            return Err(CliError::Invalid(format!(
                "{}: this run already uses that file; give the report or stats another",
                path.display()
            )));
        }
        taken.push(path);
    }
    let console = arguments.console.as_deref().map(Console::open).transpose()?;
    let console = console.map(|console| (console, Secrets::of_job(&reads.variables(), &arguments.set)));
    if let Some(dead_letters) = flow.claim().map_err(CliError::invalid)? {
        return as_result(Outcome { error: None, dead_letters }.problem(&flow.summary));
    }

    let report_file =
        arguments.report.as_deref().map(|path| create(path, false).map(|file| (path, file))).transpose()?;
    let name = flow.name.clone();
    let threading = flow.decide_threading(submitted, settings.threading.into());
    let (report, problem) = execute(flow, threading, context, console)?;
    let saved = report_file.map_or(Ok(()), |(path, file)| report.save(path, file));
    as_result(problem).and(saved).inspect_err(|error| log.note_failure(&name, error))
}

fn as_result(problem: Option<String>) -> Result<(), CliError> {
    problem.map_or(Ok(()), |reason| Err(CliError::Failed(reason)))
}

/// Also gives what has gone wrong in the run.
fn execute(
    flow: Flow,
    threading: Threading,
    RunContext { settings, log, setup }: &RunContext,
    mut console: Option<(Console, Secrets)>,
) -> Result<(Report, Option<String>), CliError> {
    let name = flow.name.clone();
    let view = flow.view.clone();
    let stats = settings.monitors.open()?;
    log.logger.named(&name).debug(threading);
    let terminal = Terminal::open(&name, &threading, flow.summary.uses_terminal(), log);
    let signals = Signals::listen()?;
    setup.wait_out_outages(flow.summary.is_open_ended(), signals.must_stop.clone(), &log.logger);
    let changes = ChangeLog::new(KEPT_CHANGES, log.logger.clone());
    let runtime = Arc::new(ThreadRuntime::new(stats.is_some() || console.is_some(), changes.clone()));

    let run = StandaloneRun::start(flow, &threading, runtime.clone(), &setup.environment, log.logger.clone());
    let Running { job, summary, progress, info, started, .. } = &*run.running;
    let monitor = stats.and_then(|file| {
        let summary = summary.clone();
        let probe = job.probe();
        file.start(runtime.clone(), move |now| summary.steps(&probe(now)), changes.clone(), &log.logger)
    });
    if let Some((console, secrets)) = &mut console {
        let shown = ShownFlow {
            name: &name,
            running: run.running.clone(),
            threading: &threading,
            view,
            secrets: secrets.clone(),
        };
        console.show(setup, runtime, changes.clone(), Some(shown))?;
    }
    watch::until_over(&run, &signals, &log.logger, || match info.task_progress() {
        Some(tasks) => terminal.show_tasks(tasks),
        None => terminal.show_progress(progress.fraction(), || summary.records_read(&job.report())),
    });

    let backpressure = job.backpressure();
    let bottleneck = backpressure.bottleneck(started.elapsed()).map(String::from);
    let outcome = run.running.finish();
    drop(monitor);
    let report = Report::new(
        threading,
        started.elapsed(),
        summary.steps(&backpressure.steps),
        bottleneck,
        changes.after(0.0),
    );
    terminal.close(&report);
    Ok((report, outcome.problem(summary)))
}
