//! Errors: who catches them, and how an instance goes on after one that nobody did.

use flyball_json::Value;

use super::state::{BranchId, Next, Progress, mixed};
use super::variables::Sight;
use super::{Instance, Note, Turn, World};
use crate::definition::{Backoff, Catch, Kind, Retry};
use crate::duration::LONGEST;
use crate::{Problem, Time, Workflow};

const DEFAULT_DELAY: Time = 100_000;

enum Verdict {
    Retry(Time),
    Catch,
}

impl Turn<'_> {
    /// Raises `problem` from the step that `branch` has just tried.
    pub(super) fn fail(&mut self, branch: BranchId, problem: Problem) {
        let has_effect = matches!(self.task(branch).kind, Kind::Call { .. } | Kind::Workflow { .. });
        if self.raise(branch, self.instance.depth(branch), problem) {
            return;
        }
        // The instance stays as it was before the step, but a call is made again, since it is the answer that failed.
        let branch = self.instance.branch(branch);
        if has_effect || matches!(branch.next, Next::Enter { .. }) {
            let frame = branch.frames.pop().expect("the step was in a task");
            branch.next = Next::Enter { task: frame.task, key: frame.key, input: frame.raw_input };
        }
    }

    /// Raises `problem` from the task at `depth`, and says whether it was caught. If not, only `ending` has changed.
    pub(super) fn raise(&mut self, branch: BranchId, depth: usize, problem: Problem) -> bool {
        let (tasks, failed) = (&self.workflow.tasks, self.instance.branches[&branch].frames[depth].task);
        let mut problem = problem.at(&tasks[failed].pointer);
        self.note(failed, Note::Faulted);
        let around = self.instance.frames_from(branch, depth).skip(1);
        let tries =
            around.filter_map(|(branch, depth, frame)| match (&tasks[frame.task].kind, &frame.progress) {
                (Kind::Try { catch, .. }, &Progress::Try { retries }) => {
                    Some((branch, depth, frame.task, catch, retries))
                }
                _ => None,
            });
        for (owner, place, task, catch, retries) in tries.collect::<Vec<_>>() {
            let error = problem.to_value();
            let sight = Sight {
                error: Some((&catch.name, &error)),
                ..Sight::new(self.instance, self.workflow, owner, place)
            };
            match verdict(catch, &problem, retries, sight, self.now) {
                Ok(None) => {}
                Ok(Some(verdict)) => {
                    self.instance.branch(branch).frames.truncate(depth);
                    self.unwind_to(owner, place, Next::Wake, self.instance.line.front() == Some(&branch));
                    self.instance.branch(owner).next = self.handle(owner, catch, verdict, error, retries);
                    return true;
                }
                Err(other) => problem = other.at(&tasks[task].pointer),
            }
        }
        self.instance.ending = Some(Err(problem.to_value().into()));
        false
    }

    fn handle(
        &mut self,
        branch: BranchId,
        catch: &Catch,
        verdict: Verdict,
        error: Value,
        retries: u32,
    ) -> Next {
        let frame = self.frame(branch);
        let Verdict::Retry(delay) = verdict else {
            frame.progress = Progress::Caught(error.into());
            let input = frame.input().clone();
            return match catch.body {
                Some(body) => frame.enter(body, input),
                None => Next::Finish { output: input, then: catch.then },
            };
        };
        // Counting from 0 again gives the calls of the next attempt the same ids.
        (frame.progress, frame.entered) = (Progress::Try { retries: retries.saturating_add(1) }, 0);
        let task = frame.task;
        self.note(task, Note::Retried);
        self.instance.line.retain(|&other| other != branch);
        Next::Sleep { until: self.now + delay, serial: self.instance.next_serial() }
    }

    /// Cancels all that is inside `branch`'s task at `depth`, and has the branch go on with `next`: at once if it
    /// `inherits_turn`, and otherwise from the back of the line.
    pub(super) fn unwind_to(&mut self, branch: BranchId, depth: usize, next: Next, inherits_turn: bool) {
        let (mut cancelled, mut gone) =
            (self.instance.branch(branch).frames.split_off(depth + 1), vec![branch]);
        // A branch has a higher number than its parent, so one pass finds all descendants.
        self.instance.branches.retain(|&id, other| {
            let is_inside = other.parent.is_some_and(|(parent, _)| gone.binary_search(&parent).is_ok());
            if is_inside {
                gone.push(id);
                cancelled.append(&mut other.frames);
            }
            !is_inside
        });
        cancelled.iter().rev().for_each(|frame| self.note(frame.task, Note::Cancelled));
        self.instance.branch(branch).next = next;
        let line = &mut self.instance.line;
        line.retain(|other| gone.binary_search(other).is_err());
        if inherits_turn { line.push_front(branch) } else { line.push_back(branch) }
    }
}

fn verdict(
    catch: &Catch,
    problem: &Problem,
    retries: u32,
    sight: Sight<'_>,
    now: Time,
) -> Result<Option<Verdict>, Problem> {
    if !catch.filter.iter().all(|(key, wanted)| problem.has(key, wanted))
        || !sight.meets(&catch.conditions)?
    {
        return Ok(None);
    }
    let Some(retry) = &catch.retry else { return Ok(Some(Verdict::Catch)) };
    // An error that has outlasted its retries must not vanish unless something deals with it.
    let is_dealt_with = catch.body.is_some() || catch.then.is_some();
    Ok(delay(retry, retries, sight, now)?.map(Verdict::Retry).or(is_dealt_with.then_some(Verdict::Catch)))
}

/// The wait before another attempt, if there is to be one.
fn delay(retry: &Retry, retries: u32, sight: Sight<'_>, now: Time) -> Result<Option<Time>, Problem> {
    if retry.most_retries.is_some_and(|most| retries >= most) || !sight.meets(&retry.conditions)? {
        return Ok(None);
    }
    let factor = match retry.backoff {
        Backoff::Constant => 1,
        Backoff::Linear => Time::from(retries) + 1,
        Backoff::Exponential => 1 << retries.min(62),
    };
    let first = retry.delay.as_ref().map_or(Ok(DEFAULT_DELAY), |delay| sight.duration(delay, now))?;
    let mut delay = first.saturating_mul(factor).min(LONGEST);
    if let Some([least, most]) = &retry.jitter {
        let (least, most) = (sight.duration(least, now)?, sight.duration(most, now)?);
        delay += least.min(most)
            + (mixed(sight.frame().key, !u64::from(retries)) % (most.abs_diff(least) + 1)) as Time;
    }
    let longest = retry.longest.as_ref().map(|longest| sight.duration(longest, now)).transpose()?;
    Ok(Some(delay)
        .filter(|delay| longest.is_none_or(|longest| now + delay <= sight.frame().started + longest)))
}

impl Instance {
    /// Lets a faulted instance go on at the task that failed. Timeouts and retries start afresh.
    pub fn resume(&mut self, workflow: &Workflow, world: &mut dyn World, now: Time) {
        if self.ending.take_if(|ending| ending.is_err()).is_none() {
            return;
        }
        world.note(workflow.root, Note::Resumed);
        for frame in self.branches.values_mut().flat_map(|branch| &mut branch.frames) {
            frame.timeout.iter_mut().for_each(|timeout| timeout.at = now + timeout.length);
            if let Progress::Try { retries } = &mut frame.progress {
                (*retries, frame.started) = (0, now);
            }
        }
    }
}
