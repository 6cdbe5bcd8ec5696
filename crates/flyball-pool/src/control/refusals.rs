//! What refusals say about the level.

/// This many refusals with no success between them are no accident.
const RUN: u32 = 3;

/// A level that was refused is tried again only after this many successes for each refusal.
const SUCCESSES_PER_REFUSAL: f64 = 40.0;

/// However many refusals there were, no more than this many must be made up for.
const MOST_OWED: f64 = 3.0;

#[derive(Debug, Clone, Default)]
pub(super) struct Refusals {
    in_a_row: u32,
    owed: f64,
}

impl Refusals {
    pub fn succeeded(&mut self) {
        self.in_a_row = 0;
        self.owed = (self.owed - 1.0 / SUCCESSES_PER_REFUSAL).max(0.0);
    }

    /// The level to go to when an attempt was refused that had `ahead` others in flight before it.
    pub fn lower(&mut self, level: usize, ahead: usize) -> Option<usize> {
        self.in_a_row = self.in_a_row.saturating_add(1);
        self.owed = (self.owed + 1.0).min(MOST_OWED);
        (ahead < level).then(|| if self.in_a_row >= RUN { ahead } else { level - 1 })
    }

    pub fn are_made_up_for(&self) -> bool {
        self.owed == 0.0
    }
}
