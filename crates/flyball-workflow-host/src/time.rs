//! Time as workflows count it: in microseconds, since 1970.

use std::time::Duration;

use flyball_workflow::Time;

pub(crate) const SECOND: Time = 1_000_000;

pub(crate) fn now() -> Time {
    jiff::Timestamp::now().as_microsecond()
}

pub(crate) fn microseconds(duration: Duration) -> Time {
    duration.as_micros() as Time
}

/// Zero if `time` has passed.
pub(crate) fn until(time: Time) -> Duration {
    Duration::from_micros((time - now()).max(0) as u64)
}
