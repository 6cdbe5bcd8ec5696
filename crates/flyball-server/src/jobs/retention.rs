//! The thread that deletes what has become too old, a page at a time.

use std::sync::Weak;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use flyball_component::settings;
use flyball_store::Error;
use flyball_workflow_host::InstanceRetention;
use jiff::Timestamp;
use serde::Deserialize;

use super::Jobs;

const MIN_INTERVAL: Duration = Duration::from_secs(1);
const MAX_INTERVAL: Duration = Duration::from_secs(60);
/// Lets the instances have most rounds while a backlog is deleted.
const PAGE_PAUSE: Duration = Duration::from_millis(10);
const AUDIT_PAGE_SIZE: i64 = 200;

/// The key `retention` of the settings file: how long each is kept.
#[derive(Clone, Copy, Default, Deserialize)]
pub struct Retention {
    instances: Option<settings::Duration>,
    history: Option<settings::Duration>,
    events: Option<settings::Duration>,
    audit: Option<settings::Duration>,
}

impl Retention {
    /// None if there is nothing to delete.
    fn interval(&self) -> Option<Duration> {
        let ages = [self.instances, self.history, self.events, self.audit];
        Some((ages.into_iter().flatten().map(|age| age.0).min()? / 4).clamp(MIN_INTERVAL, MAX_INTERVAL))
    }

    fn of_instances(&self) -> InstanceRetention {
        let [instances, history, events] =
            [self.instances, self.history, self.events].map(|age| age.map(|age| age.0));
        InstanceRetention { instances, history, events }
    }
}

pub(super) fn run(jobs: &Weak<Jobs>) {
    if let Some(jobs) = jobs.upgrade()
        && let Some(store) = &jobs.environment.services.store
        && let Err(error) = store.remove_unused_leases()
    {
        jobs.log.named("retention").warn(error);
    }
    while let Some(jobs) = jobs.upgrade().filter(|jobs| !jobs.is_closing.load(Relaxed)) {
        let Some(retention) = jobs.launcher.as_ref().map(|launcher| launcher.retention) else { return };
        let Some(interval) = retention.interval() else { return };
        let has_more = jobs.forget_page(&retention).unwrap_or_else(|error| {
            jobs.log.named("retention").warn(error);
            false
        });
        drop(jobs);
        std::thread::sleep(if has_more { PAGE_PAUSE } else { interval });
    }
}

impl Jobs {
    fn forget_page(&self, retention: &Retention) -> Result<bool, Error> {
        // A job that is an instance has to hear of its end while that is still there.
        self.refresh_instance_jobs();
        let mut has_more = self.workflows.forget_old(retention.of_instances())?;
        if let Some((age, store)) = retention.audit.zip(self.environment.services.store.as_ref()) {
            let before = Timestamp::now().as_microsecond() - age.0.as_micros() as i64;
            has_more |= store.audit_log().forget(before, AUDIT_PAGE_SIZE)?;
        }
        Ok(has_more)
    }
}
