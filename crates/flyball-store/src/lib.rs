//! What Flyball keeps from run to run, in one SQLite file.
//!
//! This crate is a part of the `flyball` program, not an interface for other programs.

mod clerk;
mod lease;
mod ledger;
mod schema;
mod shelf;
mod turnstile;

use std::fmt;
use std::path::Path;

use clerk::Clerk;
pub use lease::Lease;
pub use ledger::*;
pub use shelf::Shelf;

const FILE: &str = "state.db";

/// An open state folder. Clones share one connection.
#[derive(Clone)]
pub struct Store(Clerk);

/// Why the state cannot be used, in words that start with its file.
#[derive(Clone, Debug)]
pub struct Error(String);

impl Store {
    /// Opens the state in `folder`, which is made if it is missing.
    pub fn open(folder: &Path) -> Result<Self, Error> {
        // Not quoted, because it may hold a password.
        if folder.to_string_lossy().contains("://") {
            return Err(Error("--state must be a folder, not a URL".into()));
        }
        let file = folder.join(FILE);
        std::fs::create_dir_all(folder).map_err(|error| Error::about(folder, error))?;
        Clerk::start(schema::open(&file)?, file).map(Self)
    }

    /// The saved results of a step with `once`.
    pub fn once(&self, flow: &str, step: &str) -> Shelf {
        Shelf::new(self.0.clone(), "once", flow, step)
    }

    /// How far a source has come, for each run id.
    pub fn positions(&self, flow: &str, step: &str) -> Shelf {
        Shelf::new(self.0.clone(), "position", flow, step)
    }

    /// A connection for the thread that runs workflows.
    pub fn ledger(&self) -> Result<Ledger, Error> {
        Ledger::open(Some(&self.0.file))
    }

    /// The sole right to run the instance `id` of a workflow, or all its instances. None if another has it.
    pub fn lease(&self, workflow: &str, id: Option<&str>) -> Result<Option<Lease>, Error> {
        Lease::take(&self.0.file.with_file_name("leases"), workflow, id)
    }

    /// Whether `folder` has state.
    pub fn exists(folder: &Path) -> bool {
        folder.join(FILE).exists()
    }

    /// Blocks until all that has been put is on the disk.
    pub fn settle(&self) {
        self.0.settle();
    }
}

impl Error {
    fn about(path: &Path, cause: impl fmt::Display) -> Self {
        Self(format!("{}: the state cannot be used: {cause}", path.display()))
    }
}

impl From<String> for Error {
    fn from(reason: String) -> Self {
        Self(reason)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Error {}
