//! Gathers alerts that say the same. It reads no clock.
//!
//! The first of a group goes at once. Later ones are counted, and go as one when the group's time is up. Failures, stalls
//! and recoveries of a job are one group, so the last that its reader gets always says how the job stands.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::{Alert, AlertKind};
use crate::view::Status;

/// How many alerts of a group may go at once in its time, each because it says something new.
const MAX_CHANGES: u32 = 4;

pub(super) struct Groups {
    time: Duration,
    open: HashMap<(AlertKind, String), Group>,
}

struct Group {
    ends: Instant,
    /// What the last alert that has gone said.
    told: Gist,
    changes: u32,
    /// The latest of those that have not gone, with the count of those that say the same.
    held: Option<Alert>,
}

/// The kind of an alert, and whether its job has failed for good.
type Gist = (AlertKind, bool);

fn gist(alert: &Alert) -> Gist {
    let is_final =
        alert.kind == AlertKind::Failed && alert.job.as_ref().is_some_and(|job| job.status == Status::Failed);
    (alert.kind, is_final)
}

impl Groups {
    pub fn new(time: Duration) -> Self {
        Self { time, open: HashMap::new() }
    }

    /// Gives the alert back if it is to go at once.
    pub fn add(&mut self, mut alert: Alert, now: Instant) -> Option<Alert> {
        let kind = match alert.kind {
            AlertKind::Recovered | AlertKind::Stalled => AlertKind::Failed,
            other => other,
        };
        let key = (kind, alert.group.clone());
        let Some(group) = self.open.get_mut(&key) else {
            self.open
                .insert(key, Group { ends: now + self.time, told: gist(&alert), changes: 1, held: None });
            return Some(alert);
        };
        if let Some(held) = group.held.take().filter(|held| held.kind == alert.kind) {
            alert.count += held.count;
        }
        if gist(&alert) != group.told && group.changes < MAX_CHANGES {
            group.told = gist(&alert);
            group.changes += 1;
            return Some(alert);
        }
        group.held = Some(alert);
        None
    }

    /// The alerts of the groups whose time is up. Those that have had none are closed, and the others begin anew.
    pub fn take_due(&mut self, now: Instant) -> Vec<Alert> {
        let mut due = Vec::new();
        self.open.retain(|_, group| {
            if group.ends > now {
                return true;
            }
            let Some(alert) = group.held.take() else { return false };
            *group = Group { ends: now + self.time, told: gist(&alert), changes: 1, held: None };
            due.push(alert);
            true
        });
        due.sort_by_key(|alert| alert.time);
        due
    }

    /// All that are held.
    pub fn take_all(&mut self, now: Instant) -> Vec<Alert> {
        self.take_due(now + self.time)
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.open.values().map(|group| group.ends).min()
    }
}

#[cfg(test)]
mod tests {
    use AlertKind::{Failed, Faulted, Recovered};

    use super::*;

    const TIME: Duration = Duration::from_secs(300);

    fn alert(kind: AlertKind, group: &str) -> Alert {
        Alert { kind, ..Alert::of_instance("id".into(), group.into(), String::new()) }
    }

    #[test]
    fn a_thousand_faults_are_one_alert_at_once_and_one_with_the_count_later() {
        let (mut groups, start) = (Groups::new(TIME), Instant::now());
        assert_eq!((0..1000).filter_map(|_| groups.add(alert(Faulted, "a"), start)).count(), 1);
        assert!(groups.add(alert(Faulted, "b"), start).is_some());
        assert!(groups.take_due(start + TIME / 2).is_empty());
        assert_eq!(Vec::from_iter(groups.take_due(start + TIME).iter().map(|alert| alert.count)), [999]);
        assert!(groups.take_due(start + 2 * TIME).is_empty());
        assert!(groups.add(alert(Faulted, "a"), start + 2 * TIME).is_some());
    }

    #[test]
    fn however_a_job_flaps_its_alerts_are_few_and_the_last_is_true() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut groups, start) = (Groups::new(TIME), Instant::now());
            let (mut now, mut sent, mut last) = (start, Vec::new(), Failed);
            for _ in 0..random.usize(1..300) {
                now += Duration::from_secs(random.u64(0..20));
                last = if random.bool() { Failed } else { Recovered };
                sent.extend(groups.take_due(now));
                sent.extend(groups.add(alert(last, "job"), now));
            }
            sent.extend(groups.take_due(now + TIME));
            assert_eq!(sent.last().unwrap().kind, last, "seed {seed}");
            let periods = (now - start).as_secs() / TIME.as_secs() + 2;
            assert!(sent.len() as u64 <= periods * u64::from(MAX_CHANGES), "seed {seed}");
        }
    }
}
