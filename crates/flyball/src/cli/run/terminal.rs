//! What a person who watches a run sees. All of it is left out when standard error is not a terminal.

use std::io::{IsTerminal, Write};
use std::time::Instant;

use flyball_component::TaskProgress;
use flyball_engine::Threading;
use indicatif::{HumanCount, HumanDuration, ProgressBar, ProgressStyle};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::report::Report;
use crate::cli::log::{Log, one_line};

const BAR_STEPS: u64 = 10_000;
const WITH_TOTAL: &str = "{bar:30} {percent:>3}%  {msg}  {eta} left";
const WITH_TASKS: &str = "{bar:30} {msg}";
const WITHOUT_TOTAL: &str = "{spinner} {msg}  {elapsed}";

pub struct Terminal {
    is_watched: bool,
    bar: Option<ProgressBar>,
}

impl Terminal {
    /// `shares_screen` says that the flow itself prints to or reads from the terminal, which a bar would garble.
    pub fn open(flow: &str, threading: &Threading, shares_screen: bool, log: &Log) -> Self {
        let is_watched = std::io::stderr().is_terminal();
        if is_watched {
            let _ = writeln!(std::io::stderr(), "{}: {threading}", one_line(flow));
        }
        let bar = (is_watched && !shares_screen)
            .then(|| log.bar.get_or_init(|| ProgressBar::new(BAR_STEPS)).clone());
        let terminal = Self { is_watched, bar };
        terminal.show_progress(None, || 0);
        terminal
    }

    pub fn show_progress(&self, fraction: Option<f64>, records: impl FnOnce() -> u64) {
        let Some(bar) = &self.bar else { return };
        let template = if fraction.is_some() { WITH_TOTAL } else { WITHOUT_TOTAL };
        bar.set_style(ProgressStyle::with_template(template).expect("both templates are valid"));
        bar.set_message(format!("{} read", HumanCount(records())));
        bar.set_position((fraction.unwrap_or(0.0) * BAR_STEPS as f64) as u64);
    }

    pub fn show_tasks(&self, TaskProgress { done, total, expected_end }: TaskProgress) {
        let Some(bar) = &self.bar else { return };
        let forecast = expected_end.and_then(|end| {
            let left = end.saturating_duration_since(Instant::now());
            let time = TimeZone::system().to_datetime(Timestamp::now().checked_add(left).ok()?);
            Some(format!("  {} left, until {:.0}", HumanDuration(left), time.time()))
        });
        bar.set_style(ProgressStyle::with_template(WITH_TASKS).expect("the template is valid"));
        bar.set_message(format!(
            "{} of {} tasks{}",
            HumanCount(done as u64),
            HumanCount(total as u64),
            forecast.unwrap_or_default()
        ));
        bar.set_position(done as u64 * BAR_STEPS / total.max(1) as u64);
    }

    pub fn close(self, report: &Report) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
        if self.is_watched {
            let _ = std::io::stderr().write_all(summary(report).as_bytes());
        }
    }
}

fn summary(report: &Report) -> String {
    let heading = format!("{:.2} s", report.seconds);
    let names = report.steps.iter().map(|step| one_line(&step.name).chars().count());
    let width = names.max().unwrap_or(0).max(heading.len());
    let row = |name: &str, cells: [&str; 6], remark: &str| {
        let [received, sent, failed, rate, latency, level] = cells;
        format!(
            "{name:width$} {received:>11} {sent:>11} {failed:>7} {rate:>11} {latency:>8} {level:>6}{remark}\n"
        )
    };
    let mut table = row(&heading, ["received", "sent", "failed", "a second", "latency", "level"], "");
    for step in &report.steps {
        let rate = (step.received as f64 / report.seconds).round() as u64;
        let [received, sent, failed, rate] =
            [step.received, step.sent, step.failed, rate].map(|count| HumanCount(count).to_string());
        let latency = if step.received == 0 {
            "-".into()
        } else {
            format!("{:.1?}", step.busy.div_f64(step.received as f64))
        };
        let remark = if report.bottleneck.as_ref() == Some(&step.name) { "  bottleneck" } else { "" };
        table += &row(
            &one_line(&step.name),
            [&received, &sent, &failed, &rate, &latency, &step.level.to_string()],
            remark,
        );
    }
    table
}
