//! What has made a run as long as it was.

mod plot;
mod prediction;
mod text;

use std::collections::BTreeSet;

use flyball_component::sink::block_on;
use flyball_json::{Array, Object, Value};
use flyball_store::Error;
use jiff::Timestamp;

use crate::graph::{Graph, TaskId};
use crate::saved::{RunHeader, SavedGraph, SavedRun, Status, TaskRecord};

/// A chart has no more rows than this.
const MAX_ROWS: usize = 100;

/// The last run of a task graph.
pub struct Timeline {
    saved: SavedGraph,
    header: RunHeader,
    graph: Graph,
    tasks: Vec<Task>,
    /// Without the tasks that have not run.
    critical_path: Vec<TaskId>,
    /// What each task has taken in this run.
    seconds: Vec<f64>,
}

struct Task {
    id: Value,
    /// None if it has not ended, or has been forgotten.
    record: Option<TaskRecord>,
    is_critical: bool,
}

/// A row of a chart. Its times are seconds from the start of the run.
struct Bar {
    label: String,
    /// When it began to wait for a lock.
    asked: f64,
    start: f64,
    end: f64,
    is_critical: bool,
    has_failed: bool,
}

impl Timeline {
    /// The latest run of all that these steps have saved. Blocks.
    pub fn latest(steps: &[SavedGraph]) -> Result<Option<Self>, Error> {
        let mut runs = Vec::new();
        for saved in steps {
            runs.extend(block_on(saved.headers())?.pop().map(|header| (saved, header)));
        }
        let Some((saved, header)) = runs.into_iter().max_by_key(|(_, header)| header.started) else {
            return Ok(None);
        };
        let SavedRun { plan, mut records } = block_on(saved.read(&header))?;
        let tasks = plan
            .id_values()
            .map(|id| Task { record: records.remove(&*id.to_text()), id, is_critical: false })
            .collect();
        let graph = plan.into_graph()?;
        let mut timeline = Self {
            saved: saved.clone(),
            header,
            graph,
            tasks,
            critical_path: Vec::new(),
            seconds: Vec::new(),
        };
        timeline.seconds = (0..timeline.tasks.len())
            .map(|task| timeline.ran(task).map_or(0.0, |record| record.seconds))
            .collect();
        let mut path = timeline.graph.critical_path(&timeline.seconds);
        path.retain(|&task| timeline.ran(task).is_some());
        path.iter().for_each(|&task| timeline.tasks[task].is_critical = true);
        Ok(Some(Self { critical_path: path, ..timeline }))
    }

    /// The name of its step.
    pub fn step(&self) -> &str {
        &self.saved.step
    }

    /// The task's record, if it has run in this run.
    fn ran(&self, task: TaskId) -> Option<&TaskRecord> {
        let record = self.tasks[task].record.as_ref()?;
        (record.status != Status::Skipped && record.started >= self.header.started).then_some(record)
    }

    fn offset(&self, time: i64) -> f64 {
        (time - self.header.started) as f64 / 1e6
    }

    /// From the start of the run to the end of its last task.
    fn total_seconds(&self) -> f64 {
        let ends = (0..self.tasks.len())
            .filter_map(|task| self.ran(task))
            .map(|record| self.offset(record.started) + record.seconds);
        ends.fold(0.0, f64::max)
    }

    fn critical_seconds(&self) -> f64 {
        self.critical_path.iter().fold(0.0, |sum, &task| sum + self.seconds[task])
    }

    /// How long the same tasks would take with at most `limit` at once.
    fn predict(&self, limit: usize) -> f64 {
        let locks = Vec::from_iter(
            (0..self.tasks.len()).map(|task| self.ran(task).map_or(&[][..], |record| &record.locks)),
        );
        prediction::seconds(&self.graph, &self.seconds, &locks, limit)
    }

    /// The seconds beyond the critical path that are due to the limit, and those that are due to locks.
    fn losses(&self) -> (f64, f64) {
        let unlimited = self.predict(usize::MAX);
        (
            (self.predict(self.header.max_parallel) - unlimited).max(0.0),
            (unlimited - self.critical_seconds()).max(0.0),
        )
    }

    /// Limits around that of the run, and the one that is `asked` for, with the seconds that each would give.
    fn alternatives(&self, asked: Option<usize>) -> Vec<(usize, f64)> {
        let own = self.header.max_parallel.min(self.tasks.len()).max(1);
        let near = [own / 2, own - 1, own, own + 1, own * 2, own * 4]
            .into_iter()
            .filter(|limit| (1..=self.tasks.len()).contains(limit));
        BTreeSet::from_iter(near.chain(asked)).into_iter().map(|limit| (limit, self.predict(limit))).collect()
    }

    /// In the order of their starts. Of too many, it has those on the critical path, the failed and the longest.
    fn bars(&self) -> Vec<Bar> {
        let bar = |task: TaskId| {
            let record = self.ran(task)?;
            let start = self.offset(record.started);
            Some(Bar {
                label: flyball_component::one_line(&record.id).chars().take(32).collect(),
                asked: start - record.lock_seconds,
                start,
                end: start + record.seconds,
                is_critical: self.tasks[task].is_critical,
                has_failed: record.status == Status::Failed,
            })
        };
        let mut bars = Vec::from_iter((0..self.tasks.len()).filter_map(bar));
        let stands_out = |bar: &Bar| bar.is_critical || bar.has_failed;
        bars.sort_by(|left, right| {
            stands_out(right)
                .cmp(&stands_out(left))
                .then((right.end - right.start).total_cmp(&(left.end - left.start)))
        });
        bars.truncate(MAX_ROWS);
        bars.sort_by(|left, right| left.start.total_cmp(&right.start));
        bars
    }

    /// With a `limit`, it has the seconds that this would give.
    pub fn to_json(&self, limit: Option<usize>) -> Value {
        let (to_limit, to_locks) = self.losses();
        let alternatives = self.alternatives(limit).into_iter().map(|(limit, seconds)| {
            Object::from_iter([("max_parallel", limit.into()), ("seconds", rounded(seconds))]).into()
        });
        let mut json = Object::from_iter([
            ("flow", self.saved.flow.as_str().into()),
            ("step", self.saved.step.as_str().into()),
            ("id", self.saved.id.as_str().into()),
            ("started", format_time(self.header.started).into()),
            ("ended", self.header.ended.map(|time| format_time(time).into()).unwrap_or_default()),
            ("seconds", rounded(self.total_seconds())),
            ("max_parallel", self.header.max_parallel.into()),
            (
                "critical_path",
                Array::from_iter(self.critical_path.iter().map(|&task| self.tasks[task].id.clone())).into(),
            ),
            ("critical_path_seconds", rounded(self.critical_seconds())),
            ("seconds_lost_to_limit", rounded(to_limit)),
            ("seconds_lost_to_locks", rounded(to_locks)),
            ("predictions", Array::from_iter(alternatives).into()),
            ("tasks", Array::from_iter(self.tasks.iter().map(|task| self.task_json(task))).into()),
        ]);
        if let Some(limit) = limit {
            json.insert("predicted_seconds".into(), rounded(self.predict(limit)));
        }
        json.into()
    }

    fn task_json(&self, Task { id, record, .. }: &Task) -> Value {
        let status = record.as_ref().map_or("unfinished", |record| record.status.name());
        let run = record.as_ref().filter(|record| record.status != Status::Skipped);
        let fields = [
            ("id", id.clone()),
            ("status", status.into()),
            ("started", run.map(|record| format_time(record.started).into()).unwrap_or_default()),
            ("seconds", rounded(run.map_or(0.0, |record| record.seconds))),
            ("lock_seconds", rounded(run.map_or(0.0, |record| record.lock_seconds))),
            ("earlier", run.is_some_and(|record| record.started < self.header.started).into()),
        ];
        Object::from_iter(fields).into()
    }
}

/// From microseconds since 1970. All have the same length, so that they sort as text.
pub(crate) fn format_time(time: i64) -> String {
    format!("{:.6}", Timestamp::from_microsecond(time).unwrap_or_default())
}

fn rounded(seconds: f64) -> Value {
    ((seconds * 1e6).round() / 1e6).into()
}
