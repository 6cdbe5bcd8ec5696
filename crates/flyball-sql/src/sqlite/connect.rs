//! Opening a SQLite file. Its waits for locks can be cancelled.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rusqlite::Connection;
use tempfile::TempDir;

use super::{Driver, stopped};
use crate::{CACHED_STATEMENTS, Error, Kind, LOCK_TIMEOUT};

/// Once a transaction's changes spill into the file, readers are locked out until it ends. This is 256 MiB.
const PAGES_BEFORE_SPILLING: usize = 65_536;

pub(crate) struct Connector {
    path: Option<PathBuf>,
    /// Holds `:memory:`, because SQLite's own cannot be read beside an open transaction.
    scratch: Mutex<Option<TempDir>>,
}

impl Connector {
    pub fn new(path: Option<PathBuf>) -> Self {
        Self { path, scratch: Mutex::default() }
    }

    pub async fn connect(self: &Arc<Self>) -> Result<Driver, Error> {
        let connector = self.clone();
        let mut driver =
            tokio::task::spawn_blocking(move || connector.open()).await.map_err(|_| stopped())??;
        // These read the file, so they wait for locks, and must do so where they can be cancelled.
        let durability = if self.path.is_some() { "" } else { "pragma synchronous = off;" };
        driver
            .control(&format!(
                "{durability} pragma cache_spill = {PAGES_BEFORE_SPILLING}; pragma cache_spill = on"
            ))
            .await?;
        Ok(driver)
    }

    fn open(self: Arc<Self>) -> Result<Driver, Error> {
        let path = self.path.clone().map_or_else(|| self.scratch_file(), Ok)?;
        let mut connection = Connection::open(&path).map_err(|_| {
            let has_folder =
                path.parent().is_none_or(|folder| folder.as_os_str().is_empty() || folder.is_dir());
            let (kind, reason) = if has_folder {
                (Kind::Denied, "check that it is a file that you may read and write")
            } else {
                (Kind::Missing, "its folder does not exist")
            };
            Error::new(kind, format!("cannot open {}: {reason}", path.display()))
        })?;
        connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
        let cancelled = Arc::new(AtomicBool::new(false));
        let while_running = cancelled.clone();
        let while_waiting = cancelled.clone();
        let mut since = Instant::now();
        connection.progress_handler(10_000, Some(move || while_running.load(Ordering::Relaxed)))?;
        connection.busy_handler(Some(move |tries: i32| {
            if tries == 0 {
                since = Instant::now();
            }
            std::thread::sleep(Duration::from_micros(100 << tries.clamp(0, 5)));
            since.elapsed() < LOCK_TIMEOUT && !while_waiting.load(Ordering::Relaxed)
        }))?;
        Ok(Driver {
            connection: Arc::new(Mutex::new(connection)),
            cancelled,
            in_transaction: false,
            _connector: self,
        })
    }

    fn scratch_file(&self) -> Result<PathBuf, Error> {
        let mut scratch = self.scratch.lock();
        let folder = scratch.take().map_or_else(|| TempDir::with_prefix("flyball-"), Ok);
        let folder = folder
            .map_err(|error| Error::new(Kind::Denied, format!("cannot make a temporary folder: {error}")))?;
        Ok(scratch.insert(folder).path().join("memory.db"))
    }
}
