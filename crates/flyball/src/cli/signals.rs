use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};

use crate::cli::error::CliError;

/// Requests to stop.
pub struct Signals {
    arrived: Arc<AtomicBool>,
    /// Stays set after the first.
    pub must_stop: Arc<AtomicBool>,
}

impl Signals {
    pub fn listen() -> Result<Self, CliError> {
        let arrived = Arc::new(AtomicBool::new(false));
        let must_stop = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            for flag in [&arrived, &must_stop] {
                signal_hook::flag::register(signal, flag.clone())
                    .map_err(|error| CliError::Failed(format!("cannot listen for signals: {error}")))?;
            }
        }
        // A write past `ulimit -f` then fails as on a full disk, and is undone, where the signal would leave it torn.
        let _ = signal_hook::flag::register(SIGXFSZ, Arc::default());
        Ok(Self { arrived, must_stop })
    }

    /// Whether one has come since the last call.
    pub fn take(&self) -> bool {
        self.arrived.swap(false, Relaxed)
    }
}
