//! `/metrics`. The figures are gathered for each request, so they cost nothing in between.

use std::time::Instant;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use flyball_engine::Runtime;
use flyball_pool::monitor::{ProcessUsage, Snapshot};
use prometheus::{CounterVec, GaugeVec, Opts, Registry, TEXT_FORMAT, TextEncoder};

use super::AppState;
use crate::Jobs;
use crate::blocking::blocking_despite_outage;
use crate::refusal::{ApiResult, unavailable};
use crate::view::{JobView, Status, StepView};

const MAX_LABEL_BYTES: usize = 200;

/// Its name, its help and its value. Those that end in `_total` are counters.
type Metric<T> = (&'static str, &'static str, fn(&T) -> f64);

const STEPS: &[Metric<StepView>] = &[
    ("flyball_step_received_total", "Messages that the step has dealt with.", |step| step.received as f64),
    ("flyball_step_sent_total", "Messages that the step has sent on.", |step| step.sent as f64),
    ("flyball_step_failed_total", "Messages that have failed in the step.", |step| step.failed as f64),
    ("flyball_step_busy_seconds_total", "The time that its messages have been in progress.", |step| {
        step.busy_seconds
    }),
    ("flyball_step_level", "The most messages that may be in progress.", |step| step.level as f64),
    ("flyball_step_running", "Messages in progress.", |step| step.running as f64),
    ("flyball_step_queued", "Messages that wait for the step.", |step| step.queued as f64),
];
const POOLS: &[Metric<Snapshot>] = &[
    ("flyball_pool_threads", "Threads that are alive.", |pool| pool.threads as f64),
    ("flyball_pool_max_threads", "The most threads that may run.", |pool| pool.max_threads as f64),
    ("flyball_pool_running", "Tasks that run.", |pool| pool.running as f64),
    ("flyball_pool_queued", "Tasks that wait for a thread.", |pool| pool.queued as f64),
    ("flyball_pool_tasks_total", "Tasks that have ended.", |pool| pool.done as f64),
    ("flyball_pool_rejected_total", "Tasks that a full queue has turned away.", |pool| pool.rejected as f64),
];
const PROCESS: &[Metric<ProcessUsage>] = &[
    ("process_cpu_seconds_total", "User and system CPU time.", |usage| {
        (usage.user_time + usage.system_time).as_secs_f64()
    }),
    ("process_resident_memory_bytes", "Physical memory in use.", |usage| usage.memory.unwrap_or(0) as f64),
];
const EACH_JOB: &[Metric<JobView>] = &[
    ("flyball_job_failed", "1 if the job has failed, else 0.", |job| f64::from(job.status == Status::Failed)),
    ("flyball_job_restarting", "1 if the job has failed and waits for its restart, else 0.", |job| {
        f64::from(job.status == Status::Restarting)
    }),
    ("flyball_job_restarts_total", "How often the job has been started again after a failure.", |job| {
        job.restarts as f64
    }),
    ("flyball_job_stalled", "1 if a step of the job gets no message through, else 0.", |job| {
        f64::from(job.stalled.is_some())
    }),
    ("flyball_job_dead_letters", "The job's letters that its file has now.", |job| job.dead_letters as f64),
];
const LAST_ERRORS: &[Metric<()>] =
    &[("flyball_job_last_error_info", "Has the start of the job's latest error as a label.", |()| 1.0)];
const ALERTS: &[Metric<usize>] =
    &[("flyball_alerts_unsent", "Alerts that their targets have not taken yet.", |&count| count as f64)];
const STATE: &[Metric<bool>] =
    &[("flyball_state_up", "0 while the server waits for its state, else 1.", |&is_up| f64::from(is_up))];
const JOBS: &[Metric<usize>] = &[("flyball_jobs", "Jobs by status.", |&count| count as f64)];
const LOCKS: &[Metric<usize>] =
    &[("flyball_lock_waiters", "Messages that wait for a lock.", |&count| count as f64)];

pub(crate) async fn metrics(State(jobs): AppState) -> ApiResult<impl IntoResponse> {
    let text = blocking_despite_outage(jobs, |jobs| gather(jobs).map_err(unavailable)).await?;
    Ok(([(CONTENT_TYPE, TEXT_FORMAT)], text))
}

fn gather(jobs: &Jobs) -> prometheus::Result<String> {
    let registry = Registry::new();
    let views = jobs.views();
    let counts =
        Status::ALL.map(|status| (status.name(), views.iter().filter(|job| job.status == status).count()));
    add(&registry, JOBS, ["status"], counts.iter().map(|(status, count)| ([*status], count)))?;
    let reported = views.iter().filter(|job| has_series(job));
    add(&registry, EACH_JOB, ["job_id"], reported.clone().map(|job| ([&*job.id], job)))?;
    let errors = reported.clone().filter_map(|job| {
        let error = job.last_error.as_deref()?;
        Some(([&*job.id, &error[..error.floor_char_boundary(MAX_LABEL_BYTES)]], &()))
    });
    add(&registry, LAST_ERRORS, ["job_id", "error"], errors)?;
    add(&registry, ALERTS, [], [([], &jobs.alerts.count_unsent())].into_iter())?;
    add(&registry, STATE, [], [([], &jobs.outage().is_none())].into_iter())?;
    let steps = reported.flat_map(|job| job.steps.iter().map(|step| ([&*job.id, &*step.name], step)));
    // Prometheus keeps the label `job` for itself.
    add(&registry, STEPS, ["job_id", "step"], steps)?;
    let pools = jobs.threads.snapshots();
    add(&registry, POOLS, ["pool"], pools.iter().map(|(name, pool)| ([&**name], pool)))?;
    let waiters = jobs.threads.locks().snapshots(Instant::now()).iter().map(|lock| lock.waiting).sum();
    add(&registry, LOCKS, [], [([], &waiters)].into_iter())?;
    add(&registry, PROCESS, [], ProcessUsage::now().iter().map(|usage| ([], usage)))?;
    TextEncoder::new().encode_to_string(&registry.gather())
}

/// A failure has to outlast its job, or no alert would see it. Jobs that have ended well would only add series.
fn has_series(job: &JobView) -> bool {
    matches!(job.status, Status::Running | Status::Restarting | Status::Failed)
        || job.dead_letters > 0
        || job.steps.iter().any(|step| step.failed > 0)
}

fn add<'a, T: 'a, const N: usize>(
    registry: &Registry,
    metrics: &[Metric<T>],
    labels: [&str; N],
    series: impl Iterator<Item = ([&'a str; N], &'a T)> + Clone,
) -> prometheus::Result<()> {
    for &(name, help, value) in metrics {
        if name.ends_with("_total") {
            let counters = CounterVec::new(Opts::new(name, help), &labels)?;
            for (labels, source) in series.clone() {
                counters.with_label_values(&labels).inc_by(value(source));
            }
            registry.register(Box::new(counters))?;
        } else {
            let gauges = GaugeVec::new(Opts::new(name, help), &labels)?;
            for (labels, source) in series.clone() {
                gauges.with_label_values(&labels).set(value(source));
            }
            registry.register(Box::new(gauges))?;
        }
    }
    Ok(())
}
