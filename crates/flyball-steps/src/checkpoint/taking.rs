//! Takes checkpoints while the job runs, and the last one when it has ended.

use std::fs::File;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use flyball_engine::Job;
use flyball_store::Error;

use super::pace::{FIRST_ALLOWANCE, Pace};
use super::resume::{Header, Phase};
use super::{Active, Changes, Checkpoints};

const POLL: Duration = Duration::from_millis(50);
/// The first epochs are very short, and one commit will do for them all.
const BETWEEN_COMMITS: Duration = Duration::from_millis(100);

/// How a job has ended.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ending {
    /// All that had entered it is done.
    Whole,
    /// It was told to stop, and has dropped messages.
    Stopped,
    /// It has stopped by itself.
    Failed,
}

impl Checkpoints {
    /// What the job is to be started with.
    pub fn first_allowance(&self) -> usize {
        if self.is_periodic() { FIRST_ALLOWANCE } else { usize::MAX }
    }

    /// Those of the runs that this one goes on from.
    pub fn earlier_dead_letters(&self) -> u64 {
        self.active.get().map_or(0, |active| active.header.dead_letters)
    }

    /// Whether a step has put something in that no checkpoint has yet.
    pub fn has_pending(&self) -> bool {
        let pending = self.pending.lock();
        !pending.edits.is_empty() || !pending.afterwards.is_empty()
    }

    /// Returns when the job is over, or after a checkpoint that no message has come in for. Fails the job if one cannot be
    /// stored. `saving` is called at each, while nothing moves.
    pub fn take_while_running(&self, job: &Job, dead_letters: impl Fn() -> u64, saving: impl Fn()) {
        let Some(active) = self.active.get().filter(|active| active.is_periodic) else { return };
        let (mut pace, mut began, mut committed) = (Pace::new(), Instant::now(), Instant::now());
        let mut is_last = false;
        while !job.wait(Duration::ZERO) && !is_last {
            job.checkpoint(POLL, |epoch| {
                self.gather(active, dead_letters());
                saving();
                is_last = epoch.admitted == 0;
                pace.after(&epoch, std::mem::replace(&mut began, Instant::now()).elapsed())
            });
            match pace.extension(&job.epoch(), began.elapsed()) {
                Some(allowance) => job.reopen_intake(allowance),
                None if began.elapsed() > pace.length => job.close_intake(),
                None => {}
            }
            if (is_last || committed.elapsed() > BETWEEN_COMMITS) && !job.wait(Duration::ZERO) {
                if let Err(error) = self.commit(active) {
                    self.has_failed.store(true, Relaxed);
                    return job.fail(error.to_string());
                }
                committed = Instant::now();
            }
        }
    }

    fn header(active: &Active, phase: Phase, dead_letters: u64) -> Header {
        let mut header = active.header.clone();
        (header.phase, header.dead_letters) = (phase, header.dead_letters + dead_letters);
        header
    }

    fn gather(&self, active: &Active, dead_letters: u64) {
        let (Changes { mut edits, files, afterwards }, mut gathered) =
            (std::mem::take(&mut *self.pending.lock()), self.gathered.lock());
        if !edits.is_empty() && dead_letters > 0 {
            edits.extend(Self::header(active, Phase::Running, dead_letters).edit());
        }
        gathered.edits.extend(edits);
        gathered.files.extend(files);
        gathered.afterwards.extend(afterwards);
    }

    fn commit(&self, active: &Active) -> Result<(), Error> {
        let Changes { edits, mut files, afterwards } = std::mem::take(&mut *self.gathered.lock());
        files.sort();
        files.dedup();
        // One that has been moved away, as by a rotation, is no longer this run's concern.
        for (path, file) in files.iter().filter_map(|path| Some((path, File::open(path).ok()?))) {
            file.sync_data().map_err(|error| format!("{}: cannot be written: {error}", path.display()))?;
        }
        if !edits.is_empty() {
            active.rows.write(edits)?;
        }
        afterwards.into_iter().for_each(|action| action());
        Ok(())
    }

    /// Takes the last checkpoint, and publishes the files of a finite run that has succeeded.
    pub fn conclude(&self, ending: Ending, dead_letters: u64) -> Result<(), Error> {
        let Some(active) = self.active.get() else { return Ok(()) };
        // A source that is still blocked in a read keeps all this alive, but must not keep the next run out.
        let _lease = active.lease.lock().take();
        match ending {
            Ending::Whole if self.has_failed.load(Relaxed) => {
                Err(String::from("a checkpoint could not be stored").into())
            }
            _ if self.has_failed.load(Relaxed) => Ok(()),
            Ending::Stopped => self.commit(active),
            Ending::Failed => {
                self.commit(active)?;
                active.rows.write(vec![Self::header(active, Phase::Failed, dead_letters).edit()?])
            }
            Ending::Whole if active.is_endless => {
                self.gather(active, 0);
                self.commit(active)
            }
            Ending::Whole => {
                self.gather(active, 0);
                let mut header = Self::header(active, Phase::Publishing, dead_letters);
                header.publications = std::mem::take(&mut self.publications.lock());
                for publication in &mut header.publications {
                    publication.after =
                        publication.after.map(|_| publication.to.metadata().map_or(0, |facts| facts.len()));
                    self.gathered.lock().files.push(publication.from.clone());
                }
                self.gathered.lock().edits.push(header.edit()?);
                self.commit(active)?;
                self.publish(&active.rows, header, &self.needs.lock().lockers)
            }
        }
    }
}
