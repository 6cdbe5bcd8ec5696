//! A workflow as the interpreter needs it.
//!
//! Each list of tasks, and the workflow itself, is a task of the kind [`Kind::Do`].

mod schedule;

use std::collections::BTreeSet;

use flyball_json::{Text, Value};
use serde::Deserialize;

use crate::expression::{Expression, Template};
use crate::{HttpOutput, ProgramOutput, Schema};
pub use schedule::{Schedule, Trigger};

/// A position in [`Workflow::tasks`]. Stored instances have these, so the order in which `read` numbers tasks is a
/// part of the state's format.
pub(crate) type TaskId = usize;

/// One workflow file.
pub struct Workflow {
    /// Its namespace and name, with a slash between them.
    pub name: String,
    /// When a server starts its instances.
    pub schedule: Option<Schedule>,
    pub(crate) version: String,
    pub(crate) written: Value,
    pub(crate) secrets: Value,
    pub(crate) environment_reads: BTreeSet<String>,
    pub(crate) tasks: Vec<Task>,
    pub(crate) root: TaskId,
    pub(crate) functions: Vec<TaskId>,
    pub(crate) has_children: bool,
    pub(crate) can_undo: bool,
}

pub(crate) struct Task {
    /// None for a list that is only a part of another task.
    pub name: Option<Text>,
    pub pointer: String,
    pub written: Value,
    pub condition: Option<Expression>,
    pub input: Transformation,
    pub output: Transformation,
    pub export: Transformation,
    pub timeout: Option<Template>,
    pub then: Then,
    pub kind: Kind,
    pub undo: Option<Undo>,
    /// The task that undoes the workflow that this one runs, if that can have anything to undo.
    pub child_undo: Option<TaskId>,
}

/// `metadata.compensate`.
pub(crate) struct Undo {
    pub body: TaskId,
    /// Those that it may read of the variables that loops and `catch` give.
    pub variables: Vec<Text>,
}

/// `input`, `output` or `export`.
#[derive(Default)]
pub(crate) struct Transformation {
    pub template: Option<Template>,
    pub schema: Option<Schema>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Then {
    #[default]
    Continue,
    Exit,
    End,
    /// The task at this position in the same list.
    Goto(usize),
}

pub(crate) enum Kind {
    Do(Vec<TaskId>),
    Fork { branches: Vec<TaskId>, compete: bool },
    For { items: Template, condition: Option<Box<Expression>>, each: Each },
    Try { body: TaskId, catch: Box<Catch> },
    Switch(Vec<(Option<Expression>, Then)>),
    Set(Template),
    Raise(Template),
    Wait(Template),
    Emit(Template),
    Listen(Box<Listen>),
    Function { index: usize, arguments: Option<Template> },
    Call { request: Box<Request>, is_awaited: bool, yields: bool },
    Workflow { file: String, input: Option<Template>, is_awaited: bool, yields: bool, is_undo: bool },
}

/// The body of a loop, and the names of its variables.
pub(crate) struct Each {
    pub item: Text,
    pub index: Text,
    pub body: TaskId,
}

pub(crate) struct Catch {
    pub filter: Vec<(String, String)>,
    pub name: Text,
    pub conditions: Conditions,
    pub retry: Option<Retry>,
    pub body: Option<TaskId>,
    pub then: Option<Then>,
}

pub(crate) struct Conditions {
    pub when: Option<Expression>,
    pub except_when: Option<Expression>,
}

pub(crate) struct Retry {
    pub conditions: Conditions,
    pub delay: Option<Template>,
    pub backoff: Backoff,
    pub jitter: Option<[Template; 2]>,
    pub max_retries: Option<u32>,
    pub max_duration: Option<Template>,
}

#[derive(Clone, Copy)]
pub(crate) enum Backoff {
    Constant,
    Linear,
    Exponential,
}

pub(crate) struct Listen {
    pub to: Strategy,
    pub until: Option<Until>,
    pub read: Read,
    pub each: Option<Each>,
}

pub(crate) enum Until {
    Holds(Expression),
    Events(Strategy),
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Read {
    #[default]
    Data,
    Envelope,
    Raw,
}

pub(crate) struct Strategy {
    pub filters: Vec<Filter>,
    pub needs_all: bool,
}

#[derive(Default)]
pub(crate) struct Filter {
    /// The type, if only one can match.
    pub kind: Option<String>,
    /// Its `with`.
    pub written: Value,
    pub attributes: Vec<(Text, Pattern)>,
    /// An expression for each attribute besides `kind` that can have only one value, and that value's canonical text.
    pub constants: Vec<(String, String)>,
    pub correlations: Vec<Correlation>,
}

pub(crate) enum Pattern {
    Equal(Value),
    /// Gives whether its input matches, or else the value that it has to be.
    Test(Box<Expression>),
    Fields(Vec<(Text, Pattern)>),
}

pub(crate) struct Correlation {
    pub name: String,
    pub from: Expression,
    pub expect: Option<Template>,
}

pub(crate) enum Request {
    Http {
        method: Template,
        endpoint: Endpoint,
        headers: Template,
        query: Template,
        body: Option<Template>,
        options: HttpOptions,
    },
    OpenApi {
        document: Resource,
        operation: String,
        parameters: Template,
        authentication: Option<Template>,
        options: HttpOptions,
    },
    Program {
        command: Command,
        arguments: Template,
        stdin: Option<Template>,
        environment: Template,
        output: ProgramOutput,
    },
}

pub(crate) enum Command {
    Shell(Template),
    /// An interpreter with its script.
    Words(Vec<String>),
}

pub(crate) struct HttpOptions {
    pub output: HttpOutput,
    pub redirect: bool,
}

pub(crate) struct Endpoint {
    pub uri: Template,
    pub authentication: Option<Template>,
}

pub(crate) enum Resource {
    Local(Value),
    Remote(Endpoint),
}

impl Workflow {
    /// The texts of its secrets, which errors must not repeat.
    pub fn secret_texts(&self) -> Vec<String> {
        let mut texts = Vec::new();
        let mut left = vec![&self.secrets];
        while let Some(value) = left.pop() {
            match value {
                Value::Object(fields) => left.extend(fields.values()),
                other => texts.push(other.to_text().into()),
            }
        }
        texts
    }

    /// The JSON Pointer of the task that a [`Note`](crate::Note) is about.
    pub fn pointer(&self, task: usize) -> &str {
        self.tasks.get(task).map_or("", |task| &task.pointer)
    }

    /// The task that stands for the whole workflow.
    pub fn root(&self) -> usize {
        self.root
    }

    /// Whether it starts other workflows.
    pub fn has_children(&self) -> bool {
        self.has_children
    }

    /// Whether it, or a workflow that it awaits, has a task with `compensate`.
    pub fn can_undo(&self) -> bool {
        self.can_undo
    }
}
