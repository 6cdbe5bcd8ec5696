use std::time::Duration;

use croner::Cron;
use jiff::Timestamp;
use jiff::tz::TimeZone;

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
        Some(
            self.cron
                .find_next_occurrence(&whole_second.to_zoned_datetime(self.zone.clone()), false)
                .ok()?
                .timestamp(),
        )
    }

    /// How long it is from `now` to the first tick after `last`, which is nothing if that has been missed.
    pub fn wait(&self, last: Timestamp, now: Timestamp) -> Option<Duration> {
        Some(Duration::from_micros((self.after(last)?.as_microsecond() - now.as_microsecond()).max(0) as u64))
    }
}
