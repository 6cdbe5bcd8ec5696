//! The memory and CPU time of this process.

use std::io;
use std::time::Duration;

/// What this process uses, over all its threads and without its children.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct ProcessUsage {
    /// Bytes in physical memory now. Known on Linux.
    pub memory: Option<u64>,
    /// The most bytes that have been in physical memory at once. Known on Linux.
    pub peak_memory: Option<u64>,
    /// CPU time spent in the program's own code.
    #[cfg_attr(feature = "serde", serde(serialize_with = "super::serialize::seconds"))]
    pub user_time: Duration,
    /// CPU time spent in the kernel on its behalf.
    #[cfg_attr(feature = "serde", serde(serialize_with = "super::serialize::seconds"))]
    pub system_time: Duration,
}

impl ProcessUsage {
    /// Asks the system.
    ///
    /// # Errors
    ///
    /// If the system does not answer, or is not a Unix.
    pub fn now() -> io::Result<Self> {
        let (user_time, system_time) = cpu_times()?;
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let bytes = |label| {
            let size = status.lines().find_map(|line| line.strip_prefix(label))?;
            Some(size.strip_suffix("kB")?.trim().parse::<u64>().ok()? * 1024)
        };
        Ok(Self { memory: bytes("VmRSS:"), peak_memory: bytes("VmHWM:"), user_time, system_time })
    }
}

#[cfg(unix)]
fn cpu_times() -> io::Result<(Duration, Duration)> {
    use nix::sys::resource::{UsageWho, getrusage};
    use nix::sys::time::{TimeVal, TimeValLike};

    let usage = getrusage(UsageWho::RUSAGE_SELF)?;
    let duration = |time: TimeVal| Duration::from_micros(time.num_microseconds().unsigned_abs());
    Ok((duration(usage.user_time()), duration(usage.system_time())))
}

#[cfg(not(unix))]
fn cpu_times() -> io::Result<(Duration, Duration)> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "CPU time is read only on Unix systems"))
}
