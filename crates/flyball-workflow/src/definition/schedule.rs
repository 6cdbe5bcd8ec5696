//! When a server starts a workflow.

use croner::Cron;
use flyball_json::Value;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::{Read, Strategy};
use crate::{Time, duration};

/// A workflow's `schedule`.
pub enum Schedule {
    /// At this interval, whether or not the last instance has ended.
    Every(Value),
    /// At these times, in UTC.
    Cron(Box<Cron>),
    /// This long after the last instance has ended.
    After(Value),
    /// Whenever these events have come.
    On(Trigger),
}

/// The events that start an instance.
pub struct Trigger {
    pub(crate) strategy: Strategy,
    pub(crate) read: Read,
}

impl Schedule {
    /// The start that follows the one at `last`, or for `after` the end at `last`. None if no time does.
    pub fn after(&self, last: Time) -> Option<Time> {
        match self {
            Self::Every(interval) | Self::After(interval) => {
                Some(last + duration::length(interval, last).ok()?)
            }
            Self::Cron(cron) => {
                let second = Timestamp::from_second(last / 1_000_000).ok()?.to_zoned_datetime(TimeZone::UTC);
                Some(cron.find_next_occurrence(&second, false).ok()?.timestamp().as_microsecond())
            }
            Self::On(_) => None,
        }
    }
}
