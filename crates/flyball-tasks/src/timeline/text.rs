//! A timeline in words, and as a chart for the terminal.

use flyball_component::one_line;

use super::{Bar, MAX_ROWS, Timeline, format_time};
use crate::saved::Status;

const CHART_WIDTH: usize = 50;
/// Of a longer critical path, only so many ids are printed.
const MAX_PATH_IDS: usize = 20;

impl Timeline {
    /// A heading, the chart and the [findings](Self::findings).
    pub fn to_text(&self, limit: Option<usize>) -> String {
        let bars = self.bars();
        let width = bars.iter().map(|bar| bar.label.chars().count()).max().unwrap_or(0);
        let total = self.total_seconds();
        let row = |bar: &Bar| {
            let remark = if bar.has_failed { "  failed" } else { "" };
            format!(
                "{:width$}  {}  {:>9}{remark}",
                bar.label,
                draw(bar, total),
                format_seconds(bar.end - bar.start)
            )
        };
        let name = format!("{}/{}, id {}", self.saved.flow, self.saved.step, self.saved.id);
        let mut lines = vec![
            format!("{}, started {}Z", one_line(&name), &format_time(self.header.started)[..19]),
            String::new(),
        ];
        lines.extend(bars.iter().map(row));
        lines.extend(["█ on the critical path  ▒ not on it  · waiting for a lock".into(), String::new()]);
        lines.extend(self.findings(limit));
        lines.join("\n") + "\n"
    }

    /// Sentences on what has made it long, and on what other limits would give, among them `limit`.
    pub fn findings(&self, limit: Option<usize>) -> Vec<String> {
        let ran = (0..self.tasks.len()).filter_map(|task| self.ran(task));
        let failed = ran.clone().filter(|record| record.status == Status::Failed).count();
        let ran = ran.count();
        let records = || self.tasks.iter().filter_map(|task| task.record.as_ref());
        let skipped = records().filter(|record| record.status == Status::Skipped).count();
        let counts = [
            (ran - failed, "succeeded"),
            (failed, "failed"),
            (skipped, "skipped"),
            (records().count() - ran - skipped, "done in an earlier run"),
            (self.tasks.len() - records().count(), "unfinished"),
        ];
        let counts = Vec::from_iter(
            counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}")),
        );
        let (to_limit, to_locks) = self.losses();
        let mut ids = Vec::from_iter(
            self.critical_path
                .iter()
                .take(MAX_PATH_IDS)
                .map(|&task| one_line(&self.tasks[task].id.to_text()).into_owned()),
        );
        ids.extend((self.critical_path.len() > MAX_PATH_IDS).then(|| "…".into()));
        let alternatives = self
            .alternatives(limit)
            .into_iter()
            .map(|(limit, seconds)| format!("{limit}: {}", format_seconds(seconds)));

        let mut findings = vec![
            format!(
                "Tasks: {}, in {}.",
                if counts.is_empty() { "none".into() } else { counts.join(", ") },
                format_seconds(self.total_seconds())
            ),
            format!(
                "The critical path takes {}: {}.",
                format_seconds(self.critical_seconds()),
                ids.join(" → ")
            ),
            format!(
                "The limit of {} at once adds {}, and locks add {}.",
                self.header.max_parallel,
                format_seconds(to_limit),
                format_seconds(to_locks)
            ),
            format!("Expected with `max_parallel` {}.", Vec::from_iter(alternatives).join(", ")),
        ];
        if ran == 0 {
            findings.truncate(1);
        }
        findings.extend((ran > MAX_ROWS).then(|| {
            format!("The chart has {MAX_ROWS} of the tasks: the critical, the failed and the longest.")
        }));
        findings.extend(
            self.header
                .ended
                .is_none()
                .then(|| "The run goes on, or was cut off by a stop or a `timeout`. The chart lacks the tasks that have not ended.".into()),
        );
        findings
    }
}

fn draw(bar: &Bar, total: f64) -> String {
    let column = |time: f64| (time / total * CHART_WIDTH as f64).round() as usize;
    let start = column(bar.start).min(CHART_WIDTH - 1);
    let cell = |position: usize| match position {
        _ if position < column(bar.asked).min(start) || position >= column(bar.end).max(start + 1) => ' ',
        _ if position < start => '·',
        _ if bar.is_critical => '█',
        _ => '▒',
    };
    (0..CHART_WIDTH).map(cell).collect()
}

pub(super) fn format_seconds(seconds: f64) -> String {
    let whole = seconds.round() as u64;
    match whole {
        ..10 => format!("{seconds:.2} s"),
        10..100 => format!("{seconds:.1} s"),
        100..3600 => format!("{} min {} s", whole / 60, whole % 60),
        _ => format!("{} h {} min", whole / 3600, whole / 60 % 60),
    }
}
