//! `flyball run` and `flyball replay`.

mod console;
mod report;
mod terminal;
mod watch;
mod workflow;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use flyball_engine::{ThreadRuntime, Threading};
use flyball_server::Shown;
use flyball_steps::{
    Changes, Flow, Letters, Level, Log, Outcome, Running, Secrets, Services, StandaloneRun, Submission,
};
use flyball_store::Store;
use flyball_yaml::Document;

use crate::assignment;
use crate::log::{Logger, create};
use crate::problem::Problem;
use crate::settings::Settings;
use crate::signals::Signals;
use crate::threading::ThreadingFlags;
use console::Console;
use report::Report;
use terminal::Terminal;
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
struct Surroundings {
    settings: Settings,
    log: Arc<Logger>,
    services: Services,
}

pub fn run(arguments: Arguments) -> Result<(), Problem> {
    let document = Document::open(&arguments.flow)?;
    surrounded(&arguments.common, |around| {
        if flyball_workflow::is_workflow(&document) {
            return workflow::run(&arguments, &document, &around);
        }
        arguments.workflow.refuse()?;
        run_flow(&arguments.flow, document, &arguments.common, around, None)
    })
}

pub fn replay(ReplayArguments { flow, dead_letters, common }: ReplayArguments) -> Result<(), Problem> {
    let document = Document::open(&flow)?;
    if flyball_workflow::is_workflow(&document) {
        let advice = "a workflow has no dead letters; `flyball instances resume` goes on after a fault";
        return Err(Problem::Invalid(format!("{}: {advice}", flow.display())));
    }
    surrounded(&common, |around| {
        let letters = Letters::open(&dead_letters, around.log.clone()).map_err(Problem::Invalid)?;
        run_flow(&flow, document, &common, around, Some(letters))
    })
}

fn surrounded(
    arguments: &Common,
    work: impl FnOnce(Surroundings) -> Result<(), Problem>,
) -> Result<(), Problem> {
    let mut settings = arguments.config.as_deref().map(Settings::load).transpose()?.unwrap_or_default();
    settings.monitors.file = arguments.stats.clone().or(settings.monitors.file);
    let log = Arc::new(Logger::open(&settings.log)?);
    let store = arguments.state.as_deref().map(Store::open).transpose().map_err(Problem::invalid)?;
    let services = Services::new(store, settings.limits, settings.declared_pools.clone(), log.clone());
    let outcome = work(Surroundings { settings, log, services: services.clone() });
    services.workflows.close();
    outcome
}

fn run_flow(
    file: &Path,
    document: Document,
    arguments: &Common,
    around: Surroundings,
    replay: Option<Letters>,
) -> Result<(), Problem> {
    let Surroundings { settings, log, services } = &around;
    let submitted = arguments.threading.preference(&**log)?;
    let secrets = arguments.console.as_ref().map(|_| Secrets::of_job(&[document.source()], &arguments.set));
    let submission = Submission {
        params: arguments.set.clone(),
        log: log.clone(),
        id: arguments.id.clone(),
        replay,
        ..Submission::default()
    };
    let flow = Flow::load(file, document, services, submission)?;
    let mut taken: Vec<&Path> = [Some(file), arguments.config.as_deref()].into_iter().flatten().collect();
    for path in [&arguments.report, &settings.monitors.file].into_iter().flatten() {
        if flow.outline.clashes_with(path, &taken) {
            return Err(Problem::Invalid(format!(
                "{}: this run already uses that file; give the report or stats another",
                path.display()
            )));
        }
        taken.push(path);
    }
    let console = arguments.console.as_deref().map(Console::open).transpose()?;
    if let Some(dead_letters) = flow.claim().map_err(Problem::invalid)? {
        return Outcome { halt: None, dead_letters }.verdict(&flow.outline).map_err(Problem::Failed);
    }
    let report_file =
        arguments.report.as_deref().map(|path| create(path, false).map(|file| (path, file))).transpose()?;
    let (name, threading) = (flow.name.clone(), flow.decide_threading(submitted, settings.threading.into()));
    let (report, outcome) = execute(flow, threading, &around, console.zip(secrets))?;
    let saved = report_file.map_or(Ok(()), |(path, file)| report.save(path, file));
    outcome.and(saved).map_err(|reason| {
        log.note_failure(&name, &reason);
        Problem::Failed(reason)
    })
}

fn execute(
    flow: Flow,
    threading: Threading,
    Surroundings { settings, log, services }: &Surroundings,
    mut console: Option<(Console, Secrets)>,
) -> Result<(Report, Result<(), String>), Problem> {
    let (name, sketch, stats) = (flow.name.clone(), flow.sketch.clone(), settings.monitors.open()?);
    log.write(Level::Debug, &name, &threading.to_string());
    let terminal = Terminal::open(&name, &threading, flow.outline.uses_terminal(), log);
    let (signals, changes) = (Signals::listen()?, Changes::new(KEPT_CHANGES, log.clone()));
    let runtime = Arc::new(ThreadRuntime::new(stats.is_some() || console.is_some(), changes.clone()));
    let run = StandaloneRun::start(flow, &threading, runtime.clone(), services, log.clone());
    let Running { job, outline, progress, started, .. } = &*run.running;
    let (order, probe) = (outline.clone(), job.probe());
    let monitor = stats.and_then(|file| {
        file.start(runtime.clone(), move |now| order.steps(&probe(now)), changes.clone(), log.clone())
    });
    if let Some((console, secrets)) = &mut console {
        let shown = Shown {
            name: &name,
            running: run.running.clone(),
            threading: &threading,
            sketch,
            secrets: secrets.clone(),
        };
        console.show(services, runtime, changes.clone(), Some(shown))?;
    }
    watch::until_over(&run, &signals, &**log, || {
        terminal.show_progress(progress.fraction(), || outline.records_read(&job.report()))
    });
    let backpressure = job.backpressure();
    let (bottleneck, outcome) =
        (backpressure.bottleneck(started.elapsed()).map(String::from), run.running.finish());
    drop(monitor);
    let report = Report::new(
        threading,
        started.elapsed(),
        outline.steps(&backpressure.steps),
        bottleneck,
        changes.after(0.0),
    );
    terminal.close(&report);
    Ok((report, outcome.verdict(outline)))
}
