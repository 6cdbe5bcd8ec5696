//! The symbol table: what each name refers to at each location in the source.

use flyball_json::{Text, Value};

use crate::syntax::{CompileError, Definition, Expr};

/// A location in the source.
#[derive(Clone, Copy, Default)]
pub(super) struct Context {
    /// The innermost name that is visible.
    innermost: Option<usize>,
    /// Inside a standard function, where the user's source called it.
    call_site: Option<usize>,
}

impl Context {
    /// The inside of a standard function that is called at `at`.
    pub fn standard(self, at: usize) -> Self {
        Self { innermost: None, call_site: Some(self.offset(at)) }
    }

    pub fn is_standard(self) -> bool {
        self.call_site.is_some()
    }

    pub fn offset(self, at: usize) -> usize {
        self.call_site.unwrap_or(at)
    }

    pub fn error(self, at: usize, message: String) -> CompileError {
        CompileError::new(self.offset(at), message)
    }
}

/// A frame's level is the number of frames up to and including it.
#[derive(Clone)]
pub(super) enum Symbol<'c> {
    /// A variable whose value is known.
    Constant(Value),
    /// A variable that is the value of a frame, or one field of that.
    Variable {
        level: usize,
        field: Option<Text>,
    },
    Label {
        level: usize,
    },
    Function(Function<'c>),
    /// An argument of a function that is being inlined.
    Argument(&'c Expr<'c>, Context),
    /// An argument of a function that is called.
    Closure {
        level: usize,
        index: usize,
    },
}

#[derive(Clone, Copy)]
pub(super) struct Function<'c> {
    pub definition: &'c Definition<'c>,
    /// What its body sees, and the level of the last frame there.
    pub context: Context,
    pub level: usize,
    /// Which entry of [`Names::bodies`] is its own.
    pub number: usize,
}

/// A function's body, once it has been compiled to be called.
#[derive(Clone, Copy)]
pub(super) struct Body {
    pub index: usize,
    pub single: bool,
}

impl Symbol<'_> {
    pub fn is_variable(&self) -> bool {
        matches!(self, Self::Constant(_) | Self::Variable { .. })
    }

    /// The number of arguments, if this can be called.
    pub fn arity(&self) -> Option<usize> {
        match self {
            Self::Function(function) => Some(function.definition.parameters.len()),
            Self::Argument(..) | Self::Closure { .. } => Some(0),
            _ => None,
        }
    }
}

/// All names, each linked to the one that was innermost before it.
#[derive(Default)]
pub(super) struct Names<'c> {
    entries: Vec<(&'c str, Symbol<'c>, Option<usize>)>,
    pub bodies: Vec<Option<Body>>,
}

impl<'c> Names<'c> {
    pub fn add(&mut self, outer: Context, name: &'c str, symbol: Symbol<'c>) -> Context {
        self.entries.push((name, symbol, outer.innermost));
        Context { innermost: Some(self.entries.len() - 1), ..outer }
    }

    /// Adds a function, which can see itself.
    pub fn define(&mut self, outer: Context, definition: &'c Definition, level: usize) -> Context {
        let context = Context { innermost: Some(self.entries.len()), ..outer };
        let function = self.function(context, definition, level);
        self.add(outer, definition.name, Symbol::Function(function))
    }

    pub fn function(&mut self, context: Context, definition: &'c Definition, level: usize) -> Function<'c> {
        self.bodies.push(None);
        Function { definition, context, level, number: self.bodies.len() - 1 }
    }

    /// The visible names, innermost first.
    pub fn visible(&self, context: Context) -> impl Iterator<Item = (&'c str, &Symbol<'c>)> + Clone {
        let entry = |index: Option<usize>| index.map(|index| &self.entries[index]);
        std::iter::successors(entry(context.innermost), move |(_, _, outer)| entry(*outer))
            .map(|(name, symbol, _)| (*name, symbol))
    }

    pub fn find(&self, context: Context, name: &str, fits: impl Fn(&Symbol) -> bool) -> Option<Symbol<'c>> {
        self.visible(context)
            .find(|(known, symbol)| *known == name && fits(symbol))
            .map(|(_, symbol)| symbol.clone())
    }
}
