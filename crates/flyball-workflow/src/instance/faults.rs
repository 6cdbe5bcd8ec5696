//! Errors: who catches them, and how an instance goes on after one that nobody did.

use super::data::Data;
use super::scope::TaskScope;
use super::state::{BranchId, Frame, Next, Progress, derive_key};
use super::{Instance, Note, Turn, World};
use crate::definition::{Backoff, Catch, Kind, Retry};
use crate::duration::MAX_DURATION;
use crate::{Problem, Time, Workflow};

const DEFAULT_DELAY: Time = 100_000;

enum Recovery {
    Retry(Time),
    Catch,
}

impl Turn<'_> {
    /// Raises `problem` from the step that `branch` has just tried.
    pub(super) fn fail(&mut self, branch: BranchId, problem: Problem) {
        if self.raise(branch, self.instance.depth(branch), problem) {
            return;
        }
        // The instance stays as it was before the step, unless that step could only fail again.
        let kind = &self.task(branch).kind;
        match (kind, &self.instance.branches[&branch].next) {
            // The child is resumed with its parent, so that what it has done is not done again.
            (Kind::Workflow { yields, .. }, Next::Fail(_)) if self.answered.is_some() => {
                if *yields {
                    self.instance.leave_run_queue(branch);
                }
                self.instance.branch(branch).next = self.answered.take().expect("it was just seen");
            }
            // A call is made again, since it is the answer that failed.
            (Kind::Call { is_awaited: true, .. }, _) | (_, Next::Enter { .. } | Next::Fail(_)) => {
                self.instance.branch(branch).enter_again();
            }
            _ => {}
        }
    }

    /// Raises `problem` from the task at `depth`, and says whether it was caught. If not, only `ending` has changed.
    pub(super) fn raise(&mut self, branch: BranchId, depth: usize, problem: Problem) -> bool {
        let tasks = &self.workflow.tasks;
        let failed = self.instance.branches[&branch].frames[depth].task;
        let mut problem = problem.at(&tasks[failed].pointer);
        self.world.note(failed, Note::Faulted, Some(&problem));
        // Only a `try` inside an undo can catch its fault. Any other would go on as if it had been done.
        let can_catch = |frame: &Frame| !frame.is_undoing() && !problem.is_of_undo();
        let around =
            self.instance.frames_from(branch, depth).skip(1).take_while(|(.., frame)| can_catch(frame));
        let tries =
            around.filter_map(|(branch, depth, frame)| match (&tasks[frame.task].kind, &frame.progress) {
                (Kind::Try { catch, .. }, &Progress::Try { retries }) => {
                    Some((branch, depth, frame.task, catch, retries))
                }
                _ => None,
            });
        for (owner, owner_depth, task, catch, retries) in tries.collect::<Vec<_>>() {
            let error = problem.to_value();
            let scope = TaskScope {
                error: Some((&catch.name, &error)),
                ..TaskScope::new(self.instance, self.workflow, owner, owner_depth)
            };
            match recovery(catch, &problem, retries, scope, self.now) {
                Ok(None) => {}
                Ok(Some(recovery)) => {
                    let mut undoing = Vec::new();
                    for frame in self.instance.branch(branch).frames.split_off(depth) {
                        undoing.extend(frame.undoing_id());
                        self.instance.log_child_end(self.workflow, frame.task, frame.key);
                    }
                    let has_turn = self.instance.run_queue.front() == Some(&branch);
                    undoing.extend(self.unwind_to(owner, owner_depth, Next::Wake, has_turn));
                    let is_retried = matches!(recovery, Recovery::Retry(_));
                    let next = self.handle(owner, recovery, &problem, retries);
                    if is_retried {
                        self.take_over_undos(owner, &undoing, Data::default());
                    }
                    self.set_next(owner, next);
                    return true;
                }
                Err(other) => {
                    problem = other.at(&tasks[task].pointer);
                    self.world.note(task, Note::Faulted, Some(&problem));
                }
            }
        }
        if self.instance.frames_from(branch, depth).skip(1).any(|(.., frame)| frame.is_undoing()) {
            problem = problem.of_undo();
        }
        self.instance.ending = Some(Err(problem.to_value().into()));
        false
    }

    fn handle(&mut self, branch: BranchId, recovery: Recovery, problem: &Problem, retries: u32) -> Next {
        let Recovery::Retry(delay) = recovery else {
            return self.undo_and_catch(branch, problem.to_value().into());
        };
        let frame = self.frame(branch);
        // Counting from 0 again gives the calls of the next attempt the same ids.
        frame.entered = 0;
        frame.progress = Progress::Try { retries: retries.saturating_add(1) };
        let task = frame.task;
        self.world.note(task, Note::Retried, Some(problem));
        self.instance.leave_run_queue(branch);
        Next::Sleep { until: self.now + delay, serial: self.instance.next_serial() }
    }

    /// Has the innermost task, a `try`, deal with `error`.
    pub(super) fn enter_catch(&mut self, branch: BranchId, error: Data) -> Next {
        let Kind::Try { catch, .. } = &self.task(branch).kind else { unreachable!("only a `try` catches") };
        let frame = self.frame(branch);
        frame.progress = Progress::Caught(error);
        let input = frame.input().clone();
        match catch.body {
            Some(body) => frame.enter(body, input),
            None => Next::Finish { output: input, then: catch.then },
        }
    }

    /// Cancels all that is inside `branch`'s task at `depth`, and has the branch go on with `next`: at once if it
    /// `inherits_turn`, and otherwise from the back of the run queue. Gives the ids of the tasks that were undoing.
    pub(super) fn unwind_to(
        &mut self,
        branch: BranchId,
        depth: usize,
        next: Next,
        inherits_turn: bool,
    ) -> Vec<u64> {
        let mut cancelled = self.instance.branch(branch).frames.split_off(depth + 1);
        let mut gone = vec![branch];
        let mut visited = 0;
        while let Some(&parent) = gone.get(visited) {
            let forked = self.instance.forked.range((parent, 0)..=(parent, BranchId::MAX));
            gone.extend(forked.map(|&(_, child)| child));
            visited += 1;
        }
        // A branch has a higher number than its parent, so `branch` stays first.
        gone.sort_unstable();
        // The one that has the turn may be waiting, but no other branch in the run queue is.
        let first = self.instance.run_queue.front().copied();
        let is_queued = |id: &&BranchId| first == Some(**id) || !self.instance.branches[*id].next.is_wait();
        let mut queued = gone.iter().filter(is_queued).count();
        for &id in &gone[1..] {
            cancelled.append(&mut self.instance.remove_branch(id).frames);
        }
        for frame in cancelled.iter().rev() {
            self.note(frame.task, Note::Cancelled);
            self.instance.log_child_end(self.workflow, frame.task, frame.key);
        }
        self.instance.branch(branch).next = next;

        let is_gone = |id: &BranchId| gone.binary_search(id).is_ok();
        let run_queue = &mut self.instance.run_queue;
        while queued > 0 && run_queue.front().is_some_and(is_gone) {
            run_queue.pop_front();
            queued -= 1;
        }
        if queued > 0 {
            run_queue.retain(|id| !is_gone(id));
        }
        if inherits_turn {
            run_queue.push_front(branch)
        } else {
            run_queue.push_back(branch)
        }
        cancelled.iter().filter_map(Frame::undoing_id).collect()
    }
}

fn recovery(
    catch: &Catch,
    problem: &Problem,
    retries: u32,
    scope: TaskScope<'_>,
    now: Time,
) -> Result<Option<Recovery>, Problem> {
    if !catch.filter.iter().all(|(key, wanted)| problem.has(key, wanted))
        || !scope.meets(&catch.conditions)?
    {
        return Ok(None);
    }
    let Some(retry) = &catch.retry else { return Ok(Some(Recovery::Catch)) };
    // An error that has outlasted its retries must not vanish unless something deals with it.
    let is_dealt_with = catch.body.is_some() || catch.then.is_some();
    Ok(match delay(retry, problem, retries, scope, now)? {
        Some(delay) => Some(Recovery::Retry(delay)),
        None if is_dealt_with => Some(Recovery::Catch),
        None => None,
    })
}

/// The wait before another attempt, if there is to be one.
fn delay(
    retry: &Retry,
    problem: &Problem,
    retries: u32,
    scope: TaskScope<'_>,
    now: Time,
) -> Result<Option<Time>, Problem> {
    if retry.max_retries.is_some_and(|max| retries >= max) || !scope.meets(&retry.conditions)? {
        return Ok(None);
    }
    let factor = match retry.backoff {
        Backoff::Constant => 1,
        Backoff::Linear => Time::from(retries) + 1,
        Backoff::Exponential => 1 << retries.min(62),
    };
    let first = retry.delay.as_ref().map_or(Ok(DEFAULT_DELAY), |delay| scope.duration(delay, now))?;
    let mut delay = first.saturating_mul(factor).min(MAX_DURATION);
    if let Some([from, to]) = &retry.jitter {
        let from = scope.duration(from, now)?;
        let to = scope.duration(to, now)?;
        let random = derive_key(scope.frame().key, !u64::from(retries));
        delay += from.min(to) + (random % (to.abs_diff(from) + 1)) as Time;
    }
    delay = delay.max(problem.retry_after().min(MAX_DURATION));
    if let Some(max_duration) = &retry.max_duration {
        let deadline = scope.frame().started + scope.duration(max_duration, now)?;
        if now + delay > deadline {
            return Ok(None);
        }
    }
    Ok(Some(delay))
}

impl Instance {
    /// For a faulted instance that is about to be [resumed](Self::resume): the workflows that it awaits, which now
    /// include those whose fault it had yet to deal with. Its owner resumes those that have faulted.
    pub fn reopen_children(&mut self, workflow: &Workflow) -> Vec<u64> {
        let mut serials = Vec::new();
        for branch in self.all_branches() {
            let (Next::Await { serial, answer, .. }, Some(frame)) = (&mut branch.next, branch.frames.last())
            else {
                continue;
            };
            if matches!(workflow.tasks[frame.task].kind, Kind::Workflow { .. }) {
                answer.take_if(|(_, next)| matches!(**next, Next::Fail(_)));
                serials.extend(answer.is_none().then_some(*serial));
            }
        }
        serials
    }

    /// Its fault, if it would go on by starting a workflow. Format 2 has left an instance so when its child faulted.
    pub fn fault_before_child(&self, workflow: &Workflow) -> Option<Problem> {
        let (_, &Next::Enter { task, .. }) = self.running()? else { return None };
        let fault = self.ending()?.err()?;
        matches!(workflow.tasks[task].kind, Kind::Workflow { is_awaited: true, .. }).then_some(fault)
    }

    /// Has a new workflow started in place of an awaited one that cannot go on.
    pub fn restart_child(&mut self, serial: u64) {
        let Some(branch) = self.awaiting.remove(&serial) else { return };
        self.branch(branch).enter_again();
        if self.run_queue.front() != Some(&branch) {
            self.run_queue.push_back(branch);
        }
    }

    /// Lets a faulted instance go on at the task that failed. Timeouts and retries start afresh.
    pub fn resume(&mut self, workflow: &Workflow, world: &mut dyn World, now: Time) {
        if !matches!(self.ending, Some(Err(_))) {
            return;
        }
        self.ending = None;
        world.note(workflow.root, Note::Resumed, None);
        for frame in self.all_branches().flat_map(|branch| &mut branch.frames) {
            if let Some(timeout) = &mut frame.timeout {
                timeout.at = now + timeout.length;
            }
            if let Progress::Try { retries } = &mut frame.progress {
                *retries = 0;
                frame.started = now;
            }
        }
    }
}
