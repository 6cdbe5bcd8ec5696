//! How far a log has been written, committed and consumed.

use std::collections::VecDeque;
use std::time::Instant;

use flyball_engine::Task;
use rangemap::RangeSet;

use crate::buffer::segment::Segment;

#[derive(Default)]
pub(super) struct Progress {
    /// In order. The last is the tail.
    pub segments: VecDeque<Segment>,
    /// The offset of the next message to be written.
    pub end: u64,
    /// The end in the last checkpoint.
    pub committed_end: u64,
    /// The offset after the last message that has entered the job.
    pub admitted: u64,
    pub consumed: RangeSet<u64>,
    /// How many segments at the front have been consumed whole.
    pub consumed_segments: usize,
    /// The size of the others.
    pub live_bytes: u64,
    /// The `end` and `consumed` that have last been saved.
    pub saved_end: u64,
    pub is_consumed_saved: bool,
    pub has_writer_ended: bool,
    pub has_reader_ended: bool,
    /// Has the reader pulled again.
    pub waker: Option<Task>,
    pub last_warning: Option<Instant>,
}

impl Progress {
    /// The first offset from `offset` on that has not been consumed.
    pub fn first_unconsumed(&self, offset: u64) -> u64 {
        self.consumed.get(&offset).map_or(offset, |range| range.end)
    }

    /// Where the oldest segment that is still needed ends, unless that is the tail.
    pub fn oldest_segment_end(&self) -> Option<u64> {
        self.segments.get(self.consumed_segments + 1).map(|next| next.first)
    }

    /// Says whether there were any that have been consumed whole since the last call.
    pub fn count_consumed_segments(&mut self) -> bool {
        let known = self.consumed_segments;
        while self.oldest_segment_end().is_some_and(|end| end <= self.first_unconsumed(0)) {
            self.live_bytes -= self.segments[self.consumed_segments].bytes;
            self.consumed_segments += 1;
        }
        self.consumed_segments > known
    }

    pub fn tail(&mut self) -> &mut Segment {
        self.segments.back_mut().expect("an open log has a tail")
    }
}
