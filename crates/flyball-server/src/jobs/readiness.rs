//! Whether a server can do its work. The fate of a job is no part of that: its server is needed to mend it.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::Jobs;

/// Anyone may ask, so the state gets at most one write in this time.
const PROBE_INTERVAL: Duration = Duration::from_secs(1);
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) const UNUSABLE_STATE: &str = "the state cannot be used; the log says why";

impl Jobs {
    /// The error says why it cannot, and is fit for anyone to read. It may block for as long as the state does.
    pub(crate) fn check_ready(&self) -> Result<(), &'static str> {
        if self.is_closing.load(Relaxed) {
            return Err("the server is stopping");
        }
        if self.failure().is_some() || self.outage().is_some() {
            return Err(UNUSABLE_STATE);
        }
        let Some(launcher) = &self.launcher else { return Ok(()) };
        let mut last_probe = launcher.last_probe.try_lock_for(PROBE_TIMEOUT).ok_or(UNUSABLE_STATE)?;
        let recent = last_probe.filter(|(time, _)| time.elapsed() < PROBE_INTERVAL);
        let (_, takes_writes) = *last_probe.insert(recent.unwrap_or_else(|| {
            let written = launcher.servers.announce(&launcher.name);
            (Instant::now(), written.inspect_err(|error| self.log.named("state").warn(error)).is_ok())
        }));
        if takes_writes { Ok(()) } else { Err(UNUSABLE_STATE) }
    }
}
