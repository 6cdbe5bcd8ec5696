//! `flyball run`.

mod monitors;
mod overlay;
mod pools;
mod report;
mod terminal;
mod threading;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use flyball_engine::{Halt, Job, Preferences, StepReport, Threading};
use flyball_steps::{Flow, Level, Log, Outline, Submission};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::log::{Logger, create};
use crate::problem::Problem;
use crate::settings::Settings;
pub use monitors::MonitorSettings;
use report::Report;
use terminal::Terminal;
use threading::ThreadingFlags;

/// How often signals are looked for and the progress bar is drawn.
const TICK: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Arguments {
    /// The flow file, in YAML or JSON
    flow: PathBuf,
    /// Change a parameter
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// The settings file
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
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

pub fn run(arguments: Arguments) -> Result<(), Problem> {
    let mut settings = arguments.config.as_deref().map(Settings::load).transpose()?.unwrap_or_default();
    settings.monitors.file = arguments.stats.or(settings.monitors.file);
    let log = Arc::new(Logger::open(&settings.log)?);
    let submitted = arguments.threading.preference(&*log)?;
    let submission = Submission { params: arguments.set, limits: settings.limits, pools: settings.declared_pools, log: log.clone() };
    let flow = Flow::load(&arguments.flow, submission)?;
    let report_file = arguments.report.as_deref().map(|path| Ok::<_, Problem>((path, create(path, false)?))).transpose()?;
    let stats_file = settings.monitors.open()?;

    let preferences = Preferences { submission: submitted, flow: flow.threading, config: settings.threading.into() };
    let cpus = std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
    let threading = Threading::decide(preferences, cpus, flow.graph.waits());
    log.write(Level::Debug, &flow.name, &threading.to_string());
    let terminal = Terminal::open(&flow.name, &threading, flow.outline.uses_terminal(), &log);

    let interrupted = watch_signals()?;
    let started = Instant::now();
    let runtime = pools::runtime(&flow.pools, &threading, stats_file.is_some(), log.clone());
    let job = Job::start(&flow.name, flow.graph, &threading, runtime.clone());
    let (outline, probe) = (flow.outline.clone(), job.probe());
    let monitor = stats_file.and_then(|file| file.start(runtime.clone(), move |now| outline.steps(&probe(now)), log.clone()));
    let mut may_drain = flow.outline.is_open_ended();
    while !job.wait(TICK) {
        terminal.show_progress(flow.progress.fraction(), || flow.outline.records_read(&job.report()));
        match interrupted.swap(false, Relaxed) {
            true if std::mem::take(&mut may_drain) => job.stop_intake(),
            true => job.cancel(),
            false => {}
        }
        if let Some(name) = runtime.starved() {
            job.fail(format!("`{name}` cannot get a thread; raise the limit on threads or memory"));
        }
    }
    let counts = job.report();
    let ending = job.finish();
    drop(monitor);

    let report = Report::new(threading, started.elapsed(), flow.outline.steps(&counts));
    terminal.close(&report);
    let saved = report_file.map_or(Ok(()), |(path, file)| report.save(path, file));
    verdict(ending, &flow.outline, &counts).and(saved).map_err(|reason| {
        log.note_failure(&flow.name, &reason);
        Problem::Failed(reason)
    })
}

fn watch_signals() -> Result<Arc<AtomicBool>, Problem> {
    let interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, interrupted.clone())
            .map_err(|error| Problem::Failed(format!("cannot listen for signals: {error}")))?;
    }
    Ok(interrupted)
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
