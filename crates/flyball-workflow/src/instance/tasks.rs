//! The steps of a task: entering it, running it and finishing it. A step that fails leaves what a resumption needs.

use flyball_json::Value;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::data::Data;
use super::scope::TaskScope;
use super::state::{Branch, BranchId, Frame, Next, Progress, Timeout, derive_key};
use super::{Child, Instance, Note, Turn};
use crate::definition::{Kind, TaskId, Then, Transformation};
use crate::{Event, Problem};

const MAX_DEPTH: usize = 1000;
const MAX_BRANCHES: usize = 10_000;

impl Turn<'_> {
    /// Takes one step on the branch that has the turn.
    pub(super) fn step(&mut self, branch: BranchId) {
        let step = self.instance.branch(branch).next.clone();
        let is_outermost = self.instance.branch(branch).frames.is_empty();
        let next = match &step {
            Next::Enter { task, key, input } => self.enter(branch, *task, *key, input),
            Next::Return { output, then } if is_outermost || *then == Then::End => {
                return self.end_branch(branch, output.clone(), *then);
            }
            Next::Return { output, then } => self.continue_task(branch, output, *then),
            Next::Finish { output, then } => self.finish(branch, output, *then),
            Next::Fail(problem) => Err(Problem::from_value(problem)),
            Next::Wake => Ok(self.wake(branch)),
            _ => unreachable!("a branch that waits takes no step"),
        };
        match next {
            Ok(next) => {
                let keeps_turn = matches!(next, Next::Await { .. })
                    && matches!(
                        self.task(branch).kind,
                        Kind::Call { yields: false, .. } | Kind::Workflow { yields: false, .. }
                    );
                if next.is_wait() && !keeps_turn {
                    self.instance.leave_run_queue(branch);
                }
                self.set_next(branch, next);
            }
            Err(problem) => self.fail(branch, problem),
        }
    }

    fn enter(&mut self, branch: BranchId, id: TaskId, key: u64, input: &Data) -> Result<Next, Problem> {
        let task = &self.workflow.tasks[id];
        let frame = Frame {
            task: id,
            key: self.unused_key(task, key),
            entered: 0,
            started: self.now,
            raw_input: input.clone(),
            transformed_input: None,
            timeout: None,
            progress: Progress::None,
        };
        self.instance.branch(branch).frames.push(frame);
        if !self.scope(branch).allows(task.condition.as_ref(), input)? {
            self.note(id, Note::Skipped);
            self.instance.branch(branch).frames.pop();
            return Ok(Next::Return { output: input.clone(), then: Then::Continue });
        }
        self.note(id, Note::Started);
        self.check_room_to_log(task)?;
        check(&task.input, "input", input)?;
        if let Some(template) = &task.input.template {
            let transformed = self.scope(branch).value(template)?;
            let known = [input, &self.instance.context, &self.instance.input];
            self.frame(branch).transformed_input = Some(Data::among(transformed, &known));
        }
        if let Some(template) = &task.timeout {
            let length = self.scope(branch).duration(template, self.now)?;
            self.frame(branch).timeout = Some(Timeout { at: self.now + length, length });
            self.agenda.timeouts.insert((self.now + length, branch, self.instance.depth(branch)));
        }
        self.begin(branch)
    }

    fn begin(&mut self, branch: BranchId) -> Result<Next, Problem> {
        let input = self.frame(branch).input().clone();
        let now = self.now;
        Ok(match &self.task(branch).kind {
            Kind::Do(tasks) => self.go_to(branch, tasks, 0, input),
            Kind::Fork { branches, .. } => self.fork(branch, branches, &input)?,
            Kind::For { items, .. } => {
                let items = self.scope(branch).value(items)?;
                if !matches!(items, Value::Array(_)) {
                    return Err(Problem::expression(format_args!(
                        "`for.in` must give a list, not {}",
                        items.type_name()
                    )));
                }
                self.frame(branch).progress = Progress::For { items: items.into(), index: 0 };
                self.iterate(branch, 0, &input)?
            }
            Kind::Try { body, .. } => {
                self.frame(branch).progress = Progress::Try { retries: 0 };
                self.frame(branch).enter(*body, input)
            }
            Kind::Switch(cases) => {
                for (condition, then) in cases {
                    if self.scope(branch).allows(condition.as_ref(), &input)? {
                        return Ok(Next::Finish { output: input, then: Some(*then) });
                    }
                }
                Next::finish(input)
            }
            Kind::Set(template) => Next::finish(self.scope(branch).value(template)?),
            Kind::Raise(template) => return Err(Problem::from_value(&self.scope(branch).value(template)?)),
            Kind::Wait(length) => Next::Sleep {
                until: now + self.scope(branch).duration(length, now)?,
                serial: self.instance.next_serial(),
            },
            Kind::Emit(template) => Next::finish(self.emit(&self.scope(branch).value(template)?)?),
            Kind::Listen(listen) => self.start_listening(branch, listen)?,
            Kind::Function { index, arguments } => {
                if self.instance.frames_from(branch, self.instance.depth(branch)).nth(MAX_DEPTH).is_some() {
                    return Err(Problem::new(
                        "runtime",
                        413,
                        format_args!("tasks are nested more than {MAX_DEPTH} deep"),
                    ));
                }
                let arguments = arguments.as_ref().map(|with| self.scope(branch).value(with)).transpose()?;
                let function = self.workflow.functions[*index];
                self.frame(branch).enter(function, arguments.map_or(input, Data::from))
            }
            Kind::Call { is_awaited: true, .. } => {
                // A call that cannot be made fails here, where it can be caught.
                self.scope(branch).call()?;
                let serial = self.instance.next_serial();
                self.awaiting(serial)
            }
            Kind::Call { .. } => {
                let call = self.scope(branch).call()?;
                self.world.detach(call);
                Next::finish(input)
            }
            Kind::Workflow { file, is_undo: true, .. } => {
                let serial = self.instance.next_serial();
                let has_begun = self.world.undo(serial, file, &input.to_text())?;
                if has_begun { self.awaiting(serial) } else { Next::finish(input) }
            }
            Kind::Workflow { file, input: own, is_awaited, .. } => {
                let own = own.as_ref().map_or(Ok(input.value()), |own| self.scope(branch).value(own))?;
                let seed = derive_key(self.instance.seed, self.frame(branch).key);
                let serial = self.instance.next_serial();
                let is_awaited = *is_awaited;
                let child =
                    Child { serial, seed, file, input: own, is_awaited, is_kept: false, earlier: None };
                let serial = self.start_child(branch, child)?;
                if is_awaited { self.awaiting(serial) } else { Next::finish(input) }
            }
        })
    }

    fn awaiting(&self, serial: u64) -> Next {
        Next::Await { serial, context: self.instance.context.clone(), answer: None }
    }

    fn emit(&mut self, attributes: &Value) -> Result<Value, Problem> {
        let Value::Object(attributes) = attributes else { unreachable!("`with` is a mapping") };
        let source = format!("/{}/{}", self.workflow.name, self.workflow.version);
        // A child that is started again has the seed of the one before, but its events are new.
        let Instance { id, seed, serial, .. } = &*self.instance;
        let prefix = if id.contains('~') { xxh3_64_with_seed(id.as_bytes(), *seed) } else { *seed };
        let id = format!("{prefix:016x}-{}", serial + 1);
        let event = Event::with_defaults(attributes, &source, &id, self.now)
            .map_err(|reason| Problem::new("validation", 400, format_args!("the event {reason}")))?;
        self.instance.next_serial();
        self.world.emit(&event);
        self.agenda.may_have_new_events = true;
        Ok(event.envelope().clone())
    }

    fn go_to(&mut self, branch: BranchId, tasks: &[TaskId], position: usize, data: Data) -> Next {
        let Some(&task) = tasks.get(position) else { return Next::finish(data) };
        let can_undo = self.workflow.can_undo;
        let frame = self.frame(branch);
        // So that a task has the same key in each attempt, whichever of those before it are jumped over. Other workflows
        // keep the keys, and so the call ids, that their stored instances have used.
        if can_undo && let Progress::Do(previous) = frame.progress {
            frame.entered += position.saturating_sub(previous + 1) as u64;
        }
        frame.progress = Progress::Do(position);
        frame.enter(task, data)
    }

    fn iterate(&mut self, branch: BranchId, position: usize, data: &Data) -> Result<Next, Problem> {
        let Kind::For { condition, each, .. } = &self.task(branch).kind else { unreachable!("it is a loop") };
        // The condition sees the variables of the item that it decides on.
        let (count, previous) = self.move_loop(branch, position);
        if position >= count {
            return Ok(Next::finish(data.clone()));
        }
        match self.scope(branch).allows(condition.as_deref(), data) {
            Ok(true) => Ok(self.frame(branch).enter(each.body, data.clone())),
            Ok(false) => Ok(Next::finish(data.clone())),
            Err(problem) => {
                // A resumed instance takes this step again.
                self.move_loop(branch, previous);
                Err(problem)
            }
        }
    }

    /// Gives the number of the loop's items, and the position that it had.
    fn move_loop(&mut self, branch: BranchId, position: usize) -> (usize, usize) {
        let Progress::For { items, index } = &mut self.frame(branch).progress else {
            unreachable!("it has begun")
        };
        let previous = *index;
        *index = position;
        (items.items().len(), previous)
    }

    /// Goes on with the innermost task, now that one inside it is over.
    fn continue_task(&mut self, branch: BranchId, output: &Data, then: Then) -> Result<Next, Problem> {
        if self.frame(branch).is_undoing() {
            return Ok(self.undo_next(branch));
        }
        let task = self.task(branch);
        let output = output.clone();
        Ok(match (&task.kind, &self.frame(branch).progress, then) {
            // A list without a name hands `exit` on to the task that it is a part of.
            (Kind::Do(_), _, Then::Exit) => {
                Next::Finish { output, then: task.name.is_none().then_some(then) }
            }
            (Kind::Do(tasks), _, Then::Goto(position)) => self.go_to(branch, tasks, position, output),
            (Kind::Do(tasks), &Progress::Do(position), _) => self.go_to(branch, tasks, position + 1, output),
            (Kind::For { .. }, &Progress::For { index, .. }, Then::Continue) => {
                self.iterate(branch, index + 1, &output)?
            }
            (Kind::Try { catch, .. }, Progress::Caught(_), _) => Next::Finish { output, then: catch.then },
            (Kind::Listen(listen), ..) => self.after_event(branch, listen, output, then == Then::Exit)?,
            _ => Next::finish(output),
        })
    }

    fn wake(&mut self, branch: BranchId) -> Next {
        if self.frame(branch).is_undoing() {
            return self.undo_next(branch);
        }
        let task = self.task(branch);
        let frame = self.frame(branch);
        let input = frame.input().clone();
        if let Kind::Try { body, .. } = task.kind { frame.enter(body, input) } else { Next::finish(input) }
    }

    fn finish(&mut self, branch: BranchId, raw: &Data, then: Option<Then>) -> Result<Next, Problem> {
        let task = self.task(branch);
        self.frame(branch).progress = Progress::None;
        let output = self.output(branch, &task.output, raw);
        // It has had its effect, even if it faults from here on.
        self.log_completed(branch, raw, output.as_ref().unwrap_or(raw));
        let output = output?;
        let scope = TaskScope { raw_output: Some(raw), output: Some(&output), ..self.scope(branch) };
        let context =
            task.export.template.as_ref().map(|template| template.value(&output, &scope)).transpose()?;
        check(&task.export, "context", context.as_ref().unwrap_or(&self.instance.context))?;
        if let Some(context) = context {
            self.instance.context = Data::among(context, &[&self.instance.context, &output]);
        }
        let id = self.frame(branch).task;
        self.note(id, Note::Completed);
        self.instance.branch(branch).frames.pop();
        Ok(Next::Return { output, then: then.unwrap_or(task.then) })
    }

    fn output(&self, branch: BranchId, how: &Transformation, raw: &Data) -> Result<Data, Problem> {
        let scope = TaskScope { raw_output: Some(raw), ..self.scope(branch) };
        let transformed = how.template.as_ref().map(|template| template.value(raw, &scope)).transpose()?;
        let known = [raw, scope.frame().input(), &self.instance.context, &self.instance.input];
        let output = transformed.map_or_else(|| raw.clone(), |output| Data::among(output, &known));
        check(how, "output", &output)?;
        Ok(output)
    }

    fn fork(&mut self, branch: BranchId, tasks: &[TaskId], input: &Data) -> Result<Next, Problem> {
        if tasks.is_empty() {
            return Ok(Next::finish(Value::Array(Default::default())));
        }
        if self.instance.branches.len() + tasks.len() > MAX_BRANCHES {
            return Err(Problem::new(
                "runtime",
                413,
                format_args!("there are more than {MAX_BRANCHES} branches"),
            ));
        }
        self.frame(branch).progress =
            Progress::Fork { outputs: vec![None; tasks.len()], unfinished: tasks.len(), unsaved: None };
        let mut forked = Vec::new();
        for (position, &task) in tasks.iter().enumerate() {
            let id = self.instance.next_serial();
            let next = self.frame(branch).enter(task, input.clone());
            self.instance
                .add_branch(id, Branch { parent: Some((branch, position)), frames: Vec::new(), next });
            forked.push(id);
        }
        // The fork's own turn passes to its branches. It stays in front of them until its step is over.
        let run_queue = &mut self.instance.run_queue;
        run_queue.pop_front();
        for id in forked.into_iter().rev().chain([branch]) {
            run_queue.push_front(id);
        }
        Ok(Next::Join)
    }

    fn end_branch(&mut self, branch: BranchId, output: Data, then: Then) {
        if then == Then::End {
            // In an undo it ends only that undo.
            let undoing = self.instance.frames_around(branch).find(|(.., frame)| frame.is_undoing());
            return match undoing.map(|(owner, depth, _)| (owner, depth)) {
                Some((owner, depth)) => _ = self.unwind_to(owner, depth, Next::Wake, true),
                None => self.finish_early(0, 0, output),
            };
        }
        let parent = self.instance.remove_branch(branch).parent;
        self.instance.run_queue.pop_front();
        let Some((parent, position)) = parent else {
            self.instance.ending = Some(Ok(output));
            return;
        };
        let competes = matches!(self.task(parent).kind, Kind::Fork { compete: true, .. });
        let Progress::Fork { outputs, unfinished, unsaved } = &mut self.frame(parent).progress else {
            unreachable!("it has forked")
        };
        outputs[position] = Some(output.clone());
        *unfinished -= 1;
        if let Some(unsaved) = unsaved {
            unsaved.push(position);
        }
        let result = if competes {
            output
        } else if *unfinished == 0 {
            Value::Array(outputs.iter().flatten().map(Data::value).collect()).into()
        } else {
            return;
        };
        self.finish_early(parent, self.instance.depth(parent), result);
    }
}

fn check(transformation: &Transformation, what: &str, value: &Value) -> Result<(), Problem> {
    let Some(schema) = &transformation.schema else { return Ok(()) };
    schema.check(value).map_err(|reason| {
        Problem::new("validation", 400, format_args!("the {what} does not fit its schema: {reason}"))
    })
}
