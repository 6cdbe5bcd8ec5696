//! Deletes what has become too old.

use std::time::Duration;

use flyball_store::Error;

use super::Workflows;
use crate::time::{microseconds, now};

const PAGE_SIZE: i64 = 500;

/// How long each is kept.
#[derive(Clone, Copy, Default)]
pub struct InstanceRetention {
    /// Instances that are completed or cancelled. Default: for ever.
    pub instances: Option<Duration>,
    /// Their histories. Default: as long as they are.
    pub history: Option<Duration>,
    /// Events. Default: 30 days.
    pub events: Option<Duration>,
}

impl Workflows {
    /// Deletes a page of each kind that is past its time, and says whether there may be more.
    pub fn forget_old(&self, retention: InstanceRetention) -> Result<bool, Error> {
        self.execute(move |round| {
            let mut has_more = false;
            if let Some(age) = retention.instances {
                has_more |= round.transaction.forget_instances(now() - microseconds(age), PAGE_SIZE)?;
            }
            if let Some(age) = retention.history {
                has_more |= round.transaction.forget_histories(now() - microseconds(age), PAGE_SIZE)?;
            }
            if let Some(age) = retention.events {
                has_more |= round.keep_events_for(microseconds(age))?;
            }
            Ok(has_more)
        })
    }
}
