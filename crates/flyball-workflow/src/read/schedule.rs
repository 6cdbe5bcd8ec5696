//! `schedule`.

use flyball_yaml::{ConfigError, Node, Verbatim};

use super::Reader;
use super::mapping::Mapping;
use crate::{Schedule, Trigger, duration};

impl Reader<'_> {
    pub(super) fn schedule(&self, node: &Node) -> Result<Schedule, ConfigError> {
        let schedule = Mapping::new(node, "`schedule`", &["every", "cron", "after", "on", "read"])?;
        let (key, node) = schedule.one_of(&["every", "cron", "after", "on"])?;
        let interval = |min_length| {
            let written = node.to_value(&Verbatim)?;
            match duration::length(&written, 0).map_err(|reason| node.error(reason))? {
                length if length < min_length => Err(node.error("`every` must be at least a millisecond")),
                _ => Ok(written),
            }
        };
        Ok(match key {
            "every" => Schedule::Every(interval(1000)?),
            "after" => Schedule::After(interval(0)?),
            "cron" => {
                let fields = "minute, hour, day, month and weekday, as in `30 2 * * MON-FRI`";
                let invalid =
                    |error| node.error(format_args!("`cron` is not valid ({error}); give {fields}"));
                let cron = Schedule::Cron(Box::new(schedule.text("cron")?.parse().map_err(invalid)?));
                cron.after(0).ok_or_else(|| node.error("`cron` names a time that never comes"))?;
                cron
            }
            _ => Schedule::On(Trigger {
                strategy: self.strategy(Mapping::new(node, "`on`", &["one", "any", "all"])?)?,
                read: schedule.setting("read")?.unwrap_or_default(),
            }),
        })
    }
}
