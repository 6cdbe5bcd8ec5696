//! Standard functions that are nodes of their own, mostly because they run their arguments themselves.

use flyball_json::Value;

use super::calls::standard_functions;
use super::{Compiler, in_place};
use crate::builtins::KeyedOp;
use crate::error::Stop;
use crate::regex::{Regex, unpack};
use crate::tree::{AssignOp, Kind, Node, Search, SearchOutput};

pub(super) struct SpecialForm {
    pub name: &'static str,
    pub arity: usize,
    shape: Shape,
}

enum Shape {
    Nullary(fn(&Compiler) -> Kind),
    Unary(fn(Box<Node>) -> Kind),
    Binary(fn(Box<Node>, Box<Node>) -> Kind),
    /// Takes a pattern, and then flags and a replacement as far as its arity goes.
    Search(usize, fn(Node) -> SearchOutput),
}

const fn form(name: &'static str, shape: Shape) -> SpecialForm {
    let arity = match shape {
        Shape::Nullary(_) => 0,
        Shape::Unary(_) => 1,
        Shape::Binary(_) => 2,
        Shape::Search(arity, _) => arity,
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
    form(
        "del",
        Shape::Unary(|target| in_place::assign(*target, AssignOp::Delete, Node::default()).into_kind()),
    ),
    form("first", Shape::Unary(Kind::First)),
    form("last", Shape::Unary(Kind::Last)),
    form("limit", Shape::Binary(|count, body| Kind::Limit { count, body })),
    form("skip", Shape::Binary(|count, body| Kind::Skip { count, body })),
    form("add", Shape::Unary(|terms| Kind::Sum { terms, gathered: false })),
    form("sort_by", Shape::Unary(|key| Kind::ByKey(KeyedOp::Sort, key))),
    form("group_by", Shape::Unary(|key| Kind::ByKey(KeyedOp::Group, key))),
    form("unique_by", Shape::Unary(|key| Kind::ByKey(KeyedOp::Unique, key))),
    form("min_by", Shape::Unary(|key| Kind::ByKey(KeyedOp::Min, key))),
    form("max_by", Shape::Unary(|key| Kind::ByKey(KeyedOp::Max, key))),
    form("_test", Shape::Search(1, |_| SearchOutput::Test)),
    form("_test", Shape::Search(2, |_| SearchOutput::Test)),
    form("_match", Shape::Search(1, |_| SearchOutput::Match)),
    form("_match", Shape::Search(2, |_| SearchOutput::Match)),
    form("_capture", Shape::Search(1, |_| SearchOutput::Capture)),
    form("_capture", Shape::Search(2, |_| SearchOutput::Capture)),
    form("_scan", Shape::Search(2, |_| SearchOutput::Scan)),
    form("_split", Shape::Search(2, |_| SearchOutput::Split)),
    form("_replace", Shape::Search(3, SearchOutput::Replace)),
];

impl SpecialForm {
    /// The node for a call, or what is wrong with the arguments.
    pub fn build(&self, compiler: &Compiler, mut arguments: Vec<Node>) -> Result<Node, String> {
        let mut take = |position: usize| Box::new(std::mem::take(&mut arguments[position]));
        Ok(Node::new(match self.shape {
            Shape::Nullary(kind) => kind(compiler),
            Shape::Unary(kind) => kind(take(0)),
            Shape::Binary(kind) => kind(take(0), take(1)),
            Shape::Search(_, output) => search(compiler, arguments, output)?,
        }))
    }
}

/// A constant regex is compiled now, and an error in it is reported now unless the author expects one.
fn search(
    compiler: &Compiler,
    arguments: Vec<Node>,
    output: fn(Node) -> SearchOutput,
) -> Result<Kind, String> {
    let mut arguments = arguments.into_iter();
    let pattern = arguments.next().unwrap_or_default();
    let flags = arguments.next();
    let constant_flags = flags.as_ref().map_or(Some(None), |flags| flags.as_constant().map(Some));
    let constants = pattern.as_constant().zip(constant_flags);
    let compiled = constants.map(|(pattern, flags)| {
        let (pattern, flags) = unpack(pattern, flags)?;
        Regex::new(pattern, flags)
    });
    let compiled = match compiled {
        Some(Err(Stop::Fail(error))) if !compiler.catches_errors => {
            let advice = "the flags are `gixnmpsl`, and a special character is plain after `\\\\`";
            return Err(format!("this regex is not valid: {error}; {advice}"));
        }
        compiled => compiled.and_then(Result::ok),
    };
    let output = output(arguments.next().unwrap_or_default());
    Ok(Kind::Search(Box::new(Search { pattern, flags, compiled, output })))
}

fn signatures() -> Value {
    Value::Array(standard_functions().map(|(name, arity)| format!("{name}/{arity}").into()).collect())
}
