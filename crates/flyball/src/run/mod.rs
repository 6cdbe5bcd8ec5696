//! `flyball run`.

mod changes;
mod monitors;
mod overlay;
mod pools;
mod report;
mod terminal;
mod threading;
mod watch;
mod workflow;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use flyball_engine::{Halt, Job, Preferences, StepReport, Stop, Threading};
use flyball_steps::{Flow, Level, Log, Outline, Submission, Workflows};
use flyball_store::Store;
use flyball_yaml::Document;

use crate::log::{Logger, create};
use crate::problem::Problem;
use crate::settings::Settings;
use changes::Changes;
pub use monitors::MonitorSettings;
use monitors::StatsFile;
use report::Report;
use terminal::Terminal;
use threading::ThreadingFlags;
use watch::{Signals, Watch};

#[derive(clap::Args)]
pub struct Arguments {
    /// The flow or workflow, in YAML or JSON
    #[arg(value_name = "FILE")]
    flow: PathBuf,
    /// Change a parameter
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// The settings file
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The folder that keeps workflows, `once` keys and cursors from run to run
    #[arg(long, value_name = "DIR")]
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
    #[command(flatten, next_help_heading = "Threading")]
    threading: ThreadingFlags,
    #[command(flatten, next_help_heading = "Workflows")]
    workflow: workflow::WorkflowFlags,
}

pub fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.trim().into(), value.into()))
}

pub fn run(arguments: Arguments) -> Result<(), Problem> {
    let mut settings = arguments.config.as_deref().map(Settings::load).transpose()?.unwrap_or_default();
    settings.monitors.file = arguments.stats.clone().or(settings.monitors.file);
    let log = Arc::new(Logger::open(&settings.log)?);
    let document = Document::open(&arguments.flow)?;
    let store = arguments.state.as_deref().map(Store::open).transpose().map_err(Problem::invalid)?;
    let workflows = Workflows::new(store.clone(), settings.limits, log.clone());
    let outcome = if flyball_workflow::is_workflow(&document) {
        workflow::run(arguments, &document, &workflows, &*log)
    } else {
        run_flow(arguments, document, settings, log, store.clone(), &workflows)
    };
    workflows.close();
    outcome
}

fn run_flow(
    arguments: Arguments,
    document: Document,
    settings: Settings,
    log: Arc<Logger>,
    store: Option<Store>,
    workflows: &Workflows,
) -> Result<(), Problem> {
    arguments.workflow.refuse()?;
    let submitted = arguments.threading.preference(&*log)?;
    let submission = Submission {
        params: arguments.set,
        limits: settings.limits,
        pools: settings.declared_pools,
        log: log.clone(),
        store: store.clone(),
        workflows: workflows.clone(),
        id: arguments.id,
    };
    let flow = Flow::load(&arguments.flow, document, submission)?;
    let mut taken: Vec<&Path> =
        [Some(&*arguments.flow), arguments.config.as_deref()].into_iter().flatten().collect();
    for path in [&arguments.report, &settings.monitors.file].into_iter().flatten() {
        if flow.outline.clashes_with(path, &taken) {
            return Err(Problem::Invalid(format!(
                "{}: this run already uses that file; give the report or stats another",
                path.display()
            )));
        }
        taken.push(path);
    }
    flow.claim().map_err(Problem::invalid)?;
    let report_file =
        arguments.report.as_deref().map(|path| create(path, false).map(|file| (path, file))).transpose()?;

    let preferences =
        Preferences { submission: submitted, flow: flow.threading, config: settings.threading.into() };
    let name = flow.name.clone();
    let (report, outcome) = execute(flow, preferences, settings.monitors.open()?, &log)?;
    let saved = report_file.map_or(Ok(()), |(path, file)| report.save(path, file));
    outcome.and(saved).map_err(|reason| {
        log.note_failure(&name, &reason);
        Problem::Failed(reason)
    })
}

fn execute(
    flow: Flow,
    preferences: Preferences,
    stats: Option<StatsFile>,
    log: &Arc<Logger>,
) -> Result<(Report, Result<(), String>), Problem> {
    let Flow { name, graph, pools, progress, outline, .. } = flow;
    let (cpus, waits) = (std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN), graph.waits());
    let threading = Threading::decide(preferences, cpus, waits);
    log.write(Level::Debug, &name, &threading.to_string());
    let terminal = Terminal::open(&name, &threading, outline.uses_terminal(), log);

    let (signals, started) = (Signals::listen()?, Instant::now());
    let changes = Changes::new(started, log.clone());
    let (runtime, is_elastic) = pools::runtime(&pools, &threading, stats.is_some(), changes.clone());
    let job = Job::start(&name, graph, &threading, runtime.clone());
    let (order, probe) = (outline.clone(), job.probe());
    let monitor = stats.and_then(|file| {
        file.start(runtime.clone(), move |now| order.steps(&probe(now)), changes.clone(), log.clone())
    });

    let stop = if outline.is_open_ended() { Some(Stop::Normal) } else { waits.then_some(Stop::Early) };
    let watch = Watch {
        job: &job,
        runtime: &runtime,
        stop,
        elastic_to: is_elastic.then_some(cpus.get()),
        log: &**log,
    };
    watch.until_over(&signals, || {
        terminal.show_progress(progress.fraction(), || outline.records_read(&job.report()))
    });
    let (counts, bottleneck) = (job.report(), job.bottleneck(started.elapsed()));
    let ending = job.finish();
    drop(monitor);

    let report =
        Report::new(threading, started.elapsed(), outline.steps(&counts), bottleneck, changes.after(0.0));
    terminal.close(&report);
    Ok((report, verdict(ending, &outline, &counts)))
}

fn verdict(ending: Result<(), Halt>, outline: &Outline, counts: &[StepReport]) -> Result<(), String> {
    match (ending, outline.dead_letters(counts)) {
        (Ok(()) | Err(Halt::OutputClosed), None) => Ok(()),
        (Ok(()) | Err(Halt::OutputClosed), Some((path, letters))) => {
            let messages = if letters == 1 { "message" } else { "messages" };
            Err(format!("{letters} {messages} failed and went to {}", path.display()))
        }
        (Err(halt @ Halt::Unhandled { .. }), _) if !outline.has_dead_letter() => {
            Err(format!("{halt}. To set failed messages aside and go on, give the flow a `dead_letter` file"))
        }
        (Err(halt), _) => Err(halt.to_string()),
    }
}
