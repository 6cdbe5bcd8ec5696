//! Standard functions that are nodes of their own, mostly because they run their arguments themselves.

use flyball_json::Value;

use super::calls::standard_functions;
use super::{Compiler, build};
use crate::builtins::Arrange;
use crate::tree::{Change, Kind, Node};

pub(super) struct SpecialForm {
    pub name: &'static str,
    pub arity: usize,
    shape: Shape,
}

enum Shape {
    Nullary(fn(&Compiler) -> Kind),
    Unary(fn(Box<Node>) -> Kind),
    Binary(fn(Box<Node>, Box<Node>) -> Kind),
}

const fn form(name: &'static str, shape: Shape) -> SpecialForm {
    let arity = match shape {
        Shape::Nullary(_) => 0,
        Shape::Unary(_) => 1,
        Shape::Binary(_) => 2,
    };
    SpecialForm { name, arity, shape }
}

pub(super) static FORMS: &[SpecialForm] = &[
    form("empty", Shape::Nullary(|_| Kind::Empty)),
    form("recurse", Shape::Nullary(|_| Kind::Descend)),
    form("env", Shape::Nullary(|compiler| Kind::Constant(compiler.scope.env.clone().into()))),
    form("builtins", Shape::Nullary(|_| Kind::Constant(signatures()))),
    form("path", Shape::Unary(Kind::PathOf)),
    form("getpath", Shape::Unary(Kind::GetPath)),
    form("del", Shape::Unary(|target| build::assign(*target, Change::Delete, Node::default()).into_kind())),
    form("first", Shape::Unary(Kind::First)),
    form("last", Shape::Unary(Kind::Last)),
    form("limit", Shape::Binary(|count, body| Kind::Limit { count, body })),
    form("skip", Shape::Binary(|count, body| Kind::Skip { count, body })),
    form("add", Shape::Unary(|terms| Kind::Sum { terms, gathered: false })),
    form("sort_by", Shape::Unary(|key| Kind::ByKey(Arrange::Sort, key))),
    form("group_by", Shape::Unary(|key| Kind::ByKey(Arrange::Group, key))),
    form("unique_by", Shape::Unary(|key| Kind::ByKey(Arrange::Unique, key))),
    form("min_by", Shape::Unary(|key| Kind::ByKey(Arrange::Min, key))),
    form("max_by", Shape::Unary(|key| Kind::ByKey(Arrange::Max, key))),
];

impl SpecialForm {
    /// The node for a call, or what is wrong with the arguments.
    pub fn build(&self, compiler: &Compiler, mut arguments: Vec<Node>) -> Result<Node, String> {
        let mut take = |position: usize| Box::new(std::mem::take(&mut arguments[position]));
        Ok(Node::new(match self.shape {
            Shape::Nullary(kind) => kind(compiler),
            Shape::Unary(kind) => kind(take(0)),
            Shape::Binary(kind) => kind(take(0), take(1)),
        }))
    }
}

fn signatures() -> Value {
    Value::Array(standard_functions().map(|(name, arity)| format!("{name}/{arity}").into()).collect())
}
