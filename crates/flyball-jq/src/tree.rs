//! The compiled form of an expression, and the two facts about each node that steer the evaluator.

use std::mem::replace;

use flyball_json::{Text, Value, with_stack};

use crate::builtins::{Arrange, Builtin, Looks};
use crate::ops::{Comparison, Operator};
use crate::regex::Regex;

#[derive(Default)]
pub(crate) struct Code {
    pub root: Node,
    /// The bodies of the functions that were not inlined.
    pub functions: Vec<Node>,
    pub reads_host: bool,
}

pub(crate) struct Node {
    pub kind: Kind,
    /// It has at most one result, so it can be evaluated without a callback.
    pub single: bool,
    /// If not, whatever runs beside it can own the input, and so change it in place.
    pub reads_input: bool,
}

type Child = Box<Node>;

/// Where a variable, label or function argument is: how many frames up.
type Hops = usize;

/// The operands of `Object`, `Concat`, `Arithmetic`, `Compare` and `Builtin` are single: the
/// compiler moves generators out of them into a `Product`.
#[repr(u8)]
pub(crate) enum Kind {
    Constant(Value),
    /// `.`, `.a.b`, `$x` or `$x.a.b`.
    Access {
        variable: Option<Hops>,
        fields: Box<[Text]>,
    },
    HostVariable(usize),
    Empty,
    Index {
        target: Child,
        key: Child,
        optional: bool,
    },
    Iterate {
        target: Child,
        optional: bool,
    },
    /// `..`
    Descend,
    GetPath(Child),
    PathOf(Child),
    Pipe(Child, Child),
    Comma(Box<[Node]>),
    Collect(Child),
    /// An object whose keys are known and distinct.
    Record(Box<[Entry]>),
    Object(Box<[(Node, Node)]>),
    /// Joins its parts as text.
    Concat(Box<[Node]>),
    Arithmetic(Operator, Child, Child),
    Compare(Comparison, Child, Child),
    /// Also `and`, `or` and `not`.
    If {
        condition: Child,
        then: Child,
        otherwise: Child,
    },
    Alternative(Child, Child),
    Try {
        body: Child,
        handler: Option<Child>,
    },
    /// `?//`: runs each in turn until one raises no error.
    Attempts(Box<[Node]>),
    /// Runs `body` in a new frame for each result of `source`.
    Bind {
        source: Child,
        body: Child,
    },
    /// Runs `body` for each combination of results, with a new frame for each operand. The last varies fastest.
    Product {
        operands: Box<[Node]>,
        body: Child,
    },
    Fold(Box<Fold>),
    /// Runs its child in a new frame that holds the label's number.
    Label(Child),
    Break(Hops),
    Call(Box<Call>),
    /// Runs an argument that was passed to a function.
    Closure {
        hops: Hops,
        index: usize,
    },
    Assign(Box<Assign>),
    First(Child),
    Last(Child),
    Limit {
        count: Child,
        body: Child,
    },
    Skip {
        count: Child,
        body: Child,
    },
    /// `add(terms)`. If `gathered`, it stands for `[terms] | add`, where errors in `terms` come first.
    Sum {
        terms: Child,
        gathered: bool,
    },
    /// `sort_by(key)` and its kin.
    ByKey(Arrange, Child),
    Builtin(&'static Builtin, Box<[Node]>),
    Search(Box<Search>),
}

/// A function that takes a regex. Its `pattern` and `flags` are variables or constants.
pub(crate) struct Search {
    pub pattern: Node,
    pub flags: Option<Node>,
    /// The regex, if those are constant.
    pub compiled: Option<Regex>,
    pub report: Report,
}

/// What a [`Search`] makes of its matches.
pub(crate) enum Report {
    Test,
    Match,
    Capture,
    Scan,
    Split,
    Replace(Node),
}

pub(crate) struct Entry {
    pub key: Text,
    pub value: Node,
    /// The value is arithmetic on the input's field of the same name, which no later entry reads.
    pub takes_field: bool,
}

/// `foreach` if it has an `extract`, else `reduce`. That and `update` run in a new frame.
pub(crate) struct Fold {
    pub source: Node,
    pub init: Node,
    pub update: Node,
    pub extract: Option<Node>,
}

/// The function runs in a new frame that holds `values` and `closures`.
pub(crate) struct Call {
    pub function: usize,
    /// How many frames up the function was defined.
    pub hops: Hops,
    /// All `$name` arguments, packed into one value.
    pub values: Node,
    pub closures: Box<[Node]>,
    pub single_body: bool,
    /// A function calls itself, and nothing is left to do afterwards.
    pub is_tail: bool,
}

pub(crate) struct Assign {
    pub target: Node,
    pub change: Change,
    pub source: Node,
    /// What a part that is null or false counts as in a [`Change::Combine`].
    pub fallback: Option<Value>,
    /// The target's paths cannot overlap, so each can be changed as it is reached.
    pub direct: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Change {
    /// `=`
    Set,
    /// `|=`
    Update,
    /// `+=` and its kin.
    Combine(Operator),
    /// `//=`
    Default,
    /// `del`
    Delete,
}

impl Node {
    pub fn new(kind: Kind) -> Self {
        Self { single: kind.is_single(), reads_input: kind.reads_input(), kind }
    }

    pub fn identity() -> Self {
        Self::new(Kind::Access { variable: None, fields: Box::default() })
    }

    pub fn variable(hops: Hops) -> Self {
        Self::new(Kind::Access { variable: Some(hops), fields: Box::default() })
    }

    pub fn constant(value: impl Into<Value>) -> Self {
        Self::new(Kind::Constant(value.into()))
    }

    pub fn is_identity(&self) -> bool {
        matches!(&self.kind, Kind::Access { variable: None, fields } if fields.is_empty())
    }

    pub fn as_constant(&self) -> Option<&Value> {
        if let Kind::Constant(value) = &self.kind { Some(value) } else { None }
    }

    pub fn into_kind(mut self) -> Kind {
        replace(&mut self.kind, Kind::Empty)
    }
}

impl Default for Node {
    fn default() -> Self {
        Self::new(Kind::Empty)
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        with_stack(|| self.kind = Kind::Empty);
    }
}

impl Kind {
    fn is_single(&self) -> bool {
        let all = |nodes: &[Node]| nodes.iter().all(|node| node.single);
        match self {
            Self::Constant(_)
            | Self::Access { .. }
            | Self::HostVariable(_)
            | Self::Empty
            | Self::Break(_) => true,
            Self::Record(_)
            | Self::Object(_)
            | Self::Concat(_)
            | Self::Arithmetic(..)
            | Self::Compare(..) => true,
            Self::Collect(_) | Self::First(_) | Self::Last(_) | Self::Sum { .. } | Self::ByKey(..) => true,
            Self::Iterate { .. } | Self::Descend | Self::Comma(_) | Self::Closure { .. } => false,
            Self::GetPath(only) | Self::PathOf(only) | Self::Label(only) => only.single,
            Self::Product { operands, body } => all(operands) && body.single,
            Self::Index { target: left, key: right, .. }
            | Self::Pipe(left, right)
            | Self::Alternative(left, right)
            | Self::Limit { count: left, body: right }
            | Self::Skip { count: left, body: right }
            | Self::Bind { source: left, body: right } => left.single && right.single,
            Self::If { condition, then, otherwise } => condition.single && then.single && otherwise.single,
            Self::Try { body, handler } => {
                body.single && handler.as_ref().is_none_or(|handler| handler.single)
            }
            Self::Attempts(attempts) => all(attempts),
            Self::Fold(fold) => fold.init.single && fold.extract.is_none(),
            Self::Call(call) => call.single_body && call.values.single,
            Self::Assign(assign) => assign.change == Change::Update || assign.source.single,
            Self::Builtin(builtin, _) => !builtin.is_generator(),
            Self::Search(search) => match &search.report {
                Report::Test | Report::Split => true,
                Report::Replace(replacement) => replacement.single,
                _ => search.compiled.as_ref().is_some_and(|regex| !regex.is_global),
            },
        }
    }

    fn reads_input(&self) -> bool {
        let any = |nodes: &[Node]| nodes.iter().any(|node| node.reads_input);
        match self {
            Self::Constant(_) | Self::HostVariable(_) | Self::Empty | Self::Break(_) => false,
            Self::Descend | Self::GetPath(_) | Self::PathOf(_) | Self::Call(_) | Self::Closure { .. } => true,
            Self::Assign(_) | Self::ByKey(..) | Self::Search(_) => true,
            Self::Access { variable, .. } => variable.is_none(),
            Self::Iterate { target: first, .. }
            | Self::Pipe(first, _)
            | Self::Collect(first)
            | Self::Try { body: first, .. }
            | Self::Label(first)
            | Self::First(first)
            | Self::Last(first)
            | Self::Sum { terms: first, .. } => first.reads_input,
            Self::Index { target: left, key: right, .. }
            | Self::Arithmetic(_, left, right)
            | Self::Compare(_, left, right)
            | Self::Alternative(left, right)
            | Self::Bind { source: left, body: right }
            | Self::Limit { count: left, body: right }
            | Self::Skip { count: left, body: right } => left.reads_input || right.reads_input,
            Self::Object(entries) => entries.iter().any(|(key, value)| key.reads_input || value.reads_input),
            Self::Comma(nodes) | Self::Concat(nodes) | Self::Attempts(nodes) => any(nodes),
            Self::Record(entries) => entries.iter().any(|entry| entry.value.reads_input),
            Self::If { condition, then, otherwise } => {
                condition.reads_input || then.reads_input || otherwise.reads_input
            }
            Self::Product { operands, body } => any(operands) || body.reads_input,
            Self::Fold(fold) => fold.source.reads_input || fold.init.reads_input,
            Self::Builtin(builtin, arguments) => builtin.looks != Looks::Away || any(arguments),
        }
    }
}
