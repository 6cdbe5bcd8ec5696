//! The dead letters of jobs. They are counted in their file, which replays, other runs and people all change.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use flyball_flow::{LetterIndex, LetterOwner, OwnLetters};
use flyball_json::Value;
use parking_lot::Mutex;

use super::{Job, Jobs, JobsError};
use crate::view::{JobView, Kind};

/// Follows a job's id in the id of its replay.
pub(super) const REPLAY_SUFFIX: &str = ".replay";

/// By path, so that jobs which share a file have it read once.
#[derive(Default)]
pub(super) struct LetterIndexes(Mutex<HashMap<String, Arc<Mutex<LetterIndex>>>>);

impl LetterIndexes {
    fn of(&self, path: &str) -> Arc<Mutex<LetterIndex>> {
        let new = || Arc::new(Mutex::new(LetterIndex::new(path.into())));
        self.0.lock().entry(path.into()).or_insert_with(new).clone()
    }

    /// Forgets the files that none of `jobs` has.
    pub fn keep_only(&self, jobs: &[Arc<Job>]) {
        let paths: HashSet<_> =
            jobs.iter().filter_map(|job| job.state.lock().view.dead_letter.clone()).collect();
        self.0.lock().retain(|path, _| paths.contains(path));
    }
}

impl Jobs {
    /// A job as users are shown it. It may read the file of dead letters.
    pub(crate) fn show(&self, job: &Job) -> JobView {
        let mut view = job.view();
        // What has gone to a pipe cannot be read back, so there the count of the run stands.
        if let Some(path) = view.dead_letter.as_deref().filter(|&path| path != "-")
            && let Ok(count) = self.letter_indexes.of(path).lock().count(&own_letters(job, &view))
        {
            view.dead_letters = count;
        }
        view
    }

    /// The latest of a job's own, with secrets masked.
    pub(crate) fn dead_letters(&self, job: &Job) -> Result<Vec<Value>, JobsError> {
        let view = job.view();
        let Some(path) = &view.dead_letter else { return Ok(Vec::new()) };
        let letters = self.letter_indexes.of(path).lock().latest(&own_letters(job, &view));
        let letters = letters.map_err(JobsError::UnreadableDeadLetters)?;
        Ok(letters.iter().map(|letter| job.secrets.mask(letter)).collect())
    }
}

fn own_letters(job: &Job, view: &JobView) -> OwnLetters {
    if let Some(running) = job.running() {
        return running.summary.own_letters().clone();
    }
    let id = match view.kind {
        Kind::Replay => view.id.strip_suffix(REPLAY_SUFFIX).unwrap_or(&view.id),
        _ => &view.id,
    };
    OwnLetters::of_job(LetterOwner { flow: view.name.clone(), id: id.into() })
}
