//! What the two ends of a buffer share: its segments, and how far it has been written, committed and consumed.
//!
//! The scheduler calls some of this under its lock, so no file is touched under the lock of `progress`.

mod open;
mod progress;

use std::fmt::Display;
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use flyball_engine::{Backlog, BufferStop, JobError, Task};
use flyball_store::Fence;
use parking_lot::{Condvar, Mutex, MutexGuard};
use tempfile::TempDir;

use super::segment::{self, Segment};
use super::stored::{CONSUMED_ROW, END_ROW};
use crate::flow_info::FlowInfo;
use crate::log::Logger;
use crate::paths::sync;
use crate::state::{LogPosition, StateHandle, to_row};
use progress::Progress;

/// Space is given back in this many parts of the size, or in smaller ones.
const SEGMENTS: u64 = 8;
const MAX_SEGMENT_BYTES: u64 = 32 << 20;
/// How far the messages that are on their way may take a buffer past its size.
const MAX_EXCESS_BYTES: u64 = 8 << 20;
/// A buffer that is empty keeps no more than this on the disk.
const MAX_IDLE_BYTES: u64 = 256 << 10;
/// The time between checkpoints while a sink, or space on the disk, waits for one.
const HURRIED_INTERVAL: Duration = Duration::from_millis(100);
const WARNING_INTERVAL: Duration = Duration::from_secs(60);

pub(super) struct LogConfig {
    pub step: String,
    pub size: u64,
    /// Whether the step has a `buffer`.
    pub is_asked_for: bool,
    /// Present if the step gets only the messages that a checkpoint has.
    pub exactly_once: Option<Arc<LogPosition>>,
    pub state: StateHandle,
    pub flow: Arc<FlowInfo>,
    pub logger: Logger,
    /// Present in a job that another server may take over.
    pub fence: Option<Fence>,
}

/// The messages of one buffer.
pub struct Log {
    config: LogConfig,
    /// None until it is opened. It is locked before `progress`.
    tail: Mutex<Option<Tail>>,
    progress: Mutex<Progress>,
    has_room: Condvar,
}

/// The segment that is written to.
struct Tail {
    file: File,
    path: PathBuf,
    folder: PathBuf,
    /// Without checkpoints, the folder is removed with this.
    _temporary: Option<TempDir>,
}

/// What the reader can have next.
pub(super) enum Readable {
    /// These offsets, which are in this segment.
    Messages(Range<u64>, Segment),
    /// Nothing yet. The next message will be in the segment at this path.
    Nothing(PathBuf),
    End,
}

impl Log {
    pub(super) fn new(config: LogConfig) -> Self {
        Self { config, tail: Mutex::default(), progress: Mutex::default(), has_room: Condvar::new() }
    }

    /// Whether a later run goes on with it.
    fn is_kept(&self) -> bool {
        self.config.state.run().is_periodic()
    }

    fn add_segment(&self, folder: &Path) -> io::Result<(PathBuf, File)> {
        let end = self.progress.lock().end;
        let (segment, file) = Segment::create(folder, end, self.config.state.generation())?;
        let path = segment.path.clone();
        let mut progress = self.progress.lock();
        progress.segments.push_back(segment);
        progress.count_consumed_segments();
        Ok((path, file))
    }

    fn roll(&self, tail: &mut Tail) -> io::Result<()> {
        let run = self.config.state.run();
        if self.is_kept() && !run.rewinds() {
            // Only the last segment is searched for its end.
            tail.file.sync_data()?;
        }
        (tail.path, tail.file) = self.add_segment(&tail.folder)?;
        self.note_written(&tail.folder);
        Ok(())
    }

    fn note_written(&self, path: &Path) {
        if self.is_kept() {
            self.config.state.run().note_written(path);
        }
    }

    pub(super) fn segment_bytes(&self) -> u64 {
        (self.config.size / SEGMENTS).min(MAX_SEGMENT_BYTES)
    }

    /// Adds a [frame](segment::write_frame) of `count` messages, once there is room.
    pub(super) fn append(&self, frame: &mut [u8], count: u32) -> Result<(), JobError> {
        self.wait_for_room();
        let mut tail = self.tail.lock();
        let tail = tail.as_mut().expect("a log is opened before its flow starts");
        let end = self.progress.lock().end + u64::from(count);
        segment::write_frame(&mut tail.file, frame, count, end)
            .map_err(|error| write_error(&tail.path, &error))?;
        self.note_written(&tail.path);
        self.confirm_ownership()?;

        let mut progress = self.progress.lock();
        progress.end = end;
        progress.live_bytes += frame.len() as u64;
        progress.tail().bytes += frame.len() as u64;
        let is_segment_full = progress.tail().bytes >= self.segment_bytes();
        let is_warning_due = self.config.is_asked_for
            && progress.live_bytes >= self.config.size
            && progress.last_warning.is_none_or(|time| time.elapsed() > WARNING_INTERVAL);
        if is_warning_due {
            progress.last_warning = Some(Instant::now());
        }
        if self.config.exactly_once.is_some() {
            drop(progress);
            self.config.state.run().request_checkpoint(HURRIED_INTERVAL);
        } else {
            wake_reader(progress);
        }
        if is_warning_due {
            self.warn_of_fullness();
        }
        if is_segment_full {
            self.roll(tail).map_err(|error| write_error(&tail.path, &error))
        } else {
            Ok(())
        }
    }

    /// A server that has taken over has not seen what was written after that, so it must not be acknowledged.
    fn confirm_ownership(&self) -> Result<(), JobError> {
        let Some(fence) = &self.config.fence else { return Ok(()) };
        while !fence.is_valid() {
            if fence.is_lost() {
                return Err(JobError::Cancelled);
            }
            std::thread::sleep(HURRIED_INTERVAL);
        }
        Ok(())
    }

    fn wait_for_room(&self) {
        let mut progress = self.progress.lock();
        self.has_room.wait_while(&mut progress, |progress| self.must_wait(progress));
    }

    /// A writer that waits holds up barriers. So with checkpoints it first takes what is on its way, while the sources wait,
    /// and it never waits if the reader needs a barrier to make room.
    fn must_wait(&self, progress: &Progress) -> bool {
        let limit = self.config.size + if self.is_kept() { MAX_EXCESS_BYTES } else { 0 };
        let can_make_room =
            progress.oldest_segment_end().is_some_and(|end| end <= self.readable_end(progress));
        progress.live_bytes >= limit && can_make_room && !progress.has_reader_ended
    }

    fn warn_of_fullness(&self) {
        let size = ByteSize(self.config.size);
        self.config.logger.warn(format_args!("its `buffer` of {size} is full, so the steps before it wait"));
    }

    pub(super) fn end_writing(&self) {
        let mut progress = self.progress.lock();
        progress.has_writer_ended = true;
        wake_reader(progress);
        if self.config.exactly_once.is_some() {
            self.config.state.run().request_checkpoint(Duration::ZERO);
        }
    }

    fn readable_end(&self, progress: &Progress) -> u64 {
        if self.config.exactly_once.is_some() { progress.committed_end } else { progress.end }
    }

    /// What follows the messages that have [entered the job](Self::admit).
    pub(super) fn readable(&self) -> Readable {
        if !self.is_kept() {
            let consumed = self.progress.lock().first_unconsumed(0);
            self.remove_segments_before(consumed);
        }
        self.find_readable(&self.progress.lock())
    }

    fn find_readable(&self, progress: &Progress) -> Readable {
        let start = progress.first_unconsumed(progress.admitted);
        let position = progress.segments.partition_point(|segment| segment.first <= start);
        let segment = &progress.segments[position.saturating_sub(1)];
        let segment_end = progress.segments.get(position).map_or(u64::MAX, |next| next.first);
        let end = self.readable_end(progress).min(segment_end);
        match progress.consumed.gaps(&(start..end.max(start))).next() {
            Some(offsets) => Readable::Messages(offsets, segment.clone()),
            None if progress.has_writer_ended && start >= progress.end => Readable::End,
            None => Readable::Nothing(segment.path.clone()),
        }
    }

    /// Runs `waker` when there may be more to read.
    pub(super) fn wake_when_readable(&self, waker: Task) {
        let mut progress = self.progress.lock();
        progress.waker = Some(waker);
        if !matches!(self.find_readable(&progress), Readable::Nothing(_)) {
            wake_reader(progress);
        }
    }

    /// Says that the messages before `offset` have entered the job.
    pub(super) fn admit(&self, offset: u64) {
        self.progress.lock().admitted = offset;
    }

    /// For a barrier behind all that has been written.
    pub(super) fn save_end(self: &Arc<Self>, barrier: u64) {
        // The lock keeps the other end of the buffer from sealing this for its own barrier.
        let mut progress = self.progress.lock();
        let end = progress.end;
        if !self.is_kept() || std::mem::replace(&mut progress.saved_end, end) == end {
            return;
        }
        let state = &self.config.state;
        state.put(END_ROW.into(), &end.into());
        let this = self.clone();
        state.after_commit(move || {
            let mut progress = this.progress.lock();
            progress.committed_end = end;
            wake_reader(progress);
        });
        state.seal(barrier);
    }

    /// For a barrier behind all that has been consumed.
    pub(super) fn save_consumed(self: &Arc<Self>, barrier: u64) {
        let mut progress = self.progress.lock();
        if !self.is_kept() || std::mem::replace(&mut progress.is_consumed_saved, true) {
            return;
        }
        let state = &self.config.state;
        state.put(CONSUMED_ROW.into(), &to_row(&progress.consumed));
        for spent in progress.segments.range(..progress.consumed_segments) {
            state.skip_sync(&spent.path);
        }
        let (this, consumed) = (self.clone(), progress.first_unconsumed(0));
        state.after_commit(move || this.forget_before(consumed));
        state.seal(barrier);
    }

    /// For when a checkpoint has all messages before `offset` as consumed.
    fn forget_before(&self, offset: u64) {
        if let Some(position) = &self.config.exactly_once {
            position.set_consumed(offset);
        }
        if let Some(tail) = self.tail.lock().as_mut() {
            let mut progress = self.progress.lock();
            let is_tail_spent = progress.end == offset && progress.tail().bytes > MAX_IDLE_BYTES;
            drop(progress);
            // If the disk has a fault, the next write reports it.
            if is_tail_spent && self.roll(tail).and_then(|()| sync(&tail.folder)).is_err() {
                return;
            }
        }
        self.remove_segments_before(offset);
    }

    fn remove_segments_before(&self, offset: u64) {
        let mut progress = self.progress.lock();
        let count = progress.segments.partition_point(|segment| segment.first <= offset).saturating_sub(1);
        if count == 0 {
            return;
        }
        progress.consumed_segments -= count;
        let spent = Vec::from_iter(progress.segments.drain(..count));
        // It may have one of them open.
        wake_reader(progress);
        for segment in spent {
            if let Err(error) = fs::remove_file(&segment.path) {
                self.config
                    .logger
                    .warn(format_args!("{}: cannot be removed: {error}", segment.path.display()));
            }
        }
    }

    pub(super) fn damage(&self, cause: impl Display) -> String {
        let step = &self.config.step;
        format!(
            "the buffer of `{step}` is damaged ({cause}); put its files back, or give up its messages with `flyball state forget {step}/buffer`"
        )
    }
}

fn wake_reader(mut progress: MutexGuard<'_, Progress>) {
    let waker = progress.waker.take();
    drop(progress);
    if let Some(wake) = waker {
        wake();
    }
}

fn write_error(path: &Path, error: &io::Error) -> JobError {
    JobError::Fatal(format!("{}: cannot be written: {error}", path.display()))
}

impl Backlog for Log {
    fn consume(&self, offsets: Range<u64>) {
        let mut progress = self.progress.lock();
        progress.consumed.insert(offsets);
        let was_saved = std::mem::replace(&mut progress.is_consumed_saved, false);
        let has_freed_space = progress.count_consumed_segments();
        drop(progress);
        let run = self.config.state.run();
        if was_saved {
            run.mark_changed();
        }
        if has_freed_space {
            self.has_room.notify_one();
            run.request_checkpoint(HURRIED_INTERVAL);
        }
    }

    fn is_empty(&self) -> bool {
        let progress = self.progress.lock();
        progress.first_unconsumed(progress.admitted) >= progress.end
    }

    fn is_full(&self) -> bool {
        self.progress.lock().live_bytes >= self.config.size
    }

    fn end_reading(&self) {
        self.progress.lock().has_reader_ended = true;
        self.has_room.notify_one();
    }

    fn at_stop(&self) -> BufferStop {
        if !self.is_kept() {
            BufferStop::Drain
        } else if self.config.is_asked_for {
            BufferStop::Keep
        } else {
            BufferStop::TryToDrain
        }
    }
}
