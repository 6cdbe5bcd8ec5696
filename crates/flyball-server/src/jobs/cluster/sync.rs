//! The thread that reads what the other servers have stored, and stores this one's figures.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use flyball_store::Poll;

use super::following::Vacancies;
use super::views::{Figures, SERVER_DOWN};
use crate::alerts::{Alert, AlertKind};
use crate::jobs::stored::{parse_record, to_json};
use crate::jobs::{Jobs, JobsError, Launcher};

const POLL_INTERVAL: Duration = Duration::from_millis(250);
const FIGURES_INTERVAL: Duration = Duration::from_secs(2);
/// Figures are stored again after this long even if they are the same, since storing a status removes them.
const FIGURES_LIFETIME: Duration = Duration::from_secs(20);
/// Long enough for a server to be restarted.
const DOWN_TIME: Duration = Duration::from_secs(30);

#[derive(Default)]
struct Synchronizer {
    vacancies: Vacancies,
    /// The keys of the requests that it has begun to answer.
    taken: HashSet<i64>,
    figures_stored: Option<Instant>,
    /// Those that were stored last and when, by id.
    figures: HashMap<String, (String, Instant)>,
    /// Since when each seat has had no live server. None once its jobs have had their alerts.
    down: HashMap<i64, Option<Instant>>,
}

pub(in crate::jobs) fn run(jobs: &Weak<Jobs>) {
    let mut synchronizer = Synchronizer::default();
    while let Some(jobs) =
        jobs.upgrade().filter(|jobs| !jobs.is_closing.load(Relaxed) && jobs.failure().is_none())
    {
        let Some(launcher) = jobs.in_cluster() else { return };
        if let Err(error) = synchronizer.run_once(&jobs, launcher) {
            jobs.log.named("server").warn(error);
        }
        drop(jobs);
        std::thread::sleep(POLL_INTERVAL);
    }
}

impl Synchronizer {
    fn run_once(&mut self, jobs: &Arc<Jobs>, launcher: &Launcher) -> Result<(), JobsError> {
        let poll = launcher.servers.poll()?;
        // A node that has lost its lease rejoins under another id.
        if !poll.servers.iter().any(|server| server.is_alive && server.process == launcher.servers.process) {
            return Ok(launcher.servers.announce(&launcher.name)?);
        }
        jobs.follow(launcher, &poll, &mut self.vacancies);
        self.answer_requests(jobs, &poll);
        self.alert_on_servers_down(jobs, launcher, &poll)?;
        let has_others = poll.servers.iter().filter(|server| server.is_alive).count() > 1;
        if has_others && self.figures_stored.is_none_or(|time| time.elapsed() >= FIGURES_INTERVAL) {
            self.store_figures(jobs, launcher)?;
        }
        Ok(())
    }

    fn answer_requests(&mut self, jobs: &Arc<Jobs>, poll: &Poll) {
        self.taken.retain(|taken| poll.requests.iter().any(|(key, _)| key == taken));
        for (key, request) in poll.requests.iter().cloned() {
            let answer = move |jobs: &Jobs| {
                let Some(launcher) = jobs.in_cluster() else { return };
                if let Err(error) = launcher.servers.answer(key, jobs.answer(&request)) {
                    jobs.log.named("server").warn(error);
                }
            };
            if !self.taken.contains(&key) && jobs.work_in_background(answer) {
                self.taken.insert(key);
            }
        }
    }

    /// The live server with the lowest seat speaks for those that cannot.
    fn alert_on_servers_down(
        &mut self,
        jobs: &Jobs,
        launcher: &Launcher,
        poll: &Poll,
    ) -> Result<(), JobsError> {
        let first_alive = poll.servers.iter().find(|server| server.is_alive);
        let is_speaker = first_alive.is_some_and(|server| server.seat == launcher.servers.seat);
        for server in &poll.servers {
            if server.is_alive {
                self.down.remove(&server.seat);
                continue;
            }
            let since = self.down.entry(server.seat).or_insert_with(|| Some(Instant::now()));
            if since.take_if(|since| since.elapsed() >= DOWN_TIME).is_none() || !is_speaker {
                continue;
            }
            for row in launcher.servers.jobs(None)?.1.iter().filter(|row| row.seat == server.seat) {
                let view = parse_record(&row.summary)?.view;
                if view.status.is_active() {
                    let text = format!("{}: {SERVER_DOWN}", server.name);
                    jobs.log.named(&view.id).warn(&text);
                    jobs.alerts.raise(Alert::of_job(AlertKind::Stalled, &view, &view.id, text));
                }
            }
        }
        Ok(())
    }

    fn store_figures(&mut self, jobs: &Jobs, launcher: &Launcher) -> Result<(), JobsError> {
        let now = Instant::now();
        self.figures_stored = Some(now);
        let mut earlier = std::mem::take(&mut self.figures);
        let mut changed = Vec::new();
        for job in jobs.list() {
            let view = jobs.show(&job);
            // Only the dead letters of a job that has ended can change.
            if !view.status.is_active() && view.dead_letter.is_none() {
                continue;
            }
            let json = to_json(Figures::of(view));
            let is_stored =
                |(stored, time): &(String, Instant)| *stored == json && now - *time < FIGURES_LIFETIME;
            let entry = earlier.remove(&job.id).filter(is_stored).unwrap_or_else(|| {
                let seat =
                    job.replica.as_ref().map_or(launcher.servers.seat, |replica| -(replica.number() as i64));
                changed.push((seat, job.id.clone(), json.clone()));
                (json.clone(), now)
            });
            self.figures.insert(job.id.clone(), entry);
        }
        if !changed.is_empty() {
            launcher.servers.put_figures(changed)?;
        }
        Ok(())
    }
}
