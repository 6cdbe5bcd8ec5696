//! Asks the system whether a pool's threads are computing or blocked.

use std::time::{Duration, Instant};

use crate::monitor::ProcessUsage;

/// The system's name for a thread, where it has one that others can ask about.
#[derive(Clone, Copy)]
pub(super) struct SystemThread(Option<i32>);

impl SystemThread {
    pub fn current() -> Self {
        #[cfg(target_os = "linux")]
        return Self(Some(nix::unistd::gettid().as_raw()));
        #[cfg(not(target_os = "linux"))]
        return Self(None);
    }

    /// Unlike CPU time, this also holds for a thread that a quota or another process keeps waiting.
    fn is_runnable(self) -> Option<bool> {
        let stat = std::fs::read(format!("/proc/self/task/{}/stat", self.0?)).ok()?;
        // The state follows the thread's name, which is in parentheses and may contain more of them.
        let name_end = stat.iter().rposition(|&byte| byte == b')')?;
        Some(*stat.get(name_end + 2)? == b'R')
    }
}

/// The share of these threads that are on a CPU or waiting for one, if the system says.
pub(super) fn runnable_share(threads: &[SystemThread]) -> Option<f64> {
    let mut known = 0_u32;
    let mut runnable = 0_u32;
    for is_runnable in threads.iter().filter_map(|thread| thread.is_runnable()) {
        known += 1;
        runnable += u32::from(is_runnable);
    }
    (known > 0).then(|| f64::from(runnable) / f64::from(known))
}

/// Stands in where the state of threads is not known.
#[derive(Default)]
pub(super) struct CpuMeter {
    last: Option<(Instant, Duration)>,
}

impl CpuMeter {
    /// The share of `cpus` that the process has used since the last call, in quarters, as the system's
    /// accounts are coarse.
    pub fn busy_share(&mut self, cpus: usize, now: Instant) -> Option<f64> {
        let usage = ProcessUsage::now().ok()?;
        let used = usage.user_time + usage.system_time;
        let (then, used_then) = self.last.replace((now, used))?;
        let share = used.saturating_sub(used_then).div_duration_f64(now - then) / cpus as f64;
        Some(((4.0 * share).round() / 4.0).min(1.0))
    }
}
