//! `flyball run` and `flyball replay`.

mod changes;
mod cluster;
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

use flyball_engine::{Halt, Job, Preferences, Runtime, Stop, Threading};
use flyball_steps::{Ending, Flow, Letters, Level, Log, Outline, Submission, Workflows};
use flyball_store::{Cluster, Store};
use flyball_yaml::Document;

use crate::log::{Logger, create};
use crate::problem::Problem;
use crate::settings::Settings;
use changes::Changes;
use cluster::SharedLocks;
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
    #[command(flatten, next_help_heading = "Threading")]
    threading: ThreadingFlags,
}

pub fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.trim().into(), value.into()))
}

/// What any run has, whatever its file holds.
struct Surroundings {
    settings: Settings,
    log: Arc<Logger>,
    store: Option<Store>,
    workflows: Workflows,
}

pub fn run(arguments: Arguments) -> Result<(), Problem> {
    let document = Document::open(&arguments.flow)?;
    surrounded(&arguments.common, |around| {
        if flyball_workflow::is_workflow(&document) {
            return workflow::run(&arguments, &document, &around.workflows, &*around.log);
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
    let workflows = Workflows::new(store.clone(), settings.limits, log.clone());
    let outcome = work(Surroundings { settings, log, store, workflows: workflows.clone() });
    workflows.close();
    outcome
}

fn run_flow(
    file: &Path,
    document: Document,
    arguments: &Common,
    Surroundings { settings, log, store, workflows }: Surroundings,
    replay: Option<Letters>,
) -> Result<(), Problem> {
    let submitted = arguments.threading.preference(&*log)?;
    let submission = Submission {
        params: arguments.set.clone(),
        limits: settings.limits,
        pools: settings.declared_pools,
        log: log.clone(),
        store: store.clone(),
        workflows,
        id: arguments.id.clone(),
        replay,
    };
    let flow = Flow::load(file, document, submission)?;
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
    if let Some(letters) = flow.claim().map_err(Problem::invalid)? {
        return verdict(Ok(()), &flow.outline, letters).map_err(Problem::Failed);
    }
    let report_file =
        arguments.report.as_deref().map(|path| create(path, false).map(|file| (path, file))).transpose()?;

    let preferences =
        Preferences { submission: submitted, flow: flow.threading, config: settings.threading.into() };
    let name = flow.name.clone();
    let (report, outcome) =
        execute(flow, preferences, settings.monitors.open()?, &log, store.as_ref().and_then(Store::cluster))?;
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
    cluster: Option<&Cluster>,
) -> Result<(Report, Result<(), String>), Problem> {
    let Flow { name, graph, pools, progress, outline, checkpoints, .. } = flow;
    let (cpus, waits) = (std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN), graph.waits());
    let threading = Threading::decide(preferences, cpus, waits);
    log.write(Level::Debug, &name, &threading.to_string());
    let terminal = Terminal::open(&name, &threading, outline.uses_terminal(), log);

    let (signals, started) = (Signals::listen()?, Instant::now());
    let changes = Changes::new(started, log.clone());
    let (runtime, is_elastic) = pools::runtime(&pools, &threading, stats.is_some(), changes.clone());
    cluster.into_iter().for_each(|cluster| runtime.locks().share(Box::new(SharedLocks(cluster.clone()))));
    let job =
        Job::start_with_allowance(&name, graph, &threading, runtime.clone(), checkpoints.first_allowance());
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
        cluster,
    };
    std::thread::scope(|scope| {
        if checkpoints.first_allowance() != usize::MAX {
            scope.spawn(|| checkpoints.take_while_running(&job, || outline.dead_letters(&job.report())));
        }
        watch.until_over(&signals, || {
            terminal.show_progress(progress.fraction(), || outline.records_read(&job.report()))
        });
    });
    let (counts, bottleneck, has_dropped) =
        (job.report(), job.bottleneck(started.elapsed()), job.has_dropped());
    let (ending, letters) = (job.finish(), outline.dead_letters(&counts));
    let concluded = checkpoints.conclude(
        match ending {
            Ok(()) if !has_dropped => Ending::Whole,
            Ok(()) | Err(Halt::Cancelled) => Ending::Stopped,
            Err(_) => Ending::Failed,
        },
        letters,
    );
    let ending = ending.and(concluded.map_err(|error| Halt::Broken(error.to_string())));
    drop(monitor);

    let report =
        Report::new(threading, started.elapsed(), outline.steps(&counts), bottleneck, changes.after(0.0));
    terminal.close(&report);
    Ok((report, verdict(ending, &outline, letters + checkpoints.earlier_dead_letters())))
}

fn verdict(ending: Result<(), Halt>, outline: &Outline, letters: u64) -> Result<(), String> {
    match (ending, outline.dead_letter().filter(|_| letters > 0)) {
        (Ok(()) | Err(Halt::OutputClosed), None) => Ok(()),
        (Ok(()) | Err(Halt::OutputClosed), Some(path)) => {
            let messages = if letters == 1 { "message" } else { "messages" };
            Err(format!("{letters} {messages} failed and went to {}", path.display()))
        }
        (Err(halt @ Halt::Unhandled { .. }), _) if outline.dead_letter().is_none() => {
            Err(format!("{halt}. To set failed messages aside and go on, give the flow a `dead_letter` file"))
        }
        (Err(halt), _) => Err(halt.to_string()),
    }
}
