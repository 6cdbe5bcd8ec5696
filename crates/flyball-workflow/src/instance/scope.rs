//! The variables that the expressions of a task see.

use flyball_json::{Object, Value};

use super::Instance;
use super::state::{BranchId, Frame, Progress};
use crate::definition::{Conditions, Kind};
use crate::expression::{Expression, Template, Variables};
use crate::{Problem, Time, Workflow, duration, format_time};

/// The view from one task in progress.
#[derive(Clone, Copy)]
pub(super) struct TaskScope<'a> {
    pub instance: &'a Instance,
    pub workflow: &'a Workflow,
    pub branch: BranchId,
    pub depth: usize,
    pub context: &'a Value,
    pub raw_output: Option<&'a Value>,
    pub output: Option<&'a Value>,
    /// An error that may be caught, and its name.
    pub error: Option<(&'a str, &'a Value)>,
}

impl<'a> TaskScope<'a> {
    pub fn new(instance: &'a Instance, workflow: &'a Workflow, branch: BranchId, depth: usize) -> Self {
        Self {
            instance,
            workflow,
            branch,
            depth,
            context: &instance.context,
            raw_output: None,
            output: None,
            error: None,
        }
    }

    pub fn frame(&self) -> &'a Frame {
        &self.instance.branches[&self.branch].frames[self.depth]
    }

    /// The value of `template` for the task's input.
    pub fn value(&self, template: &Template) -> Result<Value, Problem> {
        template.value(self.frame().input(), self)
    }

    pub fn duration(&self, template: &Template, now: Time) -> Result<Time, Problem> {
        duration::length(&self.value(template)?, now).map_err(Problem::expression)
    }

    /// Whether `condition` holds for `input`. One that is left out does.
    pub fn allows(&self, condition: Option<&Expression>, input: &Value) -> Result<bool, Problem> {
        condition.map_or(Ok(true), |condition| condition.holds(input, self))
    }

    pub fn meets(&self, Conditions { when, except_when }: &Conditions) -> Result<bool, Problem> {
        let input = self.frame().input();
        if !self.allows(when.as_ref(), input)? {
            return Ok(false);
        }
        match except_when {
            Some(except) => Ok(!except.holds(input, self)?),
            None => Ok(true),
        }
    }

    /// The variable `name`, if it is one that `frame`'s task gives to those inside it.
    fn bound_by(&self, frame: &Frame, name: &str) -> Option<Value> {
        let (each, item, index) = match (&self.workflow.tasks[frame.task].kind, &frame.progress) {
            (Kind::For { each, .. }, Progress::For { items, index }) => {
                (each, items.items().get(*index)?, *index)
            }
            (Kind::Listen(listen), Progress::Listen(listening)) => {
                (listen.each.as_ref()?, listening.item.as_deref()?, listening.count - 1)
            }
            (Kind::Try { catch, .. }, Progress::Caught(error)) => {
                return (*catch.name == *name).then(|| error.value());
            }
            _ => return None,
        };
        if *each.item == *name { Some(item.clone()) } else { (*each.index == *name).then(|| index.into()) }
    }

    fn argument(&self, name: &str) -> Value {
        let frame = self.frame();
        let instance = self.instance;
        let task = &self.workflow.tasks[frame.task];
        match name {
            "context" => self.context.clone(),
            "input" => frame.input().value(),
            "output" => self.output.or(self.raw_output).cloned().unwrap_or_default(),
            "secrets" => self.workflow.secrets.clone(),
            "task" => object([
                ("name", task.name.clone().map_or(Value::Null, Into::into)),
                ("reference", task.pointer.as_str().into()),
                ("definition", task.written.clone()),
                ("input", frame.raw_input.value()),
                ("output", self.raw_output.cloned().unwrap_or_default()),
                ("startedAt", date_time(frame.started)),
            ]),
            "workflow" => object([
                ("id", instance.id.as_str().into()),
                ("definition", self.workflow.written.clone()),
                ("input", instance.input.value()),
                ("startedAt", date_time(instance.started)),
            ]),
            "runtime" => object([
                ("name", "Flyball".into()),
                ("version", env!("CARGO_PKG_VERSION").into()),
                ("metadata", object([])),
            ]),
            _ => Value::Null,
        }
    }
}

impl Variables for TaskScope<'_> {
    fn get(&self, name: &str) -> Value {
        if let Some((error_name, error)) = self.error
            && error_name == name
        {
            return error.clone();
        }
        for (position, (.., frame)) in self.instance.frames_from(self.branch, self.depth).enumerate() {
            // A function does not see the variables of its caller.
            if position > 0 && matches!(self.workflow.tasks[frame.task].kind, Kind::Function { .. }) {
                break;
            }
            // An undo sees the variables that its task saw, and not those of whatever has it run.
            if let Progress::Undoing { current: Some(key), .. } = frame.progress {
                let saved =
                    self.instance.undo_log.get(key).and_then(|entry| entry.variables.as_ref()?.field(name));
                return saved.cloned().unwrap_or_else(|| self.argument(name));
            }
            if let Some(value) = self.bound_by(frame, name) {
                return value;
            }
        }
        self.argument(name)
    }
}

fn object<const N: usize>(fields: [(&str, Value); N]) -> Value {
    Object::from_iter(fields).into()
}

fn date_time(time: Time) -> Value {
    let epoch = object([("seconds", (time / 1_000_000).into()), ("milliseconds", (time / 1000).into())]);
    object([("iso8601", format_time(time).into()), ("epoch", epoch)])
}
