use std::fs::File;
use std::path::Path;

use crate::Error;

/// SQLite's writers poll for their turn, so a busy one could shut out the others for good. A writer holds this while
/// it polls, which keeps the busy one from starting again.
pub(crate) struct Turnstile(Option<File>);

impl Turnstile {
    /// A private database needs none.
    pub fn beside(database: Option<&Path>) -> Result<Self, Error> {
        let open = |file: &Path| {
            File::create(file.with_extension("turn")).map_err(|error| Error::about(file, error))
        };
        database.map(open).transpose().map(Self)
    }

    /// It only makes things fair, so `begin` is called even if the lock fails.
    pub fn pass<T>(&self, begin: impl FnOnce() -> T) -> T {
        let _ = self.0.as_ref().map(File::lock);
        let begun = begin();
        let _ = self.0.as_ref().map(File::unlock);
        begun
    }
}
