//! The end of a job: committing its output, and releasing what it holds.
//!
//! No writer commits until all have prepared, and no source until all writers have committed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Job;
use crate::error::JobError;
use crate::stage::{Action, SinkWriter, with_inner_stages};
use crate::step::{BatchWriter, Passage, Writer};

/// How long the end of a cancelled job waits for a writer, which may be stuck on a full pipe.
const WRITER_TIMEOUT: Duration = Duration::from_millis(500);

/// Sources that wait for news come back within this time.
const SOURCE_TIMEOUT: Duration = Duration::from_millis(250);

/// A writer that has been taken out of its stage.
struct TakenWriter {
    writer: Box<dyn Writer>,
    /// True inside a scope, where no run is known to be the last.
    needs_finish: bool,
}

impl Job {
    /// Commits the writers of a job that ran to its end. A job that is not over is cancelled.
    pub fn finish(&self) -> Result<(), JobError> {
        let committed = self.commit();
        self.release_resources();
        committed
    }

    fn commit(&self) -> Result<(), JobError> {
        self.cancel();
        let error = self.runner.scheduler.lock().error();
        if let Some(error) = error {
            return Err(error);
        }
        self.save_stateful_operators();
        let mut writers: Vec<_> = self.take_writers().collect();
        for taken in &mut writers {
            if taken.needs_finish {
                taken.writer.finish()?;
            }
        }
        for taken in &mut writers {
            taken.writer.prepare()?;
        }
        for taken in &mut writers {
            taken.writer.commit()?;
        }
        self.commit_sources()?;
        for stage in self.runner.stages.iter() {
            stage.announce_barrier(Passage::END);
        }
        Ok(())
    }

    /// Has the sources send their last acknowledgements. It comes after [`Self::finish`].
    pub fn close_sources(&self) {
        for stage in self.runner.stages.iter() {
            if let Action::Pull(source, _) = &stage.action
                && stage.is_shared_source
                && let Some(mut source) = source.try_lock_for(SOURCE_TIMEOUT)
            {
                source.close();
            }
        }
    }

    fn save_stateful_operators(&self) {
        for stage in with_inner_stages(&self.runner.stages) {
            if let Action::Stateful { operator, .. } = &stage.action {
                operator.lock().checkpoint();
            }
        }
    }

    fn commit_sources(&self) -> Result<(), JobError> {
        for stage in self.runner.stages.iter() {
            // One that is still blocked in a read has not come to an end.
            if let Action::Pull(source, _) = &stage.action
                && let Some(mut source) = source.try_lock_for(SOURCE_TIMEOUT)
            {
                source.commit()?;
            }
        }
        Ok(())
    }

    /// Batch writers have nothing to commit, and are dropped.
    fn take_writers(&self) -> impl Iterator<Item = TakenWriter> {
        with_inner_stages(&self.runner.stages).into_iter().filter_map(|stage| {
            let Action::Write { writer, is_in_scope, .. } = &stage.action else { return None };
            let writer = writer.try_lock_for(WRITER_TIMEOUT)?.take()?;
            match writer {
                SinkWriter::Stream(writer) => Some(TakenWriter { writer, needs_finish: *is_in_scope }),
                SinkWriter::Batch(writer) => {
                    wait_until_unused(&writer);
                    None
                }
            }
        })
    }

    fn release_resources(&self) {
        self.cancel();
        self.runner.suspensions.cancel_all();
        // A source that is blocked in a read keeps the stages alive, so the writers are dropped here.
        self.take_writers().for_each(drop);
    }
}

/// Gives the writes in flight of a cancelled job a moment to end.
fn wait_until_unused(writer: &Arc<dyn BatchWriter>) {
    let deadline = Instant::now() + WRITER_TIMEOUT;
    while Arc::strong_count(writer) > 1 && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(1));
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.release_resources();
    }
}
