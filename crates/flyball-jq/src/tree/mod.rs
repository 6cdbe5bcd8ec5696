//! The compiled form of an expression, and the facts about each node that steer the evaluator.

mod facts;

use std::mem::replace;

use flyball_json::{Text, Value, with_stack};

use crate::builtins::{Builtin, KeyedOp};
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
    /// It gains nothing from owning its input, and is quicker with a borrowed one.
    pub only_reads: bool,
    /// Its number of nodes, if they are few and all arithmetic, sums of that over a list, fields or number constants.
    /// Otherwise zero.
    pub formula_size: u8,
}

type Child = Box<Node>;

/// Where a variable, label or function argument is: how many frames up.
type FrameDistance = usize;

/// The operands of `Object`, `Concat`, `Arithmetic`, `Compare` and `Builtin` are single: the
/// compiler moves generators out of them into a `Product`.
#[repr(u8)]
pub(crate) enum Kind {
    Constant(Value),
    /// `.`, `.a.b`, `$x` or `$x.a.b`.
    Access {
        variable: Option<FrameDistance>,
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
    /// `type == "string"` and the like: a set of [`type_bit`](crate::ops::type_bit)s.
    HasType(u8),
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
    /// Runs `body` for each combination of results, with a new frame for each operand. The last varies
    /// fastest.
    Product {
        operands: Box<[Node]>,
        body: Child,
    },
    Fold(Box<Fold>),
    /// Runs its child in a new frame that holds the label's number.
    Label(Child),
    Break(FrameDistance),
    Call(Box<Call>),
    /// Runs an argument that was passed to a function.
    Closure {
        distance: FrameDistance,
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
    ByKey(KeyedOp, Child),
    Builtin(&'static Builtin, Box<[Node]>),
    Search(Box<Search>),
}

/// A function that takes a regex. Its `pattern` and `flags` are variables or constants.
pub(crate) struct Search {
    pub pattern: Node,
    pub flags: Option<Node>,
    /// The regex, if those are constant.
    pub compiled: Option<Regex>,
    pub output: SearchOutput,
}

/// What a [`Search`] makes of its matches.
pub(crate) enum SearchOutput {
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
    pub distance: FrameDistance,
    /// All `$name` arguments, packed into one value.
    pub values: Node,
    pub closures: Box<[Node]>,
    pub single_body: bool,
    /// A function calls itself, and nothing is left to do afterwards.
    pub is_tail: bool,
}

pub(crate) struct Assign {
    pub target: Node,
    pub change: AssignOp,
    pub source: Node,
    /// What a part that is null or false counts as in a [`AssignOp::Combine`].
    pub fallback: Option<Value>,
    /// The target's paths cannot overlap, so each can be changed as it is reached.
    pub direct: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum AssignOp {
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
        Self {
            single: kind.is_single(),
            reads_input: kind.reads_input(),
            only_reads: kind.only_reads(),
            formula_size: kind.formula_size(),
            kind,
        }
    }

    pub fn identity() -> Self {
        Self::new(Kind::Access { variable: None, fields: Box::default() })
    }

    pub fn variable(distance: FrameDistance) -> Self {
        Self::new(Kind::Access { variable: Some(distance), fields: Box::default() })
    }

    pub fn constant(value: impl Into<Value>) -> Self {
        Self::new(Kind::Constant(value.into()))
    }

    pub fn is_identity(&self) -> bool {
        matches!(&self.kind, Kind::Access { variable: None, fields } if fields.is_empty())
    }

    #[inline(always)]
    pub fn is_formula(&self) -> bool {
        self.formula_size > 0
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
