//! Keeps this server's replicas in line with the store.
//!
//! A server has at most one replica of a job. It leaves that for the first if no other server takes the first and the job
//! needs one: to read schedules, files and tables, or to carry out a request.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use flyball_store::{Poll, ReplicaRow};

use crate::jobs::failures::Failure;
use crate::jobs::replacing::REPLACE_TIMEOUT;
use crate::jobs::replica::Replica;
use crate::jobs::stored::{copy_to_others, parse_record, parse_request};
use crate::jobs::{Job, Jobs, JobsError, Launcher};
use crate::view::Status;

/// How long servers without a replica of a job have to take its first.
pub(super) const PROMOTION_DELAY: Duration = Duration::from_millis(750);
/// How long a replica that gives way to the first may take to finish its messages.
const PROMOTION_TIMEOUT: Duration = Duration::from_secs(1);

/// Since when the first replica of each job has had no server.
#[derive(Default)]
pub(super) struct Vacancies(HashMap<String, Instant>);

impl Jobs {
    pub(super) fn follow(self: &Arc<Self>, launcher: &Launcher, poll: &Poll, vacancies: &mut Vacancies) {
        let rows: HashMap<_, _> = poll.replicas.iter().map(|row| ((&*row.id, row.number), row)).collect();
        for job in self.list() {
            let Some(replica) = &job.replica else {
                if rows.contains_key(&(&*job.id, 1)) {
                    let id = job.id.clone();
                    self.work_on(&job.id, move |jobs| jobs.report(&id, jobs.give_way_to_replicas(&id)));
                }
                continue;
            };
            let row = rows.get(&(&*job.id, replica.number()));
            let is_current = |row: &&ReplicaRow| {
                row.revision == replica.revision() && row.holder == launcher.servers.process
            };
            if replica.is_lost() || !row.is_some_and(is_current) {
                let id = job.id.clone();
                self.work_on(&job.id, move |jobs| jobs.report(&id, jobs.refresh_replica(&id)));
            }
        }
        self.fill_vacancies(launcher, poll, vacancies);
    }

    fn fill_vacancies(self: &Arc<Self>, launcher: &Launcher, poll: &Poll, Vacancies(since): &mut Vacancies) {
        let alive: HashSet<i64> =
            poll.servers.iter().filter(|server| server.is_alive).map(|server| server.process).collect();
        let own_number =
            |id: &str| self.find(id).ok().map(|job| job.replica.as_ref().map(|replica| replica.number()));
        let is_vacant = |row: &&ReplicaRow| match row.holder == launcher.servers.process {
            true => own_number(&row.id) != Some(Some(row.number)),
            false => !alive.contains(&row.holder),
        };
        let now = Instant::now();
        let earlier = std::mem::take(since);
        let mut wanted = Vec::new();
        let mut seen = HashSet::new();
        for row in poll.replicas.iter().filter(is_vacant) {
            let may_promote = row.number == 1 && {
                let vacant_since = earlier.get(&row.id).copied().unwrap_or(now);
                since.insert(row.id.clone(), vacant_since);
                now - vacant_since >= PROMOTION_DELAY
            };
            let may_take = match self.find(&row.id) {
                Ok(own) => may_promote && own.replica.as_ref().is_some_and(|own| !own.is_self_sufficient()),
                Err(_) => true,
            };
            if may_take && seen.insert(&row.id) && !launcher.id_locks.is_held(&row.id) {
                wanted.push(row);
            }
        }
        // Taking only a share each time spreads the jobs of a dead server over the others.
        let share = wanted.len().div_ceil(alive.len().max(1));
        for row in fastrand::choose_multiple(wanted, share) {
            let (id, number) = (row.id.clone(), row.number);
            self.work_on(&row.id, move |jobs| jobs.report(&id, jobs.fill_vacancy(&id, number)));
        }
    }

    fn report(&self, id: &str, result: Result<(), JobsError>) {
        if let Err(error) = result {
            self.log.named(id).error(error);
        }
    }

    /// Removes a plain job whose id has been given to one with replicas, on another server.
    fn give_way_to_replicas(&self, id: &str) -> Result<(), JobsError> {
        let Some(job) = self.find(id).ok().filter(|job| job.replica.is_none()) else { return Ok(()) };
        if self.first_status(id)?.is_some() {
            self.stop(&job, Status::Running, REPLACE_TIMEOUT);
            self.launcher()?.stored.remove(&job)?;
            self.drop_from_list(&job);
            self.log.named(id).info("replaced by a job with `replicas`");
        }
        Ok(())
    }

    /// The stored status of the first replica, if the job has any.
    fn first_status(&self, id: &str) -> Result<Option<Status>, JobsError> {
        let (_, rows) = self.launcher()?.servers.jobs(Some(id))?;
        let first = rows.iter().find(|row| row.seat == -1).map(|row| parse_record(&row.summary));
        Ok(first.transpose()?.map(|record| record.view.status))
    }

    /// A replica that runs does not give way to a first that has failed for good.
    fn fill_vacancy(&self, id: &str, number: usize) -> Result<(), JobsError> {
        let is_running = self.find(id).is_ok_and(|own| own.running().is_some());
        if is_running && self.first_status(id)? == Some(Status::Failed) {
            return Ok(());
        }
        self.take_replica(id, number)
    }

    /// The caller has the lock of `id`.
    pub(super) fn take_replica(&self, id: &str, number: usize) -> Result<(), JobsError> {
        let old = self.find(id).ok();
        if old.as_ref().is_some_and(|old| number > 1 || old.is_in_charge()) {
            return Ok(());
        }
        let Some(replica) = Replica::lease(&self.environment, id, number)? else { return Ok(()) };
        if let Some(old) = &old {
            self.stop(old, Status::Running, PROMOTION_TIMEOUT);
            self.drop_from_list(old);
        }
        self.load_replica(id, &replica, None)
    }

    /// What was polled may be out of date by now, so this looks again.
    fn refresh_replica(&self, id: &str) -> Result<(), JobsError> {
        let Ok(job) = self.find(id) else { return Ok(()) };
        let Some(replica) = &job.replica else { return Ok(()) };
        if !replica.is_lost() {
            return self.load_replica(id, replica, Some(&job));
        }
        if let Some(running) = job.running() {
            running.job.cancel();
        }
        self.stop(&job, Status::Running, Duration::ZERO);
        self.drop_from_list(&job);
        self.log
            .named(id)
            .warn("another server has taken this job over, since this one was not heard of for a while");
        Ok(())
    }

    /// Has the replica run what is stored for it, in place of `old`.
    fn load_replica(
        &self,
        id: &str,
        replica: &Arc<Replica>,
        old: Option<&Arc<Job>>,
    ) -> Result<(), JobsError> {
        let launcher = self.launcher()?;
        // The first replica's revision changes under this lock.
        let state = old.map(|old| old.state.lock());
        let stored = replica.store.take()?;
        if old.is_some() && stored.as_ref().is_some_and(|stored| stored.revision == replica.revision()) {
            return Ok(());
        }
        drop(state);
        let Some(stored) = stored else {
            if let Some(old) = old {
                self.stop(old, Status::Running, REPLACE_TIMEOUT);
                self.drop_from_list(old);
            }
            return Ok(());
        };
        let record = parse_record(&stored.summary)?;
        let request = parse_request(&stored.submission)?;
        if replica.is_first() {
            // Its last server may have died before it could.
            copy_to_others(&record, replica)?;
        }

        // It is loaded before the old one stops, so that requests wait for it.
        let is_active = record.view.status.is_active();
        let prepared =
            is_active.then(|| self.prepare(launcher, id, &request, Some(replica), !replica.is_first()));
        if let Some(old) = old {
            self.stop(old, Status::Running, REPLACE_TIMEOUT);
        }
        replica.set(stored.revision, request.clone());
        let job = self.insert_stored(record, Some(&request), Some(replica.clone()));
        let Some(prepared) = prepared else { return Ok(()) };
        self.log.named(id).info(format_args!("replica {} starts on this server", replica.number()));
        let launch = |prepared| self.launch_again(launcher, &job, &request, prepared, Some(replica.clone()));
        if let Err(error) = prepared.map_err(JobsError::from).and_then(launch) {
            self.fail(&job, Failure::new(error));
        }
        Ok(())
    }
}
