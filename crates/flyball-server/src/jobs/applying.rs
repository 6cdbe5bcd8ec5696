//! Makes the applied jobs of all servers those of a folder.
//!
//! Nothing is changed unless every job that differs can be loaded. After that, each job stands or falls by itself.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use flyball_store::Lease;
use parking_lot::Mutex;
use similar::TextDiff;

use super::cluster::Operation;
use super::error::InvalidSubmission;
use super::prepare::{JobRequest, PreparedJob, Work, choose_id};
use super::stored::{parse_request, request_json};
use super::{Jobs, JobsError, Launcher};
use crate::deployment::{AppliedJob, Deployment, DeploymentReport};
use crate::submission::Submission;
use crate::view::Kind;

/// Most of a job's time goes into waiting: for its messages, and through its trial.
const MAX_PARALLEL_JOBS: usize = 32;
const LEASE_POLL: Duration = Duration::from_millis(100);

impl Jobs {
    pub(crate) fn apply(
        &self,
        Deployment { jobs, prune, dry_run }: Deployment,
    ) -> Result<DeploymentReport, JobsError> {
        let launcher = self.launcher()?;
        let _one_at_a_time = launcher.applying.lock();
        let _one_in_the_cluster = if dry_run { None } else { Some(self.await_apply_lease()?) };
        let wanted = requests_by_id(jobs)?;
        let current = current_requests(launcher)?;
        let mut report = DeploymentReport::default();
        for (id, request) in &wanted {
            match current.get(id) {
                Some(old) if request_json(old) == request_json(request) => report.unchanged.push(id.clone()),
                Some(old) => {
                    report.changed.push(id.clone());
                    report.differences.insert(id.clone(), difference(old, request));
                }
                None => report.created.push(id.clone()),
            }
        }
        let is_gone = |(id, old): &(&String, &JobRequest)| {
            old.applied.is_some() && old.replay.is_none() && !wanted.contains_key(*id)
        };
        let gone = current.iter().filter(is_gone).map(|(id, _)| id.clone()).collect();
        if prune {
            report.removed = gone
        } else {
            report.kept = gone
        }

        if report.unchanged.len() < wanted.len() {
            let staying = report.kept.iter().map(|id| (id, &current[id]));
            self.check_all(launcher, &wanted, staying.collect(), &report)?;
            self.check_renames(launcher, &wanted, &current, &report)?;
        }
        if !dry_run {
            self.carry_out(&wanted, &mut report);
        }
        Ok(report)
    }

    /// Two folders that are applied at once, on two servers, would leave a mix of both.
    fn await_apply_lease(&self) -> Result<Lease, JobsError> {
        loop {
            if let Some(lease) = self.server_store()?.lease_apply()? {
                return Ok(lease);
            }
            if self.is_closing.load(Relaxed) {
                return Err(JobsError::Stopping);
            }
            std::thread::sleep(LEASE_POLL);
        }
    }

    /// They are loaded side by side, and beside the `others`, so that two which want the same path are found too.
    fn check_all(
        &self,
        launcher: &Launcher,
        wanted: &BTreeMap<String, JobRequest>,
        others: Vec<(&String, &JobRequest)>,
        DeploymentReport { unchanged, removed, .. }: &DeploymentReport,
    ) -> Result<(), InvalidSubmission> {
        let environment = self.isolated_environment();
        let is_active =
            |(id, _): &(&String, &JobRequest)| self.view_of(id).is_ok_and(|view| view.status.is_active());
        let staying =
            unchanged.iter().map(|id| (id, &wanted[id])).chain(others.into_iter().filter(is_active));
        // One of these may need a secret that only its own server has.
        let mut loaded = Vec::from_iter(
            staying.filter_map(|(id, request)| self.check(launcher, id, request, &environment).ok()),
        );
        for (id, request) in wanted.iter().filter(|(id, _)| unchanged.binary_search(id).is_err()) {
            let prepared = self.check(launcher, id, request, &environment)?;
            if prepared.view.kind == Kind::Workflow {
                let file = &request.submission.file;
                return Err(InvalidSubmission::Folder(format!(
                    "{file}: a workflow without a `schedule` is no job to apply"
                )));
            }
            if let Work::Flow { flow, .. } = &prepared.work {
                launcher.pools.check(id, &flow.pools).or_else(|conflict| match &conflict {
                    InvalidSubmission::PoolConflict { job, .. } if removed.contains(job) => Ok(()),
                    _ => Err(conflict),
                })?;
            }
            loaded.push(prepared);
        }
        Ok(())
    }

    /// A job's state belongs to its id, so a file that is only renamed would begin its output anew.
    fn check_renames(
        &self,
        launcher: &Launcher,
        wanted: &BTreeMap<String, JobRequest>,
        current: &BTreeMap<String, JobRequest>,
        DeploymentReport { created, removed, kept, .. }: &DeploymentReport,
    ) -> Result<(), InvalidSubmission> {
        let files_of = |id: &String, request: &JobRequest| match self.check(
            launcher,
            id,
            request,
            &self.isolated_environment(),
        ) {
            Ok(PreparedJob { work: Work::Flow { flow, .. }, .. }) => flow.summary.growing_files().to_vec(),
            _ => Vec::new(),
        };
        let mut writers = BTreeMap::new();
        for id in removed.iter().chain(kept) {
            let written = files_of(id, &current[id])
                .into_iter()
                .filter(|file| file.metadata().is_ok_and(|file| file.len() > 0));
            writers.extend(written.map(|file| (file, id)));
        }
        for id in created.iter().filter(|_| !writers.is_empty()) {
            if let Some((file, old)) =
                files_of(id, &wanted[id]).iter().find_map(|file| writers.get_key_value(file))
            {
                return Err(InvalidSubmission::Folder(format!(
                    "the new job `{id}` would overwrite {}, which `{old}` has written; keep the old name, write to another file, or cancel `{old}` and move that file away",
                    file.display()
                )));
            }
        }
        Ok(())
    }

    /// Jobs go before others come, since those may want their paths and ports.
    fn carry_out(&self, wanted: &BTreeMap<String, JobRequest>, report: &mut DeploymentReport) {
        let submit = |id: &str| self.submit_request(id, &wanted[id]);
        let mut failed =
            each_in_parallel(&report.removed, |id| self.perform(id, &Operation::Remove).map(drop));
        failed.extend(each_in_parallel(&report.changed, submit));
        failed.extend(each_in_parallel(&report.created, submit));
        // A job that was refused for a path that another has since given up has lost nothing by trying.
        let refused = failed.extract_if(.., |id, error| wanted.contains_key(id) && is_refusal(error));
        let refused = Vec::from_iter(refused.map(|(id, _)| id));
        failed.extend(each_in_parallel(&refused, submit));

        for ids in [&mut report.created, &mut report.changed, &mut report.removed] {
            ids.retain(|id| !failed.contains_key(id));
        }
        report.failed = failed.into_iter().map(|(id, error)| (id, error.to_string())).collect();
    }
}

fn is_refusal(error: &JobsError) -> bool {
    match error {
        JobsError::Invalid(_) => true,
        JobsError::Forwarded(refusal) => refusal.0 == axum::http::StatusCode::BAD_REQUEST,
        _ => false,
    }
}

fn requests_by_id(jobs: Vec<AppliedJob>) -> Result<BTreeMap<String, JobRequest>, InvalidSubmission> {
    let mut requests = BTreeMap::new();
    for AppliedJob { id, file, files, params } in jobs {
        let submission = Submission { id: Some(id), file, files, ..Submission::default() };
        let id = choose_id(&submission)?;
        let params = params.into_iter().map(|(name, value)| (name, value.get().into())).collect();
        if requests
            .insert(id.clone(), JobRequest { submission, replay: None, applied: Some(params) })
            .is_some()
        {
            return Err(InvalidSubmission::Folder(format!(
                "two jobs have the id `{id}`; rename the file of one"
            )));
        }
    }
    Ok(requests)
}

/// Of several with one id, it has the one that `apply` has made.
fn current_requests(launcher: &Launcher) -> Result<BTreeMap<String, JobRequest>, JobsError> {
    let mut requests = BTreeMap::new();
    for (id, json) in launcher.servers.submissions()? {
        let request = parse_request(&json)?;
        if request.applied.is_some() || !requests.contains_key(&id) {
            requests.insert(id, request);
        }
    }
    Ok(requests)
}

/// The errors, by id.
fn each_in_parallel(
    ids: &[String],
    work: impl Fn(&str) -> Result<(), JobsError> + Sync,
) -> BTreeMap<String, JobsError> {
    let waiting = Mutex::new(ids.iter());
    let next = || waiting.lock().next();
    let errors = Mutex::new(BTreeMap::new());
    let work_off = || {
        while let Some(id) = next() {
            if let Err(error) = work(id) {
                errors.lock().insert(id.clone(), error);
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..ids.len().min(MAX_PARALLEL_JOBS) {
            // With fewer threads it only takes longer.
            let _ = std::thread::Builder::new().stack_size(crate::STACK_BYTES).spawn_scoped(scope, work_off);
        }
        work_off();
    });
    errors.into_inner()
}

/// As a unified diff, without the secrets that are known.
fn difference(old: &JobRequest, new: &JobRequest) -> String {
    let [old_texts, new_texts] = [old, new].map(texts);
    let names: BTreeSet<_> = old_texts.keys().chain(new_texts.keys()).collect();
    let mut difference = String::new();
    if old.applied.is_none() {
        difference += "it was submitted, and is applied from now on\n";
    }
    for name in names {
        let [before, after] =
            [&old_texts, &new_texts].map(|texts| texts.get(name).map_or("", String::as_str));
        difference += &TextDiff::from_lines(before, after)
            .unified_diff()
            .context_radius(2)
            .header(name, name)
            .to_string();
    }
    let no_variables = BTreeSet::new();
    old.secrets(&no_variables).and([&new.secrets(&no_variables)].into_iter()).hide(&difference)
}

/// Its files, and its parameters as one more.
fn texts(request: &JobRequest) -> BTreeMap<String, String> {
    let params = request.submission.params.iter().chain(request.applied.iter().flatten());
    let mut texts = request.submission.files.clone();
    texts.insert("params".into(), params.map(|(name, value)| format!("{name}: {value}\n")).collect());
    texts
}
