//! Pulls from a source on its I/O thread.
//!
//! No barrier passes from when a batch is admitted until it has been sent, so a source's position is behind exactly the
//! batches before each barrier.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Runner;
use crate::executor::Task;
use crate::message::Batch;
use crate::scheduler::{Outcome, Output, Ticket};
use crate::stage::{Action, BufferLink, Consumption};
use crate::step::Pull;

/// A source that waits for longer gives up its thread.
const MAX_WAIT_ON_OWN_THREAD: Duration = Duration::from_millis(500);

/// How long the shared timer may keep a task for a job that has ended.
const MAX_TIMER_WAIT: Duration = Duration::from_secs(60);

impl Runner {
    /// Gives no outcome while the source waits for its time or its wake-up.
    pub(super) fn pull(self: &Arc<Self>, ticket: &Ticket, now: Instant) -> Option<Outcome> {
        let stage = &self.stages[ticket.stage];
        let Action::Pull(source, projection) = &stage.action else { return None };
        let scheduler = self.scheduler.lock();
        let activity = scheduler.activity;
        let max_messages = scheduler.max_pull(ticket.stage, &self.stages, now);
        drop(scheduler);

        let mut source = source.lock();
        source.expect_at_most(max_messages);
        match source.pull(projection, now) {
            Ok(Pull::Batch(mut batch)) => {
                if !self.admit_pulled(ticket, batch.len()) {
                    return Some(Outcome::default());
                }
                source.admitted();
                if let Some(link) = &stage.buffer {
                    track_consumption(link, &mut batch);
                }
                let decoder = stage.readers[0][0];
                let mut router = self.router(ticket, self.runtime.now());
                router.send(decoder, batch);
                Some(Outcome { is_position_unsaved: !source.has_saved_position(), ..router.into_outcome() })
            }
            Ok(Pull::Later(due)) => {
                self.release_barriers(ticket);
                let wait = due.saturating_duration_since(now);
                if wait > MAX_WAIT_ON_OWN_THREAD && self.runtime.timer().is_some() {
                    self.wait_on_timer(due, self.wake_up(ticket));
                } else {
                    self.executor(ticket.executor).run_after(wait, self.pull_again(ticket));
                }
                None
            }
            Ok(Pull::Asleep(register_wake_up)) => {
                self.release_barriers(ticket);
                register_wake_up(self.wake_up(ticket));
                None
            }
            Ok(Pull::Idle) => Some(Outcome { idle_since: Some(activity), ..Outcome::default() }),
            Ok(Pull::End) => {
                if !self.admit_pulled(ticket, 0) {
                    return Some(Outcome::default());
                }
                Some(Output::SourceExhausted.into())
            }
            Err(error) => Some(error.into()),
        }
    }

    fn wait_on_timer(self: &Arc<Self>, due: Instant, wake_up: Task) {
        let wait = due.saturating_duration_since(self.runtime.now());
        let Some(timer) = self.runtime.timer().filter(|_| !wait.is_zero()) else { return wake_up() };
        let runner = Arc::downgrade(self);
        let go_on = move || {
            if let Some(runner) = runner.upgrade() {
                runner.wait_on_timer(due, wake_up);
            }
        };
        timer.run_after(wait.min(MAX_TIMER_WAIT), Box::new(go_on));
    }

    /// A task for any thread, which has the source asked again on its own.
    fn wake_up(self: &Arc<Self>, ticket: &Ticket) -> Task {
        let executor = Arc::downgrade(self.executor(ticket.executor));
        let pull_again = self.pull_again(ticket);
        Box::new(move || {
            if let Some(executor) = executor.upgrade() {
                executor.run(0.0, pull_again);
            }
        })
    }

    /// An empty outcome has the source asked again, by the usual path.
    fn pull_again(self: &Arc<Self>, ticket: &Ticket) -> Task {
        let runner = Arc::downgrade(self);
        let ticket = ticket.clone();
        Box::new(move || {
            if let Some(runner) = runner.upgrade() {
                runner.run_and_continue(&ticket, || Some(Outcome::default()));
            }
        })
    }

    /// False if the source has been ended.
    fn admit_pulled(&self, ticket: &Ticket, messages: usize) -> bool {
        self.scheduler.lock().admit_pulled(ticket.stage, messages, self.runtime.now())
    }

    /// A source that has nothing more for now has saved its position.
    fn release_barriers(self: &Arc<Self>, ticket: &Ticket) {
        let was_unsaved = self.scheduler.lock().note_saved_position(ticket.stage);
        if was_unsaved {
            self.update(|_| {});
        }
    }
}

fn track_consumption(link: &BufferLink, batch: &mut Batch) {
    let Some(offsets) = batch.offsets() else { return };
    let backlog = link.backlog.clone();
    match link.consumption {
        Consumption::Read => backlog.consume(offsets),
        Consumption::Done => batch.when_done(move || backlog.consume(offsets)),
        Consumption::Left => {}
    }
}
