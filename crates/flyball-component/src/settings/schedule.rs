//! Cron patterns, and what they mean when a time zone's clocks change.
//!
//! A pattern for every hour follows real time. One that names hours follows the clock on the wall: a time that is
//! skipped comes right after the gap, and one that is repeated comes once.

use std::time::Duration;

use croner::Cron;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, TimeZone};

/// A cron pattern in a time zone.
pub struct Schedule {
    cron: Cron,
    zone: TimeZone,
}

impl Schedule {
    /// The error has the setting that is wrong, `cron` or `timezone`, and why.
    pub fn new(cron: &str, zone: Option<&str>) -> Result<Self, (&'static str, String)> {
        let fields = "minute, hour, day, month and weekday, as in `30 2 * * MON-FRI`";
        let cron = cron
            .parse()
            .map_err(|error| ("cron", format!("`cron` is not valid ({error}); give {fields}")))?;
        let named = |name| {
            TimeZone::get(name).map_err(|_| {
                ("timezone", format!("there is no time zone `{name}`; use a name such as `Europe/Berlin`"))
            })
        };
        let schedule = Self { cron, zone: zone.map_or(Ok(TimeZone::UTC), named)? };
        schedule.after(Timestamp::now()).ok_or(("cron", "`cron` names a time that never comes".into()))?;
        Ok(schedule)
    }

    /// The first tick after `time`.
    pub fn after(&self, time: Timestamp) -> Option<Timestamp> {
        let whole_second = Timestamp::from_second(time.as_second()).ok()?;
        if self.is_for_every_hour() {
            let zoned = whole_second.to_zoned_datetime(self.zone.clone());
            return Some(self.cron.find_next_occurrence(&zoned, false).ok()?.timestamp());
        }
        let mut wall_time = self.zone.to_datetime(whole_second);
        loop {
            wall_time = self.cron.find_next_occurrence(&wall_time, false).ok()?;
            let tick = self.first_reached(wall_time)?;
            if tick > whole_second {
                return Some(tick);
            }
        }
    }

    fn is_for_every_hour(&self) -> bool {
        (0..24).all(|hour| self.cron.pattern.hour_match(hour).unwrap_or(false))
    }

    /// When the clock first shows `wall_time`, or jumps past it.
    fn first_reached(&self, wall_time: DateTime) -> Option<Timestamp> {
        match self.zone.to_ambiguous_timestamp(wall_time).offset() {
            AmbiguousOffset::Unambiguous { offset } | AmbiguousOffset::Fold { before: offset, .. } => {
                offset.to_timestamp(wall_time).ok()
            }
            AmbiguousOffset::Gap { after, .. } => {
                let before_gap = after.to_timestamp(wall_time).ok()?;
                Some(self.zone.following(before_gap).next()?.timestamp())
            }
        }
    }

    /// How long it is from `now` to the first tick after `last`, which is nothing if that has been missed.
    pub fn wait(&self, last: Timestamp, now: Timestamp) -> Option<Duration> {
        Some(Duration::from_micros((self.after(last)?.as_microsecond() - now.as_microsecond()).max(0) as u64))
    }
}
